"""The pictures of a run on a user's model: a photo with the original's boxes beside it with a runtime's."""

import io
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace
from PIL import Image, ImageDraw

from liteconform.deploy.check.explain import home_of
from liteconform.inputs.photos import open_photo
from liteconform.reports.agreement import WORDS, class_name, score, tally
from liteconform.reports.answer import evidence, name
from liteconform.reports.text import printable
from liteconform.results import Match, Result, Run
from liteconform.support.files import write_atomically
from liteconform.support.fonts import font_for

_PANEL, _GAP, _BAND = 640, 12, 34
_COLOURS = {"same": "#009e73", "missing": "#d55e00", "extra": "#cc3399", "moved": "#0072b2"}
"""Told apart by the colour-blind too; and each label says it in words."""
_FAR = 4
"""How many times its own size a corner may lie outside the photo, and still be drawn where it is."""
_HIDDEN = "#666666"


def with_pictures(run: Run, photos: Sequence[Path], out: Path | None) -> Run:
    if not out or run.partial:
        return run
    return replace(run, results=tuple(_drawn(result, photos, out) for result in run.results))


def written(run: Run, out: Path | None) -> list[str]:
    return [f"Wrote {line}" for line in evidence(run, out)] if out else []


def _drawn(result: Result, photos: Sequence[Path], out: Path) -> Result:
    if not ((found := result.agreement) and found.reading):
        return result
    home = home_of(result.runtime, result.version, result.settings)
    paths = [Path(home, f"{index}-{photo.stem[:60]}.png") for index, photo in enumerate(photos)]
    for index, (photo, path) in enumerate(zip(photos, paths, strict=True)):
        matches = [match for match in found.matches if match.input == index]
        # A photo fills every slot of a batch, so one slot is drawn: the first in which something changed.
        image = min((m.image for m in matches if m.kind in ("missing", "extra")), default=0)
        matches, slot = [m for m in matches if m.image == image], f", as image {image} of the batch" * bool(image)
        caption = printable(f"{found.inputs[index]}{slot}: {tally(matches, found.above)}")
        write_atomically(out / path, draw(open_photo(photo), matches, found.above, name(result), caption))
    return replace(result, agreement=replace(found, pictures=tuple(path.as_posix() for path in paths)))


def draw(photo: Image.Image, matches: Sequence[Match], above: float, runtime: str, caption: str) -> bytes:
    scale = _PANEL / max(photo.size)
    size = max(round(photo.width * scale), 1), max(round(photo.height * scale), 1)
    page = Image.new("RGB", (2 * _PANEL + 3 * _GAP, size[1] + 2 * _BAND + _GAP), "white")
    pen = ImageDraw.Draw(page)
    for side, title in enumerate(("the original on LiteRT", runtime)):
        panel, left = photo.resize(size), _GAP + side * (_PANEL + _GAP)
        boxes = []
        for match in sorted(matches, key=lambda match: match.kind != "same"):
            if box := match.actual if side else match.expected:
                outline = match.actual_outline if side else match.expected_outline
                boxes.append((outline or box, *_caption(match, bool(side), above)))
        _draw_boxes(panel, boxes)
        page.paste(panel, (left, _BAND))
        pen.text((left, 8), title, "black", font_for(title, 17))
    pen.text((_GAP, size[1] + _BAND + 10), caption, "black", font_for(caption, 17))
    stream = io.BytesIO()
    page.save(stream, "PNG")
    return stream.getvalue()


def _caption(match: Match, on_runtime: bool, above: float) -> tuple[str, str]:
    """And its colour. The partner of one that is lost or gained is drawn too, though an app wouldn't show it."""
    is_partner = on_runtime != (match.kind == "extra")
    name, value = (
        printable(" ".join(class_name(match).split())),
        (match.partner_score or 0) if is_partner else match.score,
    )
    if match.kind == "same":
        return f"{name} {value:.2f}", _COLOURS["same"]
    if is_partner and match.kind != "moved":
        return f"{name} {score(value, above)}: under {above:g}", _HIDDEN
    return f"{name} {score(value, above)}: {WORDS[match.kind].upper()}", _COLOURS[match.kind]


def _draw_boxes(panel: Image.Image, boxes: Sequence[tuple[Sequence[float], str, str]]) -> None:
    """Each has two corners or four, a text and a colour. Labels go on last, so that no line crosses one."""
    pen, height = ImageDraw.Draw(panel), 20
    placed: list[tuple[float, float, float, str, str]] = []
    for box, text, colour in boxes:
        if len(box) == 4:
            top, bottom = sorted(min(max(y, 0), 1) * (panel.height - 1) for y in box[::2])
            left, right = sorted(min(max(x, 0), 1) * (panel.width - 1) for x in box[1::2])
            pen.rectangle((left, top, right, bottom), outline=colour, width=3)
        else:
            ys, xs = ([min(max(each, -_FAR), _FAR) for each in box[start::2]] for start in (0, 1))
            points = [(x * panel.width, y * panel.height) for y, x in zip(ys, xs, strict=True)]
            pen.line([*points, *points[:2]], colour, 3, "curve")
            left, top = min(points, key=lambda point: point[1])
            top = max(top, 0)
        width = pen.textlength(text, font_for(text, 15)) + 8
        left, top = max(min(left, panel.width - width), 0), min(top, panel.height - height)
        while any(left < x1 and x0 < left + width and abs(top - y0) < height for x0, y0, x1, *_ in placed):
            top += height  # under any label that is there already
        placed.append((left, top, left + width, text, colour))
    for left, top, right, text, colour in placed:
        pen.rectangle((left, top, right, top + height), fill=colour)
        pen.text((left + 4, top + 1), text, "white", font_for(text, 15))
