"""Pooling over a window."""

from dataclasses import replace
from functools import reduce

import numpy as np

from liteconform.numerics.accuracies import POLYNOMIAL, Estimate, accumulated, exact
from liteconform.numerics.arrays import Array
from liteconform.operators.common.builtin import ACTIVATION, builtin
from liteconform.operators.common.operands import Form, Operand, data, operands
from liteconform.operators.common.schemes import FLOAT
from liteconform.operators.common.windows import PICTURES, WINDOW, taps

_POOL = WINDOW | {"filter_height": (2, 3, 1), "filter_width": (2, 3, 1)} | ACTIVATION


@operands(shape=PICTURES)
def _picture(form: Form) -> list[Operand]:
    return [data(form.shape, -9, 12)]


def _padding_counted(
    x: Array, *, padding: str, stride_h: int, stride_w: int, filter_height: int, filter_width: int
) -> Estimate:
    under = np.stack([pixels for _, pixels in taps(x, (filter_height, filter_width), (stride_h, stride_w), padding)])
    return accumulated(under.mean(axis=0), np.abs(under).mean(axis=0), len(under))


@builtin(
    _picture,
    "Pool2DOptions",
    options=_POOL,
    scale="kept",
    named_quirks={"padding-counted": ("the padding were counted in the average", _padding_counted)},
)
def average_pool_2d(
    x: Array, *, padding: str, stride_h: int, stride_w: int, filter_height: int, filter_width: int
) -> Estimate:
    """Padding isn't counted."""

    def total(values: Array) -> Array:
        under = taps(values, (filter_height, filter_width), (stride_h, stride_w), padding)
        return np.asarray(sum(pixels for _, pixels in under))

    count = total(np.ones_like(x[:1, ..., :1]))
    return accumulated(total(x) / count, total(np.abs(x)) / count, filter_height * filter_width)


@builtin(_picture, "Pool2DOptions", options=_POOL, scale="kept")
def max_pool_2d(
    x: Array, *, padding: str, stride_h: int, stride_w: int, filter_height: int, filter_width: int
) -> Estimate:
    under = taps(x, (filter_height, filter_width), (stride_h, stride_w), padding, fill=-np.inf)
    return exact(reduce(np.maximum, (pixels for _, pixels in under)))


@builtin(_picture, "Pool2DOptions", options=_POOL, types=FLOAT)
def l2_pool_2d(
    x: Array, *, padding: str, stride_h: int, stride_w: int, filter_height: int, filter_width: int
) -> Estimate:
    """The root of the mean square."""
    window = {"stride_h": stride_h, "stride_w": stride_w, "filter_height": filter_height, "filter_width": filter_width}
    squares = average_pool_2d.reference(np.square(x), padding=padding, **window)
    assert isinstance(squares, Estimate)
    value = np.sqrt(squares.value)
    return replace(accumulated(value, value, filter_height * filter_width), error=POLYNOMIAL * value)
