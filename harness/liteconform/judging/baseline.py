"""What a whole model should give at its end, by the reference run and by LiteRT."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from liteconform.errors import InputError
from liteconform.judging.litert import KernelSets, answers
from liteconform.judging.reference import ending_in, quick_run, reference_run
from liteconform.judging.units import before_choice, landmarks
from liteconform.model.case import Case
from liteconform.model.tensors import Values, by_index
from liteconform.operators.calls import Main, is_whole_model, other_outputs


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
