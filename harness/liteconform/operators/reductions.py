"""Reducing over axes, or over segments of the first one."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from liteconform.model.graph import Operator
from liteconform.numerics.accuracies import Estimate, accumulated, exact
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.operators.common.builtin import builtin
from liteconform.operators.common.entry import RejectedError
from liteconform.operators.common.operands import (
    ROWS,
    Form,
    Operand,
    Operands,
    Random,
    data,
    fed,
    given,
    operands,
    truths,
    whole,
)
from liteconform.operators.common.schemes import ALL_NUMBERS, PLAIN, REALS_AND_HALF, Scheme

_ROUNDED_APART = 0.25
"""In steps. TFLite's optimised MEAN over a picture rounds the zero point's share and the sum's share apart. That is
half a step for each, and up to this much more because its fixed-point product rounds twice."""


@operands(
    shape=([2, 4, 5, 3], [1, 7, 7, 16], [3, 4, 5], [6, 9], [9], [2, 3, 2, 3, 4]),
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
    table="ReducerOptions",
    options={"keep_dims": (False, True)},
    traits={"axes": lambda given: ",".join(map(str, given["axes"].flat))},
    textual=("axes",),
)


def _repeats_counted(x: Array, axes: Array, *, keep_dims: bool) -> Estimate:
    count = np.take(x.shape, axes).prod()
    value, magnitude = (each.sum(_along(x, axes), keepdims=keep_dims) / count for each in (x, np.abs(x)))
    return accumulated(value, magnitude, x.size // value.size)


@_reducer(
    _reduced,
    types=REALS_AND_HALF,
    named_quirks={"repeats-counted": ("it divided once more for an axis that is repeated", _repeats_counted)},
)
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
    _reduced,
    types=ALL_NUMBERS,
    named_quirks={"wraps-around": ("a quantised sum wrapped around, and didn't saturate", _wrapped)},
)
def sum_(x: Array, axes: Array, *, keep_dims: bool) -> Estimate:
    return _total(x, axes, keep_dims)


def _negative_steps(x: Array, axes: Array, *, op: Operator, keep_dims: bool) -> Estimate:
    ceiling = op.given[0].real(np.array(-1)).item() if op.given[0].dtype == "int8" else np.inf
    return exact(x.max(_along(x, axes), keepdims=keep_dims)).clamped(-np.inf, ceiling)


@_reducer(
    _reduced,
    types=ALL_NUMBERS,
    scale="kept",
    named_quirks={"negative-steps-only": ("an int8 output could go no higher than -1", _negative_steps)},
)
def reduce_max(x: Array, axes: Array, *, keep_dims: bool) -> Estimate:
    return exact(x.max(_along(x, axes), keepdims=keep_dims))


@_reducer(_reduced, types=ALL_NUMBERS, scale="kept")
def reduce_min(x: Array, axes: Array, *, keep_dims: bool) -> Estimate:
    return exact(x.min(_along(x, axes), keepdims=keep_dims))


def _factors(shape: Sequence[int], dtype: DType) -> Operand:
    """Return data whose products neither vanish nor overflow."""
    if dtype is DType.FLOAT32:
        sizes = data(shape, 0.85, 1.17)
        return replace(sizes, draw=lambda random: sizes.draw(random) * random.choice([-1, 1], shape))
    rare = min(2 / max([*shape, 2]) ** (len(shape) / 2), 0.3)
    odds = [(1 - rare) / 2] * 2 + [rare / 2] * 2
    return fed(lambda random: np.asarray(random.choice([-1, 1, 2, -2], shape, p=odds), dtype))


@operands(**_reduced.keys)
def _multiplied(form: Form) -> list[Operand | None]:
    return [_factors(form.shape, form.dtype), _reduced.make(form)[1]]


@_reducer(_multiplied, types=PLAIN)
def reduce_prod(x: Array, axes: Array, *, keep_dims: bool) -> Estimate:
    value = x.prod(_along(x, axes), x.dtype, keepdims=keep_dims)
    return accumulated(value, np.abs(value), x.size // max(value.size, 1))


def _mostly(truth: bool) -> Operands:
    """Return booleans of which a reduction gives either answer about as often."""

    @operands(**_reduced.keys)
    def make(form: Form) -> list[Operand | None]:
        axes = _reduced.make(form)[1]
        assert axes
        count = math.prod(form.shape[axis] for axis in _along(np.empty([0] * len(form.shape)), axes.draw(Random())))
        share = 0.5 ** (1 / max(count, 1))
        return [truths(form.shape, share if truth else 1 - share), axes]

    return make


@_reducer(_mostly(False), types=(Scheme.BOOL,), exact=True)
def reduce_any(x: Array, axes: Array, *, keep_dims: bool) -> Estimate:
    return exact(np.asarray(x.any(_along(x, axes), keepdims=keep_dims)))


@_reducer(_mostly(True), types=(Scheme.BOOL,), exact=True)
def reduce_all(x: Array, axes: Array, *, keep_dims: bool) -> Estimate:
    return exact(np.asarray(x.all(_along(x, axes), keepdims=keep_dims)))


@operands(shape=ROWS, axis=(-1, 0, 1))
def _along_an_axis(form: Form) -> list[Operand]:
    return [data(form.shape), given(form.axis)]


@builtin(
    _along_an_axis,
    "CumsumOptions",
    options={"exclusive": (False, True), "reverse": (False, True)},
    types=(*PLAIN, Scheme.INT64),
)
def cumsum(x: Array, axis: Array, *, exclusive: bool, reverse: bool) -> Estimate:
    along = normalize_axis_index(axis.item(), x.ndim)

    def running(values: Array) -> Array:
        turned = np.flip(values, along) if reverse else values
        sums = turned.cumsum(along, values.dtype) - turned * exclusive
        return np.asarray(np.flip(sums, along) if reverse else sums, values.dtype)

    # An exclusive sum may be had by taking each term off again.
    return accumulated(running(x), running(np.abs(x)) + np.abs(x) * exclusive, x.shape[along])


_SEGMENTED = ([6, 3], [7], [5, 2, 3])


@operands(shape=_SEGMENTED)
def _sorted_segments(form: Form) -> list[Operand]:
    return [data(form.shape), given(np.arange(form.shape[0]) * 2 // 5)]


@operands(shape=_SEGMENTED, segments=(3, 5), dropped=(False, True))
def _segments(form: Form) -> list[Operand]:
    """Only with five segments are some likely to be empty."""
    ids = whole(form.shape[:1], -form.dropped, form.segments)
    return [_factors(form.shape, form.dtype), ids, given(form.segments)]


def _by_segment(combine: np.ufunc, start: Any, x: Array, ids: Array, count: int) -> Array:
    """A negative id leaves its rows out."""
    result = np.full((count, *x.shape[ids.ndim :]), start, x.dtype)
    combine.at(result, ids[ids >= 0], x[ids >= 0])
    return result


def _summed(x: Array, ids: Array, count: int) -> Estimate:
    return accumulated(_by_segment(np.add, 0, x, ids, count), _by_segment(np.add, 0, np.abs(x), ids, count), ids.size)


@builtin(_sorted_segments, types=PLAIN)
def segment_sum(x: Array, ids: Array) -> Estimate:
    if ids[:1].any() or not np.isin(np.diff(ids), (0, 1)).all():
        raise RejectedError("the segments' ids don't count up from 0")
    return _summed(x, ids, int(ids.max(initial=-1)) + 1)


@builtin(_segments, types=PLAIN)
def unsorted_segment_sum(x: Array, ids: Array, count: Array) -> Estimate:
    return _summed(x, ids, count.item())


@builtin(_segments, types=PLAIN)
def unsorted_segment_prod(x: Array, ids: Array, count: Array) -> Estimate:
    value = _by_segment(np.multiply, 1, x, ids, count.item())
    return accumulated(value, np.abs(value), ids.size)


def _ends(op: Operator) -> Any:
    return np.iinfo(op.given[0].dtype) if "int" in op.given[0].dtype else np.finfo(op.given[0].dtype)


@builtin(_segments, types=PLAIN)
def unsorted_segment_max(x: Array, ids: Array, count: Array, *, op: Operator) -> Estimate:
    """An empty segment gives the type's least finite number."""
    return exact(_by_segment(np.maximum, _ends(op).min, x, ids, count.item()))


@builtin(_segments, types=PLAIN)
def unsorted_segment_min(x: Array, ids: Array, count: Array, *, op: Operator) -> Estimate:
    """An empty segment gives the type's greatest finite number."""
    return exact(_by_segment(np.minimum, _ends(op).max, x, ids, count.item()))
