"""The reference's outputs for a case."""

from collections.abc import Callable

from liteconform.case import Case
from liteconform.judging.backbone import Backbone
from liteconform.judging.subjects import subject_of
from liteconform.judging.verdict import needs_backbone
from liteconform.model.tensors import Arrays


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
