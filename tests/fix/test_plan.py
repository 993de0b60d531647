"""`fix` chooses its rewrites from what a runtime is seen to get wrong."""

from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from liteconform import Case, ssd_model
from liteconform.deploy.check.review import on_runtime
from liteconform.deploy.fix import cures
from liteconform.deploy.fix.plan import Plan, offers
from liteconform.deploy.fix.repair import repair
from liteconform.deploy.fix.rewrites import activations, constants, floats, signed
from liteconform.deploy.fix.rewrites.base import apply
from liteconform.deploy.fix.rewrites.reductions import mean
from liteconform.deploy.fix.verify import verify
from liteconform.deploy.gate.compare import Gate
from liteconform.errors import HarnessError
from liteconform.judging.steps import Judge, Mark
from liteconform.model.editor import Editor, pack
from liteconform.model.graph import Graph
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.detection.lowering import stages
from liteconform.runtimes.spec import RuntimeSpec, parse_runtimes
from marks import needs_gpu


def repaired(session, case, *runtimes, **options):
    return repair(session._engine, case, parse_runtimes(runtimes), False, lambda line: None, **options)


def row(dtype, *names, shape=(1, 4, 4, 3)):
    """A model of these operators of one operand, each on the one before."""
    editor, steps = Editor(), Quantisation.of(0.05, 0) if dtype == "int8" else None
    last = editor.input("x", dtype, shape, steps)
    for place, name in enumerate(names):
        editor.builtin(name, [last], [last := editor.tensor(f"y{place}", dtype, shape, steps)], version=1)
    values = np.random.RandomState(0).uniform(-4, 4, shape)
    return Case(
        "row", editor.finish([last]), ({"x": steps.quantise(values, dtype) if steps else values.astype(dtype)},)
    )


def test_a_model_that_passes_is_left_as_it_is(session):
    case = ssd_model(kind="ssd", anchors_from="float16", declared_shapes="empty")
    done = repaired(session, case, "litert")
    assert (done.case.model, done.rewrites) == (case.model, ())


def test_only_the_operator_that_fails_is_rewritten(session):
    done = repaired(session, row("float32", "TANH", "HARD_SWISH", "RELU", "LOGISTIC"), "one")
    assert [op.name for op in done.case.graph.operators] == ["TANH", "ADD", "MUL", "MUL", "RELU", "LOGISTIC"]
    assert [(t.before.verdict, t.after.verdict) for t in done.targets] == [("refused", "pass")]


def test_an_int8_model_stays_int8_where_it_can(session):
    done = repaired(session, row("int8", "RELU", "LEAKY_RELU", "RELU", "EXP", "RELU"), "tflm")
    assert done.targets[0].after.verdict == "pass"
    assert [(op.name, op.outputs[0].dtype) for op in done.case.graph.operators if "QUANTIZE" not in op.name] == [
        *(("RELU", "int8"), ("LEAKY_RELU", "int8"), ("RELU", "int8"), ("EXP", "float32"), ("RELU", "int8"))
    ]


def test_uint8_becomes_int8_and_keeps_its_interface(session):
    case = ssd_model(kind="ssd", dtype="uint8")
    done = repaired(session, case, "tflm")
    assert done.targets[0].after.verdict == "pass"
    assert {op.outputs[0].dtype for op in done.case.graph.operators if op.name == "CONV_2D"} == {"int8"}
    assert done.case.graph.inputs[0].dtype == "uint8"


def test_a_fault_in_nms_is_mended_though_the_users_inputs_do_not_show_it(session):
    case = ssd_model(num_anchors=100, num_classes=3, max_detections=10, nms_score_threshold=0.3)
    quiet = Case("quiet", case.model, ({name: value * 0 for name, value in case.inputs[0].items()},))
    done = repaired(session, quiet, "onnxruntime")
    assert done.rewrites == ("builtin-nms",)
    assert done.targets[0].before.verdict == "wrong"
    assert done.targets[0].after.verdict == "pass"


def test_a_copy_that_is_wrong_only_with_slots_left_over_is_not_called_right(session, monkeypatch):
    """MNN's MAX_POOL_2D can't go as low as this, so it takes every slot for valid."""
    monkeypatch.setattr(stages, "WIDE", stages.WIDE._replace(least_key=-(2.0**50)))
    case = ssd_model(use_regular_nms=True, max_detections=3, nms_score_threshold=0.3, inputs=["crowded"])
    (target,) = repaired(session, case, "mnn").targets
    assert target.after.verdict == "refused"  # as the original is, since neither lowered form was taken
    assert target.remarks[0].endswith("No rewrite helps; tried: builtin-nms, unrolled-nms")


@needs_gpu
def test_post_processing_that_the_gpu_leaves_to_the_cpu_needs_no_repair(session):
    done = repaired(session, ssd_model(kind="ssd"), "litert:accelerator=gpu")
    assert (done.targets[0].after.verdict, done.rewrites) == ("pass", ())


def test_what_nothing_mends_is_named_and_the_other_runtimes_are_still_served(session):
    done = repaired(session, row("float32", "HARD_SWISH", "RELU", "CEIL", "RELU"), "one", "litert")
    assert [target.after.verdict for target in done.targets] == ["refused", "pass"]
    (remark,) = done.targets[0].remarks
    assert remark.startswith("CEIL: refused")
    assert remark.endswith("No rewrite applies to it")


def test_runtimes_that_cannot_share_a_file_are_named(session, monkeypatch):
    """With only the builtin form to lower to, MNN needs the custom operator and ONNX Runtime can't have it."""
    monkeypatch.setattr(cures, "REWRITES", [each for each in cures.REWRITES if each.name != "unrolled-nms"])
    done = repaired(session, ssd_model(num_anchors=100, num_classes=3, nms_score_threshold=0.3), "mnn", "onnxruntime")
    assert [target.after.verdict for target in done.targets] == ["pass", "wrong"]
    assert "can't share a file with mnn" in done.targets[1].remarks[-1]


def test_what_cannot_be_lowered_is_named(session):
    done = repaired(session, ssd_model(batch=2), "openvino")
    assert "It can't be lowered, since its batch isn't 1" in done.targets[0].remarks[0]


def test_too_many_detections_to_unroll_leave_the_choice_to_the_user(cli):
    Path("model.tflite").write_bytes(ssd_model(kind="ssd", max_detections=2000, use_regular_nms=True).model)
    command = "fix", "model.tflite", "-r", "openvino:precision=single", "-o", "fixed.tflite"
    assert "choose fewer with --max-detections" in cli(*command, status=1)
    output = cli(*command, "--max-detections", "3")
    assert "max_detections was 2000, and is 3" in output
    assert output.endswith("It is right on openvino:precision=single.\n")
    assert Graph(Path("fixed.tflite").read_bytes()).outputs[0].shape == (1, 3, 4)


def test_many_detections_get_a_loop_that_stays_small(session):
    done = repaired(session, ssd_model(num_anchors=300, max_detections=200), "openvino")
    assert (done.targets[0].after.verdict, done.rewrites) == ("pass", ("looped-nms",))
    assert len(done.case.graph.operators[-1].parts) < 100


def test_size_time_and_the_effect_on_detections_are_given(cli):
    Path("model.tflite").write_bytes(ssd_model(kind="ssd", dtype="uint8").model)
    output = cli("fix", "model.tflite", "-r", "mnn", "-o", "fixed.tflite")
    rows = {line.split("  ")[0]: line for line in output.splitlines()}
    assert rows["size"].count("MB") == rows["time on LiteRT"].count("ms") == 2
    assert "at or above 0.5" in output


def test_a_copy_that_changes_what_the_app_shows_is_not_written(cli, session):
    case = ssd_model(kind="ssd", nms_score_threshold=0.01)
    Path("model.tflite").write_bytes(case.model)
    output = cli(
        "fix", "model.tflite", "-o", "fixed.tflite", "--max-detections", "1", "--agree-above", "0.02", status=1
    )
    assert "missing detection" in output
    assert not Path("fixed.tflite").exists()


def test_a_rewrite_that_writes_sizes_closes_the_open_ones_and_says_so():
    editor = Editor()
    x, y = editor.input("x", "float32", [1, 4, 4, 3]), editor.tensor("y", "float32", [1, 3])
    editor.builtin("MEAN", [x, editor.constant("axes", np.array([1, 2], np.int32))], [y], schema.ReducerOptionsT())
    for index in x, y:
        editor.leave_batch_open(index)
    plan = Plan(Case("", editor.finish([y]), ())).then(mean)
    assert not any(tensor.resizable for tensor in plan.case.graph.tensors)
    assert "CAN NO LONGER BE RESIZED" in plan.steps[-1][1].sentence


def test_a_shape_that_is_computed_is_folded_unless_it_depends_on_values(session):
    editor = Editor()
    x, sizes = editor.input("x", "float32", [2, 6]), editor.input("sizes", "int32", [2])
    shapes = [editor.tensor(name, "int32", [2]) for name in ("fixed", "varying")]
    outputs = [editor.tensor(name, "float32", [2, 6]) for name in ("a", "b", "c")]
    editor.builtin("RESHAPE", [x, sizes], outputs[:1])
    for source, shape, output in zip((x, outputs[0]), shapes, outputs[1:], strict=True):
        editor.builtin("SHAPE", [source], [shape], schema.ShapeOptionsT(schema.TensorType.INT32))
        editor.builtin("RESHAPE", [x, shape], [output])
    inputs = ({"x": np.ones((2, 6), np.float32), "sizes": np.array([3, 4], np.int32)},)
    case = Case("", editor.finish(outputs), inputs)
    ((_, applied),) = Plan(case).then(constants.known_shapes).steps
    assert [op.outputs[0].name for op in applied.after.operators if op.name == "SHAPE"] == ["varying"]
    verify(case, applied, session._engine.kernel_sets)


@pytest.mark.parametrize(
    ("rewrite", "keys", "target", "spoilt"),
    [
        (
            floats.to_float,
            {"kind": "ssd", "dtype": "uint8"},
            (floats, "_ends"),
            lambda tensor: (0, 1),
        ),
        (signed.to_int8, {"kind": "ssd", "dtype": "uint8"}, (signed, "bias_of"), lambda op: None),
        (activations.relu, {"kind": "relu6"}, (activations, "LIMITS"), {"RELU6": (0, 5.9)}),
    ],
    ids=["float", "int8", "relu"],
)
def test_a_rewrite_that_changes_the_meaning_fails_verification(session, monkeypatch, rewrite, keys, target, spoilt):
    case, kernel_sets = ssd_model(**keys), session._engine.kernel_sets
    verify(case, apply(rewrite, case.graph, rewrite.targets(case.graph)), kernel_sets)
    monkeypatch.setattr(*target, spoilt)
    with pytest.raises(HarnessError, match="gives another answer on LiteRT, so nothing was written"):
        verify(case, apply(rewrite, case.graph, rewrite.targets(case.graph)), kernel_sets)


def test_an_operator_that_could_not_be_judged_is_not_verified(session, monkeypatch):
    case = ssd_model(kind="relu6")
    monkeypatch.setattr(Judge, "marks", lambda self, unit, runs: [Mark(doubt="nothing can judge it")] * len(runs))
    with pytest.raises(HarnessError, match="couldn't be verified, since nothing can judge it"):
        verify(case, apply(activations.relu, case.graph, case.graph.operators), session._engine.kernel_sets)


def test_fix_is_offered_only_where_a_rewrite_applies_to_the_fault(session):
    for names, offered in (["HARD_SWISH", "RELU"], True), (["CEIL", "RELU"], False):
        case = row("float32", "RELU", "RELU", *names)
        result = on_runtime(Gate(session._engine, case), RuntimeSpec.parse("one"))
        assert (result.verdict, offers(case, result)) == ("refused", offered)


def test_an_old_exporters_scalar_gets_the_rank_that_iree_needs(session):
    case = ssd_model(kind="add", broadcast="scalar")
    model = case.graph.unpack()
    assert [tensor.hasRank for tensor in model.subgraphs[0].tensors] == [False, True, False]
    model.subgraphs[0].tensors[1].hasRank = False
    done = repair(session._engine, Case("old", pack(model), case.inputs), [RuntimeSpec.parse("iree")], False, print)
    (target,) = done.targets
    assert (target.before.verdict, target.after.verdict, done.rewrites) == ("refused", "pass", ("inferred-shapes",))


def test_a_quantised_input_stays_so_on_openvino(session):
    case = ssd_model(kind="ssd", dtype="uint8", max_detections=3)
    done = repair(session._engine, case, [RuntimeSpec.parse("openvino")], False, print)
    assert (done.targets[0].after.verdict, done.case.graph.inputs[0].dtype) == ("pass", "uint8")
