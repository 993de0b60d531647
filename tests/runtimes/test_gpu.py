"""LiteRT's GPU accelerator, on whichever Vulkan driver there is."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from liteconform import Session, ssd_model
from liteconform.model.case import Case
from liteconform.model.editor import Editor
from liteconform.runtimes.spec import RuntimeSpec
from marks import needs_gpu

GPU = "litert:accelerator=gpu"


def test_with_no_driver_it_is_unavailable_and_says_how_to_get_one(monkeypatch):
    for name in ("VK_ICD_FILENAMES", "VK_DRIVER_FILES"):
        monkeypatch.setenv(name, "/no/driver.json")
    with Session() as session:
        result = session.judge(ssd_model(kind="add"), GPU)
    assert result.verdict == "unavailable"
    assert "mesa-lavapipe" in result.failure.message


@needs_gpu
def test_each_precision_is_what_it_says(session):
    case = ssd_model(kind="add")
    for runtime, in_float32 in ((GPU, "wrong"), (f"{GPU},precision=single", "pass")):
        assert session.judge(case, runtime).verdict == "pass"
        outputs = session._engine.run(RuntimeSpec.parse(runtime), case).outputs
        assert session.judge_outputs(case, outputs).verdict == in_float32


@needs_gpu
def test_a_model_that_falls_back_whole_is_no_pass(session):
    result = session.judge(ssd_model(), GPU)
    assert result.verdict == "refused"
    assert "No operations will run on the GPU" in result.failure.message


@needs_gpu
def test_what_fell_back_is_named(session):
    editor = Editor()
    x, y, z = (
        editor.input("x", "float32", (1, 4)),
        editor.tensor("y", "float32", (1, 4)),
        editor.tensor("z", "float32", (4,)),
    )
    editor.builtin("RELU", [x], [y])
    editor.builtin("SQUEEZE", [y], [z], schema.SqueezeOptionsT())
    result = session.judge(Case("part", editor.finish([z]), ({"x": np.float32([[1, -2, 3, 4]])},)), GPU)
    assert result.verdict == "pass"
    assert "Fell back: SQUEEZE" in result.notes[-1]


@needs_gpu
def test_a_fault_has_a_reproducer_that_names_the_device(cli):
    cli("export", "leaky-relu/types=float32,alpha=1.5", "out", "-r", GPU)
    (script,) = Path("out").rglob("reproduce.py")
    assert "backend=" in script.with_name("report.md").read_text()
    assert "FAULT" in subprocess.run([sys.executable, script], capture_output=True, text=True).stderr


@needs_gpu
@pytest.mark.nightly
@pytest.mark.parametrize("precision", ["half", "single"])
def test_a_real_face_detector_passes(cli, data, precision):
    model, photo = data / "models/face_detection_short_range.tflite", data / "photos/astronaut.png"
    cli("check", model, "--image", photo, "-r", f"{GPU},precision={precision}")
