"""No runtime is blamed for inputs that are out of an operator's range, or for a result that isn't finite."""

from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from liteconform import Case
from liteconform.model.editor import Editor
from liteconform.numerics.quantisation import Quantisation


def one_operator(name, inputs, output, options=None):
    """Each tensor is a type, a shape and perhaps a quantisation."""
    editor = Editor()
    given = [editor.input(f"x{place}", *each) for place, each in enumerate(inputs)]
    outputs = [editor.tensor(f"y{place}", *each) for place, each in enumerate(output)]
    editor.builtin(name, given, outputs, options)
    return editor.finish(outputs)


def shifted_root(shift):
    editor = Editor()
    x, radicand, y = editor.input("x", "float32", (9,)), *(editor.tensor(n, "float32", (9,)) for n in "ry")
    editor.builtin("SUB", [x, editor.constant("shift", np.float32([shift]))], [radicand], schema.SubOptionsT())
    editor.builtin("SQRT", [radicand], [y])
    return editor.finish([y])


SIGNED = ("int8", (1, 16), Quantisation.of(0.05, 0))
PICTURE = ("float32", (1, 4, 4, 3))
DRAWN = {
    "int8 RSQRT": one_operator("RSQRT", [SIGNED], [SIGNED]),
    "int8 SQRT": one_operator("SQRT", [SIGNED], [SIGNED]),
    "float radicand": shifted_root(0.5),
    "divisor": one_operator("DIV", [("int32", (4,))] * 2, [("int32", (4,))], schema.DivOptionsT()),
    "int16 index": one_operator(
        "GATHER", [("float32", (5,)), ("int16", (3,))], [("float32", (3,))], schema.GatherOptionsT()
    ),
    "k of 1": one_operator("TOPK_V2", [("float32", (1, 9)), ("int32", ())], [("float32", (1, 1)), ("int32", (1, 1))]),
}
ASKED_FOR = {
    "shape": one_operator("RESHAPE", [PICTURE, ("int32", (2,))], [("float32", (16, 3))]),
    "size": one_operator(
        "RESIZE_BILINEAR", [PICTURE, ("int32", (2,))], [("float32", (1, 8, 8, 3))], schema.ResizeBilinearOptionsT()
    ),
    "k": one_operator("TOPK_V2", [("float32", (1, 9)), ("int32", ())], [("float32", (1, 3)), ("int32", (1, 3))]),
    "radicand": shifted_root(50),
}


@pytest.mark.parametrize("name", DRAWN)
def test_noise_is_drawn_within_the_operators_range(cli, name):
    Path("model.tflite").write_bytes(DRAWN[name])
    cli("check", "model.tflite", "-r", "litert")
    cli("check", "model.tflite", "-r", "litert:kernels=reference")


@pytest.mark.parametrize("name", ASKED_FOR)
def test_an_input_that_cannot_be_guessed_is_asked_for(cli, name):
    Path("model.tflite").write_bytes(ASKED_FOR[name])
    assert "give it an --input" in cli("check", "model.tflite", "-r", "litert", status=2)


def test_a_size_that_was_left_out_is_asked_for(cli):
    Path("model.tflite").write_bytes(ASKED_FOR["size"])
    picture = np.random.RandomState(0).rand(*PICTURE[1]).astype("float32")
    np.savez("part.npz", x0=picture)
    np.savez("whole.npz", x0=picture, x1=np.int32([8, 8]))
    assert "out of range for x1" in cli("check", "model.tflite", "-r", "litert", "--input", "part.npz", status=2)
    cli("check", "model.tflite", "-r", "litert", "--input", "whole.npz")


@pytest.mark.parametrize("runtime", ["litert", "litert:kernels=reference"])
def test_an_infinite_result_saturates(session, runtime):
    case = Case("root", DRAWN["int8 RSQRT"], ({"x0": np.arange(16, dtype="int8")[None] * 8},))
    assert session.judge(case, runtime).verdict == "pass"
    (right,) = session.expected_outputs(case)
    assert right["y0"][0, 0] == 127
    right["y0"][0, 0] = 125
    assert session.judge_outputs(case, [right]).verdict == "wrong"
