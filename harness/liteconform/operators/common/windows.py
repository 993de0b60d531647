"""A window that slides over a picture, as in convolution and pooling."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from liteconform.numerics.arrays import Array
from liteconform.operators.common.entry import RejectedError

PICTURES = ([1, 7, 6, 3], [2, 6, 9, 5], [1, 8, 8, 16])
WINDOW = {"padding": ("VALID", "SAME"), "stride_h": (1, 2, 3), "stride_w": (1, 2, 3)}


def placements(size: int, reach: int, stride: int, padding: str) -> int:
    """How many times a window of this reach fits along an axis."""
    if stride < 1 or (count := math.ceil((size if padding == "SAME" else size - reach + 1) / stride)) < 1:
        raise RejectedError(f"a window of {reach} with a stride of {stride} doesn't fit a size of {size}")
    return count


def padding_before(size: int, reach: int, stride: int, padding: str) -> int:
    """Where the padding is odd, the greater part comes after."""
    return max((placements(size, reach, stride, padding) - 1) * stride + reach - size, 0) // 2


def taps(
    x: Array,
    window: Sequence[int],
    strides: Sequence[int],
    padding: str,
    dilations: Sequence[int] = (1, 1),
    fill: float = 0,
) -> Iterator[tuple[tuple[int, ...], Array]]:
    """Yield each place in the window, with what lies under it at every output position."""
    axes = [
        (size, (count - 1) * dilation + 1, stride, padding)
        for size, count, stride, dilation in zip(x.shape[1:-1], window, strides, dilations, strict=True)
    ]
    widths = [(padding_before(*axis), axis[1] - 1) for axis in axes]
    padded = np.pad(x, [(0, 0), *widths, (0, 0)], constant_values=fill) if np.any(widths) else x
    counts = [placements(*axis) for axis in axes]
    for place in product(*map(range, window)):
        yield place, padded[:, *_under(place, strides, dilations, counts)]


def spread(
    x: Array,
    weights: Array,
    sizes: Sequence[int],
    strides: Sequence[int],
    padding: str,
    dilations: Sequence[int] = (1, 1),
) -> Array:
    """Return a picture of these sizes, to which each pixel has added its window of weights.

    The weights are [output channels, the window's sizes, input channels].
    """
    (batch, *sides, _), (channels, *window, _) = x.shape, weights.shape
    reaches = [(count - 1) * dilation + 1 for count, dilation in zip(window, dilations, strict=True)]
    starts = [*map(padding_before, sizes, reaches, strides, [padding] * len(sides))]
    canvas = np.zeros((batch, *np.maximum(np.multiply(sides, strides), sizes) + reaches, channels))
    for place in product(*map(range, window)):
        canvas[:, *_under(place, strides, dilations, sides)] += x @ np.moveaxis(weights, 0, -1)[place]
    return canvas[:, *map(slice, starts, np.add(starts, sizes))]


def _under(
    place: Sequence[int], strides: Sequence[int], dilations: Sequence[int], counts: Sequence[int]
) -> list[slice]:
    """Return the pixels that one place in the window meets, along each axis."""
    return [
        slice(index * dilation, index * dilation + (count - 1) * stride + 1, stride)
        for index, stride, dilation, count in zip(place, strides, dilations, counts, strict=True)
    ]
