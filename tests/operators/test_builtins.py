"""Every builtin's reference against LiteRT, and the cases against mutants that are derived from the registry."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import references
from liteconform import InputError, Verdict, ssd_model
from liteconform.model.graph import BUILTINS as SCHEMA_OPERATORS
from liteconform.model.graph import Graph
from liteconform.model.options import options_table, read_options
from liteconform.operators.common.entry import OnlyThese
from liteconform.operators.describe import Main, is_whole_model
from liteconform.operators.missing import WITHOUT_REFERENCE
from liteconform.operators.registry import entries, entry_for
from liteconform.suite.built import built
from liteconform.suite.load import selected
from references import BUILTINS

NO_EFFECT = {
    "depth_multiplier": "the shapes say it",
    "values_count": "the inputs say it",
    "output_type": "the output says it",
    "quant_spec": "nothing writes it",
    "num": "the shapes say it",
    "num_splits": "SPLIT_V's sizes say it",
    "asymmetric_quantize_inputs": "either way is within the accuracy",
    "pot_scale_int16": "it chooses between two kernels that give the same",
    "quantized_bias_type": "the bias has its own type",
    "out_type": "the output says it",
    "idx_out_type": "the output says it",
    "narrow_range": "TFLite refuses it",
    "validate_indices": "the indices are valid",
    "kernel_type": "only the full LSTM has a reference",
    "diagonal_recurrent_tensors": "only full ones have a reference",
    **dict.fromkeys(("name", "version", "composite_attributes", "composite_attributes_format"), "the body says it"),
    **{f"{name}_subgraph_index": "it names a body" for name in ("then", "else", "cond", "body", "decomposition")},
    "weights_format": "only the default has a reference",
    "fused_activation_function": "CONCATENATION and L2_NORMALIZATION refuse any",
}


@cache
def listed():
    return selected(None, "")


def cases_of(kind):
    return (built(each) for each in listed() if each.id.startswith(f"{kind}/"))


def mutant(case, quirk):
    """The outputs of a runtime that has this quirk: None where it has no bearing, and none where it must refuse."""
    main = Main.of(case)
    try:
        steps = [quirk.change(main.entry.step(call)) for call in main.calls()]
        return None if None in steps else [[interval.value for interval in step.legal] for step in steps]
    except (ValueError, IndexError):
        return [[]]


@pytest.mark.parametrize("count", [3, pytest.param(2000, marks=pytest.mark.nightly)])
def test_literts_kernel_sets_agree_on_random_models(count):
    script = f"import references as r, sys; sys.exit(any(r.tally({count}, kind)['new'] for kind in r.BUILTINS))"
    done = subprocess.run([sys.executable, "-c", script], cwd=Path(references.__file__).parent, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b""), done.stderr[-2000:]


@pytest.mark.parametrize("kind", BUILTINS)
def test_every_option_is_one_that_cases_vary(kind):
    entry = BUILTINS[kind]
    fields = read_options(options_table(entry.table, {})) if entry.table else {}
    assert fields.keys() - entry.options.keys() <= NO_EFFECT.keys()
    is_refused = kind in ("concatenation", "l2-normalization")
    assert "fused_activation_function" not in fields.keys() - entry.options.keys() or is_refused


@pytest.mark.parametrize("kind", BUILTINS)
def test_a_mutant_that_ignores_an_option_an_operand_or_a_zero_point_is_caught_and_named(session, kind):
    entry = BUILTINS[kind]
    wanted = {quirk.name: quirk for quirk in entry.mistakes[: len(entry.options)]}
    assert [name.partition("=")[0] for name in wanted] == [*entry.options]
    others = {"no-bias", "state-lost", *entry.named_quirks}
    if "uint8" in entry.types and entry.scale == "fitted" and not entry.selects:
        others.add("zero-points-ignored")
    others |= {"first-scale-only"} if "int8-per-channel" in entry.types else set()
    wanted |= {quirk.name: quirk for quirk in entry.mistakes if quirk.name in others}
    right = None
    for case in cases_of(kind):
        main = Main.of(case)
        assert not is_whole_model(case)
        if right is None:  # and an answer that is merely far off fails too
            right = session.expected_outputs(case)
            assert session.judge_outputs(case, right).verdict == Verdict.PASS
            off = [{key: value + 1 for key, value in each.items()} for each in right]
            assert session.judge_outputs(case, off if entry.ignores_values else right[::-1]).verdict == Verdict.WRONG
        for name, quirk in [*wanted.items()] if main.entry is entry else ():
            outputs = mutant(case, quirk)
            if outputs and len(outputs[0]) != len(case.graph.outputs):
                del wanted[name]
            elif outputs and (found := entry.judge(main.calls(outputs), OnlyThese([name]))).verdict == Verdict.WRONG:
                assert found.diagnosis.quirks == (name,)
                del wanted[name]
        if not wanted:
            break
    assert [*wanted] == []


@pytest.mark.parametrize(
    ("keys", "quirk", "text"),
    [
        (
            {"kind": "resize-bilinear", "half_pixel_centers": True},
            "half_pixel_centers=false",
            "`half_pixel_centers` were false",
        ),
        ({"kind": "conv-2d"}, "no-bias", "there were no bias"),
        ({"kind": "pad", "types": "int8"}, "zero-points-ignored", "every zero point were 0"),
        (
            {"kind": "fully-connected", "types": "int8-per-channel"},
            "first-scale-only",
            "the first scale held for all channels",
        ),
        ({"kind": "conv-2d", "then": [{"kind": "add"}, {"kind": "relu"}]}, "no-bias", "there were no bias"),
    ],
)
def test_a_fault_is_diagnosed_with_no_hint(session, keys, quirk, text):
    case = ssd_model(**keys)
    (change,) = (each for each in Main.of(case).entry.mistakes if each.name == quirk)
    assert session.judge_outputs(case, mutant(case, change)).diagnosis.text == f"behaves as if {text}"


@pytest.mark.parametrize(
    ("kind", "values", "answer", "verdict"),
    [
        ("topk-v2", [5, 7, 5, 5], [[7, 5, 5], [1, 3, 0]], "pass"),
        ("topk-v2", [5, 7, 5, 5], [[7, 5, 5], [1, 3, 3]], "wrong"),
        ("topk-v2", [5, 7, 5, 4], [[7, 5, 5], [1, 3, 0]], "wrong"),
        ("topk-v2", [5, 7, 5, 5], [[5, 7, 5], [0, 1, 2]], "wrong"),
        ("arg-max", [7, 5, 7, 5], [2], "pass"),
        ("arg-max", [7, 5, 7, 5], [1], "wrong"),
        ("arg-max", [5, 5, 5, 7], [9], "wrong"),
    ],
)
def test_ties_may_go_either_way_and_nothing_else_may(session, kind, values, answer, verdict):
    case = ssd_model(kind=kind, shape=[4])
    case = case.part(case.model, [[np.float32(values)]])
    outputs = [np.asarray(each, tensor.dtype) for each, tensor in zip(answer, case.graph.outputs, strict=True)]
    assert session.judge_outputs(case, [outputs]).verdict == verdict


@pytest.mark.parametrize(
    ("indices", "count", "verdict"),
    [
        ([0, 2, 0], 2, "pass"),
        ([1, 2, -1], 2, "pass"),
        ([0, 1, 2], 3, "wrong"),
        ([2, 0, 0], 2, "wrong"),
        ([0, 2, 0], 1, "wrong"),
    ],
)
def test_nms_is_replayed_and_its_spare_slots_are_free(session, indices, count, verdict):
    case = ssd_model(kind="non-max-suppression-v4", shape=[3], max_output_size=3)
    boxes = np.float32([[0, 0, 1, 1], [0, 0, 1, 0.9], [2, 2, 3, 3]])
    case = case.part(case.model, [[boxes, np.float32([0.9, 0.9, 0.5])]])
    assert session.judge_outputs(case, [[np.int32(indices), np.int32(count)]]).verdict == verdict


def test_an_average_that_is_truncated_passes_with_a_note(session):
    (case,) = (each for each in cases_of("average-pool-2d") if each.id.endswith("rounding,types=uint8"))
    main = Main.of(case)
    result = session.judge_outputs(
        case, [[main.entry.legal(call)[0].unrounded.astype("uint8")] for call in main.calls()]
    )
    assert result.verdict == Verdict.PASS
    assert result.notes[0].startswith("Right, but rounded all to one side, by -0.")


def test_quantised_cases_have_zero_points_and_saturate(session):
    case = ssd_model(kind="conv-2d", types="int8-per-channel")
    assert all(tensor.steps.zero_point for tensor in (*case.graph.inputs, *case.graph.outputs))
    assert {-128, 127} <= {value for each in session.expected_outputs(case) for value in each["output"].flat}


@pytest.mark.parametrize("kind", [kind for kind, entry in BUILTINS.items() if not entry.ignores_values])
def test_no_case_has_the_same_answer_whatever_its_input(kind):
    for case in cases_of(kind):
        main = Main.of(case)
        first, second, *_ = ([each.value for each in main.entry.legal(call)] for call in main.calls())
        assert not all(map(np.array_equal, first, second)), case.id


def test_a_mean_over_a_picture_may_round_its_zero_point_apart(session):
    case = ssd_model(kind="mean", types="int8", shape=[2, 2, 7, 6], keep_dims=True, seed=580)
    assert session.judge(case, "litert:kernels=optimised").verdict == Verdict.PASS


def test_every_operator_has_a_case_file_named_after_it():
    families = {each.id.partition("/")[0] for each in listed()}
    assert {*BUILTINS, "densify", "reshape", "read-variable"} <= families


def test_each_builtin_operator_has_a_reference_or_a_reason_for_having_none():
    names = {*SCHEMA_OPERATORS.values()} - {"CUSTOM", "PLACEHOLDER_FOR_GREATER_OP_CODES"}
    assert len(names & entries().keys()) >= 130
    assert names - entries().keys() == {name for each in WITHOUT_REFERENCE.values() for name in each}


def test_every_operator_of_the_real_models_has_a_reference(data):
    graphs = [Graph(path.read_bytes()) for path in data.rglob("*.tflite")]
    assert len(graphs) > 50
    assert {op.name for graph in graphs for op in graph.operators if not entry_for(op)} == {"edgetpu-custom-op"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"kind": "conv2d"}, "the choices are .*conv-2d"),
        ({"kind": "add", "type": "int8"}, "did you mean `types`"),
        ({"kind": "add", "types": "int4"}, "the choices are float32, int8"),
        ({"kind": "conv-2d", "stride_h": "two"}, "must be like 1"),
        ({"kind": "conv-2d", "shape": [1, 2, 2, 1]}, "no valid CONV_2D: a window of 3"),
        ({"kind": "conv-2d", "shape": [3]}, "no valid CONV_2D"),
        ({"kind": "strided-slice", "shape": []}, "no valid STRIDED_SLICE: a scalar has no axis"),
        ({"kind": "relu", "shape": [10_000, 10_000]}, "the limit is"),
        ({"kind": "conv-2d", "channels": 10**9}, "the limit is"),
        ({"kind": "relu", "then": [{"kind": "reshape"}]}, "`then` takes"),
    ],
)
def test_a_mistake_in_the_keys_is_named(keys, message):
    with pytest.raises(InputError, match=message):
        ssd_model(**keys)
