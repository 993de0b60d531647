"""Operators that remember earlier runs, and inputs that change their size from run to run."""

import numpy as np
import pytest

from liteconform import Case, check_model, ssd_model
from liteconform.judging.units import units
from liteconform.model.editor import pack

STATEFUL = [
    {"kind": "svdf", "types": "int8"},
    {"kind": "unidirectional-sequence-lstm"},
    {"kind": "unidirectional-sequence-lstm", "types": "int8"},
    {"kind": "read-variable", "types": "int8"},
    {"kind": "read-variable", "pattern": "delay", "variables": 2},
]


@pytest.mark.parametrize("keys", STATEFUL, ids=str)
def test_a_runtime_that_forgets_is_not_right(session, keys):
    case = ssd_model(**keys)
    assert all(unit.entry for unit in units(case.graph))
    assert session.judge(case, "tflm").verdict == "pass"
    forgetful = [session.expected_outputs(Case("fresh", case.model, [arrays]))[0] for arrays in case.inputs]
    result = session.judge_outputs(case, forgetful)
    assert result.verdict == "wrong"
    assert result.input > 0


@pytest.mark.parametrize(("types", "error"), [("float32", 0.002), ("int8", 3)])
def test_a_long_sequence_leaves_its_last_step_no_wide_allowance(session, types, error):
    case = ssd_model(kind="unidirectional-sequence-lstm", types=types, shape=[1, 50, 8], units=9)
    assert session.judge(case, "litert").verdict == "pass"
    answers = session.expected_outputs(case)
    last = answers[-1]["output"][0, -1]
    last[np.abs(last).argmin()] += error
    assert session.judge_outputs(case, answers).verdict == "wrong"


@pytest.mark.parametrize("runtime", ["litert", "litert:accelerator=cpu", "mnn", "openvino"])
def test_a_runtime_is_resized_between_runs(session, runtime):
    case = ssd_model(kind="softmax", resized="batch")
    assert [arrays["x"].shape[0] for arrays in case.inputs] == [2, 5, 2]
    assert session.judge(case, runtime).verdict == "pass"


def test_an_answer_in_the_size_of_the_run_before_is_wrong(session):
    case = ssd_model(kind="softmax", resized="batch")
    stale = [{"output": each["output"][:2]} for each in session.expected_outputs(case)]
    result = session.judge_outputs(case, stale)
    assert (result.verdict, result.input, result.problems[0].kind) == ("wrong", 1, "shape")


def test_a_runtime_that_cannot_resize_is_not_blamed(session):
    result = session.judge(ssd_model(kind="softmax", resized="batch"), "tflm")
    assert (result.verdict, result.ok) == ("refused", True)


def damaged(tmp_path, case, name, change):
    """Write a model, and a copy in which one constant is changed. Return the two paths."""
    model = case.graph.unpack()
    (tensor,) = (each for subgraph in model.subgraphs for each in subgraph.tensors if each.name.decode() == name)
    buffer, dtype = model.buffers[tensor.buffer], "int8" if tensor.quantization.scale is not None else "float32"
    buffer.data = change(buffer.data.view(dtype).reshape(tensor.shape)).astype(dtype).ravel().view("uint8")
    (tmp_path / "a.tflite").write_bytes(case.model)
    (tmp_path / "b.tflite").write_bytes(pack(model))
    return tmp_path / "a.tflite", tmp_path / "b.tflite"


@pytest.mark.parametrize(
    ("keys", "name", "change"),
    [
        pytest.param({"kind": "svdf", "memory": 16}, "time", lambda w: w * (np.arange(16) > 3), id="oldest memory"),
        pytest.param({"kind": "if"}, "else/step2/weights", np.negative, id="a branch that the input doesn't take"),
        pytest.param(
            {"kind": "unidirectional-sequence-lstm", "types": "dynamic-range", "shape": [1, 12, 256]},
            "x2",
            lambda w: w * 0.8,
            id="a hybrid gate",
        ),
    ],
)
def test_a_file_that_is_wrong_only_where_one_input_does_not_reach_is_not_safe(tmp_path, keys, name, change):
    case = ssd_model(**keys)
    original, copy = damaged(tmp_path, case, name, change)
    assert not check_model(original, "litert", inputs=case.inputs[:1], converted=copy).safe


def test_whole_numbers_are_varied_where_the_model_takes_that(tmp_path):
    case = ssd_model(kind="embedding-lookup", count=8)
    original, copy = damaged(tmp_path, case, "x", lambda table: table * (np.arange(6) < 2)[:, None])
    assert check_model(original, "litert").safe
    assert not check_model(original, "litert", converted=copy).safe
