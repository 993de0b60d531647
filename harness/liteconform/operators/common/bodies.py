"""Takes a small graph through the references, and finds how far legal rounding can move its outputs.

A runtime shows no tensor inside a subgraph, so its operators can't be judged one by one. The graph is run several
times instead, with each operator's result at an end of its legal range, and the outputs may lie as far apart as those.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from liteconform.errors import UndecidedError
from liteconform.model.graph import Graph
from liteconform.model.tensors import by_index
from liteconform.numerics.accuracies import Estimate, exact
from liteconform.numerics.arrays import Array, widened
from liteconform.numerics.intervals import Interval
from liteconform.operators.common.entry import Call
from liteconform.operators.registry import entry_for

Run: TypeAlias = Callable[[Graph, Sequence[Array]], list[Array]]
"""Gives a graph's outputs for its inputs, both as real numbers."""

MOST_STEPS = 20_000
"""How many operators one run may go through, so that a loop that never ends does."""
_LEANINGS = (0.0, 1.0, 0.5, 0.5)
"""For each of the further runs, the chance that an element takes the upper end."""
_MARGIN = 2
_SCALAR = 2.0**-19
"""A lone float whose range is this narrow comes from one correctly rounded operation, as a loop's counter does."""


def can_be_run(graph: Graph) -> bool:
    """Tell whether each operator has a reference, and gives one answer but for rounding."""
    entries = [*map(entry_for, graph.operators)]
    return not graph.has_state and all(entry and not (entry.selects or entry.leads) for entry in entries)


def bounded(compute: Callable[[Run], Sequence[Array]]) -> list[Estimate]:
    """Return the results of a computation that runs graphs, each with the error that their rounding can give it."""
    values, *others = (compute(_Path(place).run) for place in (None, *range(len(_LEANINGS))))
    estimates = []
    for value, *rivals in zip(values, *others, strict=True):
        is_whole = value.dtype.kind in "iub"
        if any(rival.shape != value.shape or (is_whole and (rival != value).any()) for rival in rivals):
            raise UndecidedError("rounding inside its subgraphs decides a shape or a whole number that it gives")
        if is_whole:
            estimates.append(exact(value))
            continue
        gaps = np.nan_to_num(np.max([np.abs(rival - value) for rival in rivals], axis=0), posinf=np.inf)
        # Errors may happen to cancel in one element on every run, so each also gets those of the average element.
        estimates.append(Estimate(value, error=_MARGIN * (gaps + (gaps.mean() if gaps.size else 0))))
    return estimates


class _Path:
    """One legal way through graphs: the exact one, or the further run with this index."""

    def __init__(self, place: int | None) -> None:
        self._leaning = None if place is None else _LEANINGS[place]
        self._random, self._steps = np.random.RandomState(place or 0), 0

    def run(self, graph: Graph, reals: Sequence[Array]) -> list[Array]:
        values = by_index(graph.inputs, [t.stored(real) for t, real in zip(graph.inputs, reals, strict=True)])
        self._steps += len(graph.operators) or 1
        if self._steps > MOST_STEPS:
            raise UndecidedError(f"its subgraphs go through over {MOST_STEPS:,} operators")
        for op in graph.operators:
            entry = entry_for(op)
            assert entry
            values |= by_index(op.outputs, [*map(self._pick, entry.legal(Call(graph, op, values)))])
        return [t.real(values[t.index] if t.index in values else t.constant()) for t in graph.outputs]

    def _pick(self, legal: Interval) -> Array:
        if self._leaning is None or legal.low is legal.high:
            return legal.value
        if legal.value.size == 1 and legal.value.dtype.kind == "f" and np.allclose(legal.low, legal.high, _SCALAR, 0):
            return legal.value
        ends = np.where(self._random.uniform(size=legal.value.shape) < self._leaning, legal.high, legal.low)
        if legal.value.dtype.kind == "b":
            return np.asarray(np.where(legal.free, ends > 0, legal.value))
        return np.asarray(np.where(np.isfinite(widened(ends)), ends, legal.value), legal.value.dtype)
