import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from liteconform import ssd_model
from liteconform.suite.photos import read_photo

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
        "onnxruntime": ("pass", None),
        "tvm": ("refused", "convert"),
        "mnn": ("crash", "convert"),
    }
    label, score, *_ = results["onnxruntime"]["excerpt"]["actual"][0]["values"]
    assert (label, score) == (0, pytest.approx(0.645, abs=0.05))  # a person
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
    command = "judge", "model.tflite", "--input", "input.npz", "--output", "output.npz"
    assert "pass" in cli(*command)
    outputs = dict(np.load("output.npz"))
    np.savez("output.npz", **outputs | {"boxes": outputs["boxes"][..., [1, 0, 3, 2]]})
    assert "behaves as if boxes were reported as (xmin" in cli(*command, status=1)
    np.savez("output.npz", **outputs | {"scores": outputs["scores"][0]})
    assert "scores is [10], expected [1, 10]" in cli(*command, status=1)
    np.savez("output.npz", **{name: array.astype(str) for name, array in outputs.items()})
    assert "expected float32" in cli(*command, status=1)
    np.savez("output.npz", *outputs.values())
    assert "output.npz: it holds the arrays ['arr_0'" in cli(*command, status=2)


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


def test_a_photo_means_the_same_in_each_input_type(tmp_path):
    Image.new("RGB", (9, 5), (255, 0, 51)).save(tmp_path / "photo.png")
    pixels = {
        t: read_photo(tmp_path / "photo.png", ssd_model(kind="ssd", dtype=t).graph)["image"][0, 0, 0]
        for t in ("float32", "uint8", "int8")
    }
    np.testing.assert_allclose(pixels["float32"], [1, -1, -0.6], atol=1e-6)
    np.testing.assert_array_equal(pixels["uint8"], [255, 0, 51])
    np.testing.assert_allclose(pixels["int8"], [127, -128, -77], atol=1)


def test_a_photo_is_read_upright_and_at_any_depth(tmp_path):
    grey = np.random.RandomState(0).randint(0, 256, (32, 32), np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned a quarter clockwise
    Image.fromarray(grey).save(tmp_path / "plain.png")
    Image.fromarray(np.rot90(grey)).save(tmp_path / "turned.png", exif=exif)
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    plain, turned, deep = (
        read_photo(tmp_path / f"{name}.png", SSD.graph)["image"] for name in ("plain", "turned", "deep")
    )
    np.testing.assert_array_equal(turned, plain)
    np.testing.assert_array_equal(deep, plain)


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
