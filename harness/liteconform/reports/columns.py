"""A run as columns: each runtime, at one version and with one set of settings, and its results."""

from dataclasses import dataclass
from typing import TypeAlias

from packaging.version import Version

from liteconform.judging.known.entries import parse_version
from liteconform.reports.text import label
from liteconform.results import Result, Run, RuntimeInfo, Settings, Shard, Status, Unmatched, Verdict

Key: TypeAlias = tuple[str, str, tuple[tuple[str, int | str], ...]]


@dataclass(frozen=True, eq=False)
class Column:
    runtime: RuntimeInfo
    results: dict[str, Result]

    @property
    def label(self) -> str:
        return label(self.runtime.name, self.runtime.version, self.runtime.settings)

    @property
    def series(self) -> str:
        """What stays the same from one version to the next."""
        return label(self.runtime.name, "", dict(sorted(self.runtime.settings.items())))

    @property
    def versions(self) -> str:
        """With the converter's, which changes the answers as much."""
        return "/".join(filter(None, [self.runtime.version, self.runtime.packages.get(self.runtime.converter)]))

    @property
    def age(self) -> Version:
        return parse_version(self.runtime.version) or Version("0")

    @property
    def judged(self) -> dict[str, Result]:
        return {case: result for case, result in self.results.items() if result.status != Status.NOT_JUDGED}

    @property
    def unavailable(self) -> bool:
        return bool(self.results) and all(result.verdict == Verdict.UNAVAILABLE for result in self.results.values())


def key_of(each: RuntimeInfo | Result | Shard | Unmatched) -> Key:
    settings: Settings = each.settings
    name = each.name if isinstance(each, RuntimeInfo) else each.runtime
    return name, each.version, tuple(sorted(settings.items()))


def columns(run: Run) -> list[Column]:
    found = {key_of(runtime): Column(runtime, {}) for runtime in run.runtimes}
    for result in run.results:
        found[key_of(result)].results[result.case] = result
    return list(found.values())


def side_by_side(every: list[Column]) -> list[Column]:
    """With the versions of each runtime together, oldest first."""
    series = [column.series for column in every]
    return sorted(every, key=lambda column: (series.index(column.series), column.age))


def is_search(run: Run) -> bool:
    """`explore` keeps only what went wrong, so its results make no pass rate."""
    return run.command == "explore"


def is_own_model(run: Run) -> bool:
    """The id of a suite's case begins with its family; that of a user's model is a file's name."""
    return run.command in ("check", "fix") or (run.command == "judge" and all("/" not in c.id for c in run.cases))


def is_suite(run: Run) -> bool:
    return not (is_search(run) or is_own_model(run))


def is_whole(run: Run, column: Column) -> bool:
    """Whether it judged every case that was selected, so that its score can stand beside another."""
    wanted = {case.id.partition(" @")[0] for case in run.cases}
    cut_short = run.partial and run.command == "pytest"  # which lists only the cases that it reached
    sharded = any(map(column.runtime.made, run.shards))
    return bool(wanted) and not (cut_short or sharded) and wanted == {c.partition(" @")[0] for c in column.judged}
