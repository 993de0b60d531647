"""Detections as rows of class, score, ymin, xmin, ymax and xmax, with corners as shares of the picture."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from liteconform.inputs.photos import DEFAULT, picture_input
from liteconform.model.graph import Graph
from liteconform.numerics.arrays import Array

COUNT = "count: how many detections are valid; ignore the slots past those"
NONE = np.empty((0, 6))
_IN_PIXELS = 4.0
"""Boxes whose coordinates are typically past this aren't shares of the picture."""


class Reader(NamedTuple):
    reading: str
    """What it takes the outputs for."""
    roles: dict[int, str]
    """What each output holds, by position: a word, and perhaps a colon and more."""
    rows: Callable[[Sequence[Array], Sequence[Array]], Array]
    """From one run's inputs and outputs, in real numbers."""
    classes: int | None = None
    """How many there are, where the model has no operator that says so."""


def picture_size(graph: Graph) -> tuple[int, ...] | None:
    """Return the height and width of the input that is a picture, if there is one."""
    picture = picture_input(graph, DEFAULT)
    return picture.shape[:2] if picture else None


def extent(graph: Graph, coordinates: Array) -> Array:
    """What to divide corners by, going by those that LiteRT gives."""
    size, given = picture_size(graph), np.abs(coordinates[coordinates != 0])
    return np.tile(size, 2) if size and given.size and np.median(given) > _IN_PIXELS else np.ones(4)


def units(divisors: Array) -> str:
    return "as shares of the picture" if (divisors == 1).all() else "in the input's pixels"


def is_whole(values: Array) -> bool:
    return bool((values == np.rint(values)).all())
