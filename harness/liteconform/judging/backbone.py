"""The tensors of a model that have no reference but LiteRT: the operator's inputs, and any other outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

from liteconform.errors import HarnessError, InputError
from liteconform.judging import drift
from liteconform.judging.calls import Main, other_outputs
from liteconform.model.case import Case, Outcome
from liteconform.model.cut import cut
from liteconform.model.tensors import Tensor, Values, by_index, form_problems
from liteconform.numerics.arrays import Array
from liteconform.results import Drift, Problem, Verdict

Probe: TypeAlias = Callable[[Case], Outcome]
"""Runs a model on some runtime."""


@dataclass(frozen=True)
class Backbone:
    whole: Case
    part: Case
    """The model, cut before the operator."""
    tensors: tuple[Tensor, ...]
    """The part's outputs, as tensors of the whole graph."""
    baselines: tuple[tuple[Values, ...], ...]
    """For each input, their values on each of LiteRT's kernel sets."""

    @classmethod
    def of(cls, case: Case, kernel_sets: Sequence[Probe]) -> Self:
        main = Main.of(case)
        tensors = tuple(dict.fromkeys((*(main.computed if main else ()), *other_outputs(case))))
        return cls.up_to(case, tensors, kernel_sets)

    @classmethod
    def up_to(cls, case: Case, ends: Sequence[Tensor], kernel_sets: Sequence[Probe]) -> Self:
        tensors = tuple(ends)
        whole = tensors == case.graph.outputs
        part = case if whole else Case(case.id, cut(case.graph, case.graph.inputs, tensors), case.inputs)
        outcomes = [run(part) for run in kernel_sets]
        ran = [outcome.outputs for outcome in outcomes if not outcome.failure]
        if not ran and (failure := outcomes[0].failure):
            error = InputError if failure.verdict in (Verdict.REFUSED, Verdict.CRASH) else HarnessError
            raise error(
                f"{case.id}: LiteRT can't run this model, so there is nothing to compare with: {failure.message}"
            )
        baselines = tuple(tuple(by_index(tensors, arrays) for arrays in each) for each in zip(*ran, strict=True))
        return cls(case, part, tensors, baselines)

    def samples(self, index: int, tensor: Tensor) -> list[Array]:
        return [values[tensor.index] for values in self.baselines[index]]

    def form_problems(self, index: int, tensor: Tensor, actual: Array) -> list[Problem]:
        return form_problems(tensor.label, actual, self.samples(index, tensor)[0])

    def drift(self, index: int, tensor: Tensor, actual: Array) -> list[Drift]:
        return drift.measure(self.whole.graph, tensor, actual, self.samples(index, tensor))

    def run_on(self, probe: Probe) -> tuple[Values, ...] | str:
        """A runtime's own tensors for each input, or why they can't be had."""
        outcome = probe(self.part)
        if outcome.failure:
            if outcome.failure.verdict == Verdict.ERROR:
                raise HarnessError(outcome.failure.message)
            return f"the backbone alone doesn't run there ({outcome.failure.verdict})"
        for index, arrays in enumerate(outcome.outputs):
            pairs = zip(self.tensors, arrays, strict=False)
            if len(arrays) != len(self.tensors) or any(self.form_problems(index, *pair) for pair in pairs):
                return "the backbone alone gives tensors of another shape or type there"
        return tuple(by_index(self.tensors, arrays) for arrays in outcome.outputs)
