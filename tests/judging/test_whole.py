"""Whole detectors: their post-processing, and the end-to-end check."""

import numpy as np
import pytest

from liteconform import Session, Verdict, ssd_model
from liteconform.inputs.own import own_case
from liteconform.operators.detection import reference
from liteconform.operators.detection.detector import Detector

SSD = ssd_model(kind="ssd", max_detections=20)


@pytest.fixture
def lied(with_fakes):
    with Session() as session:
        yield lambda lie: session.judge(SSD, f"liar:lie={lie}")


def test_wrong_post_processing_is_shown_on_the_operator_alone(lied):
    result = lied("xy")
    assert (result.verdict, result.diagnosis.quirks) == (Verdict.WRONG, ("boxes-as-xy",))
    assert (result.culprits[0].part, result.culprits[0].alone) == ("post-processing", Verdict.WRONG)


def test_a_missing_output_is_a_problem_of_shape(lied):
    assert [problem.message for problem in lied("three-outputs").problems] == ["there are 3 outputs, expected 4"]


def captured(session, case, change):
    """Judge the reference's outputs after a change, with no runtime to ask."""
    outputs = [{name: array.copy() for name, array in arrays.items()} for arrays in session.expected_outputs(case)]
    change(*(outputs[0][tensor.name] for tensor in Detector.find(case.graph).op.outputs))
    return session.judge_outputs(case, outputs)


def drop_best(boxes, classes, scores, count):
    for output in (boxes, classes, scores):
        output[0, :-1] = output[0, 1:]
    count -= 1


def relabel(boxes, classes, scores, count):
    classes[0, 0] = (classes[0, 0] + 1) % 3


def repeat_best(boxes, classes, scores, count):
    for output in (boxes, classes, scores):
        output[0, 1] = output[0, 0]


def move_best(boxes, classes, scores, count):
    boxes[0, 0] += 2


def find_nothing(boxes, classes, scores, count):
    count *= 0


@pytest.mark.parametrize("change", [drop_best, relabel, repeat_best, move_best, find_nothing])
def test_the_end_to_end_check_fails_a_gross_fault_of_a_real_detector(session, data, change):
    case = own_case(data / "detectors/ssd_mobilenet_v2_tf2_fp16.tflite", [data / "photos/astronaut.png"])
    result = captured(session, case, change)
    assert result.verdict == Verdict.WRONG
    assert "Only the final outputs" in result.notes[0]


@pytest.mark.parametrize(
    ("factor", "verdict"), [(1, Verdict.PASS), (1 - 2e-5, Verdict.PASS), (0.98, Verdict.INCONCLUSIVE)]
)
def test_the_end_to_end_check_never_calls_drift_wrong(session, factor, verdict):
    def scale(boxes, classes, scores, count):
        scores *= np.float32(factor)

    assert captured(session, ssd_model(kind="ssd", nms_score_threshold=0.1), scale).verdict == verdict


@pytest.mark.parametrize(
    "keys", [{}, {"use_regular_nms": True, "detections_per_class": 3}, {"max_classes_per_detection": 2}]
)
@pytest.mark.parametrize("seed", range(6))
def test_the_end_to_end_check_passes_any_backbone_within_the_allowance(session, keys, seed):
    case = ssd_model(kind="ssd", dtype="uint8", seed=seed, inputs=["crowded"], nms_iou_threshold=0.3, **keys)
    detector, random = Detector.find(case.graph), np.random.RandomState(seed)
    values = {
        index: (array + random.randint(-3, 4, array.shape)).clip(0, 255).astype(np.uint8)
        for index, array in session._engine.baseline(case).first[0].items()
    }
    result = session.judge_outputs(case, [reference.outputs(detector.scenes(values), detector.options)])
    assert result.verdict == Verdict.PASS
    assert "Only the final outputs" in result.notes[0]


def test_the_end_to_end_check_holds_an_answer_to_its_limit_for_each_class(session):
    keys = {"kind": "ssd", "dtype": "uint8", "use_regular_nms": True}
    result = session.judge_outputs(
        ssd_model(detections_per_class=1, **keys), session.expected_outputs(ssd_model(**keys))
    )
    assert (result.verdict, result.diagnosis.quirks) == (Verdict.WRONG, ("detections-per-class-ignored",))


def test_the_end_to_end_check_looks_at_the_later_classes_of_a_box(session):
    keys = {"kind": "ssd", "num_classes": 5, "max_detections": 10}
    outputs = session.expected_outputs(ssd_model(max_classes_per_detection=5, **keys))
    best_and_worst = np.arange(50).reshape(10, 5)[:, [0, 4]].ravel()
    outputs = [{name: a[:, best_and_worst] if a.ndim > 1 else a for name, a in each.items()} for each in outputs]
    assert session.judge_outputs(ssd_model(max_classes_per_detection=2, **keys), outputs).verdict == Verdict.WRONG


def test_a_whole_model_does_not_borrow_the_diagnosis_of_its_operator(lied):
    result = lied("xy-and-worse-when-whole")
    assert (result.verdict, result.diagnosis.text) == (Verdict.WRONG, "unexplained")
