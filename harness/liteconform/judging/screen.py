"""Of many inputs, runs all and chooses the few that are judged in full."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import structs

from liteconform.judging.baseline import Baseline, visible_differences
from liteconform.judging.distance import distance, magnitude, zoom
from liteconform.judging.lively import dull_outputs
from liteconform.judging.targets import Target
from liteconform.judging.verdict import unanswered
from liteconform.model.case import Case, Outcome
from liteconform.model.tensors import by_index
from liteconform.numerics.arrays import Array
from liteconform.operators.describe import other_outputs
from liteconform.results import Match

MOST_TRACED = 8


class Screened(NamedTuple):
    chosen: Sequence[int]
    marks: tuple[Match, ...]
    unanswered: Outcome | None = None
    """What came of the chosen inputs, if they were chosen because they got no answer."""


def screen(case: Case, target: Target) -> Screened:
    """Choose the first input with lively outputs, and those whose outputs differ most from LiteRT's.

    Inputs are run a few at a time, so that memory doesn't grow. A kernel set of LiteRT is compared with another one.
    """
    own, marks, lively = target.lab.kernel_set_of(target.spec), list[Match](), list[int]()
    others = {name: run for name, run in target.lab.kernel_sets.items() if name != own}
    gaps: list[tuple[float, ...]] = []
    for start in range(0, len(case.inputs), MOST_TRACED):
        indices = range(start, min(start + MOST_TRACED, len(case.inputs)))
        batch, outcome = case.only(indices), target.run(case, indices)
        if unanswered(batch, outcome):
            return Screened(indices, (), outcome)
        baseline = Baseline(batch, others)
        marks += (structs.replace(m, input=start + m.input) for m in visible_differences(baseline, outcome) or ())
        for index, arrays in enumerate(outcome.outputs):
            gaps.append(_gap(baseline, index, arrays))
            if not (lively or dull_outputs(case.graph, [by_index(case.graph.outputs, arrays)])):
                lively.append(start + index)
    first = next(iter(lively), 0)
    furthest = sorted((index for index in range(len(gaps)) if index != first), key=gaps.__getitem__, reverse=True)
    return Screened(sorted([first, *furthest[: MOST_TRACED - 1]]), tuple(marks))


def _gap(baseline: Baseline, index: int, outputs: Sequence[Array]) -> tuple[float, ...]:
    """Return how many confident detections differ, and then how far the outputs lie from LiteRT's for their size."""
    main, graph, right = baseline.main, baseline.case.graph, baseline.first[index]
    pairs = [(t.real(outputs[graph.outputs.index(t)]), t.real(right[t.index])) for t in other_outputs(baseline.case)]
    differing = 0
    if main:
        call = main.call(index, right, outputs)
        differing = sum(match.kind != "same" for match in main.entry.differences(call, index) or ())
        for got, legal in zip(call.answer, main.entry.legal(call), strict=True):
            pairs.append((np.where(legal.free, 0, got) if got.shape == legal.value.shape else got, legal.value))
    if any(a.shape != b.shape for a, b in pairs):
        return differing, np.inf
    return differing, sum(sum(distance(a * zoom(b), b * zoom(b))) / (magnitude(b) or 1) for a, b in pairs)
