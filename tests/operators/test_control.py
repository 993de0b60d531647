"""WHILE, IF and STABLEHLO_COMPOSITE are judged by their bodies."""

import numpy as np
import pytest

import liteconform
from liteconform import InputError, ssd_model
from liteconform.model.editor import pack
from liteconform.model.graph import Graph
from liteconform.operators.common import bodies


def with_weights_off(case, share):
    """The same model, but for the float constants of its last subgraph."""
    model = case.graph.unpack()
    for tensor in model.subgraphs[-1].tensors:
        if tensor.type == 0 and (buffer := model.buffers[tensor.buffer]).data is not None:
            buffer.data = (buffer.data.view("float32") * np.float32(1 + share)).view("uint8")
    return case.with_model(Graph(pack(model)))


@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "while", "rounds": 10},
        {"kind": "while", "body": "dense"},
        {"kind": "if"},
        {"kind": "stablehlo-composite"},
    ],
)
def test_a_body_that_is_a_hundredth_off_is_wrong(session, keys):
    case = ssd_model(**keys)
    assert session.judge(case, "litert").verdict == "pass"
    assert session.judge_outputs(case, session.expected_outputs(with_weights_off(case, 0.01))).verdict == "wrong"


def test_the_operators_of_a_body_are_counted_and_need_no_stand_in(tmp_path):
    case = ssd_model(kind="if")
    (tmp_path / "branches.tflite").write_bytes(case.model)
    result = liteconform.check_model(tmp_path / "branches.tflite", "litert:kernels=reference", inputs=case.inputs)
    assert result.safe
    assert (result.basis.operators, result.basis.by_reference, result.basis.by_litert) == (5, 5, ())


def test_a_loop_that_is_too_long_to_follow_is_inconclusive(session, monkeypatch):
    case = ssd_model(kind="while", rounds=40)
    right = session.expected_outputs(case)
    monkeypatch.setattr(bodies, "MOST_STEPS", 50)
    result = session.judge_outputs(case, right)
    assert result.verdict == "inconclusive"
    assert "over 50 operators" in result.problems[0].message


@pytest.mark.parametrize(("index", "message"), [(0, "calls itself"), (7, "isn't there")])
def test_a_call_that_leads_nowhere_is_damage(index, message):
    model = ssd_model(kind="while").graph.unpack()
    model.subgraphs[0].operators[0].builtinOptions.bodySubgraphIndex = index
    with pytest.raises(InputError, match=f"damaged.*{message}"):
        Graph(pack(model))


def test_a_loop_whose_body_never_ran_is_no_pass(session):
    assert session.judge(ssd_model(kind="while", rounds=0).only([0]), "litert").verdict == "inconclusive"
