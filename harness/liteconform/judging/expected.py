"""The reference's outputs for a case, and how a runtime's differ from them to the eye."""

from collections.abc import Sequence

import numpy as np

from liteconform.judging.baseline import Baseline
from liteconform.judging.litert import KernelSets
from liteconform.judging.reference import quick_run
from liteconform.model.case import Case, Outcome
from liteconform.model.tensors import Arrays
from liteconform.numerics.arrays import Array
from liteconform.numerics.intervals import Interval
from liteconform.results import Match


def legal_outputs(baseline: Baseline, outputs: Sequence[Sequence[Array]] = ()) -> list[list[Interval]]:
    """Return each input's legal outputs in the graph's order. Where an entry can, it breaks ties as `outputs` do."""
    case, main, answers = baseline.case, baseline.main, []
    for index in range(len(case.inputs)):
        values = case.values(index) | (baseline.reference[index] if baseline.ends else {})
        answer = outputs[index] if index < len(outputs) and len(outputs[index]) == len(case.graph.outputs) else ()
        legal = dict(zip(main.outputs, main.entry.legal(main.call(index, values, answer)), strict=True)) if main else {}
        answers.append([legal.get(tensor) or Interval.only(values[tensor.index]) for tensor in case.graph.outputs])
    return answers


def expected_outputs(baseline: Baseline) -> list[Arrays]:
    """Return one legal answer for each input, by key in the graph's order, with zeros in the invalid slots."""
    keys = baseline.case.graph.output_keys
    return [{key: each.value for key, each in zip(keys, legal, strict=True)} for legal in legal_outputs(baseline)]


def on_litert(case: Case, kernel_sets: KernelSets) -> list[list[Array]]:
    """Return a model's outputs on default LiteRT, or by the reference run if LiteRT can't run it."""
    outputs = case.graph.outputs
    return [[values[tensor.index] for tensor in outputs] for values in quick_run(case, outputs, kernel_sets)]


@np.errstate(all="ignore")
def visible_differences(baseline: Baseline, outcome: Outcome) -> tuple[Match, ...] | None:
    """Return the confident detections, matched with LiteRT's. None if they can't be read."""
    case, main = baseline.case, baseline.main
    if not main or [len(each) for each in outcome.outputs] != [len(case.graph.outputs)] * len(case.inputs):
        return None
    found = [
        main.entry.differences(main.call(index, baseline.first[index] if main.computed else {}, outputs), index)
        for index, outputs in enumerate(outcome.outputs)
    ]
    return None if None in found else tuple(match for matches in found for match in matches or ())
