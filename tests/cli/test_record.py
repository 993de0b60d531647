"""The record beside a converted file is true: an app that follows it alone gets the original's answers."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import liteconform
from detectors import bare_call, save_photo, with_metadata, yolo
from liteconform.deploy.check.inputs import read_own
from liteconform.deploy.convert.loading import loading
from liteconform.deploy.convert.ports import output_ports
from liteconform.judging.converted.model import Converted
from liteconform.model.editor import Editor
from liteconform.runtimes.catalog import runtime_names
from liteconform.runtimes.spec import RuntimeSpec
from marks import needs_gpu
from small_models import relu_model

SLOW = pytest.mark.nightly
YOLO = {"task": "detect", "names": {"0": "a", "1": "b", "2": "<i>c"}}


@pytest.fixture(autouse=True)
def _files(cli):
    Path("m.tflite").write_bytes(yolo())
    save_photo()


def record(file="c.tflite"):
    return json.loads(Path(f"{file}.json").read_text())


def convolution(channels_first=False, ends_so=False):
    """Its sides and channels all differ, so that no wrong order of axes can go unseen."""
    editor, random = Editor(), np.random.RandomState(0)

    def turned(tensor, name, order, shape):
        operands = [tensor, editor.constant(f"{name}/order", np.array(order, np.int32))]
        editor.builtin("TRANSPOSE", operands, [result := editor.tensor(name, "float32", shape)])
        return result

    x = editor.input("image", "float32", [1, 3, 12, 16] if channels_first else [1, 12, 16, 3])
    x = turned(x, "turned", [0, 2, 3, 1], [1, 12, 16, 3]) if channels_first else x
    weights = [editor.constant(str(s), random.normal(0, 0.3, s).astype(np.float32)) for s in ((5, 2, 2, 3), (5,))]
    y = editor.tensor("y", "float32", [1, 6, 8, 5])
    editor.builtin("CONV_2D", [x, *weights], [y], schema.Conv2DOptionsT(schema.Padding.VALID, 2, 2))
    return editor.finish([turned(y, "back", [0, 3, 1, 2], [1, 5, 6, 8]) if ends_so else y])


def followed(session, runtime, model, atol=1e-4, **feeding):
    Path("m.tflite").write_bytes(model)
    file = f"c{RuntimeSpec.parse(runtime).adapter.suffix}"
    liteconform.assert_safe(liteconform.convert_model("m.tflite", runtime, file, images="photo.png", **feeding))
    (expected,) = session.expected_outputs(read_own(Path("m.tflite"), [Path("photo.png")], [], **feeding).case)
    for found, wanted in zip(bare_call(file).values(), expected.values(), strict=True):
        np.testing.assert_allclose(np.array(found, np.float32), wanted, atol=atol, strict=True)
    return record(file)


@pytest.mark.parametrize(
    "runtime",
    [
        "opencv",
        "litert:accelerator=cpu,kernels=reference",
        *(pytest.param(name, marks=SLOW) for name in ("iree", "one", "tflm", "openvino", "mnn:threads=2", "tvm")),
        *(pytest.param(name, marks=SLOW) for name in ("onnxruntime:optimisation=basic", "tflite:kernels=optimised")),
        pytest.param("litert:accelerator=gpu,precision=single", marks=[SLOW, needs_gpu]),
    ],
)
def test_each_target_is_called_from_its_record_alone(session, runtime):
    steps = followed(session, runtime, convolution(), letterbox=True, bgr=True)["inputs"][0]["preprocessing"]
    assert steps["sources"] == dict.fromkeys(steps["sources"], "default") | {"resize": "option", "colours": "option"}


@pytest.mark.parametrize("ends_so", [pytest.param(False, marks=SLOW), True])
def test_opencv_is_followed_for_a_model_with_channels_first(session, ends_so):
    model = with_metadata(convolution(True, ends_so), task="semantic", names=["a"])
    (port,) = followed(session, "opencv", model, atol=0.02)["inputs"]  # OpenCV's own resizing may differ by a level
    assert (port["shape"], port["layout"], port["preprocessing"]["std"]) == ([1, 3, 12, 16], "NCHW", [255])


def test_opencvs_one_table_stands_for_the_detection_operators_four_outputs(cli, session):
    case = liteconform.ssd_model(kind="ssd", num_classes=1, omit=["detections_per_class"])
    (port,) = output_ports(Converted(session._engine, RuntimeSpec.parse("opencv"), case, case.model, {}), None)
    assert (port["name"], port["role"], port["shape"]) == ("boxes", "detections", [1, 1, 10, 7])
    assert "image, class, score, xmin, ymin, xmax, ymax" in port["holds"]
    assert "classes count from 1" in port["holds"]


@pytest.mark.parametrize(
    ("runtime", "words"),
    [
        ("onnxruntime:optimisation=basic", "ORT_ENABLE_BASIC"),
        ("onnxruntime:provider=XnnpackExecutionProvider", "XnnpackExecutionProvider"),
        ("litert:accelerator=gpu", "HardwareAccelerator.GPU"),
        ("litert:accelerator=gpu,precision=single", "enforce_f32=True"),
        (
            "tflite:kernels=reference,threads=2",
            "num_threads=2, experimental_op_resolver_type=OpResolverType.BUILTIN_REF",
        ),
        ("mnn:backend=VULKAN", "Backend.VULKAN"),
        ("armnn:backend=CpuAcc", "CpuAcc"),
        ("command:precision=half", "precision=half"),
        *((name, "it") for name in runtime_names()),
    ],
)
def test_the_loading_text_has_the_settings(runtime, words):
    spec = RuntimeSpec.parse(runtime)
    assert words in loading(spec, spec.effective)


def test_it_says_nothing_of_photos_that_it_never_saw():
    x = np.random.RandomState(0).uniform(-1, 1, (1, 32, 32, 3)).astype(np.float32)
    for given in ({}, {"inputs": x}):
        assert liteconform.convert_model("m.tflite", "litert", "c.tflite", **given).safe
        assert not {"preprocessing", "layout"} & record()["inputs"][0].keys()
    liteconform.convert_model("m.tflite", "litert", "c.tflite", inputs=x, bgr=True)
    known = {"colours": "BGR", "sources": {"colours": "option"}, "used_on_photos": False}
    assert record()["inputs"][0]["preprocessing"] == {"height": 32, "width": 32, **known}


def test_it_says_where_each_fact_is_from_and_names_no_photo_or_path(cli, tmp_path):
    Path("m.tflite").write_bytes(with_metadata(yolo(), **YOLO))
    photo = save_photo(tmp_path / "my passport.png")
    given = "--image", photo, "--std", "250", "--nms-iou", "0.45"
    cli("convert", tmp_path / "m.tflite", "-r", "litert", *given, "-o", tmp_path / "c.tflite")
    said, text = record(), Path("c.tflite.json").read_text()
    steps = said["inputs"][0]["preprocessing"]
    assert (steps["resize"], steps["padding"], steps["mean"], steps["std"]) == ("letterbox, bilinear", 114, [0], [250])
    assert steps["sources"] == dict.fromkeys(steps["sources"], "metadata") | {"std": "option"}
    assert said["detections"]["sources"] == {"head": "metadata", "nms_iou": "option"}
    assert (said["detections"]["nms_iou"], said["labels"], said["labels_source"]) == (
        0.45,
        ["a", "b", "<i>c"],
        "metadata",
    )
    assert ("passport" in text, tmp_path.name in text, said["evidence"]["inputs"]) == (False, False, ["photo 1"])


RUNNER = """
import json, sys
from pathlib import Path
import numpy as np
folder = Path(sys.argv[1])
for run in range(json.loads((folder / "job.json").read_text())["runs"]):
    np.maximum(np.fromfile(folder / f"input_{run}_0.bin", np.float32), 0).tofile(folder / f"output_{run}_0.bin")
    (folder / f"output_{run}_0.txt").write_text((folder / f"input_{run}_0.txt").read_text())
(folder / "notes.txt").write_text(f"It was run by {__file__} on /model.22/Relu.")
"""


def test_a_runners_paths_stay_out_of_it(cli, tmp_path):
    Path("m.tflite").write_bytes(relu_model([1, 8, 8, 3]))
    Path("runner.py").write_text(RUNNER)
    runtime = f"command:run={sys.executable} {tmp_path / 'runner.py'}"
    cli("convert", "m.tflite", "-r", runtime, "--image", "photo.png", "-o", "c.tflite")
    assert tmp_path.name not in Path("c.tflite.json").read_text()
    assert "It was run by (a path) on /model.22/Relu." in record()["evidence"]["notes"]
