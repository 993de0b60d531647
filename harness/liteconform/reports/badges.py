"""A status badge for each runtime, under a name that outlasts its versions."""

import re
from xml.etree.ElementTree import Element, SubElement, tostring

from PIL import ImageFont

from liteconform.reports.columns import Column, columns, is_suite, is_whole
from liteconform.reports.scores import valid_score
from liteconform.reports.text import printable
from liteconform.results import Run

_GREEN, _AMBER, _RED, _GREY = "#1a7f46", "#946200", "#b4232c", "#6b7280"


def badges(run: Run) -> dict[str, bytes]:
    """Where a run has several versions of a runtime, the newest."""
    return {
        "badges/" + re.sub(r"[^A-Za-z0-9_]+", "-", column.series).strip("-") + ".svg": _draw(*_words(run, column))
        for column in sorted(columns(run) if is_suite(run) else (), key=lambda column: column.age)
    }


def _words(run: Run, column: Column) -> tuple[str, str, str]:
    score = valid_score(column, run.cases)
    if column.unavailable:
        return column.series, "unavailable", _GREY
    if not (is_whole(run, column) and score.counted):
        return column.label, "incomplete", _GREY
    message = f"{score.right}/{score.counted} valid models right" + f", {score.wrong} wrong" * bool(score.wrong)
    return column.label, message, _GREEN if score.percent >= 95 else _AMBER if score.percent >= 70 else _RED


def _draw(name: str, message: str, colour: str) -> bytes:
    parts = [(printable(name), "#374151"), (message, colour)]
    svg, left = Element("svg", xmlns="http://www.w3.org/2000/svg", height="20", role="img"), 0
    SubElement(svg, "title").text = f"{printable(name)}: {message}"
    for words, fill in parts:
        length = round(ImageFont.load_default(12).getlength(words))  # the text is fitted to this, whatever its font
        SubElement(svg, "rect", x=str(left), width=str(length + 12), height="20", fill=fill)
        style = {"font-family": "Verdana,DejaVu Sans,sans-serif", "font-size": "11", "lengthAdjust": "spacingAndGlyphs"}
        SubElement(svg, "text", style, x=str(left + 6), y="14", fill="#fff", textLength=str(length)).text = words
        left += length + 12
    svg.set("width", str(left))
    return bytes(tostring(svg, "utf-8")) + b"\n"
