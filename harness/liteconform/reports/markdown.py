"""report.md."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from tabulate import tabulate

from liteconform.reports import diff_text, reproducers, table
from liteconform.reports.answer import answer_on
from liteconform.reports.architectures import only_on_one
from liteconform.reports.columns import Column, columns, is_own_model, is_search
from liteconform.reports.diff import Diff
from liteconform.reports.escape import block, code, text
from liteconform.reports.findings import Finding, checks_no_values, findings
from liteconform.reports.kinds import kinds
from liteconform.reports.operators import operator_rows
from liteconform.reports.scores import Score, is_operator_case
from liteconform.reports.terminal import closing_lines, origin, searched
from liteconform.reports.text import explain, plural, printable, summary
from liteconform.results import Result, Run, Status, Verdict

_PADDING = {"zeros": "zeros", "minus-one": "-1", "other": "other values, such as stale memory"}
_MOST_IN_FULL = 10
"""How many of a runtime's unrecorded faults get their rows and log. The page has them all."""


def render(run: Run, diff: Diff | None = None) -> str:
    parts = _search(run) if is_search(run) else _own_model(run) if is_own_model(run) else _suite(run, diff)
    return "\n\n".join(parts) + "\n"


def _search(run: Run) -> Iterator[str]:
    yield from ("# What `explore` found", text(origin(run)), *map(text, searched(run)))
    for finding in findings(run):
        result = finding.example
        yield f"## {text(finding.cause.title)}"
        if seen := result.sighting:
            folder = f" Reproducer: [{text(seen.reproducer)}]({reproducers.link(seen)})."
            flaky = " It didn't show again in a fresh process." * seen.flaky
            yield f"{code(result.case)}, seen on {plural(seen.models, 'model')}.{flaky}{folder * bool(seen.reproducer)}"
        options = reproducers.options(result)
        yield block(explain(replace(result, rerun="") if options else result, run.deviations))
        if options:
            yield "To see it again, in the reproducer's folder:"
            yield block(printable(f"liteconform run --suite . {options}"))


def _own_model(run: Run) -> Iterator[str]:
    yield from ("# Model report", text(origin(run)))
    if run.partial:
        yield "PARTIAL: the run was stopped early."
    yield from map(text, dict.fromkeys(case.why for case in run.cases if case.why))
    yield block(answer_on(run))
    every = columns(run)
    rows = [
        [table.heading(column.runtime), *(r.verdict if (r := column.results.get(c.id)) else "-" for c in run.cases)]
        for column in every
    ]
    yield _table(["", *(case.id for case in run.cases)], rows)
    for column in every:
        yield from _heading(column)
        for result in column.results.values():
            yield f"### {text(result.case)}: {result.verdict}"
            yield block(explain(result, run.deviations))
            yield from filter(None, ["\n".join(_evidence(result))])
            named = (k for k in run.deviations if k.runtime == result.runtime and k.id in result.known)
            yield from (text(f"{known.cause} {known.releases}".strip()) for known in named if known.cause)


def _evidence(result: Result) -> Iterator[str]:
    if found := result.agreement:
        for name, picture in zip(found.inputs, found.pictures, strict=False):
            yield f"- [The boxes on {text(name)}]({reproducers.relative(picture)})"
        if any(found.photos):
            yield "- [The boxes on your photos](./index.html)"
    for culprit in result.culprits:
        if culprit.reproducer:
            yield f"- [A reproducer of {text(culprit.operator)}]({reproducers.link(culprit)})"


def _suite(run: Run, diff: Diff | None) -> Iterator[str]:
    yield from ("# Compatibility report", text(origin(run)), *map(text, closing_lines(run)))
    if short := [f"{c.label} ran {len(c.results):,}" for c in columns(run) if len(c.results) < len(run.cases)]:
        yield text(f"Not every runtime ran every case: {'; '.join(short)}.")
    if models := kinds(run):
        yield "For each kind of model, this is how many of its operators are right on every one of their cases."
        cells = ([kind.title, *(table.counted(kind.score(column)) for column in columns(run))] for kind in models)
        yield _table(["", *map(table.heading, run.runtimes)], [*cells])
        yield "These are the cases, by family."
    yield _table(["", *map(table.heading, run.runtimes)], table.rows(run, with_operators=False))
    yield text(table.legend(run))
    if diff:
        yield diff_text.as_markdown(diff).rstrip()
    for name, listed in only_on_one(columns(run), findings(run)).items():
        yield f"## Faults only on {name}"
        lines = (
            f"- {text(each.finding.cause.title)}: {text(', '.join(c.label for c in each.columns))}" for each in listed
        )
        yield "\n".join(lines) or "There are none."
    if any(map(is_operator_case, run.cases)):
        yield from _operators(run)
    for column in columns(run):
        yield from _heading(column)
        yield from _faults(run, column)


def _operators(run: Run) -> Iterator[str]:
    every = columns(run)
    yield from (
        "## Operators",
        "A cell has right answers/cases, with the letters above. It is **bold** if an answer is silently wrong.",
    )
    lines = [["operator", "types", *(text(column.label) for column in every)], ["---"] * (len(every) + 2)]
    for row in operator_rows(run.cases):
        cells = ((text(table.cell(column, row.cases)), Score.of(column, row.cases).wrong) for column in every)
        lines.append(
            [text(row.operator), text(row.types), *(f"**{cell}**" if wrong else cell for cell, wrong in cells)]
        )
    yield "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _heading(column: Column) -> Iterator[str]:
    runtime, results = column.runtime, column.results.values()
    yield f"## {text(table.heading(runtime))}"
    packages = ", ".join(f"{name} {version}" for name, version in runtime.packages.items())
    held = [
        words
        for kind, words in _PADDING.items()
        if any(r.padding == kind and r.verdict == Verdict.PASS for r in results)
    ]
    cpu = f" on {runtime.cpu} ({' '.join(runtime.cpu_features)})" if runtime.cpu else ""
    cpu += f", and {runtime.device}" if runtime.device else ""
    if packages:
        yield text(
            f"{packages}; Python {runtime.python}{cpu}."
            + f" Unused output slots hold {' or '.join(held)}." * bool(held)
        )
    if runtime.remark:
        yield text(runtime.remark)


def _faults(run: Run, column: Column) -> Iterator[str]:
    results = list(column.results.values())
    found = findings(run, results)
    in_full = [finding for finding in found if not finding.cause.known][:_MOST_IN_FULL]
    for finding in in_full:
        yield f"### New: {text(finding.cause.title)}"
        yield f"{_extent(finding).capitalize()}. The smallest is {code(finding.example.case)}:"
        yield block(explain(finding.example, run.deviations))
    if rest := found[len(in_full) :]:
        yield "\n".join(map(_item, rest))
    yield from _others(run, [r for r in results if r.status in (Status.UNEXPECTED_PASS, Status.NOT_JUDGED)])


def _others(run: Run, results: Sequence[Result]) -> Iterator[str]:
    """What fails a run without being a runtime's fault, each kind once."""
    alike: dict[str, list[Result]] = {}
    for result in results:
        alike.setdefault(summary(result), []).append(result)
    for first, *more in alike.values():
        cases = text(first.case) + f" and {len(more)} more" * bool(more)
        yield f"### {cases}: {first.verdict}, {first.status}"
        yield block(explain(first, run.deviations))


def _item(finding: Finding) -> str:
    known = finding.cause.known
    parts = [f"- **{text(finding.cause.title if known else f'New: {finding.cause.title}')}**: {_extent(finding)}"]
    parts.append(f", such as {code(finding.example.case)}.")
    if known:
        workaround = known.workaround and f"Workaround: {known.workaround}"
        parts.append(" " + text(f"In {known.component} ({known.id}). {known.cause} {workaround}").rstrip())
        if known.releases:
            parts.append(" " + text(known.releases))
        if blind := sum(map(checks_no_values, finding.results)):
            parts.append(f" A further wrong value could go unnoticed on {blind} of these.")
        if any(known.id in result.unmeasured for result in finding.results):
            parts.append(" It is on record only for later releases.")
    return "".join(parts)


def _extent(finding: Finding) -> str:
    return f"{' or '.join(finding.verdicts)} on {plural(len(finding.results), 'case')}"


def _table(headers: list[str], rows: list[list[str]]) -> str:
    return tabulate([[*map(text, row)] for row in rows], [*map(text, headers)], "github", disable_numparse=True)
