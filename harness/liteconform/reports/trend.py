"""Each runtime's score over time."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from liteconform.reports.columns import columns, is_suite, is_whole
from liteconform.reports.scores import Score, headline
from liteconform.reports.stored import time_of
from liteconform.results import Run


@dataclass(frozen=True)
class Point:
    series: str
    time: float
    version: str
    score: Score | None
    """None where the runtime was unavailable."""


def points(run: Run) -> list[Point]:
    """A part of a run would show as a rise or a fall that never happened, so it gives no point."""
    found = []
    for column in sorted(columns(run) if is_suite(run) else (), key=lambda column: column.age):
        score = headline(column, run.cases)
        if column.unavailable or (is_whole(run, column) and score.counted):
            found.append(Point(column.series, time_of(run), column.versions, None if column.unavailable else score))
    return found


def by_series(every: Iterable[Point]) -> dict[str, list[Point]]:
    found = defaultdict(list)
    for point in sorted(every, key=lambda point: point.time):
        found[point.series].append(point)
    return found
