"""Pooling over a window, and reducing over axes."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from liteconform.model.graph import Operator
from liteconform.numerics.accuracies import Estimate, accumulated, exact
from liteconform.numerics.arrays import Array
from liteconform.operators.common.builtin import ACTIVATION, NUMBERS, builtin
from liteconform.operators.common.operands import (
    Form,
    Operand,
    data,
    given,
    operands,
)
from liteconform.operators.common.windows import PICTURES, WINDOW, taps

_POOL = WINDOW | {"filter_height": (2, 3, 1), "filter_width": (2, 3, 1)} | ACTIVATION
_ROUNDED_APART = 0.25
"""In steps. TFLite's optimised MEAN over a picture rounds the zero point's share and the sum's share apart. That is
half a step for each, and up to this much more because its fixed-point product rounds twice."""


@operands(shape=PICTURES)
def _picture(form: Form) -> list[Operand]:
    return [data(form.shape, -9, 12)]


def _padding_counted(
    x: Array, *, padding: str, stride_h: int, stride_w: int, filter_height: int, filter_width: int
) -> Estimate:
    under = np.stack([pixels for *_, pixels in taps(x, (filter_height, filter_width), (stride_h, stride_w), padding)])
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
        return np.asarray(sum(pixels for *_, pixels in under))

    count = total(np.ones_like(x[:1, ..., :1]))
    return accumulated(total(x) / count, total(np.abs(x)) / count, filter_height * filter_width)


@builtin(_picture, "Pool2DOptions", options=_POOL, scale="kept")
def max_pool_2d(
    x: Array, *, padding: str, stride_h: int, stride_w: int, filter_height: int, filter_width: int
) -> Estimate:
    under = taps(x, (filter_height, filter_width), (stride_h, stride_w), padding, fill=-np.inf)
    return exact(reduce(np.maximum, (pixels for *_, pixels in under)))


@operands(
    shape=([2, 4, 5, 3], [1, 7, 7, 16], [3, 4, 5], [6, 9]),
    axes=("inner", "last", "first", "negative", "scalar", "repeated", "all"),
)
def _reduced(form: Form) -> list[Operand]:
    rank = len(form.shape)
    axes = {
        "inner": [*range(1, rank - 1)] or [rank - 1],
        "last": [rank - 1],
        "first": [0],
        "negative": [-1, -rank][:rank],
        "scalar": rank // 2,
        "repeated": [rank - 1, -1],
        "all": [*range(rank)],
    }
    return [data(form.shape), given(axes[form.axes])]


def _along(x: Array, axes: Array) -> tuple[int, ...]:
    """An axis may be listed twice."""
    return tuple({normalize_axis_index(axis, x.ndim) for axis in axes.ravel().tolist()})


_reducer = partial(
    builtin,
    _reduced,
    "ReducerOptions",
    options={"keep_dims": (False, True)},
    traits={"axes": lambda given: ",".join(map(str, given["axes"].flat))},
    textual=("axes",),
)


def _repeats_counted(x: Array, axes: Array, *, keep_dims: bool) -> Estimate:
    count = np.take(x.shape, axes).prod()
    value, magnitude = (each.sum(_along(x, axes), keepdims=keep_dims) / count for each in (x, np.abs(x)))
    return accumulated(value, magnitude, x.size // value.size)


@_reducer(named_quirks={"repeats-counted": ("it divided once more for an axis that is repeated", _repeats_counted)})
def mean(x: Array, axes: Array, *, keep_dims: bool) -> Estimate:
    value, magnitude = (each.mean(_along(x, axes), keepdims=keep_dims) for each in (x, np.abs(x)))
    pooled = keep_dims and x.ndim == 4 and {*_along(x, axes)} == {1, 2}
    return accumulated(value, magnitude, x.size // value.size, steps=_ROUNDED_APART * pooled)


def _total(x: Array, axes: Array, keep_dims: bool) -> Estimate:
    value, magnitude = (each.sum(_along(x, axes), x.dtype, keepdims=keep_dims) for each in (x, np.abs(x)))
    return accumulated(value, magnitude, x.size // max(value.size, 1))


def _wrapped(x: Array, axes: Array, *, op: Operator, keep_dims: bool) -> Estimate:
    total, output = _total(x, axes, keep_dims), op.outputs[0]
    if not output.steps or x.dtype.kind != "f":
        return total
    turns = (np.rint(output.steps.steps(total.value)) - np.iinfo(output.dtype).min) // 256
    return replace(total, value=np.asarray(total.value - turns * 256 * output.steps.scale))


@_reducer(
    types=NUMBERS, named_quirks={"wraps-around": ("a quantised sum wrapped around, and didn't saturate", _wrapped)}
)
def sum_(x: Array, axes: Array, *, keep_dims: bool) -> Estimate:
    return _total(x, axes, keep_dims)


def _negative_steps(x: Array, axes: Array, *, op: Operator, keep_dims: bool) -> Estimate:
    ceiling = op.given[0].real(np.array(-1)).item() if op.given[0].dtype == "int8" else np.inf
    return exact(x.max(_along(x, axes), keepdims=keep_dims)).clamped(-np.inf, ceiling)


@_reducer(
    types=NUMBERS,
    scale="kept",
    named_quirks={"negative-steps-only": ("an int8 output could go no higher than -1", _negative_steps)},
)
def reduce_max(x: Array, axes: Array, *, keep_dims: bool) -> Estimate:
    return exact(x.max(_along(x, axes), keepdims=keep_dims))
