"""Writing values to given places in a tensor."""

import math

import numpy as np

from liteconform.numerics.accuracies import Estimate, accumulated, exact
from liteconform.numerics.arrays import Array
from liteconform.operators.common.builtin import builtin, moving
from liteconform.operators.common.entry import RejectedError
from liteconform.operators.common.operands import INDEX_TYPES, Form, Operand, data, given, operands, rows, whole
from liteconform.operators.common.schemes import NUMBERS, PLAIN, SIGNED, Scheme


@operands(shape=([5, 4], [7], [4, 3, 2]), count=(3, 1, 8), depth=(1, 2), feed=("usual", "first-constant"))
def _updates(form: Form) -> list[Operand]:
    """Among eight places, some are the same."""
    depth = min(form.depth, len(form.shape))
    places = whole([form.count, depth], 0, form.shape[:depth])
    return [places, data([form.count, *form.shape[depth:]]), given(form.shape)]


def _scattered(indices: Array, x: Array, shape: Array, combine: np.ufunc | None = np.add) -> Array:
    if (indices < 0).any():
        raise RejectedError("an index is negative")
    result, places = np.zeros(shape.tolist(), x.dtype), tuple(np.moveaxis(indices, -1, 0))
    if combine:
        combine.at(result, places, x)
    else:
        result[places] = x
    return result


def _overwritten(indices: Array, x: Array, shape: Array) -> Estimate:
    return exact(_scattered(indices, x, shape, None))


@builtin(
    _updates,
    types=(*PLAIN, Scheme.INT64),
    named_quirks={"repeats-overwritten": ("updates to one place replaced each other, and weren't added", _overwritten)},
)
def scatter_nd(indices: Array, x: Array, shape: Array) -> Estimate:
    """The updates are added to zeros."""
    return accumulated(
        _scattered(indices, x, shape), _scattered(indices, np.abs(x), shape), math.prod(indices.shape[:-1])
    )


@operands(shape=([4, 5], [7], [1, 6, 2, 4], [3, 4, 5]), start=("inside", "outside"), index_type=INDEX_TYPES)
def _patch(form: Form) -> list[Operand]:
    sizes = [(size + 1) // 2 for size in form.shape]
    room = np.subtract(form.shape, sizes) + 1
    low, high = (0, room) if form.start == "inside" else (-room - 2, 2 * room + 2)
    return [data(form.shape), data(sizes), whole([len(sizes)], low, high, form.index_type)]


@moving(_patch, types=(*SIGNED, Scheme.INT32, Scheme.FLOAT16), version=1)
def dynamic_update_slice(x: Array, update: Array, start: Array) -> Estimate:
    """A start is moved as far as it takes for the update to fit."""
    first, result = start.clip(0, np.subtract(x.shape, update.shape)), x.copy()
    result[tuple(map(slice, first, first + update.shape))] = update
    return exact(result)


@operands(shape=([4, 5], [7], [3, 2, 4]), values=("each", "one"), index_type=INDEX_TYPES)
def _sparse(form: Form) -> list[Operand]:
    places = np.argwhere(np.arange(math.prod(form.shape)).reshape(form.shape) % 3 == 0)
    values = data([len(places)] if form.values == "each" else [])
    return [given(places, form.index_type), given(form.shape, form.index_type), values, data([], 6, 9)]


@moving(_sparse, "SparseToDenseOptions", types=NUMBERS, version=lambda form: 3 if form.dtype.is_narrow else 1)
def sparse_to_dense(indices: Array, shape: Array, x: Array, default: Array) -> Estimate:
    result = np.full(shape.tolist(), default.item(), x.dtype)
    result[tuple(indices.reshape(-1, len(shape)).T)] = x
    return exact(result)


@operands(shape=([5], [2, 3], [], [2, 1, 3]), depth=(4, 1, 9), index_type=INDEX_TYPES)
def _classes(form: Form) -> list[Operand]:
    """Some indices are out of range."""
    form.axis = min(form.axis, len(form.shape))
    indices = whole(form.shape, -1, form.depth + 1, form.index_type)
    return [indices, given(form.depth), given(5, form.dtype), given(-2, form.dtype)]


@moving(_classes, "OneHotOptions", options={"axis": (-1, 0, 1)}, types=(*PLAIN, Scheme.INT64))
def one_hot(indices: Array, depth: Array, x: Array, off: Array, *, axis: int) -> Estimate:
    """`x` is the value at each index. An index that is out of range has it nowhere."""
    return exact(np.moveaxis(np.where(indices[..., None] == np.arange(depth.item()), x, off), -1, axis))


@moving(rows, types=PLAIN, scale="ignored")
def matrix_diag(x: Array) -> Estimate:
    """TFLite writes a stored 0 off the diagonal, whatever the zero point."""
    return exact(np.where(np.eye(x.shape[-1], dtype=bool), x[..., None], 0))


@operands(shape=([3, 3], [2, 3, 4], [4, 2]))
def _diagonals(form: Form) -> list[Operand]:
    return [data(form.shape), data([*form.shape[:-2], min(form.shape[-2:])])]


@moving(_diagonals, types=NUMBERS, version=1)
def matrix_set_diag(x: Array, diagonal: Array) -> Estimate:
    result, places = x.copy(), np.arange(min(x.shape[-2:]))
    result[..., places, places] = diagonal
    return exact(result)
