import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

from detectors import save_photo
from liteconform import check_model, ssd_model
from liteconform.inputs.own import own_case
from liteconform.judging.reference import ending_in
from liteconform.model import metadata
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph
from liteconform.runtimes.catalog import runtime_names
from liteconform.support.files import BUNDLED_KNOWN

SSD = ssd_model(kind="ssd")


@pytest.fixture
def files(cli, session):
    Path("model.tflite").write_bytes(SSD.model)
    np.savez("input.npz", **SSD.inputs[0])
    np.savez("output.npz", **session.expected_outputs(SSD)[0])
    Image.fromarray(np.random.RandomState(0).randint(0, 256, (40, 60, 3), np.uint8)).save("photo.png")


def test_the_stock_coco_detector_on_the_main_four(cli, data):
    model, photo = data / "detectors/ssd_mobilenet_v1_coco_uint8_metadata.tflite", data / "photos/astronaut.png"
    output = cli("check", model, "--image", photo, "--out", "out", status=1)
    results = {result["runtime"]: result for result in json.loads(Path("out/results.json").read_text())["results"]}
    assert {name: (r["verdict"], r["failure"] and r["failure"]["stage"]) for name, r in results.items()} == {
        "tflite": ("pass", None),
        "onnxruntime": ("wrong", None),
        "tvm": ("refused", "convert"),
        "mnn": ("crash", "convert"),
    }
    label, score, *_ = results["tflite"]["excerpt"]["actual"][0]["values"]
    assert (label, score) == (0, pytest.approx(0.645, abs=0.05))  # a person
    (culprit,) = results["onnxruntime"]["culprits"]  # which this calm photo doesn't show
    assert (culprit["shown"], culprit["diagnosis"]["quirks"]) == ("trial", ["nms-per-class"])
    assert "miss required attributes: detections_per_class" in output
    assert "SIGSEGV" in output


def test_a_custom_operator_that_litert_lacks_is_named(cli, data):
    assert "edgetpu-custom-op" in cli("check", data / "detectors/thermal_face_automl_edgetpu.tflite", status=2)


@pytest.mark.usefixtures("files")
def test_check_takes_photos_arrays_or_nothing(cli):
    assert "from -1 to 1" in cli("check", "model.tflite", "-r", "mnn", "--image", "photo.png", "--input", "input.npz")
    assert "weak evidence" in cli("check", "model.tflite", "-r", "mnn")


@pytest.mark.usefixtures("files")
def test_judge_takes_outputs_from_elsewhere(cli):
    command = "judge", "model.tflite", "--input", "input.npz", "--captured", "output.npz"
    assert "pass" in cli(*command)
    outputs = dict(np.load("output.npz"))
    np.savez("output.npz", **outputs | {"boxes": outputs["boxes"][..., [1, 0, 3, 2]]})
    assert "behaves as if boxes were reported as (xmin" in cli(*command, status=1)
    np.savez("output.npz", **outputs | {"scores": outputs["scores"][0]})
    assert "scores is [10], expected [1, 10]" in cli(*command, status=1)
    np.savez("output.npz", **{name: array.astype(str) for name, array in outputs.items()})
    assert "expected float32" in cli(*command, status=1)
    np.savez("output.npz", *outputs.values())
    assert "pass" in cli(*command)
    np.savez("output.npz", boxes=outputs["boxes"])
    assert "output.npz: it has ['boxes'], and none of them is the model's output" in cli(*command, status=2)


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("name", ["model.tflite", "photo.png", "input.npz"])
@pytest.mark.parametrize(
    "damage", [None, lambda _: b"", lambda content: content[: len(content) // 2], lambda _: b"<!DOCTYPE html>"]
)
def test_a_file_that_is_missing_or_damaged_is_named(cli, name, damage):
    if damage:
        Path(name).write_bytes(damage(Path(name).read_bytes()))
    else:
        Path(name).unlink()
    assert f"Error: {name}: " in cli("check", "model.tflite", "--image", "photo.png", "--input", "input.npz", status=2)


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.zeros((1, 32, 32, 3), np.float32)}, "the model's inputs are ['image']"),
        ({"image": np.zeros((1, 32, 32, 3))}, "'image' is float64 [1, 32, 32, 3], but the model takes float32"),
        (
            {"image": np.zeros((32, 32, 3), np.float32)},
            "is float32 [32, 32, 3], but the model takes float32 [1, 32, 32, 3]",
        ),
        ({"image": np.array([{}], object)}, "allow_pickle=False"),
    ],
)
def test_a_wrong_array_is_named(cli, arrays, message):
    np.savez("input.npz", **arrays)
    assert message in cli("check", "model.tflite", "--input", "input.npz", status=2)


@pytest.mark.parametrize("scale", [1, 1 / 255])
def test_a_photo_fills_an_int8_input_whose_range_is_not_the_default(tmp_path, scale):
    editor = Editor(ssd_model(kind="ssd", dtype="int8").graph)
    steps = editor.main.tensors[editor.main.inputs[0]].quantization
    steps.scale, steps.zeroPoint = [scale], [-128]
    (tmp_path / "model.tflite").write_bytes(editor.finish())
    Image.new("RGB", (9, 5), (255, 0, 51)).save(tmp_path / "photo.png")
    case = own_case(tmp_path / "model.tflite", [tmp_path / "photo.png"])
    assert case.inputs[0]["image"][0, 0, 0].tolist() == [127, -128, -77]


def test_an_exported_suite_comes_back_judged(cli):
    cli("export", "-k", "random/plain or ssd/dtype=int8 or malformed/no-anchors or images-do-not", "suite")
    cli("export", "slots/no-slots", "suite")
    assert "no case has outputs yet" in cli("judge", "suite", status=2)

    for expected in Path("suite").rglob("expected_*.npz"):
        shutil.copy(expected, expected.with_name(expected.name.replace("expected", "output")))
    assert "no output_0.npz and no refused.txt" in cli("judge", "suite", status=1)
    Path("suite/malformed/no-anchors/refused.txt").write_text("it has two inputs")
    assert "5 as expected" in cli("judge", "suite", "--out", "out")

    shutil.copy("suite/random/plain/output_0.npz", "suite/random/plain/output_1.npz")  # as stale slots would be
    assert "random/plain [NEW]" in cli("judge", "suite", status=1)


def test_export_suggests_the_case_that_was_meant(cli):
    assert "did you mean random/plain?" in cli("export", "random/plane", "suite", status=2)
    assert "give a folder" in cli("export", "random/plain", status=2)


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("name", ["model.tflite", "photo.png", "input.npz"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\n<!DOCTYPE html><html>", "an HTML page"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
    ],
)
def test_what_a_download_left_instead_is_named(cli, name, content, cause):
    Path(name).write_bytes(content)
    assert cause in cli("check", "model.tflite", "--image", "photo.png", "--input", "input.npz", status=2)


@pytest.mark.usefixtures("files")
def test_a_folder_of_photos_as_they_come(cli):
    Path("my photos").mkdir()
    assert "no pictures in this folder" in cli("check", "model.tflite", "--image", "my photos", status=2)
    grey = Image.new("RGB", (20, 10), (51, 51, 51))
    for name, mode in {"A.PNG": "L", "b.gif": "P", "c.png": "RGBA", "café 猫.TIF": "CMYK", "e.png": "LA"}.items():
        grey.convert(mode).save(Path("my photos", name))
    Path("my photos/notes.txt").write_text("not a picture")
    Path("my photos/._A.PNG").write_text("nor is this")
    cli("check", "model.tflite", "--image", "my photos", "-r", "litert", "--out", "out")
    assert len(json.loads(Path("out/results.json").read_text())["results"][0]["agreement"]["inputs"]) == 5
    for arrays in own_case(Path("model.tflite"), [*Path("my photos").glob("[Abce]*")]).inputs:
        np.testing.assert_allclose(arrays["image"], -0.6, atol=1e-6)


@pytest.mark.usefixtures("files")
def test_normalisation_flags(cli):
    command = "check", "model.tflite", "--image", "photo.png", "-r", "litert"
    assert "mean 1,2,3 and std 255, as you asked" in cli(*command, "--mean", "1,2,3", "--std", "255")
    for bad in (["--mean", "1,2"], ["--std", "0"], ["--mean", "grey"]):
        assert "mean" in cli(*command, *bad, status=2)


@pytest.mark.usefixtures("files")
def test_an_npy_file_goes_to_the_input_that_it_fits_and_the_rest_are_filled(cli):
    case = ssd_model(dtype="uint8")
    Path("operator.tflite").write_bytes(ssd_model(dtype="uint8", num_classes=5).model)
    np.save("boxes.npy", case.inputs[0]["box_encodings"])
    assert "filled with zeros: class_predictions" in cli(
        "check", "operator.tflite", "--input", "boxes.npy", "-r", "litert"
    )
    assert "boxes.npy: 'image' is uint8" in cli("check", "model.tflite", "--input", "boxes.npy", status=2)


def test_a_model_with_state_an_extra_output_a_dynamic_batch_and_no_shapes(cli):
    editor = Editor(graph := Graph(SSD.model))
    editor.main.tensors[0].shapeSignature = [-1, 32, 32, 3]
    state, new_state = (editor.tensor_like(0, name, [1, 4]) for name in ("state", "new_state"))
    for op in graph.operators:
        for tensor in op.outputs:
            editor.raw(tensor).shape = None
    editor.builtin("ADD", [state, state], [new_state], schema.AddOptionsT())
    editor.main.inputs, editor.main.outputs = [state, 0], [new_state, *editor.main.outputs]
    Path("model.tflite").write_bytes(editor.finish())
    Image.new("RGB", (9, 9), "red").save("photo.png")
    assert "filled with zeros: image/state" in cli("check", "model.tflite", "--image", "photo.png", "-r", "litert")
    assert "identical" in cli("fix", "model.tflite", "-o", "fixed.tflite")


def test_a_model_with_no_detection_operator_is_traced_too(cli, session):
    Path("backbone.tflite").write_bytes(ending_in(SSD, SSD.graph.operators[-1].given[:2]).model)
    assert "operators are right" in cli("check", "backbone.tflite", "-r", "mnn")


def test_the_picture_and_the_sentence_with_the_models_own_labels(cli, data):
    model = data / "detectors/ssd_mobilenet_v1_coco_uint8_metadata.tflite"
    graph = Graph(model.read_bytes())
    assert (metadata.labels(graph)[16], metadata.normalisation(graph, 0)) == ("cat", ((127.5,), (127.5,)))
    output = cli("check", model, "--image", data / "photos/chelsea.png", "-r", "litert", "--out", "out")
    assert "the same detection at or above 0.5" in output
    (match,) = json.loads(Path("out/results.json").read_text())["results"][0]["agreement"]["matches"]
    assert (match["name"], Image.open("out/photo-copies/0-chelsea.jpg").size) == ("cat", (451, 300))


def test_the_answer_is_a_line_for_each_runtime_and_a_command_that_runs(cli):
    Path("m.tflite").write_bytes(ssd_model(use_regular_nms=True).model)
    command = "check", "m.tflite", "-r", "litert", "-r", "mnn"
    *_, litert, mnn, _, _, step = lines = cli(*command, status=1).splitlines()
    assert len(lines) < 10
    assert re.match(r"litert \S+ +safe +pass", litert)
    assert re.match(r"mnn \S+ +NOT SAFE +refused", mnn)
    assert "rerun: " in cli(*command, "-v", status=1)
    assert shlex.split(step) == ["liteconform", "fix", "m.tflite", "-r", "mnn", "-o", "fixed.tflite"]


@pytest.mark.usefixtures("files")
def test_a_model_that_is_safe_leads_on_to_convert(cli):
    step = cli("check", "model.tflite", "-r", "mnn", "--image", "photo.png").splitlines()[-1]
    assert step == "  liteconform convert model.tflite --image photo.png -r mnn -o model.mnn"


def test_only_the_faults_that_a_team_has_accepted_leave_it_green(cli):
    model = ssd_model(kind="conv-2d", types="int8-per-channel", shape=[1, 9, 9, 3], then=[{"kind": "conv-2d"}] * 2)
    Path("m.tflite").write_bytes(model.model)
    Path("known").mkdir()
    command = "check", "m.tflite", "-r", "mnn"
    cli(*command, status=1)
    cli(*command, "--known", "known", status=1)
    shutil.copy(BUNDLED_KNOWN / "mnn.toml", "known")
    assert re.search("accepted .* on record as mnn-least-step-lost", cli(*command, "--known", "known").replace("(", ""))
    assert check_model("m.tflite", "mnn", known="known").safe

    # A pool between the two is far off as well, and the known fault of its neighbours doesn't excuse that.
    pooled = ssd_model(kind="conv-2d", types="int8-per-channel", then=[{"kind": "max-pool-2d"}, {"kind": "conv-2d"}])
    Path("m.tflite").write_bytes(pooled.model)
    assert "MAX_POOL_2D" in cli(*command, "--known", "known", status=1)


def test_an_accepted_refusal_does_not_hold_a_gate(cli):
    Path("m.tflite").write_bytes(ssd_model(use_regular_nms=True).model)
    command = "check", "m.tflite", "-r", "mnn", "--known", BUNDLED_KNOWN
    cli(*command)
    cli(*command, "--agree-above", 0.5, status=1)


@pytest.mark.parametrize("command", ["check", "convert"])
def test_help_names_the_runtimes(cli, command):
    assert all(name in cli(command, "--help") for name in runtime_names())


def test_the_manuals_test_passes(cli):
    Path("detector.tflite").write_bytes(ssd_model(kind="ssd", num_classes=1).model)
    Path("photos").mkdir()
    save_photo("photos/one.png")
    names, page = {}, (Path(__file__).parents[2] / "docs/deploy.md").read_text()
    exec(re.search("```python\n(.*?)```", page, re.DOTALL)[1], names)
    names["test_the_detector_is_safe_on_mnn"]()
