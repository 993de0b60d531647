"""What is printed at the end of a run."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from liteconform.reports.columns import Column, columns, is_suite, key_of
from liteconform.reports.findings import symptoms
from liteconform.reports.scores import Grade, Score
from liteconform.reports.text import explain, label, plural, printable, summary
from liteconform.results import Explored, Result, Run, Status, Verdict

_MOST_EXPLAINED = 10
_COUNTED_AS = {
    Status.EXPECTED: "as expected",
    Status.MOOT: "not counted",
    Status.KNOWN: "failed as on record",
    Status.FIXED: "fixed since the version on record",
    Status.NEW: "NEW",
    Status.UNEXPECTED_PASS: "UNEXPECTED PASS",
    Status.NOT_JUDGED: "NOT JUDGED",
}
_FAILURES = {
    Grade.WRONG: "gets {} wrong with no error",
    Grade.CRASH: "crashes on {}",
    Grade.TIMEOUT: "times out on {}",
    Grade.REFUSED: "refuses {} that it should run",
    Grade.DECLINED: "refuses, as it may, {} that TFLite refuses too",
    Grade.INCONCLUSIVE: "can be shown neither right nor wrong on {}",
    Grade.ERROR: "wasn't judged on {}, through a fault of liteconform's",
}


def news(run: Run, everything: bool) -> Iterator[str]:
    """A paragraph for each result that needs attention or, with `everything`, that isn't as its case expects."""
    shown = [r for r in run.results if not r.ok or (everything and r.status != Status.EXPECTED)]
    # A runtime that is missing is said to be so once, not once for each case.
    missing = {(r.runtime, r.version, summary(r)): r for r in shown if r.verdict == Verdict.UNAVAILABLE}
    shown = [r for r in shown if r.verdict != Verdict.UNAVAILABLE]
    groups = [[result] for result in shown]
    if not everything and len(shown) > _MOST_EXPLAINED:  # lest the cases of one fault crowd out the other faults
        groups = _by_fault(shown)[:_MOST_EXPLAINED]
    for first, *more in groups:
        alike = f", and {plural(len(more), 'more case')} like it" * bool(more)
        yield f"{printable(first.case)} [{_COUNTED_AS[first.status]}]{alike}\n{explain(first, run.deviations)}"
    if rest := len(shown) - len(groups):
        yield f"... and {rest} more: see them with --verbose, or in report.md with --out."
    yield from (explain(result) for result in missing.values())


def _by_fault(results: Sequence[Result]) -> list[list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[key_of(result), result.status, result.known, *symptoms(result)].append(result)
    return list(groups.values())


def closing_lines(run: Run) -> list[str]:
    lines = [
        f"{label(u.runtime, u.version, u.settings)}: the known deviation {u.id} matched nothing" for u in run.unmatched
    ]
    fixed = {
        (label(r.runtime, r.version, r.settings), name)
        for r in run.results
        if r.status == Status.FIXED
        for name in r.known
    }
    lines += [f"{runtime}: {name} no longer shows on cases where it did" for runtime, name in sorted(fixed)]
    cut_off = (r for r in run.runtimes if r.python and r.name != "command")  # which keeps the network on purpose
    if online := [*dict.fromkeys(runtime.name for runtime in cut_off if not runtime.offline)]:
        lines.append(f"The system allowed no network namespace, so these ran with the network: {', '.join(online)}.")
    counts = Counter(result.status for result in run.results)
    tally = ", ".join(f"{counts[status]} {words}" for status, words in _COUNTED_AS.items() if status in counts)
    total = plural(len(run.results), "result")
    lines.append(f"{total} in {run.seconds:.0f} s: {tally or 'none'}. {incomplete(run)}".rstrip())
    return [*map(printable, lines)]


def in_short(run: Run) -> str:
    """Return a sentence on each runtime, and whether anything is new."""
    lines = [f"{column.label} {_how_it_did(run, column)}" for column in columns(run)]
    if run.core:
        lines.append("These cases were picked to show known faults. To compare runtimes fairly, add --full.")
    if differing := sum(not result.ok and result.status != Status.NOT_JUDGED for result in run.results):
        lines.append(f"NEW: the record of known faults doesn't account for {plural(differing, 'result')}, shown above.")
    elif any(result.status == Status.KNOWN for result in run.results):
        lines.append("Nothing is new: each of these failures is on record, with its cause.")
    return printable("\n".join(lines))


def _how_it_did(run: Run, column: Column) -> str:
    if column.unavailable:
        return "couldn't be started."
    score = Score.of(column, run.cases)
    counts = score.counts
    parts = [words.format(f"{counts[grade]:,}") for grade, words in _FAILURES.items() if counts[grade]]
    rest = f" It {', '.join(parts[:-1])}{' and ' * bool(parts[1:])}{parts[-1]}." if parts else ""
    return f"is right on {score.right:,} of {plural(score.counted, 'case')}.{rest}"


def incomplete(run: Run) -> str:
    """Why this is less than a whole run, if it is."""
    had: dict[str, dict[int, set[int]]] = {}
    for shard in run.shards:
        name = label(shard.runtime, shard.version, shard.settings)
        had.setdefault(name, {}).setdefault(shard.count, set()).add(shard.index)
    if not run.partial:
        return f"This is shard {run.shards[0].index}/{run.shards[0].count}." if run.shards else ""
    lacking: dict[str, list[str]] = {}
    for name, splits in had.items():
        shards = ", ".join(f"{i}/{count}" for count, indices in splits.items() for i in sorted(indices))
        if any(len(indices) < count for count, indices in splits.items()):
            lacking.setdefault(shards, []).append(name)
    reasons = [f"there is only shard {shards} of {', '.join(names)}" for shards, names in lacking.items()]
    return f"PARTIAL: {'; '.join(reasons) or 'the run was stopped early'}."


def origin(run: Run) -> str:
    made = " on ".join(filter(None, map(run.environment.get, ("liteconform", "platform"))))
    cases = f": {plural(len(run.cases), 'case')}" + (
        " of the core" if run.core else run.selection and f" matching {run.selection}"
    )
    return f"liteconform {made}, {run.started}{cases * is_suite(run)}."


def unattributed(totals: Explored) -> str:
    """Say how many wrong answers `explore` could put down neither to a known fault nor to a new one."""
    if not totals.unattributed:
        return ""
    return (
        f"{plural(totals.unattributed, 'model')} got a WRONG answer that isn't a finding, since two known faults "
        "together may have caused it. To have those reported, give --known an empty folder."
    )


def searched(run: Run) -> list[str]:
    """The totals of `explore`."""
    lines = [
        f"{each.runtime}, seed {each.seed}, budget {each.budget:g} s: {each.models} models and {each.inputs} inputs "
        f"were tried, and {each.answered} of those inputs got an answer. {unattributed(each)}".rstrip()
        for each in run.explored
    ]
    return [
        *map(printable, lines),
        f"{plural(len(run.results), 'finding') if run.results else 'No findings'}. {incomplete(run)}".rstrip(),
    ]
