"""index.html: one file that needs no network. Jinja writes the overviews, and scripts the views of single results."""

import base64
import hashlib
from collections import Counter
from functools import cache
from importlib.resources import files
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from liteconform.reports import answer, diff_text, kinds, quantising, reproducers, terminal
from liteconform.reports.agreement import original
from liteconform.reports.architectures import only_on_one, processor
from liteconform.reports.columns import Column, columns, is_own_model, is_search, key_of, side_by_side
from liteconform.reports.diff import Kind
from liteconform.reports.features import Feature, sections
from liteconform.reports.findings import findings
from liteconform.reports.history import Past, points
from liteconform.reports.operators import Row, operator_rows
from liteconform.reports.page.chart import charts
from liteconform.reports.page.data import GRADES, about, embedded, slots
from liteconform.reports.scores import Score, grade
from liteconform.reports.text import label, plural, printable, summary, where
from liteconform.results import Result, Run

_STYLES = ("base", "matrix", "lists", "case", "photos", "trace", "trend")
_SCRIPTS = (
    *("dom", "columns", "numbers", "commands", "search"),
    *("boxes", "rows", "trace", "signal", "photos", "agreement", "before"),
    *("case", "results", "findings", "matrix"),
    *("place", "router"),
)


def render(run: Run, past: Past) -> str:
    every, found, grouped = side_by_side(columns(run)), findings(run), sections(run.cases)
    kind = "search" if is_search(run) else "model" if is_own_model(run) else "suite"
    operators = operator_rows(run.cases) if kind == "suite" else []
    models = kinds.kinds(run) if kind == "suite" else []
    changes = {key_of(each.new.runtime): each.changes for each in past.diff.comparisons} if past.diff else {}

    def moved(column: Column, feature: Feature | Row | kinds.Kind) -> Counter[Kind]:
        ids = {case.id for case in feature.cases}
        return Counter(change.kind for change in changes.get(key_of(column.runtime), ()) if change.new.case in ids)

    features = [feature for section in grouped for feature in (section.total, *section.features)]
    script = "(() => {\n'use strict';\n" + _joined("scripts", _SCRIPTS, "js") + "})();"
    return (
        _templates()
        .get_template("page.html")
        .render(
            run=run,
            kind=kind,
            past=past,
            columns=every,
            sections=grouped,
            operators=operators,
            models=models,
            processors=[*dict.fromkeys(processor(column.runtime) for column in every)],
            apart=only_on_one(every, found) if kind == "suite" else {},
            findings=found,
            moved=moved,
            slots=slots(run, every) if kind == "suite" else [],
            charts=charts([*past.points, *points(run)], [column.series for column in every]),
            style=Markup(_joined("styles", _STYLES, "css")),
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            data=embedded(run, every, [*features, *operators, *models], found, past.diff),
        )
    )


def _joined(folder: str, names: tuple[str, ...], suffix: str) -> str:
    return "\n".join((files(__name__) / folder / f"{name}.{suffix}").read_text("utf-8") for name in names)


def _link(view: str, **parameters: object) -> str:
    return f"#{view}?" + urlencode({key: printable(str(value)) for key, value in parameters.items()})


def _link_to(result: Result) -> str:
    return _link("case", id=result.case, runtime=label(result.runtime, result.version, result.settings))


def _as_text(value: object) -> object:
    """Autoescaping keeps markup out. This spells out control characters, and bytes that weren't UTF-8."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        GRADES=GRADES,
        answer=answer,
        about=about,
        diff_text=diff_text,
        terminal=terminal,
        quantising=quantising,
        plural=plural,
        original=original,
        score=Score.of,
        grade=grade,
        summary=summary,
        where=where,
        link=_link,
        link_to=_link_to,
        reproducer_link=reproducers.link,
    )
    return environment
