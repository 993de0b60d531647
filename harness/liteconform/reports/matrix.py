"""The matrix: families of cases against runtimes."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from tabulate import tabulate

from liteconform.reports.text import label, printable
from liteconform.results import CaseInfo, Expect, Result, Run, RuntimeInfo, Status, Verdict

_SECTIONS = {Expect.ANSWER: "", Expect.ANSWER_OR_REFUSAL: "extension: ", Expect.REFUSAL: "refuses: "}
_TOTALS = {Expect.ANSWER: "TOTAL", Expect.ANSWER_OR_REFUSAL: "TOTAL extensions", Expect.REFUSAL: "TOTAL malformed"}
_LETTERS = {
    Verdict.WRONG: "W",
    Verdict.REFUSED: "r",
    Verdict.CRASH: "C",
    Verdict.TIMEOUT: "T",
    Verdict.INCONCLUSIVE: "i",
    Verdict.UNAVAILABLE: "u",
    Verdict.ERROR: "E",
}


def heading(runtime: RuntimeInfo) -> str:
    name = runtime.name + (runtime.converter and f" via {runtime.converter}")
    versions = filter(None, [runtime.version, runtime.packages.get(runtime.converter)])
    return label(name, "/".join(versions), runtime.settings)


def rows(run: Run) -> list[list[str]]:
    """A family's name, then a cell for each runtime. Extensions and malformed models are scored apart."""
    columns = [{result.case: result for result in run.results if runtime.made(result)} for runtime in run.runtimes]
    table = []
    for expect, prefix in _SECTIONS.items():
        cases = [case for case in run.cases if case.expect == expect]
        groups: dict[str, list[CaseInfo]] = defaultdict(list)
        for case in cases:
            groups[prefix + case.id.rpartition("/")[0] or case.id].append(case)
        if len(groups) > 1:
            groups[_TOTALS[expect]] = cases
        for name, members in groups.items():
            table.append(
                [name, *(_cell([column[c.id] for c in members if c.id in column], expect) for column in columns)]
            )
    return table


def legend(run: Run) -> str:
    seen = {result.verdict for result in run.results}
    parts = [f"{letter} {verdict}" for verdict, letter in _LETTERS.items() if verdict in seen]
    lines = [", ".join(["passed/run", *parts, "! differs from what is known"]) + "."]
    expectations = {case.expect for case in run.cases}
    if Expect.ANSWER_OR_REFUSAL in expectations:
        lines.append("An extension is a model that TFLite itself doesn't take, so refusing it is fine.")
    if Expect.REFUSAL in expectations:
        lines.append("A malformed model is to be refused. Where its valid twin doesn't run either, it isn't counted.")
    lines += dict.fromkeys(f"{r.name} {r.version}: {r.remark}" for r in run.runtimes if r.remark)
    return "\n".join(lines)


def for_terminal(run: Run, width: int) -> str:
    """In as many blocks of columns as it takes to fit."""
    headers = [
        "",
        *(
            heading(runtime).replace(" via ", "\nvia\0").replace(" ", "\n").replace("\0", " ")
            for runtime in run.runtimes
        ),
    ]
    body = rows(run)

    def block(columns: Sequence[int]) -> str:
        chosen = [[printable(row[i]) for i in (0, *columns)] for row in (headers, *body)]
        return tabulate(chosen[1:], chosen[0], "simple", disable_numparse=True)

    blocks: list[list[int]] = [[]]
    for column in range(1, len(headers)):
        if blocks[-1] and max(map(len, block([*blocks[-1], column]).splitlines())) > width:
            blocks.append([])
        blocks[-1].append(column)
    return "\n\n".join([*map(block, blocks), legend(run)])


def _cell(results: list[Result], expect: Expect) -> str:
    if results and all(result.verdict == Verdict.UNAVAILABLE for result in results):
        return "unavailable"
    counted = [result for result in results if result.status != Status.MOOT]
    if not counted:
        return "-"
    verdicts = Counter(result.verdict for result in counted)
    good = verdicts.pop(Verdict.REFUSED if expect == Expect.REFUSAL else Verdict.PASS, 0)
    marks = [f"{verdicts[verdict]}{letter}" for verdict, letter in _LETTERS.items() if verdict in verdicts]
    return " ".join([f"{good}/{len(counted)}", *marks, *"!" * any(not result.ok for result in counted)])
