"""Packed and 16-bit types: how they are read and written, and that a wrong answer in each is caught."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liteconform import InputError, ssd_model
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph
from liteconform.numerics.dtypes import DType
from liteconform.operators.common.schemes import Scheme
from liteconform.operators.describe import describe
from liteconform.operators.registry import entries


@pytest.mark.parametrize(
    ("dtype", "stored", "values"),
    [
        ("int4", [0x21, 0x8F], [1, 2, -1, -8]),
        ("uint4", [0x8F], [15, 8]),
        ("int2", [0b11_10_01_00], [0, 1, -2, -1]),
        ("bfloat16", [0xC0, 0x3F], [1.5]),
    ],
)
def test_the_first_value_has_the_lowest_bits(dtype, stored, values):
    assert DType(dtype).unpack(np.uint8(stored)).tolist() == values


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.integers(-8, 7), min_size=1, max_size=9))
def test_int4_of_any_length_is_read_as_it_was_written(values):
    editor = Editor()
    graph = Graph(editor.finish([editor.constant("c", np.int8(values), dtype="int4")]))
    assert (graph.outputs[0].data.size, graph.outputs[0].constant().tolist()) == ((len(values) + 1) // 2, values)


def test_int4_weights_that_are_cut_short_are_damage():
    editor = Editor()
    index = editor.constant("c", np.int8([1, 2, 3, 4]), dtype="int4")
    editor.main.tensors[index].shape = [5]
    with pytest.raises(InputError, match="damaged"):
        Graph(editor.finish([index])).outputs[0].constant()


@pytest.mark.parametrize("scheme", entries()["FULLY_CONNECTED"].types)
def test_each_scheme_is_recognised_and_a_slightly_wrong_answer_in_it_is_caught(session, scheme):
    case = ssd_model(kind="fully-connected", types=str(scheme), shape=[3, 32])
    assert describe(case).properties["types"] == scheme
    assert session.judge(case, "litert").verdict == "pass"
    (output,), right = case.graph.outputs, session.expected_outputs(case)
    share = 0.1 if scheme.is_hybrid or scheme is Scheme.FLOAT16 else 0.03 if output.dtype.endswith("8") else 0.001
    off = [{"output": output.stored(output.real(each["output"]) * (1 - share))} for each in right]
    assert session.judge_outputs(case, off).verdict == "wrong"


@pytest.mark.parametrize("kind", ["logistic", "tanh", "softmax", "gelu", "exp", "log", "sqrt", "rsqrt"])
def test_an_int16_function_that_has_only_8_bits_is_wrong(session, kind):
    case = ssd_model(kind=kind, types="int16")
    coarse = [{"output": each["output"] & ~255} for each in session.expected_outputs(case)]
    assert session.judge_outputs(case, coarse).verdict == "wrong"


def test_the_imaginary_part_of_a_spectrum_is_judged(session):
    case = ssd_model(kind="rfft2d")
    mirrored = [{"output": each["output"].conj()} for each in session.expected_outputs(case)]
    assert session.judge_outputs(case, mirrored).verdict == "wrong"


def test_a_floor_may_go_either_way_only_where_rounding_decides_it(session):
    case = ssd_model(kind="floor-div", shape=[2])
    case = case.part(case.model, [[np.float32([6, 1]), np.float32([3, 0.1])]])  # 0.1 is a little more in float32
    verdicts = [session.judge_outputs(case, [[np.float32(each)]]).verdict for each in ([2, 9], [2, 10], [1, 9], [2, 7])]
    assert verdicts == ["pass", "pass", "wrong", "wrong"]


def test_a_subnormal_that_is_only_passed_on_may_become_zero(session):
    case = ssd_model(kind="relu6", shape=[2])
    case = case.part(case.model, [[np.float32([1e-41, 1e-30])]])
    verdicts = [session.judge_outputs(case, [[np.float32(each)]]).verdict for each in ([0, 1e-30], [1e-41, 0])]
    assert verdicts == ["pass", "wrong"]
