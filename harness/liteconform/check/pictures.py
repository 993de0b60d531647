"""A photo with the reference's boxes beside the same photo with a runtime's."""

import io
from collections import Counter
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from liteconform.results import CONFIDENT, Match

_PANEL, _GAP, _BAND = 640, 12, 34
_COLOURS = {"same": "#009e73", "missing": "#d55e00", "extra": "#cc3399", "moved": "#0072b2"}
"""Told apart by the colour-blind too; and each label says it in words."""


def sentence(matches: Sequence[Match], runtime: str, wrong: bool = False) -> str:
    counts = Counter(match.kind for match in matches)
    total = len(matches) - counts["extra"]
    parts: list[str] = []
    for kind in filter(counts.get, ("missing", "moved")):
        among = "" if parts else f" of the {total} detections above {CONFIDENT}"
        parts.append(f"{counts[kind]}{among} {'is' if counts[kind] == 1 else 'are'} {kind}")
    if extra := counts["extra"]:
        some = "is 1 extra detection" if extra == 1 else f"are {extra} extra detections"
        parts.append(f"there {some}" + ("" if parts else f" above {CONFIDENT}"))
    if not parts:
        parts = [
            f"every detection above {CONFIDENT} is there ({total} in all)"
            if total
            else f"nothing scores above {CONFIDENT} in the reference or"
        ]
    hidden = wrong and all(match.kind == "same" for match in matches)
    return f"{', and '.join(parts)} on {runtime}" + "; its fault lies in the rest of the answer" * hidden


def draw(photo: Image.Image, matches: Sequence[Match], runtime: str, labels: Sequence[str], caption: str) -> bytes:
    scale = _PANEL / max(photo.size)
    size = max(round(photo.width * scale), 1), max(round(photo.height * scale), 1)
    page = Image.new("RGB", (2 * _PANEL + 3 * _GAP, size[1] + 2 * _BAND + _GAP), "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(17)
    for side, title in enumerate(("reference", runtime)):
        panel, left = photo.resize(size), _GAP + side * (_PANEL + _GAP)
        boxes = []
        for match in sorted(matches, key=lambda match: match.kind != "same"):
            if box := match.actual if side else match.expected:
                name = labels[match.label] if 0 <= match.label < len(labels) else f"class {match.label}"
                score = f" {match.score:.2f}" if side == (match.kind == "extra") else ""
                text = name + score + ("" if match.kind == "same" else f": {match.kind.upper()}")
                boxes.append((box, text, _COLOURS[match.kind]))
        _draw_boxes(panel, boxes)
        page.paste(panel, (left, _BAND))
        pen.text((left, 8), title, "black", font)
    pen.text((_GAP, size[1] + _BAND + 10), caption, "black", font)
    stream = io.BytesIO()
    page.save(stream, "PNG")
    return stream.getvalue()


def _draw_boxes(panel: Image.Image, boxes: Sequence[tuple[Sequence[float], str, str]]) -> None:
    """Each has its corners, text and colour. Labels go on last, so that no line crosses one."""
    pen, font, height = ImageDraw.Draw(panel), ImageFont.load_default(15), 20
    placed: list[tuple[float, float, float, str, str]] = []
    for box, text, colour in boxes:
        top, bottom = sorted(min(max(y, 0), 1) * (panel.height - 1) for y in box[::2])
        left, right = sorted(min(max(x, 0), 1) * (panel.width - 1) for x in box[1::2])
        pen.rectangle((left, top, right, bottom), outline=colour, width=3)
        width = pen.textlength(text, font) + 8
        left, top = max(min(left, panel.width - width), 0), min(top, panel.height - height)
        while any(left < x1 and x0 < left + width and abs(top - y0) < height for x0, y0, x1, *_ in placed):
            top += height  # under any label that is there already
        placed.append((left, top, left + width, text, colour))
    for left, top, right, text, colour in placed:
        pen.rectangle((left, top, right, top + height), fill=colour)
        pen.text((left + 4, top + 1), text, "white", font)
