"""A diff in words: for a terminal, or as Markdown for a pull request."""

from collections import Counter
from collections.abc import Iterator, Sequence

from liteconform.reports.diff import Change, Diff, Kind
from liteconform.reports.escape import code, text
from liteconform.reports.text import plural, printable

HEADINGS = {
    Kind.REGRESSION: "Regressions",
    Kind.WORSE: "Worse failures",
    Kind.FIX: "Fixes",
    Kind.CHANGED: "Changed failures",
    Kind.UNSTEADY: "Changes by chance, where the runtime corrupts its memory",
}
_NOUNS = {
    Kind.REGRESSION: ("regression", "regressions"),
    Kind.WORSE: ("worse failure", "worse failures"),
    Kind.FIX: ("fix", "fixes"),
    Kind.CHANGED: ("changed failure", "changed failures"),
    Kind.UNSTEADY: ("change by chance", "changes by chance"),
}
_MOST_CASES = 3
_MOST_FAULTS = 12
"""For each runtime and kind of change, so that a diff fits a comment."""


def counted(kind: Kind, count: int) -> str:
    return f"{count} {_NOUNS[kind][count != 1]}"


def verdict_line(diff: Diff) -> str:
    counts, compared = diff.counts, sum(len(comparison.compared) for comparison in diff.comparisons)
    parts = [counted(kind, counts[kind]) for kind in Kind if counts[kind] or kind == Kind.REGRESSION]
    return f"{', '.join(parts)} in {plural(compared, 'result')} compared."


def case_lists(diff: Diff) -> list[tuple[str, list[str]]]:
    lists = {"Cases added": diff.added, "Cases gone": diff.gone, "Cases edited, so not compared": diff.edited}
    return [(heading, cases) for heading, cases in lists.items() if cases]


def moves(changes: Sequence[Change]) -> str:
    return ", ".join(Counter(f"{change.old.verdict} → {change.new.verdict}" for change in changes))


def for_terminal(diff: Diff, everything: bool = False) -> str:
    lines = [*(f"NOT JUDGED: {alert}" for alert in diff.alerts), *_remarks(diff)]
    for comparison in (each for each in diff.comparisons if each.changes):
        lines += ["", comparison.title]
        for kind, heading in HEADINGS.items():
            if groups := comparison.groups(kind):
                lines.append(f"  {heading} ({sum(len(changes) for _, changes in groups)})")
            for what, changes in groups:
                lines.append(f"    {what} [{len(changes)}: {moves(changes)}]")
                lines += [f"      {case}" for case in _some([change.new.case for change in changes], everything)]
                if kind in (Kind.REGRESSION, Kind.WORSE) and changes[0].new.rerun:
                    lines.append(f"      rerun: {changes[0].new.rerun}")
    for heading, cases in case_lists(diff):
        lines += ["", f"{heading} ({len(cases)})", *(f"  {case}" for case in _some(cases, everything))]
    return printable("\n".join([*lines, "", verdict_line(diff)]).strip())


def as_markdown(diff: Diff, everything: bool = False) -> str:
    return "\n\n".join(_paragraphs(diff, everything)) + "\n"


def _paragraphs(diff: Diff, everything: bool) -> Iterator[str]:
    def listed(cases: Sequence[str]) -> str:
        shown = cases if everything else cases[:_MOST_CASES]
        return ", ".join(map(code, shown)) + f" and {len(cases) - len(shown)} more" * (len(cases) > len(shown))

    yield "## What changed"
    yield f"**{verdict_line(diff)}**"
    yield from (f"> **Not judged:** {text(alert)}" for alert in diff.alerts)
    yield from map(text, _remarks(diff))
    for comparison in (each for each in diff.comparisons if each.changes):
        yield f"### {text(comparison.title)}"
        for kind, heading in HEADINGS.items():
            if groups := comparison.groups(kind):
                shown = groups if everything else groups[:_MOST_FAULTS]
                lines = [f"- {text(what)} ({moves(c)}): {listed([each.new.case for each in c])}" for what, c in shown]
                if rest := groups[len(shown) :]:
                    more = plural(sum(len(changes) for _, changes in rest), "more case")
                    lines.append(f"- and {more}, with {plural(len(rest), 'other fault')}")
                yield f"**{heading} ({sum(len(changes) for _, changes in groups)})**"
                yield "\n".join(lines)
    for heading, cases in case_lists(diff):
        yield f"**{heading} ({len(cases)}):** {listed(cases)}"


def _remarks(diff: Diff) -> list[str]:
    same = [comparison.title for comparison in diff.comparisons if comparison.compared and not comparison.changes]
    return diff.remarks + [f"No change: {', '.join(same)}."] * bool(same)


def _some(cases: list[str], everything: bool) -> list[str]:
    if everything or len(cases) <= _MOST_CASES + 1:
        return cases
    return [*cases[:_MOST_CASES], f"... and {len(cases) - _MOST_CASES} more (--verbose lists them)"]
