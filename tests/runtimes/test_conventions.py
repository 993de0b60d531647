"""Declared layouts and packed outputs, and finding the one option behind many failures, on OpenCV."""

import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from liteconform import Case, ssd_model
from liteconform.adapters import Packed
from liteconform.adapters.opencv import OpencvAdapter
from liteconform.model.editor import Editor
from liteconform.runtimes.interface import as_given, interface_of
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.runtimes.worker.conventions import answers
from liteconform.suite.reproduce.script import script_files

BOXES = [[0.1, 0.2, 0.3, 0.5], [0.6, 0.1, 0.9, 0.3]]
SCENE = {"boxes": BOXES, "scores": [[0.1, 0.9], [0.8, 0.1]], "max_detections": 3, "omit": ["detections_per_class"]}
ROWS = [[0, 1, 0.8, 0.1, 0.6, 0.3, 0.9], [0, 2, 0.9, 0.2, 0.1, 0.5, 0.3], [0] * 7]


@pytest.mark.parametrize("keys", [{}, {"output_order": "tf2", "declared_shapes": "empty"}, {"background": False}])
def test_a_packed_output_is_read_as_the_four(session, keys):
    assert session.judge(ssd_model(**SCENE, **keys), "opencv").verdict == "pass"


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [
        (ROWS, "pass"),
        (ROWS[:1], "wrong"),
        (ROWS[:2] * 2, "wrong"),
        ([[1, *ROWS[0][1:]], *ROWS], "wrong"),
        ([[row[i] for i in (0, 1, 2, 4, 3, 6, 5)] for row in ROWS], "wrong"),
        ([row[:6] for row in ROWS], "wrong"),
    ],
)
def test_unpacking_repairs_nothing(session, rows, verdict):
    case, adapter = ssd_model(**SCENE), OpencvAdapter({})
    adapter.run = lambda inputs: [np.float32([[rows]])]
    (outputs,) = answers(adapter, interface_of(case.graph), [[]])
    if len(outputs) == 4:
        assert session.judge_outputs(case, [outputs]).verdict == verdict
    else:  # left as it came, which is one output too few
        assert (verdict, outputs[0].tolist()) == ("wrong", np.float32([[rows]]).tolist())


def test_a_declaration_needs_its_columns():
    with pytest.raises(ValueError, match="a column named 'xmax'"):
        Packed(("class", "score", "ymin", "xmin", "ymax"))


def test_the_option_behind_most_failures_is_named_and_can_be_left_out(cli):
    for folder in ("cases", "known"):
        Path(folder).mkdir()
    Path("cases/mine.toml").write_text(
        f"[[case]]\nboxes = {BOXES}\nscores = [[0.9], [0.8]]\nuse_regular_nms = true\nmax_detections = 2\n"
        "grid = { seed = [1, 2, 3, 4, 5, 6, 7, 8] }\n"
        "[[case]]\nname = 'needs-it'\ndetections_per_class = 1\nuse_regular_nms = true\nmax_detections = 1"
    )
    said = cli("run", "-r", "opencv", "--suite", "cases", "--known", "known", "--memory", 500, "--out", "out", status=1)
    assert "The trigger is `detections_per_class`, merely by being in the file" in said
    assert "seed=" not in said.partition("The least that shows it")[2]
    assert "inputs as declared. Detections are read from one output" in Path("out/report.md").read_text()
    assert "8 as expected." in cli(*shlex.split(said.splitlines()[-1].partition("liteconform ")[2]))
    assert "none of these cases" in cli("run", "-r", "opencv", "--suite", "cases", "--without", "nope", status=2)


def nchw_model(shape):
    """Two inputs that are each transposed from NCHW, added, and convolved."""
    editor, random, turned = Editor(), np.random.RandomState(0), []
    nhwc = [shape[axis] for axis in (0, 2, 3, 1)]
    for name in "ab":
        order = editor.constant(f"order of {name}", np.int32([0, 2, 3, 1]))
        turned.append(editor.tensor(f"{name} turned", "float32", nhwc))
        editor.builtin("TRANSPOSE", [editor.input(name, "float32", shape), order], turned[-1:])
    added, result = editor.tensor("sum", "float32", nhwc), editor.tensor("y", "float32", [*nhwc[:3], 2])
    editor.builtin("ADD", turned, [added], schema.AddOptionsT())
    weights = editor.constant("weights", random.randn(2, 1, 1, shape[1]).astype("float32"))
    bias = editor.constant("bias", np.float32([1, 2]))
    editor.builtin("CONV_2D", [added, weights, bias], [result], schema.Conv2DOptionsT(strideW=1, strideH=1))
    return Case("nchw", editor.finish([result]), ({name: random.randn(*shape).astype("float32") for name in "ab"},))


def bare_calls(case, folder):
    """What the calls in a reproducer give for the case's first input."""
    case, spec = as_given(case, OpencvAdapter), RuntimeSpec.parse("opencv")
    (folder / "model.tflite").write_bytes(case.model)
    np.savez(folder / "in.npz", *case.inputs[0].values())
    calls = script_files(case, spec, "form", 0, 60)["reproduce.py"].decode().partition("def arrays")[0]
    (folder / "calls.py").write_text(f"{calls}np.savez('out.npz', *load()([*np.load('in.npz').values()]))")
    subprocess.run([sys.executable, "calls.py"], cwd=folder, check=True)
    return [*np.load(folder / "out.npz").values()]


@pytest.mark.parametrize(
    "case",
    [
        nchw_model((1, 3, 4, 5)),
        nchw_model((1, 3, 3, 3)),
        ssd_model(kind="topk-v2"),
        ssd_model(kind="cast", types="uint8", to="int32"),
        ssd_model(kind="conv-2d", types="int8"),
        ssd_model(kind="add", types="int8"),
    ],
    ids=["nchw", "nchw with equal sizes", "indices", "cast", "int8 convolution", "two int8 inputs"],
)
def test_opencv_is_not_blamed_for_how_it_is_called(session, tmp_path, case):
    assert session.judge(case, "opencv").verdict == "pass"
    assert session.judge_outputs(case.only([0]), [bare_calls(case, tmp_path)]).verdict == "pass"


def test_a_users_int8_input_is_not_replaced(cli):
    Path("mine.tflite").write_bytes(ssd_model(kind="conv-2d", types="int8").model)
    assert "CV_8S" in cli("check", "mine.tflite", "-r", "opencv", "-v", status=1)


def test_a_reproducer_of_an_int8_kernel_has_the_model_that_was_run(cli):
    cli("export", "softmax/plain,types=int8", "out", "-r", "opencv")
    (script,) = Path("out").rglob("reproduce.py")
    assert "is wrong" in subprocess.run([sys.executable, script], capture_output=True, text=True).stderr
