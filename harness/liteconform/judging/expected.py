"""The reference's outputs for a case, and how a runtime's differ from them to the eye."""

from collections.abc import Sequence

import numpy as np

from liteconform.errors import InputError
from liteconform.judging.litert import Baseline, Probe, answers
from liteconform.model.case import Case, Outcome
from liteconform.model.tensors import Arrays
from liteconform.numerics.arrays import Array
from liteconform.numerics.intervals import Interval
from liteconform.results import Match


def legal_outputs(baseline: Baseline, outputs: Sequence[Sequence[Array]] = ()) -> list[list[Interval]]:
    """For each input, in the graph's order. Where an entry can, it breaks ties as these `outputs` do."""
    case, main, answers = baseline.case, baseline.main, []
    for index in range(len(case.inputs)):
        values = case.values(index) | (baseline.first[index] if baseline.tensors else {})
        answer = outputs[index] if index < len(outputs) and len(outputs[index]) == len(case.graph.outputs) else ()
        legal = dict(zip(main.outputs, main.entry.legal(main.call(index, values, answer)), strict=True)) if main else {}
        answers.append([legal.get(tensor) or Interval.only(values[tensor.index]) for tensor in case.graph.outputs])
    return answers


def expected_outputs(baseline: Baseline) -> list[Arrays]:
    """For each input, one legal answer by key in the graph's order, with zeros in the invalid slots."""
    keys = baseline.case.graph.output_keys
    return [{key: each.value for key, each in zip(keys, legal, strict=True)} for legal in legal_outputs(baseline)]


def on_litert(case: Case, kernel_sets: Sequence[Probe]) -> Sequence[Sequence[Array]]:
    """Its outputs there. Where only its main operator is more than LiteRT takes, the reference stands in for that."""
    try:
        return next(answers(case, kernel_sets)).outputs
    except InputError:
        return [[*each.values()] for each in expected_outputs(Baseline(case, kernel_sets))]


@np.errstate(all="ignore")
def visible_differences(baseline: Baseline, outcome: Outcome) -> tuple[Match, ...] | None:
    """None unless its entry can tell, and the runtime gave its outputs for every input."""
    case, main = baseline.case, baseline.main
    if not main or [len(each) for each in outcome.outputs] != [len(case.graph.outputs)] * len(case.inputs):
        return None
    found = [
        main.entry.differences(main.call(index, baseline.first[index] if main.computed else {}, outputs), index)
        for index, outputs in enumerate(outcome.outputs)
    ]
    return None if None in found else tuple(match for matches in found for match in matches or ())
