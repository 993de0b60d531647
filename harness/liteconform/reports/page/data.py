"""What the page's scripts are given."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import msgspec
from markupsafe import Markup

from liteconform.reports import operators
from liteconform.reports.agreement import change, moved, tally
from liteconform.reports.columns import Column
from liteconform.reports.features import Feature
from liteconform.reports.findings import Finding
from liteconform.reports.scores import Grade, grade
from liteconform.reports.text import culprits_of, input_name, printable, summary, traced, what_is_expected, where
from liteconform.results import Agreement, Result, Row, Run

GRADES = {
    Grade.WRONG: ("✕", "wrong, with no error"),
    Grade.CRASH: ("↯", "crashed"),
    Grade.TIMEOUT: ("◷", "timed out"),
    Grade.INCONCLUSIVE: ("≈", "inconclusive"),
    Grade.REFUSED: ("⊘", "refused"),
    Grade.DECLINED: ("○", "extension refused"),
    Grade.RIGHT: ("✓", "right"),
    Grade.MOOT: ("·", "not counted"),
    Grade.UNAVAILABLE: ("?", "unavailable"),
    Grade.ERROR: ("!", "harness error"),
}
"""Each has a sign and words, so that nothing rests on colour."""


def reproducer_link(result: Result) -> str:
    return f"{relative(result.sighting.reproducer)}/" if result.sighting and result.sighting.reproducer else ""


def relative(path: str) -> str:
    """Always a relative path, whatever the file says."""
    return f"./{quote(path, errors='surrogateescape')}"


def embedded(
    run: Run, columns: Sequence[Column], features: Sequence[Feature | operators.Row], findings: Sequence[Finding]
) -> Markup:
    position, rows = {case.id: index for index, case in enumerate(run.cases)}, dict[Row, int]()
    shows = defaultdict(list)
    for index, finding in enumerate(findings):
        for each in finding.results:
            shows[id(each)].append(index)
    results = [
        {
            "case": index,
            "column": number,
            "grade": grade(result, case.expect),
            **_details(result, rows, shows[id(result)]),
        }
        for index, case in enumerate(run.cases)
        for number, column in enumerate(columns)
        if (result := column.results.get(case.id))
    ]
    data = {
        "grades": GRADES,
        "columns": [column.label for column in columns],
        "cases": run.cases,
        "features": {f.id: [position[c.id] for c in f.cases] for f in features},
        "findings": [{"title": finding.cause.title, "known": finding.cause.known} for finding in findings],
        "results": results,
    }
    plain = _printable(msgspec.to_builtins(data))
    # Runtimes mostly agree, so each distinct row is stored once; and as one string, which a browser reads far sooner.
    plain["rows"] = [*map(_line, rows)]
    return Markup(msgspec.json.encode(plain).decode().replace("<", "\\u003c"))


def _line(row: Row) -> str:
    values = (printable(value) if isinstance(value, str) else f"{value:.7g}" for value in row.values)
    return f"{row.index} {row.valid:d} {' '.join(values)}"


def _details(result: Result, rows: dict[Row, int], findings: list[int]) -> dict[str, object]:
    excerpt = result.excerpt and {
        "title": f"{input_name(result)}, {result.excerpt.title}",
        "note": what_is_expected(result),
        "columns": result.excerpt.columns,
        "expected": [rows.setdefault(row, len(rows)) for row in result.excerpt.expected],
        "actual": [rows.setdefault(row, len(rows)) for row in result.excerpt.actual],
    }
    details = {
        "status": result.status,
        "summary": summary(result),
        "findings": findings,
        "excerpt": excerpt,
        "failure": result.failure,
        "notes": result.notes,
        "culprits": [
            {
                "lines": where(culprit, result),
                "reproducer": culprit.reproducer and f"{relative(culprit.reproducer)}/report.md",
            }
            for culprit in culprits_of(result)
        ],
        "trace": result.trace and {"steps": result.trace.steps, "words": traced(result.trace)},
        "drift": result.drift,
        "marks": None if result.agreement else result.marks,
        "agreement": result.agreement and _agreement(result.agreement),
        "sighting": result.sighting,
        "reproducer": reproducer_link(result),
        "rerun": result.rerun,
    }
    return {key: value for key, value in details.items() if value}


def _agreement(found: Agreement) -> dict[str, object]:
    inputs = []
    for index, name in enumerate(found.inputs):
        matches = [match for match in found.matches if match.input == index]
        said = [change(match, found.above) for match in matches if match.kind != "same"]
        said += [moved(move) for move in found.moves if move.input == index]
        picture = relative(found.pictures[index]) if index < len(found.pictures) else ""
        if found.reading or said:
            counted = found.reading and tally(matches, found.above)
            inputs.append({"name": name, "tally": counted, "changes": said, "picture": picture, "marks": matches})
    return {"reading": found.reading, "inputs": inputs}


def _printable(value: Any) -> Any:
    if isinstance(value, dict):
        return {printable(key): _printable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_printable, value)]
    return printable(value) if isinstance(value, str) else value
