"""`convert`, whose files must work with bare calls that follow only their records."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

import damage
import liteconform
from detectors import bare_call, save_photo, yolo
from liteconform import ssd_model
from liteconform.inputs.own import own_case
from liteconform.judging.engine import Engine
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph

CONVERT = "convert", "m.tflite", "--image", "photo.png"


@pytest.fixture(autouse=True)
def files(cli):
    Path("m.tflite").write_bytes(yolo())
    save_photo()


@pytest.mark.parametrize(
    ("runtime", "file", "dtype"),
    [
        ("onnxruntime", "m.onnx", "uint8"),
        ("mnn", "m.mnn", "int8"),
        ("litert", "copy.tflite", "int8"),
        pytest.param("mnn", "m.mnn", "uint8", marks=pytest.mark.nightly),
        pytest.param("tvm", "m.so", "float32", marks=pytest.mark.nightly),
        pytest.param("openvino", "copy.tflite", "float32", marks=pytest.mark.nightly),
    ],
)
def test_a_detector_runs_from_its_record_alone(cli, session, runtime, file, dtype):
    Path("m.tflite").write_bytes(model := ssd_model(kind="ssd", dtype=dtype).model)
    assert f"Wrote {file}" in cli(*CONVERT, "-r", runtime, "-o", file).splitlines()[-1]
    record = json.loads(Path(f"{file}.json").read_text())
    assert (record["format"], record["verdict"]) == (1, "pass")
    assert record["source"]["sha256"] == hashlib.sha256(model).hexdigest()
    assert bool(record["rewrites"]) == (runtime != "litert")
    expected, found = session.expected_outputs(own_case(Path("m.tflite"), [Path("photo.png")]))[0], bare_call(file)
    np.testing.assert_allclose(found["scores"], expected["scores"], atol=0.05)
    np.testing.assert_allclose(found["boxes"][0][0], expected["boxes"][0, 0], atol=0.05)
    assert (found["classes"][0][0], found["count"]) == (expected["classes"][0, 0], [10])


def test_tvms_library_runs_from_its_record_alone(session):
    assert liteconform.convert_model("m.tflite", "tvm", "m.so", images="photo.png", agree_above=0.5).safe
    (expected,) = session.expected_outputs(own_case(Path("m.tflite"), [Path("photo.png")]))[0].values()
    np.testing.assert_allclose(bare_call("m.so")["candidates"], expected, atol=1e-4)


def test_it_is_the_very_file_that_is_judged(cli, monkeypatch):
    converting, editor = Engine.converting, Editor(graph := Graph(yolo()))
    damage.scaled(0.8)(editor, graph, graph.operators[0])

    def swapped(self, spec, case, refresh=False):
        outcome, conversion = converting(self, spec, case, refresh)
        other = liteconform.Case("m", editor.finish(), case.inputs)
        return outcome, conversion and case.model == graph.content and converting(self, spec, other)[1]

    monkeypatch.setattr(Engine, "converting", swapped)
    Path("m.mnn").write_text("from before")
    assert "Nothing was written, so m.mnn is still the one from before" in cli(*CONVERT, "-o", "m.mnn", status=1)
    assert Path("m.mnn").read_text() == "from before"
    assert not Path("m.mnn.json").exists()


def test_a_gate_that_fails_leaves_no_file(cli):
    Path("m.tflite").write_bytes(ssd_model(kind="ssd").model)
    said = cli(*CONVERT, "-r", "litert", "-o", "c.tflite", "--max-detections", 2, "--agree-above", 0.5, status=1)
    assert "missing detection" in said
    assert not [*Path().glob("c.*")]


def test_no_input_is_overwritten_and_the_ending_must_fit(cli):
    assert "never touched" in cli(*CONVERT, "-r", "litert", "-o", "m.tflite", status=2)
    Path("m.mnn.json").write_text('["a", "b", "c"]')
    assert "never touched" in cli(*CONVERT, "--labels", "m.mnn.json", "-o", "m.mnn", status=2)
    assert "mnn loads .mnn files" in cli(*CONVERT, "-r", "mnn", "-o", "m.onnx", status=2)
    assert "name that with -r" in cli(*CONVERT, "-o", "m.model", status=2)
    with pytest.raises(liteconform.InputError, match="never touched"):
        liteconform.convert_model("m.tflite", "litert", "m.tflite")
    assert Path("m.tflite").read_bytes() == yolo()
