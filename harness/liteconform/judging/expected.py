"""The reference's outputs for a case, and how a runtime's differ from them to the eye."""

from collections.abc import Callable, Sequence

import numpy as np

from liteconform.judging.backbone import Backbone
from liteconform.judging.calls import Main, needs_backbone
from liteconform.model.case import Case, Outcome
from liteconform.model.tensors import Arrays
from liteconform.numerics.arrays import Array
from liteconform.numerics.intervals import Interval
from liteconform.results import Match


def legal_outputs(
    case: Case, backbone_of: Callable[[Case], Backbone], outputs: Sequence[Sequence[Array]] = ()
) -> list[list[Interval]]:
    """For each input, in the graph's order. Where an entry can, it breaks ties as these `outputs` do."""
    main, backbone = Main.of(case), backbone_of(case) if needs_backbone(case) else None
    answers = []
    for index, inputs in enumerate(case.values):
        values = inputs | (backbone.baselines[index][0] if backbone else {})
        answer = outputs[index] if index < len(outputs) and len(outputs[index]) == len(case.graph.outputs) else ()
        legal = dict(zip(main.outputs, main.entry.legal(main.call(index, values, answer)), strict=True)) if main else {}
        answers.append([legal.get(tensor) or Interval.only(values[tensor.index]) for tensor in case.graph.outputs])
    return answers


def expected_outputs(case: Case, backbone_of: Callable[[Case], Backbone]) -> list[Arrays]:
    """For each input, one legal answer by key in the graph's order, with zeros in the invalid slots."""
    keys = case.graph.output_keys
    return [
        {key: each.value for key, each in zip(keys, legal, strict=True)} for legal in legal_outputs(case, backbone_of)
    ]


@np.errstate(all="ignore")
def visible_differences(
    case: Case, outcome: Outcome, backbone_of: Callable[[Case], Backbone]
) -> tuple[Match, ...] | None:
    """None unless its entry can tell, and the runtime gave its outputs for every input."""
    main = Main.of(case)
    if not main or [len(each) for each in outcome.outputs] != [len(case.graph.outputs)] * len(case.inputs):
        return None
    found = [
        main.entry.differences(main.call(i, backbone_of(case).baselines[i][0] if main.computed else {}, outputs), i)
        for i, outputs in enumerate(outcome.outputs)
    ]
    return None if None in found else tuple(match for matches in found for match in matches or ())
