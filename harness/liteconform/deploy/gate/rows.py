"""Detections as rows of class, score, ymin, xmin, ymax and xmax, with corners as shares of the model's input."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from liteconform.inputs.photos import picture_input
from liteconform.inputs.recipe import Source
from liteconform.model.graph import Graph
from liteconform.numerics.arrays import Array
from liteconform.operators.detection.matching import overlaps

COUNT = "count: how many detections are valid; ignore the slots past those"
NONE = np.empty((0, 6))
_IN_PIXELS = 4.0
"""Boxes whose coordinates are typically past this aren't shares of the picture."""
_SLACK = 0.05
"""How far quantisation may put a probability outside 0 to 1."""


class Reader(NamedTuple):
    head: str
    """One of `HEADS`, or "operator", "cut", "nms" or "decoder"."""
    reading: str
    """What it takes the outputs for."""
    roles: dict[int, str]
    """What each output holds, by position: a word, and perhaps a colon and more."""
    rows: Callable[[Sequence[Array], Sequence[Array]], Sequence[Array]]
    """The rows for each image of the batch, from one run's inputs and outputs in real numbers."""
    classes: int | None = None
    """How many there are, if that is known."""
    nms_iou: float | None = None
    """If the app has NMS to do."""
    overlap: Callable[[Array, Array], Array] = overlaps
    """Measures a row's box against others. Oriented boxes have further columns, and a measure of their own."""
    source: Source = "model"
    """What told that it is this kind of head."""
    extent: float = 1.0
    """The shorter side of the picture, in the units in which the outputs give boxes."""
    logits: bool = False
    """Whether the outputs have logits in place of scores."""


@dataclass(frozen=True)
class Samples:
    """A model with some of its outputs on LiteRT, in real numbers."""

    graph: Graph
    runs: Sequence[Sequence[Array]]

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [array.shape for array in self.runs[0]]

    @property
    def listed(self) -> str:
        return " and ".join(str([*shape]) for shape in self.shapes)

    @property
    def size(self) -> tuple[int, ...] | None:
        """The height and width of the input that is a picture, if there is one."""
        picture = picture_input(self.graph)
        return picture.shape[:2] if picture else None

    def rows(self, place: int, by_rows: bool = True) -> Array:
        """Return the finite rows of an output, or else its columns, from all the runs and images together."""
        tables = [np.atleast_1d(run[place]) if by_rows else run[place].swapaxes(-1, -2) for run in self.runs]
        width = tables[0].shape[-1]  # which differs between runs where a shape depends on the data
        rows = np.vstack(
            [each.reshape(math.prod(each.shape[:-1]), width) for each in tables if each.shape[-1] == width]
        )
        return np.asarray(rows[np.isfinite(rows).all(axis=1)])

    def extent(self, coordinates: Array) -> Array:
        """Return what to divide ymin, xmin, ymax and xmax by, going by these of LiteRT's."""
        size, given = self.size, np.abs(coordinates[coordinates != 0])
        return np.tile(size, 2) if size and given.size and np.median(given) > _IN_PIXELS else np.ones(4)

    def units(self, coordinates: Array) -> str:
        """Return a clause on what these coordinates are measured in, or nothing if they don't show it."""
        if not (given := np.abs(coordinates[coordinates != 0])).size:
            return ""
        return ", in the input's pixels" if np.median(given) > _IN_PIXELS else ", as shares of the picture"


def from_centres(boxes: Array) -> Array:
    """Return ymin, xmin, ymax and xmax for rows that begin with the x and y of a centre, a width and a height."""
    centres, halves = boxes[:, [1, 0]], boxes[:, [3, 2]] / 2
    return np.hstack([centres - halves, centres + halves])


def are_shares(values: Array, step: float = 0) -> bool:
    """Tell whether these lie from 0 to 1, as nearly as a tensor with this quantisation step can hold them."""
    slack = max(_SLACK, step / 2)
    return bool(((values >= -slack) & (values <= 1 + slack)).all())


def is_whole(values: Array, step: float = 0) -> bool:
    """Tell whether these are whole numbers, as nearly as a tensor with this quantisation step can hold them."""
    return bool((np.abs(values - np.rint(values)) <= step).all())
