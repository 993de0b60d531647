"""No missed fault: each mistake that can be planted in a runtime is caught."""

import pytest

from liteconform import Verdict, load_suite
from liteconform.judging.engine import Engine
from liteconform.judging.verdict import judge
from liteconform.numerics.precision import Precision
from liteconform.operators.common.entry import OnlyThese
from liteconform.runtimes.pool import Limits
from planted import hunt, planted
from planted_runtime import FAULTS

CAUGHT_BY = {
    "score-threshold-exclusive": "quantised/equal-to-the-threshold",
    "iou-threshold-inclusive": "suppression/equal-to-the-threshold,use_regular_nms=false",
    "fast-nms-by-class": "batch/batch=1,max_detections=10",
    "first-image-only": "batch/batch=2,max_detections=1",
    "one-class-a-box": "classes-per-detection/all-slots-full",
    "boxes-clipped": "batch/batch=1,max_detections=3",
    "keypoints-not-skipped": "decoding/keypoints,keypoint_columns=1",
    "class-cap-ignored": "options/use-regular-nms-as-1",
    "suppressed-suppress": "suppression/chain,use_regular_nms=false",
    "scales-swapped": "decoding/four-different-scales",
    "outputs-in-operator-order": "outputs/declared_shapes=right,output_order=tf2",
    "reshape-prefers-attribute": "reshape/tensor-beats-attribute",
    "areas-plus-one": "batch/batch=1,max_detections=3",
    "iou-over-smaller-area": "batch/batch=1,max_detections=10",
    "overlap-not-clamped": "batch/batch=1,max_detections=10",
    "no-area-suppresses": "suppression/no-area,use_regular_nms=false",
    "growth-capped": "decoding/exponent-not-clamped",
    "score-zero-point-ignored": "quantised/dtype=int8,use_regular_nms=false",
    "scores-in-float16": "batch/batch=1,max_detections=1",
    "best-class-starts-at-zero": "classes/all-negative",
    "later-classes-thresholded": "classes-per-detection/second-class-under-the-threshold",
    "classes-not-merged": "regular-nms/merged-by-score",
    "labels-in-6-bits": "random/coco,dtype=float32,use_regular_nms=false",
    "last-odd-anchor-skipped": "slots/eleven-boxes,max_detections=10",
    "count-never-falls": "batch/batch=1,max_detections=3",
    "crash-on-nothing-found": "batch/batch=4,max_detections=1",
    "spare-slots-refused": "batch/batch=1,max_detections=60",
    "reshape-infers-first-size-only": "reshape/ssd-head,reshape_encoding=both",
}
"""One case of the suite for each, since trying them all would take minutes."""


def test_the_suite_catches_every_fault_and_passes_the_runtime_without_one():
    cases = {case.id: case for case in load_suite(keyword=" or ".join(CAUGHT_BY.values()))}
    with Engine(None, False, Limits(), print) as engine:

        def passes(case, fault):
            return (
                judge(case, engine.run(planted(fault), case), OnlyThese(), precision=Precision.SINGLE).verdict
                == Verdict.PASS
            )

        assert [case.id for case in cases.values() if not passes(case, "none")] == []
        assert [fault for fault in FAULTS if passes(cases[CAUGHT_BY[fault]], fault)] == []
    assert len(FAULTS) >= 20


@pytest.mark.parametrize(
    ("fault", "found_as", "most"),
    [
        ("iou-threshold-inclusive", "inclusive-iou-threshold", 2),
        ("suppressed-suppress", "suppressed-boxes-suppress", 3),
        ("reshape-prefers-attribute", "shape-from-attribute", 4),
        ("iou-over-smaller-area", "wrong: choice", 2),
        ("growth-capped", "wrong: box", 1),
        ("crash-on-nothing-found", "crash at run: ", 1),
    ],
)
def test_explore_finds_and_shrinks_a_sample(fault, found_as, most):
    finding = hunt(fault, seed=0, budget=600).finding
    assert (finding.first.fault.quirk or finding.first.fault.symptom, finding.shrunk) == (found_as, True)
    assert finding.smallest.candidate.info.properties["elements" if "reshape" in fault else "num_anchors"] <= most
