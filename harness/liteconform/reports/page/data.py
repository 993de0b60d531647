"""What the page's templates and scripts are given."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from markupsafe import Markup

from liteconform.operators.registry import entry_of
from liteconform.reports import operators, reproducers
from liteconform.reports.agreement import change, headline, moved, original, tally
from liteconform.reports.answer import name
from liteconform.reports.architectures import processor
from liteconform.reports.columns import Column
from liteconform.reports.diff import Diff
from liteconform.reports.encoding import map_text
from liteconform.reports.features import Feature
from liteconform.reports.findings import Finding
from liteconform.reports.kinds import Kind
from liteconform.reports.quantising import flaw_in_words
from liteconform.reports.scores import Grade, grade
from liteconform.reports.text import input_name, printable, summary, traced, what_is_expected, where
from liteconform.results import Agreement, Culprit, Excerpt, Result, Row, Run, RuntimeInfo, Sighting, Verdict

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
_KINDS = ("other", "minus-one", "zeros")
"""The most dangerous first."""


def embedded(
    run: Run,
    columns: Sequence[Column],
    features: Sequence[Feature | operators.Row | Kind],
    findings: Sequence[Finding],
    diff: Diff | None,
) -> Markup:
    position, rows = {case.id: index for index, case in enumerate(run.cases)}, _Rows()
    shows = defaultdict(list)
    for index, finding in enumerate(findings):
        for each in finding.results:
            shows[id(each)].append(index)
    before = {
        id(one.new): {"label": name(one.old), "grade": one.grades[0], **_details(one.old, rows)}
        for each in (diff.comparisons if diff else ())
        for one in each.changes
    }
    results = [
        _present(
            findings=shows[id(result)],
            before=before.get(id(result)),
            **_details(result, rows, explained=any(findings[index].entries for index in shows[id(result)])),
        )
        | {"case": index, "column": number, "grade": grade(result, case.expect)}
        for index, case in enumerate(run.cases)
        for number, column in enumerate(columns)
        if (result := column.results.get(case.id))
    ]
    data = {
        "grades": GRADES,
        "columns": [
            {
                "label": c.label,
                "about": about(c.runtime),
                "unavailable": c.unavailable,
                "processor": processor(c.runtime),
            }
            for c in columns
        ],
        "cases": run.cases,
        "features": {f.id: {"title": f.title, "cases": [position[c.id] for c in f.cases]} for f in features},
        "findings": [
            {"title": f.cause.title, "entries": f.entries, "ids": f.ids, "former_ids": f.former_ids} for f in findings
        ],
        "advice": run.advice,
        "classes": next((r.agreement.labels for r in run.results if r.agreement), ()) if len(run.cases) == 1 else (),
        "results": results,
    }
    plain = map_text(printable, msgspec.to_builtins(data))
    plain["rows"] = rows.lines()
    return Markup(msgspec.json.encode(plain).decode().replace("<", "\\u003c"))


def about(runtime: RuntimeInfo) -> str:
    """Its device, and the conventions and remarks that its adapter declares."""
    return " ".join(filter(None, [runtime.device and f"It ran on {runtime.device}.", runtime.remark]))


class _Rows:
    """Runtimes mostly agree, so each distinct row is stored once; and as one string, which a browser reads sooner."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[Row, int], int] = {}

    def numbers(self, rows: Sequence[Row], digits: int) -> list[int]:
        return [self._numbers.setdefault((row, digits), len(self._numbers)) for row in rows]

    def lines(self) -> list[str]:
        def values(row: Row, digits: int) -> str:
            return " ".join(printable(x) if isinstance(x, str) else f"{x:.{digits}g}" for x in row.values)

        return [f"{row.index} {row.valid:d} {values(row, digits)}" for row, digits in self._numbers]


def _present(**fields: object) -> dict[str, object]:
    return {key: value for key, value in fields.items() if value}


def _details(result: Result, rows: _Rows, explained: bool = False) -> dict[str, object]:
    return _present(
        verdict=result.verdict,
        status=result.status,
        known=result.known,
        summary=summary(result, explained),
        problems=len(result.problems),
        forms=[(p.tensor, p.expected, p.actual) for p in result.problems if p.kind in ("shape", "dtype") and p.actual],
        excerpt=result.excerpt and _excerpt(result, result.excerpt, rows),
        failure=result.failure,
        notes=result.notes,
        culprits=[{"lines": where(each), "reproducer": _reproducer(each)} for each in result.culprits],
        also=[*dict.fromkeys(each.verdict for each in result.culprits if each.verdict not in (None, result.verdict))],
        trace=result.trace and {"steps": result.trace.steps, "words": traced(result.trace)},
        drift=result.drift,
        marks=None if result.agreement else result.marks,
        agreement=result.agreement and _agreement(result.agreement),
        cost=result.agreement and f"Against {original(result.agreement)}, {headline(result.agreement)}.",
        signals=[
            {"against": each.against, "layers": each.layers, "suspects": each.suspects} for each in result.signals
        ],
        flaws=[*map(flaw_in_words, result.flaws)],
        sighting=result.sighting,
        reproducer=result.sighting and _reproducer(result.sighting, reproducers.options(result)),
        rerun=result.rerun,
    )


def _excerpt(result: Result, excerpt: Excerpt, rows: _Rows) -> dict[str, object]:
    digits = 9 if excerpt.illegal else 7  # a fault may lie in float32's last bit
    return {
        "title": excerpt.title if result.input is None else f"{input_name(result)}, {excerpt.title}",
        "columns": excerpt.columns,
        "expected": rows.numbers(excerpt.expected, digits),
        "actual": rows.numbers(excerpt.actual, digits),
        **_present(note=what_is_expected(result), illegal=excerpt.illegal),
    }


def _reproducer(owner: Culprit | Sighting, options: str = "") -> dict[str, object] | None:
    if not owner.reproducer:
        return None
    links = {"link": reproducers.link(owner), "files": reproducers.files(owner)}
    return {"name": owner.reproducer, "options": options, **links}


def _agreement(found: Agreement) -> dict[str, object]:
    inputs, by_input = [], defaultdict(list)
    for match in found.matches:
        by_input[match.input].append(match)
    for index, called in enumerate(found.inputs):
        matches = by_input[index]
        said = [change(match, found.above) for match in matches if match.kind != "same"]
        said += [moved(move) for move in found.moves if move.input == index]
        files = {"photo": found.photos[index : index + 1], "picture": found.pictures[index : index + 1]}
        links = {key: reproducers.relative(paths[0]) for key, paths in files.items() if paths and paths[0]}
        if said or links or (found.reading and index >= len(found.photos)):
            counted = found.reading and tally(matches, found.above)
            inputs.append({"name": called, "tally": counted, "changes": said, "marks": matches, **links})
    facts = {"reading": found.reading, "above": found.above, "original": original(found)}
    return facts | {"inputs": inputs, "unlisted": len(found.inputs) - len(inputs)}


@dataclass(frozen=True)
class Slots:
    column: Column
    held: dict[str, list[tuple[str, int]]]
    """For each way in which an operator runs, how often each kind of padding was seen."""
    example: tuple[Result, Row] | None


def slots(run: Run, columns: Sequence[Column]) -> list[Slots]:
    """From right answers only: in a wrong one, there is no saying which slots are invalid."""
    padded = {result.case for result in run.results if result.padding}
    modes = {c.id: entry.mode(c.properties) for c in run.cases if c.id in padded and (entry := entry_of(c.properties))}
    found = []
    for column in columns:
        seen = [result for result in column.results.values() if result.padding and result.verdict == Verdict.PASS]
        counts = Counter((modes.get(result.case), str(result.padding)) for result in seen)
        held = {mode: [(k, n) for k in _KINDS if (n := counts[mode, k])] for mode in sorted({*modes.values()})}
        shown = [(r, row) for r in seen if r.excerpt for row in r.excerpt.actual if not row.valid]
        example = min(shown, key=lambda e: (_KINDS.index(str(e[0].padding)), not any(e[1].values)), default=None)
        found.append(Slots(column, held, example))
    return found
