"""What a whole model should give at its end, by the reference run and by LiteRT."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from liteconform.errors import InputError
from liteconform.judging.reference import KernelSets, answers, ending_in, quick_run, reference_run
from liteconform.judging.units import before_choice, landmarks
from liteconform.model.case import Case, Outcome
from liteconform.model.tensors import Arrays, Values, by_index
from liteconform.numerics.arrays import Array
from liteconform.numerics.intervals import Interval
from liteconform.operators.describe import Main, is_whole_model, other_outputs
from liteconform.results import Match


class Baseline:
    """The values of a model's `ends`: its outputs but for the detection operator's, and what any choice starts from."""

    def __init__(self, case: Case, kernel_sets: KernelSets) -> None:
        self.case, self.main, self.kernel_sets = case, Main.of(case), kernel_sets
        computed = self.main.computed if self.main else ()
        earlier = before_choice(case.graph) if is_whole_model(case) else ()
        self.ends = tuple(dict.fromkeys((*computed, *other_outputs(case), *earlier)))

    @cached_property
    def first(self) -> list[Values]:
        """For each input, the ends on default LiteRT, or by the reference run if LiteRT can't run the model."""
        return quick_run(self.case, self.ends, self.kernel_sets)

    @cached_property
    def reference(self) -> list[Values]:
        """For each input, the reference run's ends and landmarks, with the input itself."""
        graph = self.case.graph
        return reference_run(self.case, {*self.ends, *graph.inputs, *landmarks(graph)}, self.kernel_sets)

    @cached_property
    def litert(self) -> dict[str, Sequence[Values]]:
        """By kernel set, the ends for each input. It is empty if LiteRT can't run the model."""
        try:
            found = dict(answers(ending_in(self.case, self.ends), self.kernel_sets))
        except InputError:
            return {}
        return {name: [by_index(self.ends, arrays) for arrays in each.outputs] for name, each in found.items()}

    @cached_property
    def other(self) -> Values:
        """The ends for another input: the first one upside down, mirrored and with its channels reversed."""
        turned = {key: np.flip(value).copy() for key, value in self.case.inputs[0].items()}
        try:
            return quick_run(Case(self.case.id, self.case.model, (turned,)), self.ends, self.kernel_sets)[0]
        except InputError:  # as for sizes, which can't be reordered
            return {}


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
