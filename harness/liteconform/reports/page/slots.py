"""What each runtime leaves in the slots past num_detections."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from liteconform.operators.registry import entry_of
from liteconform.reports.columns import Column
from liteconform.results import Result, Row, Run, Verdict

_KINDS = ("other", "minus-one", "zeros")
"""The most dangerous first."""


@dataclass(frozen=True)
class Slots:
    column: Column
    held: dict[str, list[tuple[str, int]]]
    """For each way in which an operator runs, how often each kind of padding was seen."""
    example: tuple[Result, Row] | None


def slots(run: Run, columns: Sequence[Column]) -> list[Slots]:
    """From right answers only: in a wrong one, there is no saying which slots are invalid."""
    padded = {result.case for result in run.results if result.padding}
    modes = {c.id: entry.mode(c.properties) for c in run.cases if c.id in padded and (entry := entry_of(c.properties))}
    found = []
    for column in columns:
        seen = [result for result in column.results.values() if result.padding and result.verdict == Verdict.PASS]
        counts = Counter((modes.get(result.case), str(result.padding)) for result in seen)
        held = {mode: [(k, n) for k in _KINDS if (n := counts[mode, k])] for mode in sorted({*modes.values()})}
        shown = [(r, row) for r in seen if r.excerpt for row in r.excerpt.actual if not row.valid]
        example = min(shown, key=lambda e: (_KINDS.index(str(e[0].padding)), not any(e[1].values)), default=None)
        found.append(Slots(column, held, example))
    return found
