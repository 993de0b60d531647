"""Measures how far one array lies from another."""

from typing import NamedTuple

import numpy as np

from liteconform.numerics.arrays import Array, widened
from liteconform.numerics.precision import Precision

_HUGE = float(np.finfo(np.float32).max)
_LEAST_IN_A_CHANNEL = 4
_GAP = 256
"""Values that are this many times as large as all the smaller ones are of another kind, as those of a mask are."""


class Distance(NamedTuple):
    max: float
    rms: float


@np.errstate(all="ignore")
def distance(a: Array, b: Array) -> Distance:
    """Return the largest difference and the root mean square. NaN matches NaN, and is far from all else."""
    a, b = widened(a), widened(b)
    same = (a == b) | (np.isnan(a) & np.isnan(b))
    gaps = np.where(same, 0, np.nan_to_num(np.abs(a - b), nan=_HUGE, posinf=_HUGE))
    return Distance(float(gaps.max(initial=0)), float(np.sqrt(np.square(gaps).sum() / max(gaps.size, 1))))


def magnitude(values: Array) -> float:
    """Return the largest finite magnitude."""
    return float(_sizes(values).max(initial=0))


def rms(values: Array) -> float:
    return distance(_sizes(values), np.zeros(values.shape)).rms


def zoom(values: Array, precision: Precision = Precision.SINGLE) -> Array:
    """Return the factor for each element that brings the values of its kind up to the size of the largest.

    One tensor may hold pixel coordinates beside scores, or logits beside a mask of -1e9. Without this, the large values
    would set the allowance of the small ones. Kinds are told apart by their channel, along any axis, and by their size.
    """
    sizes, largest = _sizes(values), magnitude(values) or 1
    levels = np.unique(sizes[sizes > 0])[1:]  # one small value by itself is chance
    tops = np.append(levels[:-1][levels[1:] > _GAP * levels[:-1]], largest)
    local = tops[np.searchsorted(tops, sizes)]
    for axis, count in enumerate(values.shape):
        if values.size >= _LEAST_IN_A_CHANNEL * count > 0:
            others = tuple(each for each in range(values.ndim) if each != axis)
            local = np.minimum(local, sizes.max(axis=others, keepdims=True))
    # Values near zero still carry the rounding errors of the larger ones beside them.
    least = min(largest / 4, 1) if precision.is_reduced else min(largest, 4) / 64
    return np.asarray(largest / np.maximum(local, least))


def is_flat(values: Array) -> bool:
    """Tell whether all the elements are equal."""
    return not values.size or bool((values == values.flat[0]).all())


def _sizes(values: Array) -> Array:
    return np.asarray(np.abs(np.nan_to_num(widened(values), posinf=0, neginf=0)))
