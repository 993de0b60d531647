"""A model is fed as its app feeds it: letterboxed or not, in either order of colours, or with the app's own arrays."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import liteconform
from detectors import with_metadata
from liteconform import InputError
from liteconform.cli import main
from liteconform.deploy.check.inputs import read_own
from liteconform.inputs.held import files_or_arrays
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph
from liteconform.model.metadata import with_files
from liteconform.numerics.quantisation import Quantisation
from small_models import relu_model

PIXELS = np.random.RandomState(0).randint(0, 256, (45, 100, 3), np.uint8)
FLOAT, RAW = relu_model([1, 32, 32, 3]), {"mean": "0", "std": "1"}
YOLO = {"task": "detect", "names": {"0": "a"}}


@pytest.fixture(autouse=True)
def _apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(PIXELS).save("photo.png")


def quantised(dtype="int8", scale=1 / 128, zero_point=0):
    editor = Editor(Graph(FLOAT))
    for index in (0, 1):
        editor.retype(index, dtype, Quantisation.of(scale, zero_point))
    return editor.finish()


def own(model, images=("photo.png",), inputs=None, **options):
    Path("m.tflite").write_bytes(model)
    return read_own(Path("m.tflite"), [*map(Path, images)], files_or_arrays(inputs, "inputs"), **options)


def fed(model, **options):
    return own(model, **options).case.inputs[0]["x"][0]


@pytest.mark.parametrize(
    ("size", "rows", "columns"),
    [
        ((100, 45), (9, 23), (0, 32)),
        ((100, 47), (8, 23), (0, 32)),
        ((10, 16), (0, 32), (6, 26)),
        ((900, 2), (15, 16), (0, 32)),
    ],
)
def test_a_letterbox_is_placed_and_padded_as_ultralytics_does(size, rows, columns):
    Image.new("RGB", size, (255, 0, 51)).save("photo.png")
    expected = np.full((32, 32, 3), 114)
    expected[slice(*rows), slice(*columns)] = 255, 0, 51
    np.testing.assert_array_equal(fed(FLOAT, letterbox=True, **RAW), expected)


def test_bgr_turns_the_colours_before_the_mean_is_taken():
    Image.new("RGB", (9, 5), (255, 0, 51)).save("photo.png")
    assert fed(FLOAT, bgr=True, mean="1,2,3", std="1")[0, 0].tolist() == [50, -2, 252]
    assert fed(relu_model([1, 3, 8, 8]), bgr=True, **RAW)[:, 0, 0].tolist() == [51, 0, 255]
    assert fed(quantised("uint8"), bgr=True)[0, 0].tolist() == [51, 0, 255]


def test_an_ultralytics_model_gets_what_its_predictor_gives_it():
    cv2, model = pytest.importorskip("cv2"), with_metadata(FLOAT, **YOLO)
    expected = cv2.copyMakeBorder(cv2.resize(PIXELS, (32, 14)), 9, 9, 0, 0, cv2.BORDER_CONSTANT, value=(114,) * 3)
    np.testing.assert_allclose(fed(model) * 255, expected, atol=1.001)
    assert (
        "letterboxed to the model's size, and normalised with mean 0 and std 255, as its metadata"
        in own(model).case.why
    )
    for stretched in (fed(model, letterbox=False), fed(with_metadata(FLOAT, head="RTDETRDecoder", **YOLO))):
        np.testing.assert_allclose(stretched * 255, cv2.resize(PIXELS, (32, 32)), atol=1.001)
    older = with_files(FLOAT, {"temp_meta.txt": b"{'stride': 32, 'task': 'detect', 'names': {0: 'a'}}"})
    np.testing.assert_array_equal(fed(older), fed(model))


def test_its_classifiers_get_the_middle_of_the_photo():
    expected = np.asarray(Image.fromarray(PIXELS).resize((71, 32), Image.Resampling.BILINEAR))[:, 20:52]
    np.testing.assert_allclose(fed(with_metadata(FLOAT, task="classify", names=["a"])) * 255, expected, atol=1e-3)


def test_other_peoples_metadata_is_passed_over_and_damage_is_named():
    np.testing.assert_array_equal(fed(with_metadata(FLOAT, name="mine", task="detect")), fed(FLOAT))
    damaged = with_files(FLOAT, {"metadata.json": b'{"task": "det'})
    with pytest.raises(InputError, match=r"is damaged .*; give --mean and --std"):
        own(damaged)
    np.testing.assert_array_equal(fed(damaged, **RAW), fed(FLOAT, **RAW))


@pytest.mark.parametrize(
    ("model", "mean", "std", "cause"),
    [
        (FLOAT, "0.485,0.456,0.406", "0.229,0.224,0.225", "--mean 123.675,116.28,103.53 --std 58.395,57.12,57.375"),
        (quantised(), "0.485,0.456,0.406", "0.229,0.224,0.225", "--mean 123.675,116.28,103.53 --std 58.395"),
        (FLOAT, "0.5", "0.5", "--mean 127.5 --std 127.5"),
        (FLOAT, "0.5", "", "--mean 127.5 --std 127.5"),
        (FLOAT, "0", "0.003921569", "--mean 0 --std 255"),
        (FLOAT, "0", "65025", "nearly blank"),
        (quantised(), "0", "1", "99% of them would be clipped"),
        (quantised(scale=1 / 255, zero_point=-128), "127.5", "127.5", "holds only 0 to 1"),
        (quantised(scale=1, zero_point=-128), "0", "255", "nearly blank"),
    ],
    ids=lambda each: each[:20] if isinstance(each, str) else "",
)
def test_preprocessing_that_is_plainly_mistaken_stops_the_command(cli, model, mean, std, cause):
    Path("m.tflite").write_bytes(model)
    assert cause in cli("check", "m.tflite", "--image", "photo.png", "--mean", mean, "--std", std, status=2)


def test_the_usual_kinds_of_preprocessing_are_taken():
    imagenet = {"mean": "123.675,116.28,103.53", "std": "58.395,57.12,57.375"}
    for options in (RAW, imagenet, {"mean": "0", "std": "255"}, {"mean": "103.9,116.8,123.7", "std": "1"}):
        own(FLOAT, **options)
    own(quantised(scale=0.0183, zero_point=-13), **imagenet)


def test_floats_are_quantised_for_a_quantised_input_unless_they_plainly_do_not_fit():
    x = np.full((1, 32, 32, 3), 0.5)
    np.save("x.npy", x.astype(np.float32))
    for given in ("x.npy", x, {"x": x}, [(x,)], np.full(x.shape, 67, np.int8)):
        array = fed(quantised(zero_point=3), images=(), inputs=given)
        assert (array.dtype, {*array.ravel()}) == (np.int8, {67})
    for bad, cause in ((x * 255, "100% of them would be clipped"), (x * np.nan, "NaN"), (x[0], r"takes int8 \[1, 32")):
        with pytest.raises(InputError, match=rf"inputs\[1\]: .*{cause}"):
            own(quantised(), (), [x, bad])


def test_a_folder_of_arrays_is_read_in_order(cli):
    Path("m.tflite").write_bytes(FLOAT)
    Path("arrays").mkdir()
    assert "no .npz, .npy or .bin files" in cli("export", "m.tflite", "out", "--input", "arrays", status=2)
    x = np.ones((1, 32, 32, 3), np.float32)
    np.savez("arrays/b.npz", x=2 * x), np.save("arrays/a.npy", x), (3 * x).tofile("arrays/c.BIN")
    Path("arrays/notes.txt").touch()
    assert "3 array file(s) used, 1 other" in cli("export", "m.tflite", "out", "--input", "arrays")
    assert [np.load(f"out/m/input_{index}.npz")["x"].mean() for index in range(3)] == [1, 2, 3]


def test_python_takes_a_generator_that_fills_one_buffer_again_and_again():
    def frames():
        buffer = np.empty((1, 32, 32, 3), np.float32)
        for seed in range(3):
            buffer[:] = np.random.RandomState(seed).uniform(-1, 1, buffer.shape)
            yield buffer

    Path("m.tflite").write_bytes(FLOAT)
    result = liteconform.judge_model("m.tflite", (np.maximum(x, 0) for x in frames()), inputs=frames())
    assert (result.safe, result.agreement.inputs) == (True, ("inputs[0]", "inputs[1]", "inputs[2]"))
    stale = [np.maximum(next(frames()), 0)] * 3
    assert liteconform.judge_model("m.tflite", stale, inputs=frames()).verdict == "wrong"


@pytest.mark.parametrize(
    ("given", "cause"),
    [({"images": PIXELS}, "as `inputs`"), ({"inputs": [None]}, r"inputs\[0\]: give a path"), ({"inputs": 7}, "not 7")],
)
def test_python_names_what_it_cannot_take(given, cause):
    Path("m.tflite").write_bytes(FLOAT)
    with pytest.raises(InputError, match=cause):
        liteconform.check_model("m.tflite", "litert", **given)


def test_every_command_that_takes_photos_can_letterbox_them(cli):
    flags = [{flag for option in command.params for flag in option.opts} for command in main.commands.values()]
    assert [{"--letterbox", "--bgr"} <= each for each in flags if "--image" in each] == [True] * 6
    Path("m.tflite").write_bytes(with_metadata(FLOAT, **YOLO))
    cli("check", "m.tflite", "-r", "litert", "--image", "photo.png", "--no-letterbox", "--bgr", "--out", "out")
    run = json.loads(Path("out/results.json").read_text())
    assert "--no-letterbox --bgr" in run["results"][0]["rerun"]
    assert "stretched to the model's size, put in BGR order, and" in run["cases"][0]["why"]
