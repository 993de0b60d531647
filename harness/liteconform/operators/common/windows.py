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
) -> Iterator[tuple[int, int, Array]]:
    """For each row and column of the window, what lies under it at every output position."""
    _, height, width, _ = x.shape
    axes = [
        (size, (count - 1) * dilation + 1, stride, padding)
        for size, count, stride, dilation in zip((height, width), window, strides, dilations, strict=True)
    ]
    widths = [(padding_before(*axis), axis[1] - 1) for axis in axes]
    padded = np.pad(x, [(0, 0), *widths, (0, 0)], constant_values=fill) if np.any(widths) else x
    rows, columns = (placements(*axis) for axis in axes)
    for i, j in product(*map(range, window)):
        yield i, j, padded[:, i * dilations[0] :: strides[0], j * dilations[1] :: strides[1]][:, :rows, :columns]
