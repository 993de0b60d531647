"""The table of operators against runtimes, by type, and operators.json, which is that table as data."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from liteconform.operators.registry import GRAPH, entries, entry_of
from liteconform.reports.columns import Column, columns
from liteconform.reports.encoding import encode
from liteconform.reports.features import family_title
from liteconform.reports.scores import FAULTS, Score, grade, is_operator_case
from liteconform.results import CaseInfo, Expect, Run

FORMAT = 1
_ORDER = ("float32", "int8", "int8-per-channel", "uint8")
_IN_COMPANY = ("in a chain", "in a whole model")
_LAST = ("resized", *_IN_COMPANY)


@dataclass(frozen=True)
class Row:
    operator: str
    types: str
    cases: list[CaseInfo]

    @property
    def id(self) -> str:
        return f"{self.operator}:{self.types}"

    @property
    def title(self) -> str:
        return f"{family_title(self.operator)}, {self.types}"


def operator_rows(cases: Iterable[CaseInfo]) -> list[Row]:
    """Of valid models. One that has other operators too is counted apart, since any of them may be at fault."""
    grouped = defaultdict(list)
    for case in cases:
        entry = entry_of(case.properties)
        if entry and (case.expect == Expect.ANSWER or (case.expect != Expect.REFUSAL and is_operator_case(case))):
            named = entries().get(case.family.upper(), entry)  # one that has no model of its own, but a case file
            grouped[named.name, _types(case)].append(case)
        elif case.properties.get("operator") == GRAPH:
            named_so = entries().get(case.family.upper().replace("-", "_"))
            grouped[named_so.name if named_so else case.family, _types(case)].append(case)

    def place(row: Row) -> tuple[str, bool, int, str]:
        return row.operator.upper(), row.types in _LAST, (*_ORDER, row.types).index(row.types), row.types

    return sorted((Row(*key, members) for key, members in grouped.items()), key=place)


def _types(case: CaseInfo) -> str:
    facts = case.properties
    if facts.get("whole_model") or facts.get("chain"):
        return _IN_COMPANY[bool(facts.get("whole_model"))]
    if facts.get("resized"):
        return _LAST[0]
    inputs = facts.get("input_dtype")
    narrow = [dtype for dtype in _ORDER[::-1] if isinstance(inputs, list) and dtype in inputs]
    return str(facts.get("types") or next(iter(narrow), "int32"))


def as_data(run: Run) -> bytes:
    """A line for each cell. docs/reports.md has the format."""
    every = columns(run)
    cells = (_cell(row, column) for row in operator_rows(run.cases) for column in every)
    runtimes = [{"label": column.label, **msgspec.to_builtins(column.runtime)} for column in every]
    head = encode({"format": FORMAT, "started": run.started, "runtimes": runtimes})
    return head[:-1] + b',"cells":[\n' + b",\n".join(map(encode, filter(None, cells))) + b"\n]}\n"


def _cell(row: Row, column: Column) -> dict[str, object] | None:
    score = Score.of(column, row.cases)
    results = ((column.results[case.id], case) for case in row.cases if case.id in column.results)
    known = {name for result, case in results if grade(result, case.expect) in FAULTS for name in result.known}
    cell = {"operator": row.operator, "types": row.types, "runtime": column.label, "counts": score.counts}
    return cell | {"known": sorted(known)} if score.counts else None
