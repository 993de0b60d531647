"""The matrix: families of cases against runtimes."""

from collections import defaultdict
from collections.abc import Sequence

from tabulate import tabulate

from liteconform.reports.columns import Column, columns
from liteconform.reports.scores import Grade, Score, is_operator_case
from liteconform.reports.text import label, printable
from liteconform.results import CaseInfo, Expect, Run, RuntimeInfo

_SECTIONS = {
    Expect.ANSWER: ("", "TOTAL post-processing"),
    Expect.ANSWER_OR_REFUSAL: ("extension: ", "TOTAL extensions"),
    Expect.REFUSAL: ("refuses: ", "TOTAL malformed"),
}
_LETTERS = {
    Grade.WRONG: "W",
    Grade.REFUSED: "r",
    Grade.DECLINED: "r",
    Grade.CRASH: "C",
    Grade.TIMEOUT: "T",
    Grade.INCONCLUSIVE: "i",
    Grade.UNAVAILABLE: "u",
    Grade.ERROR: "E",
}


def heading(runtime: RuntimeInfo) -> str:
    name = runtime.name + (runtime.converter and f" via {runtime.converter}")
    versions = filter(None, [runtime.version, runtime.packages.get(runtime.converter)])
    return label(name, "/".join(versions), runtime.settings)


def rows(run: Run, with_operators: bool = True) -> list[list[str]]:
    """A family's name, then a cell for each runtime. Extensions, malformed models and operators are scored apart."""
    table, every, others = [], columns(run), [case for case in run.cases if not is_operator_case(case)]
    parts = [([c for c in others if c.expect == expect], *words) for expect, words in _SECTIONS.items()]
    for cases, prefix, total in [*parts, ([*filter(is_operator_case, run.cases)], "", "TOTAL other operators")]:
        groups: dict[str, list[CaseInfo]] = defaultdict(list)
        for case in cases:
            groups[prefix + case.family].append(case)
        if len(groups) > 1:
            groups = {total: cases} if is_operator_case(cases[0]) and not with_operators else groups | {total: cases}
        table += [[name, *(cell(column, members) for column in every)] for name, members in groups.items()]
    return table


def legend(run: Run) -> str:
    seen = {result.verdict.value for result in run.results}
    parts = [f"{letter} {verdict}" for verdict, letter in _LETTERS.items() if verdict in seen]
    letters = f", and then the failures by kind: {', '.join(parts)}" * bool(parts)
    lines = [f"A cell has right answers/cases{letters}. A ! marks a result that isn't on record."]
    expectations = {case.expect for case in run.cases}
    if Expect.ANSWER_OR_REFUSAL in expectations:
        lines.append("An extension is a model that TFLite itself doesn't take, so refusing it is fine.")
    if Expect.REFUSAL in expectations:
        lines.append(
            "A runtime should refuse a malformed model. That counts only if it runs the same model without the defect."
        )
    lines += (f"{label(r.name, r.version, r.settings)}: {r.remark}" for r in run.runtimes if r.remark)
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

    def block(shown: Sequence[int]) -> str:
        chosen = [[printable(row[i]) for i in (0, *shown)] for row in (headers, *body)]
        return tabulate(chosen[1:], chosen[0], "simple", disable_numparse=True)

    blocks: list[list[int]] = [[]]
    for column in range(1, len(headers)):
        if blocks[-1] and max(map(len, block([*blocks[-1], column]).splitlines())) > width:
            blocks.append([])
        blocks[-1].append(column)
    return "\n\n".join([*map(block, blocks), legend(run)])


def cell(column: Column, cases: Sequence[CaseInfo]) -> str:
    score = Score.of(column, cases)
    differs = any(not column.results[case.id].ok for case in cases if case.id in column.results)
    return counted(score) + " !" * (differs and set(score.counts) != {Grade.UNAVAILABLE})


def counted(score: Score) -> str:
    if set(score.counts) == {Grade.UNAVAILABLE}:
        return "unavailable"
    if not (score.counted or score.shortfalls):
        return "-"
    return " ".join([f"{score.right}/{score.counted}", *(f"{n}{_LETTERS[each]}" for each, n in score.shortfalls)])
