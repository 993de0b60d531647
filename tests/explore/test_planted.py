"""No missed fault: each mistake that can be planted in a runtime is caught."""

import pytest

from liteconform import Verdict, load_suite
from liteconform.detection.diagnose import NoOthers
from liteconform.engine import Engine
from liteconform.judging.verdict import judge, needs_backbone
from liteconform.runtimes.pool import Limits
from planted import hunt, planted
from planted_runtime import FAULTS


def test_the_suite_catches_every_fault_and_passes_the_runtime_without_one():
    cases = [case for case in load_suite(keyword="not ssd/") if not (case.twin or needs_backbone(case))]
    with Engine(None, False, Limits(), print) as engine:

        def passes(case, fault):
            return judge(case, engine.run(planted(fault), case), None, None, NoOthers()).verdict == Verdict.PASS

        assert [case.id for case in cases if not passes(case, "none")] == []
        assert [fault for fault in FAULTS if all(passes(case, fault) for case in cases)] == []
    assert len(FAULTS) >= 20


@pytest.mark.parametrize(
    ("fault", "found_as", "most_anchors"),
    [
        ("iou-threshold-inclusive", "inclusive-iou-threshold", 2),
        ("suppressed-suppress", "suppressed-boxes-suppress", 3),
        ("reshape-prefers-attribute", "shape-from-attribute", 0),
        ("iou-over-smaller-area", "wrong: the choice of detections", 2),
        ("growth-capped", "wrong: the box # is not any anchor's box", 1),
        ("crash-on-nothing-found", "crash at run: ", 1),
    ],
)
def test_explore_finds_and_shrinks_a_sample(fault, found_as, most_anchors):
    finding = hunt(fault, seed=0, budget=600).finding
    assert (finding.first.fault.quirk or finding.first.fault.symptom, finding.shrunk) == (found_as, True)
    assert finding.smallest.candidate.info.properties.get("num_anchors", 0) <= most_anchors
