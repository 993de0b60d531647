"""Computes a model's right answers: by our references in float64, and by LiteRT's kernels where we have none.

LiteRT's reference kernels stand in for an operator that has no entry.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from liteconform.errors import HarnessError, InputError, UndecidedError
from liteconform.judging.units import Unit, all_units, units
from liteconform.model.case import Case, Outcome
from liteconform.model.cut import cut
from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor, Values, by_index
from liteconform.numerics.arrays import Array
from liteconform.numerics.precision import Precision, computing_in
from liteconform.operators.common.entry import NO_ANSWER, Call
from liteconform.operators.registry import entry_for
from liteconform.results import Verdict
from liteconform.support import activity

Probe: TypeAlias = Callable[[Case], Outcome]
"""Runs a model on some runtime."""
KernelSets: TypeAlias = Mapping[str, Probe]
"""By name, with the default first and the reference kernels last."""
_ADVICE: dict[str | None, str] = {"seconds": "; give a longer --timeout", "memory": "; give a larger --memory"}
_FOLDED: WeakKeyDictionary[Graph, Values] = WeakKeyDictionary()


def answers(case: Case, kernel_sets: KernelSets) -> Iterator[tuple[str, Outcome]]:
    """Yield the name and the outcome of each kernel set that runs a model. Raise InputError if none does.

    A set that fails for want of time or memory isn't passed over, or allowances would depend on the machine.
    """
    failures = []
    for name, run in kernel_sets.items():
        outcome = run(case)
        if not (failure := outcome.failure):
            yield name, outcome
        elif failure.verdict in (Verdict.REFUSED, Verdict.CRASH) and not (
            failure.exceeded or failure.signal == "SIGKILL"
        ):
            failures.append(failure)
        else:
            raise HarnessError(
                f"{case.id}: LiteRT, which every model is run on first, didn't finish: {failure.message}"
                + _ADVICE.get(failure.exceeded, "")
            )
    if len(failures) == len(kernel_sets):
        raise InputError(
            f"{case.id}: LiteRT can't run this model, so there is nothing to compare with: {failures[0].message}"
        )


def first_answer(case: Case, kernel_sets: KernelSets) -> Outcome:
    """Return the outcome on the first kernel set that runs a model."""
    return next(answers(case, kernel_sets))[1]


def runs_on_litert(case: Case, kernel_sets: KernelSets) -> bool:
    """Tell whether any kernel set answers all of a case's inputs."""
    return not all(run(case).failure for run in kernel_sets.values())


def plainest_first(kernel_sets: KernelSets) -> KernelSets:
    return dict(reversed([*kernel_sets.items()]))


def reference_run(case: Case, wanted: Collection[Tensor], kernel_sets: KernelSets) -> list[Values]:
    """Return these tensors for each of a case's inputs. Other tensors are dropped once nothing more reads them."""
    graph, every = case.graph, units(case.graph)
    last_read = {tensor.index: unit.op.index for unit in every for tensor in unit.inputs}
    last_read |= {tensor.index: len(graph.operators) for tensor in wanted}
    last_read |= {tensor.index: len(graph.operators) for unit in every if unit.remembers for tensor in unit.inputs}
    runs = [*map(case.values, range(len(case.inputs)))]
    # A run may write what the next one reads, so a model with state is taken through one run at a time.
    for now in [slice(index, index + 1) for index in range(len(runs))] if graph.has_state else [slice(None)]:
        for done, unit in enumerate(every):
            activity.counting("Computing the right outputs", done, len(every))
            made = evaluate(unit, runs[now], kernel_sets, runs[: now.start or 0] if unit.remembers else ())
            both = (values | more for values, more in zip(runs[now], made, strict=True))
            runs[now] = [
                {i: each for i, each in values.items() if last_read.get(i, 0) > unit.op.index} for values in both
            ]
    fixed = {tensor.index: constant(graph, tensor, kernel_sets) for tensor in wanted if tensor not in graph.variable}
    return [values | fixed for values in runs]


def quick_run(case: Case, wanted: Sequence[Tensor], kernel_sets: KernelSets) -> list[Values]:
    """Return these tensors as LiteRT computes them, or by the reference run if LiteRT can't run the model.

    A kernel set that gives NaN or infinity is passed over if another doesn't. These values serve as examples.
    Nothing passes because it agrees with them.
    """
    if not wanted:
        return [*map(case.values, range(len(case.inputs)))]
    tried, lost = [], list[list[bool]]()
    try:
        for _, outcome in answers(ending_in(case, wanted), kernel_sets):
            tried.append([case.values(i) | by_index(wanted, arrays) for i, arrays in enumerate(outcome.outputs)])
            lost.append([not np.isfinite(array).all() for arrays in outcome.outputs for array in arrays])
            if not any(lost[-1]):
                return tried[-1]
            if lost[-1] in lost[:-1]:  # so it is the model's own doing, and the slow reference kernels can be spared
                break
        return tried[0]
    except InputError as refusal:
        try:
            runs = reference_run(case, wanted, kernel_sets)
        except InputError:
            raise refusal from None
        return [case.values(index) | values for index, values in enumerate(runs)]


def example_inputs(case: Case, wanted: Iterable[Unit], kernel_sets: KernelSets) -> Values:
    """Return what these operators are given on the case's first input."""
    inner = dict.fromkeys(tensor for unit in wanted for tensor in unit.inputs if tensor not in case.graph.inputs)
    return quick_run(case.only([0]), [*inner], kernel_sets)[0]


def ending_in(case: Case, outputs: Sequence[Tensor]) -> Case:
    """Return the part of a model that gives these tensors, on the same inputs."""
    graph = case.graph
    return Case(case.id, case.model if (*outputs,) == graph.outputs else cut(graph, graph.inputs, outputs), case.inputs)


@np.errstate(all="ignore")
def evaluate(
    unit: Unit, runs: Sequence[Values], kernel_sets: KernelSets, before: Sequence[Values] = ()
) -> list[Values]:
    """Return one right answer of a unit for each run's inputs. `before` are the runs that came before those."""
    runs = [with_constants(unit, values, kernel_sets) for values in (*before, *runs)]
    if unit.entry:
        try:
            with computing_in(Precision.SINGLE):
                calls = unit.entry.in_turn([Call(unit.graph, unit.op, values) for values in runs])[len(before) :]
                return [by_index(unit.outputs, [each.value for each in unit.entry.legal(call)]) for call in calls]
        except NO_ANSWER as error:
            raise InputError(f"operator {unit.op.index}, {unit.op.name}, has no right answer here: {error}") from error
        except UndecidedError:  # as for a very long loop
            pass
    if any(tensor.index not in values for tensor in unit.inputs for values in runs):
        raise InputError(f"operator {unit.op.index}, {unit.op.name}, has state that our references can't follow")
    alone = unit.opened().alone(Case(unit.op.name, unit.graph.content, ()), runs)
    return [*map(unit.outputs_of, first_answer(alone, plainest_first(kernel_sets)).outputs[len(before) :])]


def with_constants(unit: Unit, values: Values, kernel_sets: KernelSets) -> Values:
    """Return a run's values, with the reference's for any constants of the unit that they lack."""
    given = (tensor for op in unit.members for tensor in op.given)
    made = (t for t in (*given, *unit.derived) if t not in unit.graph.variable and unit.graph.producer(t))
    return {t.index: constant(unit.graph, t, kernel_sets) for t in made if t.index not in values} | values


def constant(graph: Graph, tensor: Tensor, kernel_sets: KernelSets | None = None) -> Array:
    """Return the value of a tensor that depends on no input. Without `kernel_sets`, it must be `is_foldable`."""
    if (op := graph.producer(tensor)) is None:
        return tensor.constant()
    folded = _FOLDED.setdefault(graph, {})
    if tensor.index not in folded:
        derived = tuple(each for each in dict.fromkeys(op.given) if not is_foldable(graph, each, exactly=True))
        folded |= evaluate(Unit(graph, op, (), derived, op.outputs, entry_for(op)), [{}], kernel_sets or {})[0]
    return folded[tensor.index]


def makers(graph: Graph, tensors: Collection[Tensor]) -> list[Unit]:
    """Return the units from which these constants are computed, in order."""
    needed, found = {*tensors}, []
    for unit in reversed(all_units(graph)):
        if needed.intersection(unit.outputs):
            needed.update(unit.op.given)
            found.append(unit)
    return found[::-1]


def is_foldable(graph: Graph, tensor: Tensor, exactly: bool = False) -> bool:
    """Tell whether the references alone can compute a tensor from constants, and if so asked, without rounding."""
    if (op := graph.producer(tensor)) is None or tensor in graph.variable:
        return tensor not in graph.variable
    entry = entry_for(op)
    return bool(entry and (entry.exact or not exactly)) and all(is_foldable(graph, t, exactly) for t in op.given)
