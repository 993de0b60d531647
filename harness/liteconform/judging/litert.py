"""What LiteRT's kernel sets make of a model: the standard wherever the references can't be used."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np

from liteconform.errors import HarnessError, InputError
from liteconform.model.case import Case, Outcome
from liteconform.model.cut import cut
from liteconform.model.tensors import Values, by_index
from liteconform.operators.calls import Main, other_outputs
from liteconform.results import Verdict

Probe: TypeAlias = Callable[[Case], Outcome]
"""Runs a model on some runtime."""
_ADVICE: dict[str | None, str] = {"seconds": "; give a longer --timeout", "memory": "; give a larger --memory"}


def answers(case: Case, kernel_sets: Sequence[Probe]) -> Iterator[Outcome]:
    """Of each kernel set that runs it, one at a time. Raises if none does.

    One that fails for want of time or memory isn't passed over, or allowances would depend on the machine.
    """
    failures = []
    for run in kernel_sets:
        outcome = run(case)
        if not (failure := outcome.failure):
            yield outcome
        elif failure.verdict in (Verdict.REFUSED, Verdict.CRASH) and not (
            failure.exceeded or failure.signal == "SIGKILL"
        ):
            failures.append(failure)
        else:
            raise HarnessError(
                f"{case.id}: LiteRT, which runtimes are compared with, didn't finish: {failure.message}"
                + _ADVICE.get(failure.exceeded, "")
            )
    if len(failures) == len(kernel_sets):
        raise InputError(
            f"{case.id}: LiteRT can't run this model, so there is nothing to compare with: {failures[0].message}"
        )


class Baseline:
    """The tensors at a model's end: its outputs or, in place of those of an operator that leads, that one's inputs."""

    def __init__(self, case: Case, kernel_sets: Sequence[Probe]) -> None:
        self.case, self.main, self._kernel_sets = case, Main.of(case), kernel_sets
        self.tensors = tuple(dict.fromkeys((*(self.main.computed if self.main else ()), *other_outputs(case))))

    @cached_property
    def part(self) -> Case:
        """The model that gives them."""
        graph = self.case.graph
        model = graph.content if self.tensors == graph.outputs else cut(graph, graph.inputs, self.tensors)
        return Case(self.case.id, model, self.case.inputs)

    @cached_property
    def first(self) -> list[Values]:
        """For each input, their values on the default kernels."""
        return self._values(next(answers(self.part, self._kernel_sets)))

    @cached_property
    def all(self) -> list[tuple[Values, ...]]:
        """For each input, their values on each kernel set."""
        return [*zip(*map(self._values, answers(self.part, self._kernel_sets)), strict=True)]

    @cached_property
    def other(self) -> Values:
        """Their values for another input: the first one upside down, mirrored and with its channels reversed."""
        turned = {key: np.flip(value).copy() for key, value in self.case.inputs[0].items()}
        try:
            return self._values(next(answers(Case(self.case.id, self.part.model, (turned,)), self._kernel_sets)))[0]
        except InputError:  # as for sizes, which can't be reordered
            return {}

    def _values(self, outcome: Outcome) -> list[Values]:
        return [by_index(self.tensors, arrays) for arrays in outcome.outputs]
