"""Gets a runtime's own tensors out of a model, judges each operator on them, and links that to the model as it is."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from liteconform.errors import HarnessError
from liteconform.judging.ends import distance, magnitude
from liteconform.judging.litert import Probe
from liteconform.judging.steps import Judge, Unit
from liteconform.model.case import Case, Outcome
from liteconform.model.cut import cut
from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor, Values, by_index
from liteconform.numerics.arrays import Array
from liteconform.numerics.precision import is_half
from liteconform.operators.common.entry import Call
from liteconform.operators.registry import entry_for
from liteconform.results import Verdict

Run: TypeAlias = Callable[[bytes, Sequence[int]], Outcome]
"""Runs a model that has the case's inputs, on those of them with these indices."""
Link: TypeAlias = Literal["identical", "rounding", "none"]

_LINKS: tuple[Link, ...] = ("identical", "rounding", "none")
_ROUNDING = 2.0**-14
"""Of an output's largest magnitude: what fusing float operators otherwise may move it by."""
_HALF_ROUNDING = 2.0**-7
SLICE_BYTES = 256 << 20
_MOST_FAILURES = 12
"""Of slices that won't run, before the rest is given up."""


@dataclass
class Traced:
    """What a trace has shown so far. Tensors are dropped once they are judged, but for those of a fault."""

    used: dict[Unit, float | None] = field(default_factory=dict)
    faults: dict[Unit, tuple[int, list[Values]]] = field(default_factory=dict)
    """The input on which each was worst, and the unit's tensors in the runs that it takes to show that."""
    ends: dict[int, Values] = field(default_factory=dict)
    """By input: the outputs, and the inputs of an operator that leads."""
    link: Link = "identical"
    missing: str = ""
    """Why some operators weren't traced."""

    def add(self, judge: Judge, unit: Unit, indices: Sequence[int], runs: Sequence[Values]) -> None:
        shares = judge.used(unit, runs)
        worst, place = max((used or 0, -place) for place, used in enumerate(shares))
        before = self.used.get(unit, 0.0)
        if worst > max(before or 0, 1):
            # An operator with state needs every run, and one that leads is better diagnosed on many.
            every = not unit.entry or unit.entry.leads
            kept = [{t.index: values[t.index] for t in unit.tensors} for values in (runs if every else [runs[-place]])]
            self.faults[unit] = indices[-place], kept
        unsure = unit not in self.faults and (before is None or None in shares)
        self.used[unit] = None if unsure else max(before or 0, worst)
        for index, values in zip(indices, runs, strict=True):
            ends = [t for t in unit.tensors if t in unit.graph.outputs or (unit.entry and unit.entry.leads)]
            self.ends.setdefault(index, {}).update({t.index: values[t.index] for t in ends})

    def linked_by(self, link: Link) -> None:
        self.link = max(self.link, link, key=_LINKS.index)


def exposed(graph: Graph, units: Sequence[Unit]) -> tuple[bytes, list[Tensor]]:
    """The whole model, with these units' tensors as further outputs; and all its outputs."""
    inner = (tensor for unit in filter(_can_be_exposed, units) for tensor in unit.tensors if tensor not in graph.inputs)
    outputs = [*graph.outputs, *(tensor for tensor in dict.fromkeys(inner) if tensor not in graph.outputs)]
    return (graph.content if len(outputs) == len(graph.outputs) else cut(graph, graph.inputs, outputs)), outputs


def trace(
    case: Case, units: Sequence[Unit], judge: Judge, run: Run, outputs: Sequence[Sequence[Array]], sliced: bool
) -> Traced:
    """`outputs` are those of the model as it is. A slice that doesn't run is tried again in halves."""
    found, failures, limit = Traced(), 0, SLICE_BYTES if sliced else sys.maxsize
    pending = [*_slices([unit for unit in units if _can_be_exposed(unit)], limit)]
    if sum(map(len, pending)) < len(units):
        found.missing = "some tensors are of a type that can't be an output"
    while pending:
        part = pending.pop(0)
        model, tensors = exposed(case.graph, part)
        for indices in _batches(case, len(outputs), _size(part), limit):
            outcome = run(model, indices)
            if trouble := _trouble(outcome, len(tensors)):
                failures += 1
                if sliced and len(part) > 1 and failures <= _MOST_FAILURES:
                    pending += [part[: len(part) // 2], part[len(part) // 2 :]]
                else:
                    found.missing = f"the model doesn't run there with more outputs ({trouble})"
                break
            runs = [
                case.values(i) | by_index(tensors, arrays) for i, arrays in zip(indices, outcome.outputs, strict=True)
            ]
            for unit in part:
                found.add(judge, unit, indices, runs)
            for index, values in zip(indices, runs, strict=True):
                found.linked_by(_link(case.graph, values, outputs[index]))
    return found


def trace_singly(
    case: Case, units: Sequence[Unit], judge: Judge, probe: Probe, outputs: Sequence[Sequence[Array]]
) -> Traced | None:
    """Each operator as a model of its own, on what the runtime made of those before it. None if one doesn't run so."""
    found, indices = Traced(), range(len(outputs))
    runs = [*map(case.values, indices)]
    for place, unit in enumerate(units):
        if not (_can_be_exposed(unit) and all(tensor.index in runs[0] for tensor in unit.inputs)):
            return None
        outcome = probe(unit.alone(case, runs))
        if _trouble(outcome, len(unit.outputs)):
            return None
        runs = [values | unit.outputs_of(arrays) for values, arrays in zip(runs, outcome.outputs, strict=True)]
        found.add(judge, unit, indices, runs)
        needed = {t.index for t in (*case.graph.outputs, *(t for later in units[place + 1 :] for t in later.inputs))}
        runs = [{index: value for index, value in values.items() if index in needed} for values in runs]
    for values, arrays in zip(runs, outputs, strict=True):
        found.linked_by(_link(case.graph, values, arrays))
    return found


def _can_be_exposed(unit: Unit) -> bool:
    return all(tensor.dtype in np.sctypeDict for tensor in unit.tensors)


def _size(units: Sequence[Unit]) -> int:
    return sum(math.prod(t.shape or ()) * np.dtype(t.dtype).itemsize for unit in units for t in unit.outputs)


def _slices(units: Sequence[Unit], limit: int) -> Iterator[Sequence[Unit]]:
    if len(units) > 1 and _size(units) > limit:
        yield from _slices(units[: len(units) // 2], limit)
        yield from _slices(units[len(units) // 2 :], limit)
    elif units:
        yield units


def has_state(graph: Graph) -> bool:
    return bool(graph.stateful) or any(tensor.is_state for tensor in graph.tensors)


def _batches(case: Case, count: int, size: int, limit: int) -> list[range]:
    """Inputs go through one loaded model together, as far as memory allows, and always where state carries over."""
    step = count if has_state(case.graph) else max(limit // 4 // max(size, 1), 1)
    return [range(start, min(start + step, count)) for start in range(0, count, step)]


def _trouble(outcome: Outcome, count: int) -> str:
    if outcome.failure and outcome.failure.verdict == Verdict.ERROR:
        raise HarnessError(outcome.failure.message)
    if outcome.failure:
        return outcome.failure.verdict
    return "it gives another number of them" if any(len(arrays) != count for arrays in outcome.outputs) else ""


def _link(graph: Graph, traced: Values, outputs: Sequence[Array]) -> Link:
    """Invalid slots may hold stale memory, and don't count."""
    links: list[Link] = ["identical"]
    share = _HALF_ROUNDING if is_half() else _ROUNDING
    for tensor, actual in zip(graph.outputs, outputs, strict=True):
        seen = traced.get(tensor.index, actual)
        if (seen.shape, seen.dtype) != (actual.shape, actual.dtype):
            return "none"
        if np.array_equal(seen, actual, equal_nan=True):
            continue
        valid = _counted(graph, tensor, traced)
        seen, actual = np.where(valid, seen, 0), np.where(valid, actual, 0)
        gap, rounds = distance(seen, actual).max, "float" in tensor.dtype and not any(t.steps for t in graph.variable)
        links.append("identical" if not gap else "rounding" if rounds and gap <= share * magnitude(actual) else "none")
    return max(links, key=_LINKS.index)


def _counted(graph: Graph, tensor: Tensor, values: Values) -> Array | bool:
    op = graph.producer(tensor)
    if not (op and (entry := entry_for(op)) and all(t.index in values for t in op.outputs)):
        return True
    try:
        call = Call(graph, op, values, tuple(values[t.index] for t in op.outputs))
        return np.broadcast_to(entry.counted(call)[op.outputs.index(tensor)], values[tensor.index].shape)
    except (ValueError, IndexError):
        return True
