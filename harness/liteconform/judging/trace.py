"""Judges each operator on a runtime's own tensors, and links that to the model as it ships."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from liteconform.errors import HarnessError, InputError
from liteconform.judging.distance import distance, is_flat, magnitude, zoom
from liteconform.judging.reference import KernelSets, Probe, quick_run
from liteconform.judging.steps import Judge, Mark
from liteconform.judging.units import Unit, landmarks
from liteconform.judging.units import units as units_of
from liteconform.model.case import Case, Outcome
from liteconform.model.cut import cut
from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor, Values, by_index
from liteconform.numerics.arrays import Array
from liteconform.numerics.precision import Precision
from liteconform.operators.common.entry import NO_ANSWER, Call
from liteconform.operators.registry import entry_for
from liteconform.results import Verdict
from liteconform.support import activity

Outputs: TypeAlias = Sequence[Sequence[Array]]
"""For each input, a model's outputs in the graph's order."""
Link: TypeAlias = Literal["identical", "rounding", "none"]
_LINKS: tuple[Link, ...] = ("identical", "rounding", "none")
_ROUNDING, _HALF_ROUNDING = 2.0**-14, 2.0**-7
"""How far fusing float operators in another way may move an output, as a share of its largest magnitude."""
SLICE_BYTES = 256 << 20
_THREADS, _THREADED_BYTES = 2, 2 << 20
_MOST_FAILURES = 12
"""How many slices may fail to run before the rest is given up."""


@dataclass
class Traced:
    """What a trace has shown so far. Tensors are dropped once they are judged, but for those of a fault."""

    judge: Judge
    outputs: Outputs
    """Those of the model as it ships."""
    marks: dict[Unit, Mark] = field(default_factory=dict)
    faults: dict[Unit, tuple[int, list[Values]]] = field(default_factory=dict)
    """The input on which each was worst, and the unit's tensors in the runs that it takes to show that."""
    ends: dict[int, Values] = field(default_factory=dict)
    """By input: the model's landmarks."""
    overflowed: list[Unit] = field(default_factory=list)
    """The units that gave NaN or infinity, or half precision's largest number, where the reference doesn't."""
    flattened: list[Unit] = field(default_factory=list)
    """The units that gave one value throughout, from inputs that vary."""
    link: Link = "identical"
    missing: str = ""
    """Why some operators weren't traced."""
    notes: list[str] = field(default_factory=list)

    @cached_property
    def _landmarks(self) -> set[Tensor]:
        return {*landmarks(self.judge.case.graph)}

    @property
    def is_linked(self) -> bool:
        return bool(self.marks) and self.link != "none"

    def add(self, units: Sequence[Unit], indices: Sequence[int], runs: Sequence[Values]) -> None:
        """Judge units on the runs of these inputs. Large ones are worth both cores, which NumPy's loops can use."""
        own = [[{t.index: values[t.index] for t in unit.tensors} for values in runs] for unit in units]
        pool = ThreadPoolExecutor(_THREADS) if _size(units) > _THREADED_BYTES else None
        try:
            marks = (pool.map if pool else map)(self.judge.marks, units, own)
            for done, each in enumerate(zip(units, own, marks, strict=True), 1):
                self._add(indices, *each)
                activity.counting("Judging each operator", done, len(units))
        finally:
            if pool:
                pool.shutdown(wait=False, cancel_futures=True)

    def _add(self, indices: Sequence[int], unit: Unit, runs: list[Values], marks: Sequence[Mark]) -> None:
        for index, values, mark in zip(indices, runs, marks, strict=True):
            if mark.used > 1 and self.judge.is_misreported(unit, values):
                mark = Mark(1.0)
            before = self.marks.get(unit, Mark(weak=True))
            if mark.used > max(before.used, 1):
                # An operator with state needs every run, and the detection operator is better diagnosed on many.
                self.faults[unit] = index, runs if unit.leads or unit.remembers or not unit.entry else [values]
            self.marks[unit] = before.merged(mark)
            ends = [tensor for tensor in unit.tensors if unit.selects or tensor in self._landmarks]
            self.ends.setdefault(index, {}).update({tensor.index: values[tensor.index] for tensor in ends})
            self._watch(unit, values)

    def forget(self, unit: Unit) -> None:
        self.marks.pop(unit, None)
        self.faults.pop(unit, None)

    def link_up(self, index: int, values: Values) -> None:
        """Compare the outputs of a traced run with those that the model gave for that input as it ships."""
        found = link(self.judge.case.graph, values, self.outputs[index], self.judge.precision)
        self.link = max(self.link, found, key=_LINKS.index)

    def _watch(self, unit: Unit, values: Values) -> None:
        """Note where values are lost, to name that operator if the model's outputs prove unusable."""
        given, made = ([values[t.index] for t in side] for side in (unit.inputs, unit.outputs))
        if unit.selects or unit.remembers or made[0].dtype.kind != "f" or not made[0].size:
            return
        if not self.flattened and made[0].size > 1 and is_flat(made[0]) and not all(map(is_flat, given)):
            self.flattened.append(unit)
        lost = ~np.isfinite(made[0]) | (
            (self.judge.precision == Precision.HALF) & (np.abs(made[0]) == Precision.HALF.largest)
        )
        if lost.any() and unit not in self.overflowed and all(np.isfinite(each).all() for each in given):
            try:
                right = self.judge.right(unit, values)[unit.outputs[0].index]
            except InputError:
                return
            if right.shape == lost.shape and np.isfinite(right[lost]).any():
                self.overflowed.append(unit)


def exposed(graph: Graph, units: Sequence[Unit]) -> tuple[bytes, list[Tensor]]:
    """Return the whole model with these units' tensors as further outputs, and all its outputs."""
    inner = (tensor for unit in units if unit.can_be_exposed for tensor in unit.tensors if tensor not in graph.inputs)
    outputs = [*graph.outputs, *(tensor for tensor in dict.fromkeys(inner) if tensor not in graph.outputs)]
    return (graph.content if len(outputs) == len(graph.outputs) else cut(graph, graph.inputs, outputs)), outputs


def every_tensor(case: Case, kernel_sets: KernelSets) -> Iterator[tuple[Tensor, list[Array]]]:
    """Yield each tensor that depends on the inputs, with its value for each of them, as `quick_run` computes it."""
    graph = case.graph
    yield from ((tensor, [case.values(i)[tensor.index] for i in range(len(case.inputs))]) for tensor in graph.inputs)
    for part in slices([unit for unit in units_of(graph) if unit.can_be_exposed]):
        runs = quick_run(case, wanted := [tensor for unit in part for tensor in unit.outputs], kernel_sets)
        yield from ((tensor, [values[tensor.index] for values in runs]) for tensor in wanted)


def trace(judge: Judge, units: Sequence[Unit], probe: Probe, outputs: Outputs) -> Traced:
    """Trace these units in slices that fit in memory. A slice that doesn't run is tried again in halves."""
    case, found, failures = judge.case, Traced(judge, outputs), 0
    pending = [*slices([unit for unit in units if unit.can_be_exposed])]
    while pending:
        part = pending.pop(0)
        model, tensors = exposed(case.graph, part)
        for indices in _batches(case, _size(part)):
            outcome = probe(Case(case.id, model, case.only(indices).inputs))
            if trouble := _trouble(outcome, len(tensors)):
                failures += 1
                if len(part) > 1 and failures <= _MOST_FAILURES:
                    found.notes[:] = [f"It was traced in parts, since it failed with more outputs ({trouble})."]
                    pending += [part[: len(part) // 2], part[len(part) // 2 :]]
                else:
                    found.missing = f"the model doesn't run there with more outputs ({trouble})"
                    for unit in (unit for unit in part if unit not in found.faults):  # it was judged on too few inputs
                        found.forget(unit)
                break
            _add_all(found, part, tensors, indices, outcome.outputs)
    return found


def trace_at_once(judge: Judge, units: Sequence[Unit], run: Callable[[int], Outcome], outputs: Outputs) -> Traced:
    """Trace a target that gives all its tensors together. `run` gives them for the input with that index."""
    found, count = Traced(judge, outputs), len(outputs)
    units = [unit for unit in units if unit.can_be_exposed]
    tensors = exposed(judge.case.graph, units)[1]
    for indices in [range(count)] if judge.case.graph.has_state else [[index] for index in range(count)]:
        outcomes = [*map(run, indices)]
        if any(_trouble(outcome, len(tensors)) for outcome in outcomes):
            return Traced(judge, outputs)
        _add_all(found, units, tensors, indices, [outcome.outputs[0] for outcome in outcomes])
    return found


def trace_singly(judge: Judge, units: Sequence[Unit], probe: Probe, outputs: Outputs) -> Traced | None:
    """Run each operator as a model of its own, on what the runtime made of those before it. None if one won't run."""
    case, found, indices = judge.case, Traced(judge, outputs), range(len(outputs))
    runs = [*map(case.values, indices)]
    for place, unit in enumerate(units):
        if not (unit.can_be_exposed and all(tensor.index in runs[0] for tensor in unit.inputs)):
            return None
        outcome = probe(unit.alone(case, runs))
        if _trouble(outcome, len(unit.outputs)):
            return None
        runs = [values | unit.outputs_of(arrays) for values, arrays in zip(runs, outcome.outputs, strict=True)]
        found.add([unit], indices, runs)
        needed = {t.index for t in (*case.graph.outputs, *(t for later in units[place + 1 :] for t in later.inputs))}
        runs = [{index: value for index, value in values.items() if index in needed} for values in runs]
    for index, values in enumerate(runs):
        found.link_up(index, values)
    return found


def link(graph: Graph, traced: Values, outputs: Sequence[Array], precision: Precision) -> Link:
    """Tell how a model's outputs agree with those of another run of it. Invalid slots don't count."""
    links: list[Link] = ["identical"]
    for tensor, actual in zip(graph.outputs, outputs, strict=True):
        seen = traced.get(tensor.index, actual)
        if (seen.shape, seen.dtype) != (actual.shape, actual.dtype):
            return "none"
        if np.array_equal(seen, actual, equal_nan=True):
            continue
        valid = counted(graph, tensor, traced)
        seen, actual = np.where(valid, seen, 0), np.where(valid, actual, 0)
        factors, share = zoom(seen, precision), precision.share(_ROUNDING, _HALF_ROUNDING)
        gap = distance(seen * factors, actual * factors).max
        rounds = "float" in tensor.dtype and not any(each.steps for each in graph.variable)
        links.append("identical" if not gap else "rounding" if rounds and gap <= share * magnitude(seen) else "none")
    return max(links, key=_LINKS.index)


def counted(graph: Graph, tensor: Tensor, values: Values) -> Array | bool:
    """Return which elements of a tensor are valid. Slots past a count of detections may hold stale memory."""
    op = graph.producer(tensor)
    if not (op and (entry := entry_for(op)) and entry.selects and all(t.index in values for t in op.outputs)):
        return True
    try:
        call = Call(graph, op, values, tuple(values[t.index] for t in op.outputs))
        return np.broadcast_to(entry.counted(call)[op.outputs.index(tensor)], values[tensor.index].shape)
    except (*NO_ANSWER, TypeError):  # an answer in the wrong shape or type
        return True


def _add_all(
    found: Traced, units: Sequence[Unit], tensors: Sequence[Tensor], indices: Sequence[int], given: Outputs
) -> None:
    runs = [found.judge.case.values(i) | by_index(tensors, arrays) for i, arrays in zip(indices, given, strict=True)]
    found.add(units, indices, runs)
    for index, values in zip(indices, runs, strict=True):
        found.link_up(index, values)


def _size(units: Sequence[Unit]) -> int:
    return sum(math.prod(t.shape or ()) * np.dtype(t.dtype).itemsize for unit in units for t in unit.outputs)


def slices(units: Sequence[Unit]) -> Iterator[Sequence[Unit]]:
    if len(units) > 1 and _size(units) > SLICE_BYTES:
        yield from slices(units[: len(units) // 2])
        yield from slices(units[len(units) // 2 :])
    elif units:
        yield units


def _batches(case: Case, size: int) -> list[range]:
    """Return the inputs that go through one loaded model together: all if it has state, else as memory allows."""
    count = len(case.inputs)
    step = count if case.graph.has_state else max(SLICE_BYTES // 4 // max(size, 1), 1)
    return [range(start, min(start + step, count)) for start in range(0, count, step)]


def _trouble(outcome: Outcome, count: int) -> str:
    if outcome.failure and outcome.failure.verdict == Verdict.ERROR:
        raise HarnessError(outcome.failure.message)
    if outcome.failure:
        return outcome.failure.verdict
    return "it gives another number of them" if any(len(arrays) != count for arrays in outcome.outputs) else ""
