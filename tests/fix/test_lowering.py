"""The post-processing in builtin operators, judged by the strict replay of the operator that it stands for."""

from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from liteconform import Case, InputError, load_suite, ssd_model
from liteconform.deploy.fix.plan import Plan
from liteconform.deploy.fix.rewrites.postprocessing import LOWERINGS, builtin_nms, looped_nms, unrolled_nms
from liteconform.model import blocks
from liteconform.model.editor import pack
from liteconform.model.graph import Graph
from liteconform.operators.describe import describe
from liteconform.operators.detection.detector import Detector
from liteconform.operators.detection.lowering import stages, unrolled
from liteconform.operators.registry import entries
from liteconform.runtimes.catalog import MAIN_FOUR
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.explore.search import plans
from marks import needs_armnn, needs_gpu

each_form = pytest.mark.parametrize("form", LOWERINGS, ids=lambda form: form.name)


@pytest.fixture(autouse=True)
def loops_for_any_count(monkeypatch):
    monkeypatch.setattr(unrolled, "MANY_DETECTIONS", 0)


def lowered(case, form=unrolled_nms):
    return Plan(case).then(form).case


def holds(session, case, form):
    """Whether it was lowered. The outputs are judged as the original's, so the record in the file plays no part."""
    copy = lowered(case, form)
    corners = max(np.abs(each).max(initial=0) for run in session.expected_outputs(case) for each in run.values())
    if copy is case or (form is LOWERINGS[-1] and not corners < stages.NARROW.largest):  # the limit in docs/fix.md
        return False
    outcome = session._engine.run(RuntimeSpec.parse("litert"), copy)
    result = session.judge_outputs(case, outcome.outputs)
    assert result.verdict == "pass", (case.id, result.problems)
    assert {part.name for part in copy.graph.operators[-1].parts} <= {*form.needs}
    assert [tensor.name for tensor in copy.graph.outputs] == [tensor.name for tensor in case.graph.outputs]
    return True


@each_form
def test_the_suites_cases_pass_when_lowered(session, form):
    families = "suppression/ or regular-nms/ or classes-per-detection/ or thresholds/ or ties/ or decoding/"
    cases = [case for case in load_suite(keyword=families) if not case.twin and Detector.find(case.graph)]
    assert sum(holds(session, case, form) for case in cases) > (25 if form is looped_nms else 50)


@each_form
def test_random_scenes_pass_when_lowered(session, form):
    count = 0
    for plan in islice(plans([entries()["TFLite_Detection_PostProcess"]], 0), 25):
        try:
            case = ssd_model(**plan.keys(2))
        except InputError:
            continue
        # docs/fix.md states what a lowered form does to an infinite score, and to a box that is NaN.
        is_in_range = not any(
            np.isinf(run["class_predictions"]).any() or np.isnan(run["box_encodings"]).any() for run in case.inputs
        )
        count += not case.twin and is_in_range and holds(session, case, form)
    assert count > (5 if form is looped_nms else 10)  # which is for fast NMS only


@pytest.mark.parametrize(
    ("runtime", "form"),
    [
        *((name, builtin_nms if name in ("onnxruntime", "tvm") else unrolled_nms) for name in MAIN_FOUR),
        *((name, unrolled_nms) for name in ("litert", "one", "tflm", "openvino")),
        *((name, looped_nms) for name in ("tflm", "openvino")),
        pytest.param("armnn", unrolled_nms, marks=needs_armnn),
    ],
    ids=lambda each: getattr(each, "name", each),
)
def test_a_lowered_detector_is_right_on_each_runtime(session, runtime, form):
    case = lowered(ssd_model(kind="ssd", num_classes=3, max_detections=4), form)
    result = session.judge(case, runtime)
    assert (result.verdict, result.status) == ("pass", "expected")
    assert result.trace.steps[-1].operator == "TFLite_Detection_PostProcess"
    for regular in [False] if form is looped_nms else [False, True]:  # with slots left over
        few = ssd_model(num_classes=2, max_detections=4, use_regular_nms=regular, inputs=["sparse", "empty"])
        assert session.judge(lowered(few, form), runtime).verdict == "pass"


@needs_gpu
def test_slots_are_left_over_on_the_gpu_too(session):
    case = lowered(ssd_model(num_classes=2, max_detections=3, inputs=["sparse", "empty"]))
    assert session.judge(case, "litert:accelerator=gpu,precision=single").verdict == "pass"


@pytest.mark.parametrize("classes", [1, 3])
def test_scores_whose_scale_is_no_power_of_two_are_kept_on_openvino(session, classes):
    steps = {"boxes": [0.05, 100], "scores": [0.011, 31], "anchors": [0.005, 19]}
    case = ssd_model(dtype="int8", num_classes=classes, max_detections=5, quantisation=steps)
    assert session.judge(lowered(case), "openvino").verdict == "pass"


@pytest.mark.parametrize("form", [unrolled_nms, looped_nms], ids=lambda form: form.name)
def test_a_tie_between_the_last_of_many_quantised_anchors_is_broken_on_openvino(session, form):
    case = ssd_model(dtype="uint8", num_anchors=400, num_classes=1, max_detections=2, inputs=["crowded"])
    scores = np.zeros_like(case.inputs[0]["class_predictions"])
    scores[0, [-1, -3], -1] = 200
    tied = Case("tied", case.model, (case.inputs[0] | {"class_predictions": scores},))
    assert session.judge(lowered(tied, form), "openvino").verdict == "pass"


def test_a_wrong_answer_from_a_block_is_caught_by_the_replay_when_the_file_is_checked_alone(cli, monkeypatch):
    """Each of its builtin operators is right, so only the replay can tell."""
    monkeypatch.setattr(unrolled, "without", lambda keys, away: keys)
    Path("model.tflite").write_bytes(lowered(ssd_model(kind="ssd", nms_iou_threshold=1)).model)
    assert "was already reported" in cli("check", "model.tflite", "-r", "litert", "-v", status=1)


def test_a_block_that_another_tool_changed_is_judged_operator_by_operator(session):
    case = lowered(ssd_model(kind="ssd", max_detections=2))
    model = case.graph.unpack()
    factor = next(
        t for op in case.graph.operators[-1].parts if op.name == "MUL" for t in op.given if t.data is not None
    )
    model.buffers[model.subgraphs[0].tensors[factor.index].buffer].data = (factor.constant() * 2).view(np.uint8).ravel()
    changed = Case("changed", pack(model), case.inputs)
    assert not any(op.parts for op in changed.graph.operators)
    result = session.judge(changed, "litert")
    assert (result.verdict, len(result.trace.steps)) == ("pass", len(changed.graph.operators))


@pytest.mark.parametrize("record", [b"", b"[]", b'{"format": 2}', b"\xff"])
def test_a_record_that_cannot_be_read_leaves_plain_operators(record):
    model = lowered(ssd_model(kind="ssd", max_detections=2)).graph.unpack()
    (entry,) = (entry for entry in model.metadata if entry.name == blocks.NAME)
    model.buffers[entry.buffer].data = np.frombuffer(record, np.uint8)
    assert not any(op.parts for op in Graph(pack(model)).operators)


def test_what_is_known_of_the_operator_is_not_expected_of_a_block():
    properties = describe(lowered(ssd_model(kind="ssd"))).properties
    assert "operator" not in properties
    assert "TFLite_Detection_PostProcess" not in properties["operators"]


def test_only_the_unrolled_form_grows_with_the_detections():
    case = ssd_model(num_anchors=60, max_detections=50)
    sizes = [len(lowered(case, form).graph.operators[-1].parts) for form in LOWERINGS]
    assert max(sizes[:2]) < 100
    assert sizes[2] < 50 * 32
