"""YOLO's heads, which leave NMS to the app."""

import math
from collections.abc import Sequence

import numpy as np

from liteconform.deploy.gate.rows import Reader, extent, picture_size, units
from liteconform.model.graph import Graph
from liteconform.numerics.arrays import Array
from liteconform.operators.detection.matching import overlaps

_IOU, _MOST = 0.7, 300
"""Ultralytics' defaults."""
_STRIDES = ((8, 16, 32), (16, 32), (8, 16, 32, 64), (4, 8, 16, 32))
_SLACK = 0.05
"""How far quantisation may put a probability outside 0 to 1."""


def yolo(graph: Graph, samples: Sequence[Sequence[Array]], least: float) -> Reader | None:
    """`samples` are LiteRT's outputs. Candidates that score under `least` are left out."""
    if len(graph.outputs) != 1 or samples[0][0].ndim != 3 or len(samples[0][0]) != 1:
        return None
    (_, first, second), size = samples[0][0].shape, picture_size(graph)
    cells = {sum(math.ceil(size[0] / s) * math.ceil(size[1] / s) for s in each) for each in _STRIDES if size}
    by_rows = second not in cells and (first in cells or first / 3 in cells)
    start = 5 if by_rows and first not in cells else 4  # YOLOv5 has three anchors a cell, and an objectness
    one_grid = size and any(size[0] // s * (size[1] // s) == second for s in _STRIDES[0])
    if (first, second) == size or not (by_rows or second in cells or one_grid or second > first):
        return None

    def table(outputs: Sequence[Array]) -> Array:
        return np.asarray(outputs[0][0] if by_rows else outputs[0][0].T)

    seen = np.vstack([*map(table, samples)])
    if seen.shape[1] <= start or not (seen[:, 4:].min() >= -_SLACK and seen[:, 4:].max() <= 1 + _SLACK):
        return None
    divisors = extent(graph, seen[:, :4])

    def rows(inputs: Sequence[Array], outputs: Sequence[Array]) -> Array:
        given = table(outputs)
        scores = given[:, start:] * (given[:, 4:5] if start == 5 else 1)
        centres, halves = given[:, [1, 0]], given[:, [3, 2]] / 2
        corners = np.hstack([centres - halves, centres + halves]) / divisors
        found = np.column_stack([scores.argmax(axis=1), scores.max(axis=1), corners])
        return _suppressed(found[found[:, 1] >= least])

    classes = seen.shape[1] - start
    role = (
        f"candidates: a {'row' if by_rows else 'column'} for each, with the x and y of the centre, width and height, "
        f"{units(divisors)}; then {'an objectness, and ' if start == 5 else ''}a score for each of {classes} classes"
    )
    return Reader(
        f"a YOLO head of {classes} classes, with NMS for each class at an IoU of {_IOU}", {0: role}, rows, classes
    )


def _suppressed(rows: Array) -> Array:
    alive = rows[np.argsort(-rows[:, 1], kind="stable")]
    kept: list[Array] = []
    while len(alive) and len(kept) < _MOST:
        best, alive = alive[0], alive[1:]
        kept.append(best)
        alive = alive[(alive[:, 0] != best[0]) | (overlaps(best[2:], alive[:, 2:]) <= _IOU)]
    return np.reshape(kept, (-1, 6))
