"""Each kind of wrong answer that got through the gaps between checks, and the right answer beside it."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import damage
import liteconform
from detectors import save_photo, with_nms, yolo
from liteconform import Case, InputError, ssd_model
from liteconform.deploy.check.review import on_runtime
from liteconform.deploy.gate.compare import Gate
from liteconform.inputs.own import own_case
from liteconform.judging.collect import blank
from liteconform.judging.decide import decide
from liteconform.judging.evidence import PASS
from liteconform.judging.reference import reference_run
from liteconform.judging.runtime import Runtime
from liteconform.judging.stand_in import by_litert
from liteconform.judging.steps import Judge
from liteconform.judging.units import units
from liteconform.model.case import Outcome
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor
from liteconform.numerics.precision import Precision
from liteconform.operators.detection import rewrites
from liteconform.operators.detection.detector import Detector
from liteconform.results import Failure, Verdict
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.support.files import BUNDLED_KNOWN
from marks import needs_gpu
from small_models import with_constants

X = np.random.RandomState(0).uniform(1, 3, (1, 6)).astype(np.float32)
COCO_SSD = "detectors/ssd_mobilenet_v1_coco_uint8_metadata.tflite"


@pytest.fixture
def check(session):
    return lambda case, runtime: on_runtime(Gate(session._engine, case), RuntimeSpec.parse(runtime))


@pytest.fixture
def reported(data):
    return lambda name: own_case(data / "reports" / name / "model.tflite", [], [data / "reports" / name / "in.npz"])


def with_options(model, **options):
    editor = Editor(graph := Graph(model))
    rewrites._write(Detector.of(graph, graph.operators[-1]), editor, options)
    return editor.finish()


def test_no_row_passes_by_being_forgotten(session):
    case = ssd_model(kind="ssd")
    nothing = blank(case, Runtime(session._engine, damage.DAMAGED), is_own=True)
    operators = [replace(row, by="reference", judgement=PASS) for row in nothing.operators]
    outputs = [replace(row, by="trace", judgement=PASS) for row in nothing.outputs]
    assert decide(replace(nothing, operators=operators, outputs=outputs)).safe
    assert decide(nothing).verdict == "inconclusive"
    assert decide(replace(nothing, operators=operators, outputs=[*outputs[:-1], nothing.outputs[-1]])).safe is False
    forgotten = decide(replace(nothing, operators=[nothing.operators[0], *operators[1:]], outputs=outputs))
    assert (forgotten.verdict, forgotten.basis.unjudged) == ("inconclusive", ("CONV_2D",))


@pytest.mark.parametrize("name", ["xnnpack_transpose_matmul", "gpu_rmsnorm_zeros", "gpu_output_also_read"])
def test_the_reference_run_gives_the_answer_in_float64(data, reported, name):
    case, truth = reported(name), np.load(data / "reports" / name / "truth.npz")
    (values,) = reference_run(case, case.graph.outputs, {})
    for tensor in case.graph.outputs:
        (right,) = (array for array in truth.values() if array.shape == tensor.shape)
        np.testing.assert_allclose(values[tensor.index], right, rtol=1e-5, atol=1e-5)


def test_a_wrong_fusion_names_both_operators_and_the_cure(check, reported):
    case = reported("xnnpack_transpose_matmul")
    (culprit,) = check(case, "litert").culprits
    assert (culprit.shown, culprit.fused_with, culprit.operator) == ("fusion", ("TRANSPOSE",), "BATCH_MATMUL")
    assert culprit.cure == {"kernels": "optimised"}
    assert check(case, "litert:kernels=optimised").safe


def test_a_phone_with_literts_own_fault_does_not_pass(session, reported):
    case = reported("xnnpack_transpose_matmul")
    verdicts = {
        name: session.judge_outputs(case, run(case).outputs).verdict
        for name, run in session._engine.kernel_sets.items()
    }
    assert verdicts == {"xnnpack": "wrong", "optimised": "pass", "reference": "pass"}


@pytest.mark.parametrize(("kernels", "verdict"), [("xnnpack", "wrong"), ("optimised", "wrong"), ("reference", "pass")])
def test_an_overflowing_int16_sum_is_settled_in_real_numbers(check, reported, kernels, verdict):
    assert check(reported("int16_dense_accumulator"), f"litert:kernels={kernels}").verdict == verdict


@pytest.mark.parametrize(
    ("own", "answer", "reference", "optimised", "xnnpack", "verdict"),
    [
        ("", 1, 1, 1, 1, "pass"),
        ("", 2, 1, 1, 1, "wrong"),
        ("", 2, 1, 2, 2, "inconclusive"),
        ("xnnpack", 1, 1, 1, 1, "pass"),
        ("xnnpack", 2, 1, 1, 2, "wrong"),
        ("xnnpack", 2, 1, 2, 2, "inconclusive"),
        ("optimised", 1, 1, 1, 2, "inconclusive"),
        ("reference", 1, 1, 1, 1, "inconclusive"),
    ],
)
def test_literts_kernels_stand_in_but_do_not_vouch_for_themselves(own, answer, reference, optimised, xnnpack, verdict):
    samples = {"reference": X * reference, "optimised": X * optimised, "xnnpack": X * xnnpack}
    assert (
        by_litert(Tensor(0, "y", "float32", X.shape, None), X * answer, samples, own, None).judgement.verdict == verdict
    )


def test_operators_that_make_constants_are_counted_and_blamed(meddled):
    case = Case("constants", with_constants(), ({"x": X},))
    basis = meddled(case).basis
    assert (basis.operators, basis.by_reference, basis.by_litert, basis.unjudged) == (4, 4, (), ())

    def logistic(editor, graph, op):
        editor.raw(op).opcodeIndex = editor.code("LOGISTIC", 1)

    assert [culprit.operator for culprit in meddled(case, squashed=logistic).culprits] == ["TANH"]


def test_a_constant_output_is_judged(meddled):
    def lost(case, outcome):
        names = [tensor.name for tensor in case.graph.outputs]
        runs = (
            tuple(a * np.float32(name != "anchors") for name, a in zip(names, run, strict=True))
            for run in outcome.outputs
        )
        return Outcome(tuple(runs))

    case = Case("constants", with_constants(), ({"x": X},))
    assert "anchors is off by" in meddled(case, lost).problems[0].message


def test_a_detr_counts_every_operator_and_names_infinity_with_its_cure(cli, data):
    command = "check", data / "transformers/detr_dynamic_int8.tflite", "--image", data / "photos/astronaut.png"
    said = cli(*command, "-r", "litert", "-r", "litert:kernels=optimised", status=1)
    # Which of the two it is depends on the processor.
    assert re.search("are (infinite|NaN), and the reference's are finite; it passes with kernels=optimised", said)
    assert "all 215 operators are right (our reference judged 215 of 215;" in said
    assert said.endswith("-r litert:kernels=optimised\n")


@needs_gpu
def test_outputs_lost_in_half_precision_name_the_first_overflow(check, reported):
    (culprit,) = check(reported("gpu_rmsnorm_zeros"), "litert:accelerator=gpu").culprits
    assert (culprit.shown, culprit.index, culprit.cure) == ("overflow", 0, {"precision": "single"})


@needs_gpu
def test_an_output_that_a_later_operator_overwrites_is_blamed(check, reported):
    assert [each.operator for each in check(reported("gpu_output_also_read"), "litert:accelerator=gpu").culprits] == [
        "ADD"
    ]


@needs_gpu
def test_the_gpu_is_not_blamed_for_how_it_reports_quantised_tensors(check, data):
    """Its third operator is 3 steps off for the inputs that the trace shows, and right when it is given just those."""
    photo = [data / "photos/astronaut.png"]
    assert check(own_case(data / "models/vww_96_int8.tflite", photo), "litert:accelerator=gpu").safe
    strided = check(own_case(data / "models/resnet8_cifar10_int8.tflite", photo), "litert:accelerator=gpu")
    assert [each.indices for each in strided.culprits] == [(6, 10)]
    assert strided.basis.unjudged == ()


@pytest.mark.parametrize(("steps", "verdict"), [(0, True), (12, False)])
def test_the_rounding_of_reported_inputs_excuses_no_real_fault(session, steps, verdict):
    case, kernel_sets = ssd_model(kind="ssd", dtype="int8"), session._engine.kernel_sets
    unit = next(each for each in units(case.graph)[2:] if each.op.name == "CONV_2D")
    values = reference_run(case, unit.tensors, kernel_sets)[0]
    moved = values[unit.outputs[0].index].astype(int) + steps
    assert (
        Judge(case, kernel_sets, precision=Precision.HALF).is_misreported(unit, values | {unit.outputs[0].index: moved})
        is verdict
    )
    assert not Judge(case, kernel_sets).is_misreported(unit, values)


def test_zeros_do_not_pass_on_an_input_with_no_detections(session, meddled):
    def dead_as_it_ships(part, outcome):
        zeros = tuple(tuple(map(np.zeros_like, run)) for run in outcome.outputs)
        return Outcome(zeros) if part.model == case.model else outcome

    lively = ssd_model(kind="ssd")
    calm = ({"image": np.zeros_like(lively.inputs[0]["image"])},)
    case = Case("calm", lively.model, calm)
    assert session.expected_outputs(case)[0]["num_detections"] == 0
    honest = meddled(case)
    assert honest.safe
    assert "was made up, because" in honest.notes[0]
    assert meddled(case, dead_as_it_ships).verdict == "wrong"


def test_where_no_input_is_lively_nothing_is_proven(cli):
    Path("m.tflite").write_bytes(ssd_model(kind="ssd", nms_score_threshold=1.5).model)
    said = cli("check", "m.tflite", "--image", save_photo(), "-r", "litert", status=1)
    assert "NOT PROVEN  inconclusive: a dead model would have given the same" in said
    assert "in which the model finds something" in said.splitlines()[-1]


def test_a_batch_gets_another_picture_in_each_slot(data):
    folder, photo = data / "reports/batch_of_two", data / "photos/astronaut.png"

    def check(name):
        return liteconform.check_model(folder / "model.tflite", "litert", images=photo, converted=folder / name)

    assert (check("model.tflite").verdict, check("first_image_twice.tflite").verdict) == ("pass", "wrong")


@pytest.mark.parametrize("command", ["check", "fix -o out.tflite", "convert -o out.tflite"])
def test_a_gate_that_compares_nothing_does_not_hold(cli, command):
    Path("m.tflite").write_bytes(ssd_model(kind="ssd").model)
    name, *more = command.split()
    said = cli(name, "m.tflite", "--image", save_photo(), "-r", "litert", "--agree-above", 1, *more, status=1)
    assert "the gate compared nothing, since nothing scores 1 or more (the highest score is 0." in said
    assert not Path("out.tflite").exists()


@pytest.mark.parametrize("empty", [{"images": []}, {"inputs": ()}, {"images": iter([])}])
def test_an_empty_list_of_files_does_not_mean_noise(cli, empty):
    Path("m.tflite").write_bytes(yolo())
    with pytest.raises(InputError, match="is empty; give at least one file"):
        liteconform.check_model("m.tflite", "litert", **empty)


def test_nms_is_tried_on_hard_inputs_wherever_it_stands(cli, data):
    folder = data / "reports/soft_nms_then_gather"
    said = cli("convert", folder / "model.tflite", "--input", folder / "in.npz", "-o", "m.onnx", status=1)
    assert "wrong in NON_MAX_SUPPRESSION_V5 on harder inputs" in said
    assert not Path("m.onnx").exists()


def test_a_known_deviation_is_tried_for_though_the_input_does_not_show_it(check):
    editor = Editor()
    x, y = (editor.input(name, "float32", X.shape) for name in "xy")
    editor.builtin("LESS", [x, y], [less := editor.tensor("less", "bool", X.shape)])
    result = check(Case("positive", editor.finish([less]), ({"x": X, "y": X[:, ::-1].copy()},)), "mnn")
    assert [(each.shown, each.diagnosis.quirks) for each in result.culprits] == [("trial", ("bits-compared",))]


@pytest.mark.parametrize(("model", "iou"), [("detectors/ssd_mobilenet_v3_tf1_float32.tflite", 0.7), (COCO_SSD, 0.45)])
def test_captures_with_another_iou_threshold_do_not_pass(session, data, model, iou):
    case, run = own_case(data / model, [*(data / "photos").iterdir()]), session._engine.kernel_sets["xnnpack"]
    assert session.judge_outputs(case, run(case).outputs).verdict == "pass"
    changed = Case("changed", with_options(case.model, nms_iou_threshold=iou), case.inputs)
    assert session.judge_outputs(case, run(changed).outputs).verdict == "wrong"


def test_a_stale_conversion_is_not_accepted_as_a_known_fault(cli, data):
    folder, photo = data / "reports/stale_conversion", data / "photos/astronaut.png"
    shutil.copy(folder / "older.tflite", "older.tflite")
    cli("convert", "older.tflite", "--image", photo, "-o", "older.mnn")
    command = "--image", photo, "--converted", "older.mnn", "--known", BUNDLED_KNOWN
    cli("check", "older.tflite", *command)
    assert "NOT SAFE  wrong in CONV_2D" in cli("check", folder / "model.tflite", *command, status=1)


def test_an_accepted_refusal_is_not_called_usable(cli):
    Path("m.tflite").write_bytes(ssd_model(use_regular_nms=True).model)
    last = cli("check", "m.tflite", "-r", "mnn", "--known", BUNDLED_KNOWN).splitlines()[-1]
    assert last == "There is no new fault, but the model still gets no answer on mnn, as you have accepted."


@pytest.mark.parametrize("count", [1, 20])
def test_a_crash_is_not_forgotten_because_the_next_run_succeeds(meddled, count):
    def crashes_once(part, outcome):
        runs.append(part)
        crash = Outcome((), Failure(Verdict.CRASH, "run", "it died", signal="SIGSEGV"), cached=True)
        return crash if len(runs) == 1 else outcome

    ssd, runs = ssd_model(kind="ssd"), []
    result = meddled(Case("flaky", ssd.model, ssd.inputs[:1] * count), crashes_once)
    assert (result.verdict, result.repeated) == ("crash", ("crash", "pass"))


def test_a_fix_that_fails_leaves_the_old_file_alone(cli):
    Path("m.tflite").write_bytes(with_nms())
    Path("fixed.tflite").write_text("a good one from before")
    said = cli("fix", "m.tflite", "--image", save_photo(), "-r", "tflm", "-o", "fixed.tflite", status=1)
    assert said.endswith("no copy is right on tflm. fixed.tflite is still the one from before.\n")
    assert Path("fixed.tflite").read_text() == "a good one from before"


def test_a_model_that_only_its_target_can_run_is_judged(cli, session):
    """Old converters gave a depthwise bias the axis of its weights, which TFLite Micro takes and LiteRT doesn't."""
    case = ssd_model(
        kind="depthwise-conv-2d",
        types="int8-per-channel",
        shape=[1, 9, 9, 3],
        then=[{"kind": "conv-2d"}, {"kind": "conv-2d"}],
    )
    editor = Editor(case.graph)
    editor.raw(case.graph.operators[0].given[2]).quantization.quantizedDimension = 3
    Path("m.tflite").write_bytes(editor.finish())
    assert "all 3 operators are right" in cli("check", "m.tflite", "-r", "tflm")
    assert "NOT SAFE  refused" in cli("check", "m.tflite", "-r", "litert", status=1)


@pytest.mark.parametrize(
    ("runtime", "file", "dtype"),
    [("mnn", "m.mnn", "uint8"), ("onnxruntime", "m.onnx", "float32"), ("tflm", "copy.tflite", "uint8")],
)
def test_our_own_repaired_file_is_confirmed_and_a_damaged_one_is_not(cli, runtime, file, dtype):
    model, photo = ssd_model(kind="ssd", dtype=dtype, nms_iou_threshold=0.6).model, save_photo()
    editor = Editor(graph := Graph(model))
    damage.scaled(1.1)(editor, graph, graph.operators[2])
    models = {"m": model, "weights": editor.finish(), "iou": with_options(model, nms_iou_threshold=0.65)}
    for name, content in models.items():
        Path(f"{name}.tflite").write_bytes(content)
        assert liteconform.convert_model(f"{name}.tflite", runtime, f"{name}-{file}", images=photo).safe
        shutil.copy(f"m-{file}.json", f"{name}-{file}.copy.json")
        Path(f"{name}-{file}.copy.json").replace(f"{name}-{file}.json")  # as if the file had changed since
    found = {
        name: liteconform.check_model("m.tflite", runtime, images=photo, converted=f"{name}-{file}") for name in models
    }
    assert {name: result.verdict for name, result in found.items()} == {"m": "pass", "weights": "wrong", "iou": "wrong"}


def test_weights_in_a_constant_node_that_lie_in_another_file_are_named(cli):
    import onnx

    Path("m.tflite").write_bytes(with_constants())
    table = onnx.helper.make_node("Constant", [], ["y"], value=onnx.numpy_helper.from_array(X, "table"))
    graph = onnx.helper.make_graph([table], "g", [], [onnx.helper.make_tensor_value_info("y", 1, X.shape)])
    options = {"location": "weights", "size_threshold": 0, "convert_attribute": True}
    onnx.save(onnx.helper.make_model(graph), "m.onnx", save_as_external_data=True, **options)
    assert "its weights are in weights" in cli("check", "m.tflite", "--converted", "m.onnx", status=2)


@needs_gpu
def test_a_model_of_one_operator_is_judged_in_half_precision(cli):
    Path("m.tflite").write_bytes(ssd_model(kind="conv-2d").model)
    assert "its one operator is right" in cli("check", "m.tflite", "-r", "litert:accelerator=gpu")
