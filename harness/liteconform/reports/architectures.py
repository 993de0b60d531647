"""Finds the faults that a runtime has on only one of x86-64 and Arm."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from liteconform.reports.columns import Column, key_of
from liteconform.reports.diff import harm
from liteconform.reports.findings import Finding
from liteconform.reports.scores import Grade
from liteconform.results import Result, RuntimeInfo, Status, Verdict

X86, ARM = "x86-64", "Arm"


class Apart(NamedTuple):
    finding: Finding
    columns: list[Column]
    """Those that show it, and that can be compared with the other architecture."""


def architecture(runtime: RuntimeInfo) -> str:
    return ARM if runtime.is_arm or "cpu" in runtime.settings else X86


def processor(runtime: RuntimeInfo) -> str:
    return str(runtime.settings.get("cpu") or architecture(runtime))


def only_on_one(columns: Sequence[Column], findings: Sequence[Finding]) -> dict[str, list[Apart]]:
    """Return the findings of each architecture. It is empty unless some runtime was run on both with like settings."""
    others = {
        column: [
            other
            for other in columns
            if _build(other) == _build(column) and architecture(other.runtime) != architecture(column.runtime)
        ]
        for column in columns
    }
    if not any(others.values()):
        return {}
    by_key, found = {key_of(column.runtime): column for column in columns}, {ARM: list[Apart](), X86: list[Apart]()}
    for finding in findings:
        showing = [(by_key[key_of(result)], result) for result in finding.results]
        shows = {column for column, _ in showing}
        apart = dict.fromkeys(
            column
            for column, result in showing
            if shows.isdisjoint(others[column]) and any(_does_better(other, result) for other in others[column])
        )
        for name, listed in found.items():
            if own := [column for column in apart if architecture(column.runtime) == name]:
                listed.append(Apart(finding, own))
    return found


def _build(column: Column) -> Hashable:
    name, version, settings = key_of(column.runtime)
    return name, version, tuple(each for each in settings if each[0] != "cpu")


def _does_better(column: Column, result: Result) -> bool:
    """Tell whether a column does less harm on a result's case. Failing in other words or values is no better."""
    other = column.results.get(result.case)
    return bool(other and other.status != Status.NOT_JUDGED and _harm(other) < _harm(result))


def _harm(result: Result) -> int:
    return 0 if result.verdict == Verdict.PASS else harm(Grade(result.verdict))
