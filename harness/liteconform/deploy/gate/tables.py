"""Models that choose their own detections, and end in a table of boxes, scores and classes."""

import math
from collections.abc import Sequence

import numpy as np

from liteconform.deploy.gate.heads import UnclearHeadError
from liteconform.deploy.gate.oriented import oriented_overlaps, outlined
from liteconform.deploy.gate.origins import NMS, maker, origin, parts, step
from liteconform.deploy.gate.rows import Reader, Samples, are_shares, from_centres, is_whole
from liteconform.errors import InputError
from liteconform.numerics.arrays import Array
from liteconform.operators.detection.matching import overlaps

_CENTRE = "the x and y of the centre, width and height"
_BOXES = {"corners": "xmin, ymin, xmax and ymax", "centres": _CENTRE, "oriented": _CENTRE}
_CORNER_MAKERS = (["SUB", "ADD"], ["SUB", "SUB", "ADD", "ADD"])
"""How corners are computed from a centre or an anchor: as two pairs, or one by one."""


def recognised(samples: Samples) -> str | None:
    """Name the table of a model that has no metadata, if it ends in one."""
    graph, places = samples.graph, _places(samples)
    if not (places and any(op.name in (*NMS, "TOPK_V2") for op in graph.operators)):
        return None
    seen = _seen(samples, places)
    if not len(seen) or _misfit(samples, places, seen):
        return None
    sources = parts(graph, graph.outputs[places[0]])
    makers = [maker(graph, tensor) for tensor in sources]
    suppressed = [parts(graph, origin(graph, op.given[0])) for op in graph.operators if op.name in NMS]
    if any(boxes == sources[: len(boxes)] for boxes in suppressed):  # NMS takes only corners
        return "corners"
    if any(makers[: len(each)] == each for each in _CORNER_MAKERS) and (seen[:, 2:4] >= seen[:, :2]).all():
        return "corners"
    doubt = f"the table {samples.listed} doesn't show whether its boxes are corners, or centres and sizes"
    raise UnclearHeadError(doubt, "corners", "centres", *["oriented"] * (seen.shape[1] == 7))


def table(samples: Samples, head: str, classes: int | None, extras: str = "") -> Reader:
    """Read a table. `extras` says what any columns after the class hold."""
    places = _places(samples)
    if not places or (head == "oriented" and _seen(samples, places).shape[1] < 7):
        raise InputError(f"it needs rows of {6 + (head == 'oriented')} numbers, and the model gives {samples.listed}")
    seen = _seen(samples, places)
    if reason := _misfit(samples, places, seen):
        raise InputError(reason)
    divisors = samples.extent(seen[:, :4])

    def of_image(given: Array) -> Array:
        if head == "oriented":
            boxes = outlined(given, given[:, -1], samples, divisors)
        else:
            boxes = (from_centres(given) if head == "centres" else given[:, [1, 0, 3, 2]]) / divisors
        return np.column_stack([np.rint(given[:, 5]), given[:, 4], boxes])

    def rows(inputs: Sequence[Array], outputs: Sequence[Array]) -> list[Array]:
        return [*map(of_image, _joined(outputs, places))]

    box = f"{_BOXES[head]}{samples.units(seen[:, :4])}"
    rounded = ", to be rounded to a whole number" * bool(step(samples.graph, samples.graph.outputs[places[-1]]))
    extras = "the angle in radians, from the x axis towards the y axis" if head == "oriented" else extras
    more = f"; then {extras}" if extras and seen.shape[1] > 6 else ""
    roles = [f"detections: a row for each, with {box}; then its score and its class{rounded}{more}"]
    roles = roles if len(places) == 1 else [f"boxes: {box}", "scores", f"classes: from 0{rounded}"]
    reading = f"a table of {'oriented boxes' if head == 'oriented' else head}, scores and classes"
    overlap = oriented_overlaps if head == "oriented" else overlaps
    return Reader(
        head, reading, dict(zip(places, roles, strict=True)), rows, classes, overlap=overlap, extent=divisors.min()
    )


def _places(samples: Samples) -> list[int]:
    """Return the table's place among the outputs, or those of the boxes, the scores and the classes, or none."""
    shapes = dict(enumerate(samples.shapes))
    tables = [place for place, shape in shapes.items() if len(shape) in (2, 3) and shape[-1] >= 6]
    if len(tables) == 1 and all(len(shape) == 4 for place, shape in shapes.items() if place not in tables):
        return tables  # the others are mask prototypes
    boxes = [place for place, shape in shapes.items() if len(shape) == 3 and shape[-1] == 4]
    if len(shapes) != 3 or len(boxes) != 1:
        return []
    columns = [place for place, shape in shapes.items() if 4 * math.prod(shape) == math.prod(shapes[boxes[0]])]
    whole = [i for i in columns if is_whole(samples.rows(i), step(samples.graph, samples.graph.outputs[i]))]
    whole = [i for i in whole if samples.runs[0][i].dtype.kind in "iu"] or whole
    whole = whole if len(whole) == 1 else [i for i in whole if not are_shares(samples.rows(i))]
    return [*boxes, *({*columns} - {*whole}), *whole] if (len(columns), len(whole)) == (2, 1) else []


def _joined(outputs: Sequence[Array], places: Sequence[int]) -> Array:
    """Return the table as [batch, rows, columns]."""
    first = outputs[places[0]]
    first = first[None] if first.ndim == 2 else first
    return np.dstack([first, *(outputs[place].reshape(first.shape[:2]) for place in places[1:])])


def _seen(samples: Samples, places: Sequence[int]) -> Array:
    rows = np.vstack([image for run in samples.runs for image in _joined(run, places)])
    return np.asarray(rows[np.isfinite(rows).all(axis=1)])


def _misfit(samples: Samples, places: Sequence[int], seen: Array) -> str:
    """Say why these rows can't be a table of detections, or return ""."""
    quantum = step(samples.graph, samples.graph.outputs[places[-1]])
    if not is_whole(seen[:, 5], quantum):
        return "the sixth column would be the class, and doesn't hold whole numbers"
    if not are_shares(seen[:, 4] - np.clip(seen[:, 4] - 1, 0, quantum)):
        return f"the fifth column would be the score, and runs from {seen[:, 4].min():.3g} to {seen[:, 4].max():.3g}"
    return ""
