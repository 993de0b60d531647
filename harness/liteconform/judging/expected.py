"""The reference's outputs for a case, and how a runtime's differ from them to the eye."""

from collections.abc import Callable

import numpy as np

from liteconform.case import Case, Outcome
from liteconform.detection.detector import Detector
from liteconform.detection.marks import marks
from liteconform.judging.backbone import Backbone
from liteconform.judging.subjects import subject_of
from liteconform.judging.verdict import needs_backbone
from liteconform.model.tensors import Arrays
from liteconform.results import Mark


def expected_outputs(case: Case, backbone_of: Callable[[Case], Backbone]) -> list[Arrays]:
    """For each input, one legal answer by tensor name in the graph's order, with zeros in the invalid slots."""
    subject, backbone = subject_of(case.graph), backbone_of(case) if needs_backbone(case) else None
    answers = []
    for index, inputs in enumerate(case.inputs):
        values = inputs | (backbone.baselines[index][0] if backbone else {})
        if subject:
            outputs = subject.expected(values)
            values |= {tensor.name: value for tensor, value in zip(subject.op.outputs, outputs, strict=True)}
        answers.append({tensor.name: values[tensor.name] for tensor in case.graph.outputs})
    return answers


@np.errstate(all="ignore")
def visible_differences(
    case: Case, outcome: Outcome, backbone_of: Callable[[Case], Backbone]
) -> tuple[Mark, ...] | None:
    """None unless it is a detector, and the runtime gave its outputs for every input."""
    detector = Detector.find(case.graph)
    if not detector or [len(each) for each in outcome.outputs] != [len(case.graph.outputs)] * len(case.inputs):
        return None
    found: list[Mark] = []
    for index, (inputs, outputs) in enumerate(zip(case.inputs, outcome.outputs, strict=True)):
        computed = backbone_of(case).baselines[index][0] if detector.computed else {}
        found += marks(detector.trial(inputs | computed, outputs), index)
    return tuple(found)
