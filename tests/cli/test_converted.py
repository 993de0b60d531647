"""`check --converted`, on files that are made with the converters' own calls."""

import subprocess
import sys
from pathlib import Path

import pytest

import damage
import liteconform
from detectors import save_photo, with_nms, yolo
from liteconform.deploy.check import review
from liteconform.deploy.check.inputs import read_own
from liteconform.deploy.check.review import as_converted
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph
from liteconform.runtimes.spec import RuntimeSpec

SSD = liteconform.ssd_model(kind="ssd", num_classes=1).model
MODELS = {
    "ssd": SSD,
    "uint8": liteconform.ssd_model(kind="ssd", num_classes=1, dtype="uint8").model,
    "int8": liteconform.ssd_model(kind="ssd", num_classes=1, dtype="int8").model,
    "yolo": yolo(),
    "nms": with_nms(),
}
CONVERT = """
import os, pathlib, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["MNN.tools"] = None
import _tools, onnx, onnxruntime, tf2onnx

for path in pathlib.Path().glob("*.tflite"):
    tf2onnx.convert.from_tflite(str(path), opset=13, output_path=f"{path.stem}.onnx")
tf2onnx.convert.from_tflite("ssd.tflite", opset=15, inputs_as_nchw=["image"], output_path="ssd-nchw.onnx")
tf2onnx.convert.from_tflite("yolo.tflite", opset=15, inputs_as_nchw=["image"], output_path="yolo-nchw.onnx")
for name in ("ssd", "ssd-stem"):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = f"{name}-optimised.onnx"
    onnxruntime.InferenceSession(f"{name}.onnx", options)
for kind, source in [("TFLITE", "yolo.tflite"), ("TFLITE", "yolo-conv.tflite"), ("ONNX", "yolo-nchw.onnx")]:
    _tools.mnnconvert(["", "-f", kind, "--modelFile", source, "--MNNModel", source.partition(".")[0] + ".mnn"])
model = onnx.load("ssd.onnx")
model.graph.CopyFrom(onnx.compose.add_prefix_graph(model.graph, "my/"))
onnx.save(model, "ssd-renamed.onnx")
onnx.save(onnx.load("ssd.onnx"), "ssd-apart.onnx", save_as_external_data=True, location="weights", size_threshold=0)
"""


def weakened(model, place):
    editor = Editor(graph := Graph(model))
    damage.scaled(0.8)(editor, graph, graph.operators[place])
    return editor.finish()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("converted")
    damaged = {"ssd-stem": ("ssd", 0), "ssd-head": ("ssd", 8), "uint8-middle": ("uint8", 2), "yolo-conv": ("yolo", 0)}
    for name, model in (MODELS | {name: weakened(MODELS[m], at) for name, (m, at) in damaged.items()}).items():
        (home / f"{name}.tflite").write_bytes(model)
    save_photo(home / "photo.png")
    subprocess.run([sys.executable, "-c", CONVERT], cwd=home, check=True, capture_output=True, timeout=600)
    return home


@pytest.fixture
def check(folder, session):
    def run(name, runtime="onnxruntime", **mapping):
        own = read_own(folder / f"{Path(name).stem.partition('-')[0]}.tflite", [folder / "photo.png"], [], "", "")
        gate, spec = review.gate_for(session._engine, own, 0.5, None), RuntimeSpec.parse(runtime)
        return as_converted(gate, spec, folder / name, mapping, accept_known=False)

    return run


@pytest.mark.parametrize(
    ("name", "runtime"),
    [
        *((f"{name}.onnx", "onnxruntime") for name in ("ssd", "uint8", "int8", "yolo", "ssd-nchw", "ssd-optimised")),
        ("yolo.mnn", "mnn"),
        ("yolo-nchw.mnn", "mnn"),
        ("ssd.tflite", "litert"),
    ],
)
def test_an_undamaged_file_passes_by_its_trace(check, name, runtime):
    result = liteconform.assert_safe(check(name, runtime))
    assert result.trace.link != "none"


def test_an_nms_that_is_right_only_while_every_slot_is_filled_does_not_pass(check):
    """tf2onnx doesn't pad the scores of NON_MAX_SUPPRESSION_V5, and the photo fills all four slots."""
    result = check("nms.onnx")
    assert (result.verdict, result.trace.link) == ("refused", "identical")
    assert [(each.operator, each.shown) for each in result.culprits] == [("NON_MAX_SUPPRESSION_V5", "trial")]


@pytest.mark.parametrize(
    ("name", "runtime", "place"),
    [
        ("ssd-stem.onnx", "onnxruntime", 0),
        ("ssd-head.onnx", "onnxruntime", 8),
        ("uint8-middle.onnx", "onnxruntime", 2),
        ("yolo-conv.mnn", "mnn", 0),
        ("ssd-head.tflite", "litert", 8),
    ],
)
def test_a_convolution_scaled_by_0_8_is_named(check, name, runtime, place):
    result = check(name, runtime)
    assert (result.verdict, [culprit.index for culprit in result.culprits]) == ("wrong", [place])


def test_nor_does_it_pass_where_an_optimiser_has_hidden_its_tensors(check):
    assert check("ssd-stem-optimised.onnx").verdict in ("wrong", "inconclusive")


def test_outputs_that_could_be_either_need_a_map(check):
    with pytest.raises(liteconform.InputError, match=r"which of \['my/classes', 'my/scores'\] is which .* --map"):
        check("ssd-renamed.onnx")
    assert check("ssd-renamed.onnx", **{"my/scores": "scores"}).safe
    assert not check("ssd-renamed.onnx", **{"my/scores": "classes"}).safe


def test_files_that_cannot_be_judged(check, folder):
    with pytest.raises(liteconform.InputError, match="its weights are in weights"):
        check("ssd-apart.onnx")
    with pytest.raises(liteconform.InputError, match=r"mnn loads \.mnn files"):
        check("ssd.onnx", "mnn")
    (folder / "ssd-other.onnx").write_bytes((folder / "yolo.onnx").read_bytes())
    with pytest.raises(liteconform.InputError, match="none of them is the model's output"):
        check("ssd-other.onnx")
    (folder / "ssd-short.onnx").write_bytes((folder / "ssd.onnx").read_bytes()[:999])
    assert check("ssd-short.onnx").verdict == "refused"


def test_the_command_and_the_function(cli, folder):
    model, photo = folder / "yolo.tflite", folder / "photo.png"
    assert "The file can be used" in cli("check", model, "--image", photo, "--converted", folder / "yolo.mnn")
    said = cli("check", model, "--image", photo, "--converted", folder / "yolo-conv.mnn", status=1)
    assert "wrong in CONV_2D" in said
    assert "--converted" not in said.splitlines()[-1]
    assert not liteconform.check_model(model, "mnn", images=photo, converted=folder / "yolo-conv.mnn").safe
    assert "check MODEL.tflite --converted" in cli("check", folder / "yolo.onnx", status=2)


@pytest.mark.nightly
def test_int8_convolutions_are_judged_as_onnx_runtime_fuses_them(session, data):
    case = read_own(data / "models/vww_96_int8.tflite", [data / "photos/astronaut.png"], [], "", "").case
    result = session.judge(case, "onnxruntime")
    assert result.trace.link == "identical"
    assert {culprit.diagnosis.quirks for culprit in result.culprits} <= {("pairs-saturate",)}  # without VNNI
