"""What each runtime leaves in the slots past num_detections."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from liteconform.reports.columns import Column
from liteconform.results import Result, Row, Run, Verdict

_KINDS = ("other", "minus-one", "zeros")
"""The most dangerous first."""


@dataclass(frozen=True)
class Slots:
    column: Column
    fast: list[tuple[str, int]]
    regular: list[tuple[str, int]]
    example: tuple[Result, Row] | None


def slots(run: Run, columns: Sequence[Column]) -> list[Slots]:
    """From right answers only: in a wrong one, there is no saying which slots are invalid."""
    regular = {case.id for case in run.cases if case.properties.get("use_regular_nms")}
    found = []
    for column in columns:
        seen = [result for result in column.results.values() if result.padding and result.verdict == Verdict.PASS]
        counts = Counter((result.case in regular, str(result.padding)) for result in seen)
        fast, slow = ([(k, n) for k in _KINDS if (n := counts[mode, k])] for mode in (False, True))
        shown = [(r, row) for r in seen if r.excerpt for row in r.excerpt.actual if not row.valid]
        example = min(shown, key=lambda e: (_KINDS.index(str(e[0].padding)), not any(e[1].values)), default=None)
        found.append(Slots(column, fast, slow, example))
    return found
