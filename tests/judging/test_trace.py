"""A whole model is judged operator by operator, on the runtime's own tensors."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import damage
from liteconform import Verdict, ssd_model
from liteconform.deploy.check.review import on_runtime
from liteconform.deploy.gate.compare import Gate
from liteconform.inputs.own import own_case
from liteconform.judging import screen, trace
from liteconform.model.case import Case, Outcome
from liteconform.model.editor import Editor
from liteconform.operators.registry import entries
from liteconform.results import Failure
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.spec import RuntimeSpec

FLOAT, INT8 = ssd_model(kind="ssd"), ssd_model(kind="ssd", dtype="int8")
X = np.random.RandomState(0).uniform(1, 3, (1, 4, 4, 2)).astype(np.float32)


def check_model(engine, case, spec, out=None):
    return on_runtime(Gate(engine, case), spec, out)


class Meddling(damage.DamagingEngine):
    def run(self, spec, case, refresh=False):
        outcome = super().run(spec, case, refresh)
        return self.meddle(case, outcome) if spec is damage.DAMAGED else outcome


@pytest.fixture(scope="module")
def engine():
    with Meddling(None, False, Limits(), print) as warm:
        yield warm


@pytest.fixture
def check(engine):
    def run(case, faults=(), meddle=lambda case, outcome: outcome, out=None):
        engine.damage, engine.meddle = dict(faults), meddle
        return check_model(engine, case, damage.DAMAGED, out)

    return run


def changing(name, change):
    def meddle(case, outcome):
        names = [tensor.name for tensor in case.graph.outputs]
        runs = (
            tuple(change(a) if n == name else a for n, a in zip(names, run, strict=True)) for run in outcome.outputs
        )
        return Outcome(tuple(runs))

    return meddle


def blamed(result):
    return [(culprit.tensor, len(culprit.indices)) for culprit in result.culprits]


@pytest.mark.parametrize("layer", ["stem", "depthwise2", "map0/classes"])
@pytest.mark.parametrize(("case", "factor"), [(FLOAT, 1.001), (INT8, 1.03)], ids=["float32", "int8"])
def test_a_slight_fault_is_wrong_at_its_very_operator(check, case, factor, layer):
    result = check(case, {layer: damage.scaled(factor)})
    assert (result.verdict, blamed(result), result.culprits[0].alone) == ("wrong", [(layer, 1)], "wrong")
    assert [step.index for step in result.trace.steps if step.used > 1] == [result.culprits[0].index]


@pytest.mark.parametrize(
    ("fault", "quirks"),
    [(damage.dropped_bias, ("no-bias",)), (damage.zero_point_off_by_two, ()), (damage.swapped_padding, ())],
)
def test_other_faults_of_a_real_model(check, data, fault, quirks):
    case = own_case(data / "models/vww_96_int8.tflite", [data / "photos/astronaut.png"])
    result = check(case, {case.graph.operators[0].outputs[0].name: fault})
    assert [(culprit.indices, culprit.diagnosis.quirks) for culprit in result.culprits] == [((0,), quirks)]


def test_every_faulty_operator_is_reported_by_its_cause_with_what_it_costs(check):
    faults = {"stem": damage.scaled(1.5), "map0/boxes": damage.dropped_bias, "map1/boxes": damage.dropped_bias}
    first, second = check(FLOAT, faults).culprits
    assert (first.tensor, len(second.indices), second.diagnosis.quirks) == ("stem", 2, ("no-bias",))
    assert first.cost.startswith(f"Correcting only operator {first.index} moves")


def test_the_reproducer_is_small_and_shows_the_fault_only_where_it_is(check, tmp_path):
    faults = {"stem": damage.scaled(1.1)}
    folder = tmp_path / check(INT8, faults, out=tmp_path).culprits[0].reproducer
    small = own_case(folder / "model.tflite", [], [folder / "input_0.npz"])
    assert (len(small.graph.operators), small.graph.inputs[0].shape) == (1, (1, 4, 4, 3))
    assert (check(small, faults).verdict, check(small).verdict) == ("wrong", "pass")


def test_slices_give_the_same_verdict(check, monkeypatch):
    sizes, faults = [], {"map1": damage.scaled(1.01)}
    at_once = check(FLOAT, faults)

    def few_outputs(case, outcome):
        sizes.append(len(case.graph.outputs))
        return outcome if sizes[-1] < 16 else Outcome((), Failure(Verdict.REFUSED, "load", "too many outputs"))

    assert check(FLOAT, faults, few_outputs).trace == at_once.trace
    assert max(sizes) >= 16
    sizes.clear()
    monkeypatch.setattr(trace, "SLICE_BYTES", 20_000)
    assert check(FLOAT, faults, lambda c, o: sizes.append(len(c.graph.outputs)) or o).trace == at_once.trace
    assert max(sizes) < len(FLOAT.graph.operators)


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (0.97, "inconclusive"), (0.1, "wrong")])
def test_a_trace_proves_nothing_of_a_model_that_gives_other_outputs(check, factor, verdict):
    def only_uncut(case, outcome):
        change = changing("scores", lambda scores: scores * np.float32(factor) - np.float32(2e-4))
        return change(case, outcome) if case.model == FLOAT.model else outcome

    result = check(FLOAT, meddle=only_uncut)
    assert (result.verdict, result.trace.link, result.culprits) == (verdict, "none", ())
    assert result.notes[0].startswith("Only the final outputs were checked")


def test_a_tensor_that_is_only_misreported_is_not_blamed(check):
    def only_traced(case, outcome):
        return changing("map0", np.zeros_like)(case, outcome) if len(case.graph.outputs) > 4 else outcome

    assert check(FLOAT, meddle=only_traced).verdict == "pass"


def built(*operators):
    """A chain of float operators, each given as its name, its options and any further inputs' maker."""
    editor = Editor()
    last = editor.input("x", "float32", X.shape)
    for place, (name, options, *more) in enumerate(operators):
        made = editor.tensor(f"t{place}", "float32", X.shape)
        editor.builtin(name, [last, *(each(editor) for each in more)], [made], options)
        last = made
    return Case("built", editor.finish([last]), ({"x": X}, {"x": X * 2}))


def test_an_operator_with_no_reference_is_held_to_litert(check, monkeypatch):
    for name in ("LOG", "SIN"):
        monkeypatch.delitem(entries(), name)
    case = built(("LOG", None), ("SIN", None), ("RELU", None))
    result = check(case)
    assert (result.verdict, result.trace.by_litert) == ("pass", 2)

    def cosine(editor, graph, op):
        editor.raw(op).opcodeIndex = editor.code("COS", 1)

    assert [culprit.operator for culprit in check(case, {"t1": cosine}).culprits] == ["SIN"]


@pytest.mark.parametrize(("name", "operator"), [("state", "ASSIGN_VARIABLE"), ("loop", "WHILE")])
def test_state_and_control_flow_are_no_alarm_but_can_fail(check, exported, name, operator):
    graph = own_case(exported / f"{name}.tflite").graph
    case = Case(name, graph.content, tuple({graph.input_keys[0]: X * times} for times in (1, 2, 3)))
    assert operator in {op.name for op in graph.operators}
    result = check(case)
    assert (result.verdict, result.trace.link, result.trace.by_litert) == ("pass", "identical", 0)
    assert check(case, meddle=changing(graph.outputs[0].name, np.negative)).verdict == "wrong"


def test_a_second_detection_operator_in_mid_graph_is_one_more_operator(check):
    editor, op = Editor(FLOAT.graph), FLOAT.graph.operators[-1]
    second = [editor.tensor(f"second/{t.name}", "float32", t.shape) for t in op.outputs]
    editor.custom(op.name, editor.raw(op).inputs, second, bytes(editor.raw(op).customOptions))
    editor.builtin(
        "ADD", [second[3], second[3]], [twice := editor.tensor("twice", "float32", [1])], schema.AddOptionsT()
    )
    case = Case("two", editor.finish([*editor.main.outputs, twice]), FLOAT.inputs)
    assert check(case).verdict == "pass"
    result = check(case, meddle=changing("second/boxes", lambda boxes: boxes[..., [1, 0, 3, 2]]))
    assert [(c.index, c.diagnosis.quirks) for c in result.culprits] == [(op.index + 1, ("boxes-as-xy",))]


def test_of_many_inputs_the_one_that_differs_is_traced(check):
    random = np.random.RandomState(0)
    inputs = tuple({"x": random.uniform(1, 3, X.shape).astype(np.float32) * (1 + 9 * (i == 17))} for i in range(30))
    case = Case("many", built(("SQRT", None), ("LOG", None), ("ABS", None), ("RELU", None)).model, inputs)
    result = check(case, meddle=changing("t3", lambda values: values.clip(max=1)))
    assert (result.verdict, result.input, len(result.trace.inputs)) == ("wrong", 17, screen.MOST_TRACED)


@pytest.mark.parametrize(
    ("keys", "runtime", "operators"),
    [
        ({"dtype": "uint8"}, "tflm", {"CONV_2D", "DEPTHWISE_CONV_2D", "CONCATENATION", "LOGISTIC"}),
        ({"num_classes": 1, "reshape_encoding": "attribute"}, "one", {"RESHAPE"}),
        ({}, "openvino", {"TFLite_Detection_PostProcess"}),
    ],
)
def test_a_refusal_lists_all_that_the_runtime_does_not_take(engine, keys, runtime, operators):
    result = check_model(engine, ssd_model(kind="ssd", **keys), RuntimeSpec.parse(runtime))
    assert result.verdict == "refused"
    assert operators <= {
        culprit.operator for culprit in result.culprits if culprit.alone == "refused" and culprit.known
    }
    assert len(result.culprits) <= len(operators) + 1


def test_a_real_fault_is_named_and_shown_by_bare_calls(cli, data):
    output = cli("check", data / "models/vww_96_int8.tflite", "-r", "mnn", "--out", "out", status=1)
    assert "behaves as if an int8 output could go no lower than -127" in output
    culprits = json.loads(Path("out/results.json").read_text())["results"][0]["culprits"]
    assert [each["known"] for each in culprits] == [["mnn-least-step-lost"], ["mnn-quantised-fully-connected"]]
    script = Path("out", culprits[0]["reproducer"], "reproduce.py")
    assert "FAULT" in subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120).stderr


def test_a_setting_that_cures_a_fault_is_named(engine):
    case = ssd_model(kind="depthwise-conv-2d", types="int8-per-channel", bias=False)
    assert "It passes with kernels=" in check_model(engine, case, RuntimeSpec.parse("litert")).notes[-1]


def test_a_trace_that_was_captured_elsewhere_gets_the_strict_verdict(cli, engine):
    Path("model.tflite").write_bytes(INT8.model)
    np.savez("input.npz", **INT8.inputs[0])
    cli("export", "model.tflite", "phone", "--trace", "--input", "input.npz")
    engine.meddle = lambda case, outcome: outcome

    def capture(**faults):
        engine.damage = faults
        for model in Path("phone").rglob("model.tflite"):
            case = own_case(model, [], sorted(model.parent.glob("input_*.npz")))
            for index, outputs in enumerate(engine.run(damage.DAMAGED, case).outputs):
                named = dict(zip(case.graph.output_keys, outputs, strict=True))
                np.savez(model.with_name(f"output_{index}.npz"), **named)

    capture()
    assert "hard inputs" not in cli("judge", "phone")
    capture(stem=damage.scaled(1.03))
    assert "CONV_2D, operator 0: wrong" in cli("judge", "phone", "-v", status=1)


@pytest.mark.parametrize("name", ["vww_96_int8", "face_detection_short_range", "selfie_segmentation"])
def test_final_outputs_that_are_zeros_shuffled_or_another_photos_never_pass(session, data, name):
    case, other = (
        own_case(data / f"models/{name}.tflite", [data / f"photos/{p}.png"]) for p in ("astronaut", "coffee")
    )
    (right,) = session.expected_outputs(case)
    assert session.judge_outputs(case, [right]).verdict == "pass"
    for change in np.zeros_like, lambda values: np.roll(values, 1):
        assert session.judge_outputs(case, [{key: change(a) for key, a in right.items()}]).verdict != "pass"
    assert session.judge_outputs(case, session.expected_outputs(other)).verdict != "pass"


@pytest.mark.parametrize(("runtime", "quirks"), [("litert", None), ("onnxruntime", ("rescaled",))])
def test_a_reshape_between_two_quantisations_copies_the_bytes(session, runtime, quirks):
    case = ssd_model(kind="reshape", dtype="uint8", input_shape=[2, 6], new_shape=[3, 4])
    editor = Editor(case.graph)
    editor.raw(case.graph.outputs[0]).quantization.scale = [case.graph.inputs[0].steps.scale * 1.3]
    result = session.judge(Case("requantised", editor.finish(), case.inputs), runtime)
    assert (result.diagnosis and result.diagnosis.quirks) == quirks
