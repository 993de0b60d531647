"""The history, which is a folder of results files, and each runtime's score over time."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from liteconform.errors import InputError
from liteconform.reports.columns import columns, is_suite, is_whole
from liteconform.reports.diff import Diff, between_versions, compare
from liteconform.reports.encoding import encode
from liteconform.reports.scores import Score, detection_score, valid_score
from liteconform.reports.stored import read_run, time_of
from liteconform.results import Run, Status
from liteconform.support import guard
from liteconform.support.files import write_atomically


@dataclass(frozen=True)
class Point:
    series: str
    time: float
    version: str
    score: Score | None
    """On every valid model. None where the runtime was unavailable."""
    detection: Score | None = None
    """On the detection operator and RESHAPE alone, if the run had such cases."""


def points(run: Run) -> list[Point]:
    """A part of a run would show as a rise or a fall that never happened, so it gives no point."""
    found = []
    for column in sorted(columns(run) if is_suite(run) else (), key=lambda column: column.age):
        score, detection = valid_score(column, run.cases), detection_score(column, run.cases)
        where = column.series, time_of(run), column.versions
        if column.unavailable:
            found.append(Point(*where, None))
        elif is_whole(run, column) and score.counted:
            found.append(Point(*where, score, detection if detection.counted else None))
    return found


def by_series(every: Iterable[Point]) -> dict[str, list[Point]]:
    found = defaultdict(list)
    for point in sorted(every, key=lambda point: point.time):
        found[point.series].append(point)
    return found


@dataclass(frozen=True)
class Past:
    """What a report says of the time before its run."""

    diff: Diff | None = None
    points: list[Point] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    has_run: bool = False
    """Whether the history holds the run itself already."""


def without_history(run: Run) -> Past:
    return Past(between_versions(run) if is_suite(run) else None)


def look_back(folder: Path, run: Run, warn: Callable[[str], None]) -> Past:
    """Files are read one at a time, so years of them take no more memory than a few."""
    earlier, trend, passed_over, kept = [], [], [], False
    for path in folder.glob("[!.]*.json"):
        try:
            old = _read(path)
        except InputError as error:
            warn(f"Passing over {error}")
            passed_over.append(str(error).replace(str(path), path.name))
            continue
        kept = kept or (old.started, old.results) == (run.started, run.results)
        if is_suite(old) and time_of(old) <= time_of(run) and not _overlap(old, run):
            earlier.append(((time_of(old), path.stat().st_mtime_ns), path))
            trend.append(points(old) if old.selection == run.selection else [])
    order = sorted(range(len(earlier)), key=earlier.__getitem__)
    diff = compare((_read(earlier[index][1]) for index in reversed(order)), run) or between_versions(run)
    return Past(diff, [point for index in order for point in trend[index]], sorted(passed_over), kept)


def _read(path: Path) -> Run:
    """The history may share its folder with the site, whose files are then read here, and still to be replaced."""
    try:
        return read_run(path)
    finally:
        guard.release(path)


def add(folder: Path, run: Run) -> Path:
    """Its name comes from its time and content, so a run is kept once and never replaces another."""
    content = encode(run) + b"\n"
    when = datetime.fromtimestamp(time_of(run), UTC)
    path = folder / f"{when:%Y-%m-%dT%H%M%SZ}-{hashlib.sha256(content).hexdigest()[:8]}.json"
    write_atomically(path, content)
    return path


def _overlap(old: Run, run: Run) -> bool:
    """Whether both were merged from some of the same files, as when a failed job is run again. Timings tell."""
    if old.started != run.started:
        return False
    judged = [{encode(result) for result in each.results if result.status != Status.NOT_JUDGED} for each in (old, run)]
    return old.results == run.results or bool(judged[0] & judged[1])
