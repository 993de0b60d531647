"""YOLO's heads, which give a candidate for each cell and leave NMS to the app."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from liteconform.deploy.gate.heads import UnclearHeadError
from liteconform.deploy.gate.oriented import oriented_overlaps, outlined
from liteconform.deploy.gate.origins import maker, parts, step
from liteconform.deploy.gate.rows import Reader, Samples, are_shares, from_centres
from liteconform.errors import InputError
from liteconform.numerics.arrays import Array
from liteconform.operators.detection.matching import overlaps

IOU, _MOST = 0.7, 300
"""Ultralytics' defaults."""
_STRIDES = ((8, 16, 32), (16, 32), (8, 16, 32, 64), (4, 8, 16, 32))
_COCO_POSE = 56
"""The columns of a box, the one class, and 17 keypoints of x, y and visibility."""
_FEWEST_KEYPOINTS = 4
_KINDS = {
    "yolov5": "YOLOv5",
    "yolo-pose": "YOLO pose",
    "yolo-obb": "YOLO oriented-box",
    "yolo-seg": "YOLO segmentation",
}
_EXTRAS = {
    "yolo-pose": "; then {} numbers for keypoints",
    "yolo-obb": "; then the angle in radians, from the x axis towards the y axis",
    "yolo-seg": "; then {} mask coefficients",
}


class Layout(NamedTuple):
    """How an output of three dimensions holds candidates."""

    place: int
    by_rows: bool
    width: int
    """How many numbers each has."""
    anchors: int
    """How many there are for each cell of YOLO's grids, or 0 if their count fits no such grids."""


def layout(samples: Samples, head: str = "") -> Layout | None:
    """Find the candidates among the outputs, if there is just one output that could hold them."""
    places = [place for place, shape in enumerate(samples.shapes) if len(shape) == 3]
    if len(places) != 1:
        return None
    (_, first, second), size = samples.shapes[places[0]], samples.size
    cells = {sum(math.ceil(size[0] / s) * math.ceil(size[1] / s) for s in each) for each in _STRIDES if size}
    for by_rows, count, width, anchors in (False, second, first, 1), (True, first, second, 1), (True, first, second, 3):
        if count / anchors in cells and head != "queries":
            return Layout(places[0], by_rows, width, anchors)
    one_grid = size and any(size[0] // s * (size[1] // s) == second for s in _STRIDES[0])
    by_rows = head == "queries" or not (one_grid or second > first)
    return Layout(places[0], by_rows, second if by_rows else first, 0)


def recognised(samples: Samples) -> str | None:
    """Name the YOLO head of a model that has no metadata, if it has one."""
    graph, found, masks = samples.graph, layout(samples), _masks(samples)
    if not found or len(samples.shapes) != 1 + bool(masks) or samples.shapes[found.place][1:] == samples.size:
        return None
    seen = samples.rows(found.place, found.by_rows)
    coarse = step(graph, graph.outputs[found.place])
    if found.width - masks < 5 or not len(seen) or not are_shares(seen[:, 4], coarse):
        return None
    are_scores = are_shares(seen[:, 4 : found.width - masks], coarse)
    if found.by_rows and not found.anchors:
        if are_scores and samples.size and not masks:
            doubt = f"the output {samples.listed} has rows of a box and scores, whose count fits none of YOLO's grids"
            raise UnclearHeadError(doubt, "queries", "yolo", "yolov5", "corners", "centres")
        return None
    if masks:
        return "yolo-seg" if are_scores and found.anchors else None
    if found.anchors == 3 and are_scores and found.width > 5:
        return "yolov5"
    if not (are_scores or found.anchors):
        return None
    # Keypoints and angles may lie from 0 to 1 as scores do. A sigmoid of just the scores' width rules them out.
    sigmoids = [t for t in parts(graph, graph.outputs[found.place]) if maker(graph, t) == "LOGISTIC"]
    widths, rest = {size for tensor in sigmoids for size in (tensor.shape or ())[1:]}, found.width - 5
    fits_pose = any(rest % each == 0 and rest >= _FEWEST_KEYPOINTS * each for each in (2, 3))
    if are_scores and (not rest or found.width - 4 in widths or (found.width in widths and not fits_pose)):
        return "yolo"
    doubt = f"nothing says whether all that follows the box in the YOLO head {samples.listed} is class scores"
    raise UnclearHeadError(doubt, "yolo", "yolo-pose", "yolo-obb", "yolov5")


def yolo(samples: Samples, head: str, classes: int | None, iou: float | None, least: float) -> Reader:
    """Read candidates. Only a pose head needs `classes`, and those that score under `least` are left out."""
    found = layout(samples, head)
    if not found:
        raise InputError(f"it needs just one output of three dimensions, and the model gives {samples.listed}")
    start = 5 if head == "yolov5" or found.anchors == 3 else 4  # after any objectness
    end = found.width - _extras(samples, head, found.width - start, classes)
    seen = samples.rows(found.place, found.by_rows)
    if not start < end <= found.width:
        raise InputError(f"the output {samples.listed} has too few numbers for each candidate")
    if not are_shares(seen[:, 4:end], step(samples.graph, samples.graph.outputs[found.place])):
        raise InputError(f"the scores would run from {seen[:, 4:end].min():.3g} to {seen[:, 4:end].max():.3g}")
    divisors, is_oriented = samples.extent(seen[:, :4]), head == "yolo-obb"
    overlap = oriented_overlaps if is_oriented else overlaps
    limit = None if head == "queries" else IOU if iou is None else iou

    def of_image(given: Array) -> Array:
        scores = given[:, start:end] * (given[:, 4:5] if start == 5 else 1)
        kept = scores.max(axis=1) >= least
        given, scores = given[kept], scores[kept]
        boxes = outlined(given, given[:, -1], samples, divisors) if is_oriented else from_centres(given) / divisors
        rows = np.column_stack([scores.argmax(axis=1), scores.max(axis=1), boxes])
        return rows if limit is None else _suppressed(rows, limit, overlap, is_oriented)

    def rows(inputs: Sequence[Array], outputs: Sequence[Array]) -> list[Array]:
        return [of_image(image if found.by_rows else image.T) for image in outputs[found.place]]

    count = f"{end - start} class{'es' * (end - start != 1)}"
    role = (
        f"candidates: a {'row' if found.by_rows else 'column'} for each, with the x and y of the centre, width and "
        f"height{samples.units(seen[:, :4])}; then {'an objectness that multiplies each score, and ' * (start == 5)}"
        f"a score for each of {count}{_EXTRAS.get(head, '').format(found.width - end)}"
    )
    roles = {found.place: role}
    if head == "yolo-seg":
        roles |= {place: "mask prototypes" for place, shape in enumerate(samples.shapes) if len(shape) == 4}
    reading = f"queries of {count}, each with its best class and no NMS"
    if limit is not None:
        measure = "a ProbIoU" if is_oriented else "an IoU"
        reading = f"a {_KINDS.get(head, 'YOLO')} head of {count}, with NMS for each class at {measure} of {limit:g}"
    return Reader(head, reading, roles, rows, end - start, limit, overlap, extent=divisors.min())


def _extras(samples: Samples, head: str, width: int, classes: int | None) -> int:
    """Return how many of the `width` numbers after a candidate's box aren't scores."""
    if head == "yolo-seg" and not _masks(samples):
        raise InputError(f"it needs an output of mask prototypes too, and the model gives {samples.listed}")
    if head != "yolo-pose":
        return _masks(samples) if head == "yolo-seg" else int(head == "yolo-obb")
    if not classes and width + 4 != _COCO_POSE:
        raise InputError("nothing says where the scores end and the keypoints begin; name the classes with --labels")
    extras = width - (classes or 1)
    if extras < 2 or (extras % 2 and extras % 3):
        raise InputError(
            f"after {classes} class(es), {samples.listed} has no room for keypoints of 2 or 3 numbers each"
        )
    return extras


def _masks(samples: Samples) -> int:
    """Return how many mask prototypes there are. They have the picture's form, with their channels first or last."""
    shapes, size = [shape for shape in samples.shapes if len(shape) == 4], samples.size
    if len(shapes) != 1 or not size:
        return 0
    _, a, b, c = shapes[0]
    if (a * 4, b * 4) == size:  # as Ultralytics makes them, which settles it where both forms fit
        return c
    return a if b * size[1] == c * size[0] else c if a * size[1] == b * size[0] else 0


def _suppressed(rows: Array, iou: float, overlap: Callable[[Array, Array], Array], is_fast: bool) -> Array:
    """Do NMS for each class. In the fast kind, Ultralytics' for oriented boxes, a dropped box suppresses too."""
    ranked = rows[np.argsort(-rows[:, 1], kind="stable")]
    alive, kept = np.ones(len(ranked), bool), list[int]()
    for index, best in enumerate(ranked):
        if alive[index]:
            kept.append(index)
        if len(kept) == _MOST or not alive[index:].any():
            break
        if alive[index] or is_fast:
            rivals = index + 1 + np.flatnonzero(alive[index + 1 :] & (ranked[index + 1 :, 0] == best[0]))
            alive[rivals] = overlap(best[2:], ranked[rivals, 2:]) <= iou
    return ranked[kept]
