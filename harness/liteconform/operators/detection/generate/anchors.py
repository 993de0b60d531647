"""SSD anchor grids, and the encodings that take anchors to boxes."""

import math
from collections.abc import Sequence

import numpy as np

from liteconform.numerics.arrays import Array

PER_CELL = 3
_COCO_MAPS = ((19, 3), (10, 6), (5, 6), (3, 6), (2, 6), (1, 6))
"""SSD MobileNet at 300 x 300: each feature map's side and anchors per cell, 1,917 in all."""
_ASPECTS = (1.0, 2.0, 0.5, 3.0, 1 / 3, 1.0)


def grid(maps: Sequence[tuple[int, int]], smallest: float = 0.2, largest: float = 0.95) -> Array:
    """Anchors as (y, x, h, w), cell by cell in the order in which a head's output is reshaped."""
    anchors = []
    for (side, per_cell), size in zip(maps, np.linspace(smallest, largest, len(maps)), strict=True):
        sizes = [size] * 5 + [size * 1.15]
        shapes = [(s / math.sqrt(a), s * math.sqrt(a)) for s, a in zip(sizes, _ASPECTS, strict=True)][:per_cell]
        centres = (np.arange(side) + 0.5) / side
        anchors += [(y, x, h, w) for y in centres for x in centres for h, w in shapes]
    return np.array(anchors, np.float32)


def any_number(count: int) -> Array:
    if count == sum(side * side * per_cell for side, per_cell in _COCO_MAPS):
        return grid(_COCO_MAPS)
    side = math.ceil(math.sqrt(count / PER_CELL))
    return grid([(side, PER_CELL)], smallest=min(0.8 / side, 0.4))[:count]


def centre_form(boxes: Array) -> Array:
    return np.concatenate([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]], axis=1)


@np.errstate(all="ignore")
def encode(targets: Array, anchors: Array, scales: Sequence[float]) -> Array:
    """The encodings that decode to targets in centre form. NaN or infinite where an anchor can't get there."""
    offset = targets[:, :2] - anchors[:, :2]
    shift = np.where(offset == 0, 0, offset / anchors[:, 2:])
    growth = np.where(targets[:, 2:] == anchors[:, 2:], 0, np.log(targets[:, 2:] / anchors[:, 2:]))
    return np.asarray(np.concatenate([shift, growth], axis=1) * scales)
