"""Reading a tensor's shape, and making tensors from shapes."""

import math
from functools import partial

import numpy as np

from liteconform.model.graph import Operator
from liteconform.numerics.accuracies import Estimate, accumulated, exact
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.operators.common.builtin import builtin, moving
from liteconform.operators.common.entry import RejectedError
from liteconform.operators.common.operands import INDEX_TYPES, SHAPES, Form, Operand, data, fed, given, operands, single
from liteconform.operators.common.schemes import NUMBERS, PLAIN, SIGNED, Scheme
from liteconform.support import limits

_of_a_shape = partial(builtin, types=NUMBERS, scale="ignored", exact=True, ignores_values=True, version=1)


@operands(shape=SHAPES, out_type=INDEX_TYPES)
def _measured(form: Form) -> list[Operand]:
    return [data(form.shape)]


@_of_a_shape(_measured, "ShapeOptions", idle=lambda form: {"out_type": form.out_type})
def shape(x: Array, *, out_type: str) -> Estimate:
    return exact(np.array(x.shape, out_type if out_type in INDEX_TYPES else np.int32))


@_of_a_shape(single)
def rank(x: Array) -> Estimate:
    return exact(np.array(x.ndim, np.int32))


@_of_a_shape(single, types=(*PLAIN, Scheme.INT64))
def zeros_like(x: Array) -> Estimate:
    return exact(np.zeros_like(x))


@operands(shape=SHAPES, index_type=INDEX_TYPES, feed=("usual", "run-time"))
def _filling(form: Form) -> list[Operand]:
    return [given(form.shape, form.index_type), data([])]


@moving(_filling, types=(*SIGNED, Scheme.INT32, Scheme.BOOL), version=lambda form: 3 if form.dtype.is_narrow else 1)
def fill(sizes: Array, x: Array) -> Estimate:
    limits.require_at_most(math.prod(sizes.tolist()), limits.TENSOR_VALUES, "FILL's output", "values")
    return exact(np.full(sizes.tolist(), x.item(), x.dtype))


@operands(shape=([6], [40]), delta=(1, 3, -2))
def _progression(form: Form) -> list[Operand]:
    """The limit lies beyond every start, so the length differs from run to run."""
    unit = 0.25 if form.dtype is DType.FLOAT32 else 1
    start = fed(lambda random: np.asarray(random.randint(-2, 3) * abs(form.delta) * unit, form.dtype))
    (count,) = form.shape
    return [start, given((form.delta * (count + 2) + 1) * unit, form.dtype), given(form.delta * unit, form.dtype)]


@builtin(_progression, types=(*PLAIN, Scheme.INT64))
def range_(x: Array, limit: Array, delta: Array, *, op: Operator) -> Estimate:
    """From `x` up to, but not including, the limit. TFLite adds the step again and again."""
    start, end, step = (each.astype(op.given[0].dtype).reshape(()) for each in (x, limit, delta))
    if not step or (end - start) * np.sign(step) < 0:
        raise RejectedError("the step doesn't lead to the limit")
    count = math.ceil((end - start) / step)
    limits.require_at_most(count, limits.TENSOR_VALUES, "RANGE's output", "values")
    value = x.reshape(()) + np.arange(count, dtype=x.dtype) * delta.reshape(())
    return accumulated(value, np.abs(x).reshape(()) + np.abs(value), count)


@operands(shape=([3], [1], [5]), shorter=(False, True))
def _two_shapes(form: Form) -> list[Operand]:
    (count,) = form.shape

    def sizes(length: int) -> Operand:
        return fed(
            lambda random: np.where(random.randint(2, size=length), np.arange(length, 0, -1) + 1, 1).astype(form.dtype)
        )

    return [sizes(count), sizes(max(count - form.shorter, 1))]


@builtin(_two_shapes, types=(Scheme.INT32, Scheme.INT64), exact=True)
def broadcast_args(x: Array, y: Array) -> Estimate:
    first, second = (np.pad(each, (max(len(x), len(y)) - len(each), 0), constant_values=1) for each in (x, y))
    if ((first != second) & (first != 1) & (second != 1)).any():
        raise RejectedError("the two shapes can't be broadcast")
    return exact(np.where(first == 1, second, first))
