"""Judges each operator of a graph on the inputs that a runtime itself gave it, so that nothing compounds."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from liteconform.errors import InputError, UndecidedError
from liteconform.judging.ends import distance, magnitude
from liteconform.judging.litert import Probe, answers
from liteconform.judging.misshapen import judge_calls
from liteconform.model.case import Case
from liteconform.model.cut import cut
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor, Values, by_index, form_problems
from liteconform.numerics.arrays import Array
from liteconform.numerics.precision import is_half
from liteconform.operators.common.entry import Call, Entry
from liteconform.operators.registry import entry_for
from liteconform.results import Judgement, Problem, Verdict

_FLOAT_ALLOWANCE = 2.0**-14
"""For an operator with no reference: of its output's largest magnitude, beside the spread of LiteRT's kernel sets."""
_HALF_ALLOWANCE = 2.0**-8
_FLOAT_FAULT = 0.02
"""How much further it must miss to be called wrong: more than half precision or bfloat16 can explain."""


@dataclass(frozen=True, eq=False)
class Unit:
    """What is judged as one: an operator, or all those that keep a graph's resource variables."""

    graph: Graph
    op: Operator
    inputs: tuple[Tensor, ...]
    """Those that aren't constant."""
    outputs: tuple[Tensor, ...]
    entry: Entry | None

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return (*self.inputs, *self.outputs)

    @property
    def form(self) -> object:
        """Equal for operators that a runtime is likely to treat alike."""
        tensors = [t and (t.dtype, len(t.shape or ()), t in self.inputs) for t in (*self.op.inputs, *self.outputs)]
        return self.op.name, repr((self.op.options, self.op.custom_options, len(self.op.parts), tensors))

    @property
    def _listed(self) -> list[Tensor]:
        """Its outputs in the graph's order, which some runtimes depend on."""
        return [tensor for tensor in dict.fromkeys((*self.graph.outputs, *self.outputs)) if tensor in self.outputs]

    def alone(self, case: Case, runs: Sequence[Values]) -> Case:
        """A model of this alone, with whatever makes its constants."""
        inputs = [[as_stored(tensor, values[tensor.index]) for tensor in self.inputs] for values in runs]
        return case.part(cut(self.graph, self.inputs, self._listed, runs[0]), inputs)

    def outputs_of(self, arrays: Sequence[Array]) -> Values:
        """From what the model of this alone gave."""
        return by_index(self._listed, arrays)


def units(graph: Graph) -> list[Unit]:
    """In order. Operators that only make constants belong to those that read them."""
    found = []
    for op in graph.operators:
        members = graph.stateful if op in graph.stateful else (op,)
        made = [tensor for each in members for tensor in each.outputs]
        inputs = (t for each in members for t in each.given if t in graph.variable and t not in made)
        outputs = tuple(t for t in made if t in graph.variable and t.dtype != "resource")
        if outputs and op is next(each for each in members if outputs[0] in each.outputs):
            entry = None if op in graph.stateful or any(tensor.is_state for tensor in op.given) else entry_for(op)
            found.append(Unit(graph, op, tuple(dict.fromkeys(inputs)), outputs, entry))
    return found


def neighbours(unit: Unit, among: Iterable[Unit]) -> tuple[list[Unit], list[Unit]]:
    """Those that make its inputs, and those that read its outputs."""
    every = [*among]
    return [u for u in every if {*u.outputs} & {*unit.inputs}], [u for u in every if {*u.inputs} & {*unit.outputs}]


def as_stored(tensor: Tensor, value: Array) -> Array:
    if value.dtype == tensor.dtype or not tensor.steps:
        return np.asarray(value, tensor.dtype)
    return tensor.steps.quantise(tensor.real(value), tensor.dtype)


class Judge:
    """Each method takes runs that hold a unit's inputs and outputs."""

    def __init__(self, case: Case, kernel_sets: Sequence[Probe]) -> None:
        self._case, self._kernel_sets = case, kernel_sets

    def used(self, unit: Unit, runs: Sequence[Values]) -> list[float | None]:
        """For each run, the largest share of its allowance that an element took. None where it can't tell."""
        try:
            calls = self.calls(unit, runs)
            if calls is None:
                return [
                    used if verdict != Verdict.INCONCLUSIVE else None
                    for used, verdict, _ in self._by_litert(unit, runs)
                ]
            assert unit.entry
            shares = [*map(unit.entry.used, calls)]
        except (ValueError, IndexError, UndecidedError):  # what came before left it inputs that have no right answer
            return [None] * len(runs)
        # Kernels differ on NaN and infinities, as fast arithmetic may.
        wild = (any(not np.isfinite(values[t.index]).all() for t in unit.inputs) for values in runs)
        return (
            [None if used > 1 and unsure else used for used, unsure in zip(shares, wild, strict=True)]
            if max(shares) > 1
            else [*shares]
        )

    def judge(self, unit: Unit, runs: Sequence[Values], suspects: Collection[str]) -> Judgement:
        if unit.entry and (calls := self.calls(unit, runs)):
            return judge_calls(unit.entry, calls, suspects)
        for index, (_, verdict, problems) in enumerate(self._by_litert(unit, runs)):
            if verdict != Verdict.PASS:
                return Judgement(verdict=verdict, problems=problems, input=index)
        return Judgement(verdict=Verdict.PASS)

    def right(self, unit: Unit, values: Values) -> Values:
        """One legal answer."""
        if unit.entry and (calls := self.calls(unit, [values])):
            return by_index(unit.outputs, [each.value for each in unit.entry.legal(calls[0])])
        return unit.outputs_of(next(answers(unit.alone(self._case, [values]), self._kernel_sets)).outputs[0])

    def has_reference(self, unit: Unit) -> bool:
        return bool(unit.entry) and all(is_foldable(unit.graph, t) for t in unit.op.given if t not in unit.inputs)

    def calls(self, unit: Unit, runs: Sequence[Values]) -> list[Call] | None:
        if not (unit.entry and self.has_reference(unit)):
            return None
        constants = {t.index: folded(unit.graph, t) for t in unit.op.given if t not in unit.inputs}
        answered = (tuple(values[t.index] for t in unit.outputs if t.index in values) for values in runs)
        calls = [Call(unit.graph, unit.op, constants | v, answer) for v, answer in zip(runs, answered, strict=True)]
        if unit.entry.leads and (reason := unit.entry.rejection(calls)):
            raise InputError(reason)
        return calls

    def _by_litert(self, unit: Unit, runs: Sequence[Values]) -> list[tuple[float, Verdict, tuple[Problem, ...]]]:
        alone = unit.alone(self._case, runs)
        sets = [[*map(unit.outputs_of, outcome.outputs)] for outcome in answers(alone, self._kernel_sets)]
        return [
            max(
                (_against(unit, t, values, [each[run][t.index] for each in sets]) for t in unit.outputs),
                key=lambda found: found[0],
            )
            for run, values in enumerate(runs)
        ]


def _against(
    unit: Unit, tensor: Tensor, values: Values, samples: Sequence[Array]
) -> tuple[float, Verdict, tuple[Problem, ...]]:
    if problems := form_problems(tensor.label, values[tensor.index], samples[0]):
        return math.inf, Verdict.WRONG, tuple(problems)
    got, reals = tensor.real(values[tensor.index]), [*map(tensor.real, samples)]
    off, size = min(distance(got, real).max for real in reals), magnitude(reals[0])
    spread = max((distance(a, b).max for a, b in combinations(reals, 2)), default=0)
    share = _HALF_ALLOWANCE if is_half() else _FLOAT_ALLOWANCE
    floor = 1.001 * max(tensor.steps.scales) if tensor.steps else share * size * (got.dtype.kind == "f")
    allowed = min(3 * spread, 0.1 * size) + floor  # however far they spread, it has to be able to fail
    if off <= allowed:
        return off and off / allowed, Verdict.PASS, ()
    if got.dtype.kind == "f":
        sure = off > 3 * spread + 2 * floor + _FLOAT_FAULT * size
    else:  # whole numbers may be indices, which ties leave open
        sure = all(
            len(np.unique(each)) == each.size for t in unit.inputs if (each := values[t.index]).dtype != got.dtype
        )
    detail = f"{tensor.label} is off by {off:.3g} from LiteRT's kernels, and rounding explains {allowed:.3g}"
    problem = Problem.of("values" if sure else "drift", "litert", detail=detail)
    return off / allowed if allowed else math.inf, Verdict.WRONG if sure else Verdict.INCONCLUSIVE, (problem,)


def is_foldable(graph: Graph, tensor: Tensor) -> bool:
    if (op := graph.producer(tensor)) is None:
        return True
    entry = entry_for(op)
    return bool(entry and entry.exact) and all(is_foldable(graph, source) for source in op.given)


def folded(graph: Graph, tensor: Tensor) -> Array:
    op = graph.producer(tensor)
    if op is None or (entry := entry_for(op)) is None:
        return tensor.constant()
    sources = {source.index: folded(graph, source) for source in op.given}
    return entry.legal(Call(graph, op, sources))[op.outputs.index(tensor)].value
