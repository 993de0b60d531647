"""What makes a converted file worth shipping: its size, its speed, and the user's say in how it is repaired."""

import json
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import liteconform
from liteconform import Case, ssd_model
from liteconform.deploy.convert.routes import narrowed
from liteconform.deploy.fix.coarse import RepairedOn
from liteconform.deploy.fix.plan import Plan
from liteconform.deploy.fix.repair import repair
from liteconform.deploy.fix.rewrites import constants, floats, shapes, weights
from liteconform.deploy.fix.verify import verify
from liteconform.errors import HarnessError
from liteconform.judging.units import units
from liteconform.model.editor import Editor, pack
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.common.sketch import Sketch
from liteconform.reports.text import cause
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.support.files import BUNDLED_KNOWN

LITERT, MNN, OPENVINO = map(RuntimeSpec.parse, ("litert", "mnn", "openvino"))
LARGE = {"kind": "conv-2d", "shape": [1, 40, 40, 32], "channels": 32, "kernel": [3, 3], "padding": "SAME"}
"""A convolution for which MNN uses Winograd's method."""


def sketched(build, shape=(1, 4, 4, 3)):
    editor = Editor()
    sketch = Sketch(editor)
    x = sketch.new(shape, "float32")
    editor.main.inputs = [x.index]
    case = Case("sketch", editor.finish([build(sketch, x).index]), ())
    return case.part(case.model, [[np.random.RandomState(0).uniform(-2, 2, shape).astype(np.float32)]])


def test_operators_that_are_wrong_only_when_fused_are_kept_apart(session):
    def product(sketch, x):
        planes = sketch.op("TRANSPOSE", [x, np.array([0, 3, 1, 2], np.int32)], [1, 3, 4, 4])
        square = sketch.op("BATCH_MATMUL", [planes, planes], [1, 3, 4, 4])
        return sketch.op("TRANSPOSE", [square, np.array([0, 2, 3, 1], np.int32)], [1, 4, 4, 3])

    for case in sketched(product), sketched(lambda sketch, x: product(sketch, x * 2).through("TANH") + 1):
        done = repair(session._engine, case, [LITERT], False)
        assert done.rewrites == ("keep-apart",)
        assert (done.targets[0].before.verdict, done.targets[0].after.verdict) == ("wrong", "pass")


def test_constants_are_folded_whatever_computes_them(session, monkeypatch):
    def positions(sketch, x):
        ones = sketch.constant(np.ones(x.shape, np.float32))
        return (x + sketch.op("CUMSUM", [ones, np.array(1, np.int32)], x.shape)).through("TANH")

    case = sketched(positions)
    done = repair(session._engine, case, [MNN], False)
    assert (done.rewrites, done.targets[0].after.verdict) == (("constant-subgraphs",), "pass")
    monkeypatch.setattr(constants, "entry_for", lambda op: None)
    folded = Plan(case).then(constants.unknown_constants(session._engine.kernel_sets)).case.graph
    assert [op.name for op in folded.operators] == ["ADD", "TANH"]


def test_an_operator_with_only_the_newer_code_is_mended_for_openvino(session):
    case = ssd_model(kind="quantize")
    model = case.graph.unpack()
    model.operatorCodes[0].deprecatedBuiltinCode = schema.BuiltinOperator.ADD
    done = repair(session._engine, Case("new", pack(model), case.inputs), [OPENVINO], False)
    assert (done.targets[0].before.verdict, done.targets[0].after.verdict) == ("refused", "pass")
    assert done.rewrites == ("operator-codes",)


@pytest.mark.parametrize(("steps", "is_right"), [(0.4, True), (0.6, False)])
def test_a_floated_convolution_may_err_by_half_of_the_originals_step(session, steps, is_right):
    case = ssd_model(kind="conv-2d", types="int8-per-channel")
    copy = Plan(case).then(floats.to_float).case
    unit = next(unit for unit in units(copy.graph) if unit.op.name == "CONV_2D")
    coarse, strict = (RepairedOn(session._engine, MNN, original=each).judge(copy) for each in (case.graph, None))
    given = {unit.inputs[0].index: case.graph.inputs[0].real(*case.inputs[0].values()).astype(np.float32)}
    error = np.float32(steps * case.graph.outputs[0].steps.scale)
    values = given | {index: right + error for index, right in strict.right(unit, given).items()}
    assert (coarse.marks(unit, [values])[0].right, strict.marks(unit, [values])[0].right) == (is_right, False)
    assert (coarse.judge(unit, [values], ()).verdict == "pass") == is_right
    in_float = RepairedOn(session._engine, MNN, original=copy.graph).judge(copy)
    assert not in_float.marks(unit, [values])[0].right, "a model that was float32 all along gets no such allowance"


@pytest.mark.parametrize(
    ("runtime", "file", "types"),
    [("mnn", "m.mnn", "dynamic-range"), pytest.param("onnxruntime", "m.onnx", "int16", marks=pytest.mark.nightly)],
)
def test_weights_stay_in_eight_bits_unless_that_is_declined(cli, runtime, file, types):
    keys = LARGE | {"shape": [1, 4, 4, 64], "channels": 64, "kernel": [3, 1], "types": types}
    size = Path("m.tflite").write_bytes(ssd_model(**keys).model)
    said = cli("convert", "m.tflite", "-r", runtime, "-o", file)
    rows = {line.split("  ")[0]: line for line in said.splitlines()}
    assert rows["size"].count("MB") == rows["time"].count("ms") == 2
    assert Path(file).stat().st_size < 1.5 * size
    cli("check", "m.tflite", "--converted", file)
    cli("convert", "m.tflite", "-r", runtime, "-o", file, "--without", "narrow-weights")
    assert Path(file).stat().st_size > 3 * size
    assert json.loads(Path(f"{file}.json").read_text())["declined"] == ["narrow-weights"]


def test_weights_that_mnn_would_round_again_stay_float():
    for types, fits in ("int8-per-channel", True), ("uint8", False):
        case = ssd_model(kind="conv-2d", types=types)
        assert bool(narrowed(MNN, case.graph, Plan(case).then(floats.to_float).case)) == fits
    case = ssd_model(kind="conv-2d", types="dynamic-range")
    assert narrowed(MNN, case.graph, Plan(case).then(weights.float_weights).case)


def test_a_declined_rewrite_is_not_used_and_its_fault_must_be_accepted(cli):
    Path("m.tflite").write_bytes(ssd_model(**LARGE).model)
    command = "convert", "m.tflite", "-o", "m.mnn"
    assert "You declined square-window" in cli(*command, "--without", "square-window", status=1)
    assert not Path("m.mnn").exists()
    assert "accepted" in cli(*command, "--without", "square-window", "--known", BUNDLED_KNOWN)
    record = json.loads(Path("m.mnn.json").read_text())
    assert (record["verdict"], record["accepted"], record["rewrites"]) == ("wrong", ["mnn-winograd-precision"], [])
    assert "did you mean square-window?" in cli(*command, "--without", "square-windows", status=2)
    with pytest.raises(liteconform.InputError, match="no rewrite named"):
        liteconform.convert_model("m.tflite", "mnn", "m.mnn", without="nothing")


def test_a_known_refusal_is_never_accepted_as_a_file(cli):
    Path("m.tflite").write_bytes(ssd_model(kind="non-max-suppression-v5", sigma=0.5).model)
    said = cli("convert", "m.tflite", "-o", "m.mnn", "--known", BUNDLED_KNOWN, status=1)
    assert "NOT SAFE  refused at convert: NOT_SUPPORTED_OP: [ NON_MAX_SUPPRESSION_V5 ]" in said
    assert not Path("m.mnn").exists()


def test_a_long_name_does_not_hide_the_cause():
    name = "transformers.models.detr.DetrModel_model/" * 9
    assert cause(f"Tensor {name} is invalid") == "Tensor transformers...Model_model/ is invalid"
    assert cause("RuntimeError: the converter wrote no model") == "RuntimeError: the converter wrote no model"


def test_a_floated_convolution_gets_no_allowance_beyond_its_old_range(session):
    """A fused RELU6 does the saturating there, so a runtime that ignores it passes large values on."""
    case = ssd_model(kind="conv-2d", types="int8-per-channel", fused_activation_function="RELU6")
    copy = Plan(case).then(floats.to_float).case
    unit = next(unit for unit in units(copy.graph) if unit.op.name == "CONV_2D")
    judge = RepairedOn(session._engine, MNN, original=case.graph).judge(copy)
    given = {unit.inputs[0].index: case.graph.inputs[0].real(*case.inputs[0].values()).astype(np.float32)}
    unclamped = {index: np.where(right, right, np.float32(-9)) for index, right in judge.right(unit, given).items()}
    assert not judge.marks(unit, [given | unclamped])[0].right


def coarse_constants(sketch, x):
    """A constant that LiteRT computes on inputs which it rounds to 8 bits, by way of a RESHAPE with one encoding."""
    random = np.random.RandomState(0)
    weights = sketch.constant(random.randint(-127, 128, (3, 64)).astype(np.int8), Quantisation.of(0.01, 0))
    given = sketch.constant(random.uniform(-1, 1, (16, 64)).astype(np.float32))
    rows = sketch.op("FULLY_CONNECTED", [given, weights, np.zeros(3, np.float32)], [16, 3])
    return x * sketch.op("RESHAPE", [rows, np.array([1, 4, 4, 3], np.int32)], [1, 4, 4, 3])


def test_a_rewrite_among_operators_on_constants_is_verified_there(session, monkeypatch):
    case, kernel_sets = sketched(coarse_constants), session._engine.kernel_sets
    ((_, applied),) = Plan(case).then(shapes.reshape_encodings).steps
    verify(case, applied, kernel_sets)

    def negating(editor, source, output, shape):
        between = editor.tensor_like(output, "between", shape)
        reshape(editor, source, between, shape)
        editor.builtin("NEG", [between], [output])

    reshape = shapes._reshape
    monkeypatch.setattr(shapes, "_reshape", negating)
    with pytest.raises(HarnessError, match="RESHAPE, gives another answer"):
        verify(case, Plan(case).then(shapes.reshape_encodings).steps[0][1], kernel_sets)


def test_an_original_that_litert_cannot_run_is_not_timed_or_said_to_be_compared_there(cli, data):
    said = cli("convert", data / "transformers/detr_int8.tflite", "-o", "m.onnx")
    assert next(line for line in said.splitlines() if line.startswith("time")).split()[1] == "-"
    assert "against our reference run, since LiteRT can't run the original" in said
    assert any("(DIV)" in note for note in json.loads(Path("m.onnx.json").read_text())["evidence"]["notes"])
