"""Compares a run with those before it, matching each runtime across versions, and says what each change means."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from liteconform.reports.columns import Column, columns, is_whole
from liteconform.reports.findings import Cause, Causes, as_seen, symptoms, title_of
from liteconform.reports.scores import FAULTS, Grade, grade
from liteconform.reports.text import label, summary
from liteconform.results import Expect, Result, Run, Status, Verdict, without_places

_FINE = {Grade.DECLINED: "An extension is refused", Grade.MOOT: "Not counted", Grade.RIGHT: "Right"}


class Kind(StrEnum):
    REGRESSION = "regression"
    WORSE = "worse"
    """It failed before, and now fails in a way that does more harm."""
    FIX = "fix"
    CHANGED = "changed"
    UNSTEADY = "unsteady"
    """The runtime reads or writes out of bounds there, so the difference is luck."""


_WORTH = {**dict.fromkeys(FAULTS, 0), Grade.DECLINED: 1, Grade.RIGHT: 2}
_HARM = {Grade.WRONG: 3, Grade.CRASH: 2, Grade.TIMEOUT: 2, Grade.INCONCLUSIVE: 1, Grade.REFUSED: 1}


def harm(outcome: Grade) -> int:
    """A silent wrong answer does most, and a clean refusal least."""
    return _HARM.get(outcome, 0)


def kind_of_change(old: Result, new: Result, expect: Expect) -> Kind | None:
    """Both are judged results of the very same model and inputs."""
    before, after = grade(old, expect), grade(new, expect)
    if before == after and (before not in FAULTS or _same_entries(old, new) or symptoms(old) == symptoms(new)):
        return None
    another_failure = Kind.WORSE if harm(after) > harm(before) else Kind.CHANGED
    if Grade.MOOT in (before, after):  # a runtime that can't run the valid twin earns nothing, so has nothing to lose
        return another_failure if before in FAULTS or after in FAULTS else None
    if _is_luck(old, new):
        return Kind.UNSTEADY
    if _WORTH[before] == _WORTH[after]:
        return another_failure
    return Kind.FIX if _WORTH[after] > _WORTH[before] else Kind.REGRESSION


def _same_entries(old: Result, new: Result) -> bool:
    return old.status == new.status == Status.KNOWN and set(old.known) == set(new.known)


def _is_stray(result: Result) -> bool:
    """Whether it is what running out of bounds looks like, and no entry accounts for it."""
    return result.status == Status.NEW and result.verdict in (Verdict.WRONG, Verdict.CRASH)


def _is_luck(old: Result, new: Result) -> bool:
    if _same_entries(old, new):  # only a memory-unsafe entry has several verdicts
        return True
    if new.status == Status.NEW or any(r.verdict == Verdict.REFUSED and not r.unsteady for r in (old, new)):
        return False  # a fault that no entry accounts for; or a refusal, which is no accident
    if new.unsteady and new.status == Status.KNOWN and _is_stray(old):
        return True  # the one fault, on a release from before it was recorded
    if old.unsteady is None and new.unsteady is None:
        # Any other entry would have made the pass an unexpected one.
        return old.version == new.version and {old.status, new.status} == {Status.KNOWN, Status.EXPECTED}
    # A fault that begins with a release is a regression, even if it is on record by now.
    began = old.unsteady is False and old.version != new.version and new.verdict != Verdict.PASS
    return bool(new.unsteady) and not began


@dataclass(frozen=True)
class Change:
    kind: Kind
    old: Result
    new: Result
    what: str
    """The fault that came, went or changed. Cases with the same one are listed together."""
    key: Hashable
    grades: tuple[Grade, Grade]

    @property
    def weight(self) -> tuple[int, int]:
        """The harm that it does now, and then the harm that it did."""
        return harm(self.grades[1]), harm(self.grades[0])


@dataclass
class Comparison:
    """One runtime, then and now."""

    old: Column
    new: Column
    since: str
    changes: list[Change] = field(default_factory=list)
    compared: set[str] = field(default_factory=set)
    edited: set[str] = field(default_factory=set)

    @property
    def title(self) -> str:
        old, new = self.old, self.new
        if old.series != new.series:
            return f"{old.label} → {new.label}"
        return label(new.runtime.name, " → ".join(dict.fromkeys([old.versions, new.versions])), new.runtime.settings)

    def still_failing(self, fixes: Sequence[Change]) -> int:
        """Return how many cases still have the fault that went from these."""
        names, shown = {name for change in fixes for name in change.old.known}, symptoms(fixes[0].old)
        failing = (each for each in self.new.results.values() if each.status in (Status.KNOWN, Status.NEW))
        return sum(bool(names & {*each.known}) if names and each.known else symptoms(each) == shown for each in failing)

    def groups(self, kind: Kind) -> list[tuple[str, list[Change]]]:
        """The most harmful first, and then the largest."""
        found = defaultdict(list)
        for change in sorted(self.changes, key=lambda change: change.weight, reverse=True):
            if change.kind == kind:
                found[change.key].append(change)
        ranked = sorted(found.values(), key=lambda changes: (changes[0].weight, len(changes)), reverse=True)
        return [(changes[0].what, changes) for changes in ranked]


@dataclass
class Diff:
    comparisons: list[Comparison] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)
    """Runtimes that couldn't be judged."""
    remarks: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)

    @property
    def edited(self) -> list[str]:
        return sorted({case for comparison in self.comparisons for case in comparison.edited})

    @property
    def counts(self) -> Counter[Kind]:
        return Counter(change.kind for comparison in self.comparisons for change in comparison.changes)


def compare(earlier: Iterable[Run], new: Run) -> Diff | None:
    """`earlier` is newest first, and is read only as far back as it takes to find each case's last judged result.

    So a night on which a runtime was missing hides no regression. With no earlier run there is no diff.
    """
    diff, now = None, columns(new)
    pending, found = [column for column in now if column.judged], dict[Column, Comparison]()
    for old in earlier:
        then = columns(old)
        diff = diff or _overview(old, then, new, now)
        for column in list(pending):
            if other := _counterpart(column, [each for each in then if each.judged], now):
                _extend(found.setdefault(column, Comparison(other, column, old.started)), old, other, new)
                if is_whole(old, other) and _covers(old, new):
                    pending.remove(column)
        if not pending:
            break
    if diff:
        diff.comparisons = [found[column] for column in now if column in found]
        if alone := [column.label for column in pending if column not in found]:
            diff.remarks.append(f"No earlier results to compare with: {', '.join(alone)}.")
        for each in diff.comparisons:
            if missing := len(each.old.judged.keys() - each.new.results.keys() - set(diff.gone)):
                diff.remarks.append(f"{each.new.label}: {missing} case(s) weren't run this time.")
    return diff


def between_versions(run: Run) -> Diff | None:
    """Where one run has several versions of a runtime, each against the one before it."""
    diff, latest = Diff(), dict[str, Column]()
    for column in sorted((each for each in columns(run) if each.judged), key=lambda each: each.age):
        if other := latest.get(column.series):
            diff.comparisons.append(Comparison(other, column, ""))
            _extend(diff.comparisons[-1], run, other, run)
        latest[column.series] = column
    return diff if diff.comparisons else None


def _overview(old: Run, then: Sequence[Column], new: Run, now: Sequence[Column]) -> Diff:
    diff = Diff()
    before, after = (dict.fromkeys(case.id for case in run.cases) for run in (old, new))
    diff.added = [case for case in after if case not in before and _covers(old, new)]
    diff.gone = [case for case in before if case not in after and _covers(new, old)]
    for column in now:
        other = _counterpart(column, [each for each in then if each.judged], now)
        if unjudged := [result for result in column.results.values() if result.status == Status.NOT_JUDGED]:
            state = f"{len(unjudged)} case(s) on {column.label} couldn't be judged"
            if column.unavailable:
                state = f"{column.series} {'became' if other else 'is'} unavailable"
            was = f" (it was {other.versions})" if other and column.unavailable and other.versions else ""
            diff.alerts.append(f"{state}{was}, which counts as neither fixed nor broken: {summary(unjudged[0])}")
        elif not other and any(each.unavailable and each.series == column.series for each in then):
            diff.remarks.append(f"{column.series} is available again.")
    if dropped := dict.fromkeys(column.series for column in then if not _counterpart(column, now, then)):
        diff.remarks.append(f"Not run this time: {', '.join(dropped)}.")
    return diff


def _covers(run: Run, other: Run) -> bool:
    """Whether a case that only the other has can't just have been left out of this run."""
    return not (run.partial or run.shards) and run.selection in ("", other.selection) and run.core <= other.core


def _counterpart(column: Column, others: Sequence[Column], fellows: Sequence[Column]) -> Column | None:
    """The same version if there is one, and else the newest before it."""

    def anywhere(each: Column) -> object:
        return each.runtime.name, without_places(each.runtime.settings)

    candidates = [other for other in others if other.series == column.series]
    if not candidates:  # a release against your own build, say, unless that release has a column on both sides
        taken = {fellow.series for fellow in fellows}
        candidates = [other for other in others if anywhere(other) == anywhere(column) and other.series not in taken]
    not_newer = [other for other in candidates if other.age <= column.age]
    if not_newer:
        return max(not_newer, key=lambda other: (other.runtime.version == column.runtime.version, other.age))
    return min(candidates, key=lambda other: other.age, default=None)


def _extend(comparison: Comparison, old: Run, column: Column, new: Run) -> None:
    before, after = ({case.id: case for case in run.cases} for run in (old, new))
    old_causes, new_causes, earlier = Causes(old.deviations), Causes(new.deviations), column.judged
    for case, result in comparison.new.judged.items():
        if case not in earlier or case in comparison.compared or case in comparison.edited:
            continue
        expect = after[case].expect
        if (before[case].hash, before[case].expect) != (after[case].hash, expect):
            comparison.edited.add(case)
            continue
        comparison.compared.add(case)
        if kind := kind_of_change(earlier[case], result, expect):
            comparison.changes.append(_change(kind, earlier[case], result, expect, (old_causes, new_causes)))


def _change(kind: Kind, old: Result, new: Result, expect: Expect, causes: tuple[Causes, Causes]) -> Change:
    grades = grade(old, expect), grade(new, expect)
    was, now = causes[0](old), causes[1](new)
    if kind in (Kind.WORSE, Kind.CHANGED):
        if set(grades) <= set(FAULTS) and bool(was[0].known) != bool(now[0].known):
            was, now = as_seen(old), as_seen(new)  # a cause beside a symptom would read as news, where there is none
        shown = [_joined(was, grades[0]), _joined(now, grades[1])]
    else:
        shown = [_joined(was, grades[0]) if kind == Kind.FIX or grades[1] == Grade.RIGHT else _joined(now, grades[1])]
    what, key = " → ".join(cause.title for cause in shown), tuple(cause.key for cause in shown)
    return Change(kind, old, new, what, key, grades)


def _joined(causes: Sequence[Cause], outcome: Grade) -> Cause:
    if fine := _FINE.get(outcome):
        return Cause(fine, fine)
    return Cause(tuple(cause.key for cause in causes), title_of(causes))
