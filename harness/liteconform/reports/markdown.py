"""report.md."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tabulate import tabulate

from liteconform.reports import matrix
from liteconform.reports.terminal import closing_lines
from liteconform.reports.text import explain, printable
from liteconform.results import Result, Run, RuntimeInfo, Status, Verdict

_PADDING = {"zeros": "zeros", "minus-one": "-1", "other": "other values, such as stale memory"}


def render(run: Run) -> str:
    environment = run.environment
    parts = [
        "# Compatibility report",
        text(
            f"liteconform {environment['liteconform']} on {environment['platform']}, {run.started}: "
            + f"{len(run.cases)} case(s)"
            + (run.selection and f" matching {run.selection}")
            + "."
        ),
        *map(text, closing_lines(run)),
        _table(["", *map(matrix.heading, run.runtimes)], matrix.rows(run)),
        text(matrix.legend(run)),
    ]
    for runtime in run.runtimes:
        parts += _section(run, runtime, [result for result in run.results if runtime.made(result)])
    return "\n\n".join(parts) + "\n"


def text(content: str) -> str:
    """Any text, as one line that Markdown shows as it is."""
    # An underscore inside a word is no emphasis, so it can stay readable.
    return re.sub(
        r"([\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//))", r"\\\1", " ".join(printable(content).split())
    )


def block(content: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", content))])
    return f"{fence}text\n{content}\n{fence}"


def _table(headers: list[str], rows: list[list[str]]) -> str:
    return tabulate([[*map(text, row)] for row in rows], [*map(text, headers)], "github", disable_numparse=True)


def _section(run: Run, runtime: RuntimeInfo, results: list[Result]) -> Iterator[str]:
    yield f"## {text(matrix.heading(runtime))}"
    packages = ", ".join(f"{name} {version}" for name, version in runtime.packages.items())
    held = [
        words
        for kind, words in _PADDING.items()
        if any(r.padding == kind and r.verdict == Verdict.PASS for r in results)
    ]
    if packages:
        yield text(f"{packages}; Python {runtime.python}." + f" Invalid slots hold {' or '.join(held)}." * bool(held))
    if results and all(result.verdict == Verdict.UNAVAILABLE for result in results):
        yield block(explain(results[0]))
        return

    by_deviation = defaultdict(list)
    for result in results:
        for name in result.known if result.status == Status.KNOWN else ():
            by_deviation[name].append(result)
        if not result.ok or (len(run.cases) == 1 and result.status != Status.KNOWN):
            yield f"### {text(result.case)}: {result.verdict}, {result.status}"
            yield block(explain(result, run.deviations))
    sizes = {case.id: case.properties.get("num_anchors", 0) for case in run.cases}
    for known in run.deviations:
        if known.runtime == runtime.name and (affected := by_deviation[known.id]):
            example = min(affected, key=lambda result: (len(result.known), sizes[result.case]))
            verdicts = " or ".join(sorted({result.verdict for result in affected}))
            yield f"### {text(known.title)}"
            yield text(f"{known.id}, in {known.component}: {verdicts} on {len(affected)} case(s). {known.cause}")
            if known.workaround:
                yield text(f"Workaround: {known.workaround}")
            yield block(f"{printable(example.case)}\n{explain(example)}")
