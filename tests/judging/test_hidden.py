"""Faults that hide: beside large values, beyond the user's inputs, behind an accepted fault, or in a converted file."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import liteconform
from detectors import save_photo
from liteconform import Case, ssd_model
from liteconform.inputs.own import own_case
from liteconform.judging.collect import blank
from liteconform.judging.decide import decide
from liteconform.judging.evidence import PASS, doubted
from liteconform.judging.faults import Fault
from liteconform.judging.runtime import Runtime
from liteconform.judging.stand_in import against
from liteconform.judging.trace import link
from liteconform.judging.units import units
from liteconform.model.case import Outcome
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph
from liteconform.numerics.precision import Precision
from liteconform.operators.common.sketch import Sketch, Value
from liteconform.results import Judgement, Problem, Verdict
from liteconform.runtimes.spec import RuntimeSpec

RANDOM = np.random.RandomState(0)
MASKED = np.append(RANDOM.normal(0, 3, 4), [-1e9] * 8).astype(np.float32)[None]
ROWS = (RANDOM.uniform(0.5, 1, (1, 10, 6)) * [640, 640, 640, 640, 0.002, 0.9]).astype(np.float32)


def sketched(shape, body):
    editor = Editor()
    x = Value(Sketch(editor), editor.input("x", "float32", shape), shape, "float32")
    return editor.finish([body(x).index])


def deep(x):
    return ((x * 2.0 + 1.0) * 0.5 - 0.5) * 1.0


def changed(values, place, change):
    wrong = values.copy()
    wrong[..., place] = change(wrong[..., place])
    return wrong


@pytest.mark.parametrize(
    ("right", "wrong", "half"),
    [
        (MASKED, changed(MASKED, slice(4), np.negative), False),
        (ROWS, changed(ROWS, 4, np.zeros_like), False),
        (ROWS, changed(ROWS, 5, lambda scores: 1 - scores), True),
    ],
    ids=["logits beside a mask", "low scores beside pixels", "scores beside pixels in half precision"],
)
def test_large_values_hide_no_fault_in_small_ones(session, right, wrong, half):
    graph = Graph(model := sketched(right.shape, deep))
    traced, precision = {graph.outputs[0].index: right}, Precision.HALF if half else Precision.SINGLE
    assert link(graph, traced, [right * np.float32(1 + 1e-6)], precision) == "rounding"
    assert link(graph, traced, [wrong], precision) == "none"
    assert against(graph.outputs[0], wrong, right, "").judgement.verdict != "pass"
    case = Case("mixed", model, ({"x": right},))
    assert session.judge_outputs(case, session._engine.kernel_sets["xnnpack"](case).outputs).verdict == "pass"
    assert not session.judge_outputs(case, [[wrong]]).safe


def test_one_lost_score_is_found_among_many_noisy_inputs(session):
    inputs = [(RANDOM.uniform(0.5, 1, (1, 500, 6)) * ROWS[0, 0]).astype(np.float32) for _ in range(12)]
    case = Case("many", sketched((1, 500, 6), deep), tuple({"x": each} for each in inputs))
    outputs = [[each * RANDOM.uniform(1 - 2e-4, 1 + 2e-4, each.shape).astype(np.float32)] for each in inputs[:10]]
    outputs += [[each.copy()] for each in inputs[10:]]
    assert session.judge_outputs(case, outputs).safe
    outputs[11][0][0, 7, 5] = 0
    assert not session.judge_outputs(case, outputs).safe


def test_a_clamp_that_the_inputs_never_reach_is_tried_whatever_the_user_accepts(cli):
    window = {"stride_h": 2, "stride_w": 2, "filter_height": 2, "filter_width": 2, "padding": "VALID"}

    def pooled(x):
        return x.sketch.op("MAX_POOL_2D", [x * x], (1, 3, 3, 3), fused_activation_function="RELU6", **window)

    Path("m.tflite").write_bytes(sketched((1, 6, 6, 3), pooled))
    Path("nothing").mkdir()
    np.save("small.npy", RANDOM.uniform(-0.3, 0.3, (1, 6, 6, 3)).astype(np.float32))
    np.save("large.npy", RANDOM.uniform(-9, 9, (1, 6, 6, 3)).astype(np.float32))
    for known in ([], ["--known", "nothing"]):
        said = cli("check", "m.tflite", "--input", "small.npy", "-r", "mnn", *known, status=1)
        assert "wrong in MAX_POOL_2D on harder inputs" in said
    cli("convert", "m.tflite", "--input", "small.npy", "-o", "m.mnn")
    cli("check", "m.tflite", "--input", "large.npy", "--converted", "m.mnn")


def test_a_runtime_that_ignores_its_one_input_is_wrong(meddled):
    case = Case("one", sketched(ROWS.shape, deep), ({"x": ROWS},))

    def baked(part, outcome):
        return Outcome(((ROWS,),) * len(outcome.outputs)) if part.model == case.model else outcome

    assert meddled(case).safe
    assert meddled(case, baked).verdict == "wrong"


def test_a_runtime_that_loses_its_state_is_wrong_though_it_is_given_one_input(meddled, session, exported):
    case, run = own_case(exported / "state.tflite"), session._engine.kernel_sets["xnnpack"]

    def forgetful(part, outcome):
        return Outcome(tuple(run(part.only([index])).outputs[0] for index in range(len(part.inputs))))

    assert meddled(case).safe
    assert meddled(case, forgetful).verdict == "wrong"


@pytest.mark.parametrize(("link", "accepted"), [("identical", True), ("none", False)])
def test_an_accepted_fault_explains_outputs_only_by_a_linked_trace(session, link, accepted):
    case = ssd_model(kind="ssd")
    nothing = blank(case, Runtime(session._engine, RuntimeSpec.parse("litert")), is_own=True)
    wrong = Judgement(verdict=Verdict.WRONG, problems=(Problem.of("values", "broken", detail="it is off"),))
    unit, outputs = units(case.graph)[0], PASS if accepted else wrong
    evidence = replace(
        nothing,
        operators=[replace(row, by="reference", judgement=PASS if row.index else wrong) for row in nothing.operators],
        outputs=[replace(row, by="trace", judgement=outputs) for row in nothing.outputs],
        faults=[Fault(unit, (unit,), wrong, 0, (), case, Verdict.WRONG, known=("on-record",))],
        link=link,
        accepts_known=True,
    )
    assert decide(evidence).accepted is accepted
    assert not decide(replace(evidence, trials=[replace(evidence.outputs[0], judgement=doubted("untried", ""))])).safe


def test_hard_inputs_that_a_runner_answered_only_in_part_prove_nothing(cli, session):
    Path("m.tflite").write_bytes(ssd_model(kind="ssd", nms_score_threshold=0.3).model)
    cli("export", "m.tflite", "out", "--image", save_photo(), "--trace")
    for path in Path("out").rglob("model.tflite"):
        files = [path.with_name(f"input_{index}.npz") for index in range(len([*path.parent.glob("input_*")]))]
        case = Case("part", path.read_bytes(), tuple(dict(np.load(file)) for file in files))
        for index, arrays in enumerate(session._engine.kernel_sets["xnnpack"](case).outputs):
            np.savez(path.with_name(f"output_{index}.npz"), **dict(zip(case.graph.output_keys, arrays, strict=True)))
    assert "all 18 operators are right" in cli("judge", "out")
    (hard,) = Path("out").rglob("hard_*")
    (hard / "output_2.npz").unlink()
    assert "couldn't be tried on harder inputs, since there is no output_2.npz" in cli("judge", "out", status=1)


WITHOUT_NMS = """
import numpy as np, onnx
from onnx import helper, numpy_helper
port = helper.make_tensor_value_info
nodes = [
    helper.make_node("Sigmoid", ["logits"], ["scores"]),
    helper.make_node("TopK", ["scores", "k"], ["best", "long"]),
    helper.make_node("Cast", ["long"], ["indices"], to=onnx.TensorProto.INT32),
]
inputs = [port("boxes", onnx.TensorProto.FLOAT, [12, 4]), port("logits", onnx.TensorProto.FLOAT, [12])]
outputs, k = [port("indices", onnx.TensorProto.INT32, [3])], numpy_helper.from_array(np.int64([3]), "k")
graph = helper.make_graph(nodes, "top", inputs, outputs, [k])
onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), "m.onnx")
"""


def test_a_converted_file_with_no_nms_does_not_pass_on_boxes_that_lie_apart(cli):
    editor = Editor()
    boxes, logits = editor.input("boxes", "float32", [12, 4]), editor.input("logits", "float32", [12])
    editor.builtin("LOGISTIC", [logits], [scores := editor.tensor("scores", "float32", [12])])
    limits = [editor.constant(f"limit{i}", x) for i, x in enumerate([np.int32(3), np.float32(0.5), np.float32(0.1)])]
    kept = [editor.tensor("indices", "int32", [3]), editor.tensor("count", "int32", [])]
    editor.builtin("NON_MAX_SUPPRESSION_V4", [boxes, scores, *limits], kept)
    Path("m.tflite").write_bytes(editor.finish(kept[:1]))
    apart = np.arange(12)[:, None] * 2 + [0, 0, 1, 1]
    np.savez("in.npz", boxes=apart.astype(np.float32), logits=RANDOM.normal(1, 1, 12).astype(np.float32))
    subprocess.run([sys.executable, "-c", WITHOUT_NMS], check=True, timeout=120)
    result = liteconform.check_model("m.tflite", "onnxruntime", inputs="in.npz", converted="m.onnx")
    assert (result.verdict, result.basis.tried) == ("wrong", ("NON_MAX_SUPPRESSION_V4",))
