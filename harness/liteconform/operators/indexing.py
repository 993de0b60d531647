"""Choosing and rearranging a tensor's elements."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from liteconform.model.graph import Operator
from liteconform.numerics.accuracies import Estimate, exact, rounded
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.operators.common.builtin import builtin, moving
from liteconform.operators.common.entry import RejectedError
from liteconform.operators.common.operands import INDEX_TYPES, Form, Operand, data, fed, given, operands, weights, whole
from liteconform.operators.common.schemes import FLOAT, PLAIN, WITH_HALF, Scheme

_SHAPES = ([4, 5, 6], [2, 5, 4, 6], [5, 7])
_MASKS = ("begin", "end", "ellipsis", "new_axis")


@operands(shape=_SHAPES, extent=("inner", "rest", "last-axis"), index_type=INDEX_TYPES, feed=("usual", "run-time"))
def _block(form: Form) -> list[Operand]:
    if not form.shape:
        raise ValueError("a scalar has no axis to slice")
    begin = [size // 3 for size in form.shape]
    sizes = [-1 if form.extent == "rest" else (size + 1) // 2 for size in form.shape]
    if form.extent == "last-axis":
        begin[:-1], sizes[:-1] = [0] * (len(begin) - 1), form.shape[:-1]
    return [data(form.shape), given(begin, form.index_type), given(sizes, form.index_type)]


@moving(_block, "SliceOptions", types=WITH_HALF)
def slice_(x: Array, begin: Array, size: Array) -> Estimate:
    """A size of -1 stands for the rest."""
    ends = np.where(size == -1, x.shape, begin + size)
    if (begin < 0).any() or (ends > x.shape).any() or (size < -1).any():
        raise RejectedError(f"{size.tolist()} elements from {begin.tolist()} don't lie within {[*x.shape]}")
    return exact(x[tuple(map(slice, begin, ends))])


@operands(shape=_SHAPES, ranges=("forwards", "strided", "from-the-end", "backwards", "past-the-ends"))
def _ranges(form: Form) -> list[Operand]:
    """An ellipsis is first, and stands for all axes but the last. A new axis comes second, and a shrunk one first."""

    if form.offset:  # converters write it with no other mask than the one that shrinks
        form.begin_mask = form.end_mask = form.ellipsis_mask = form.new_axis_mask = 0

    def span(size: int) -> list[int]:
        first, last = size // 3, max(size - 1, size // 3 + 1)
        spans = {
            "forwards": [first, last, 1],
            "strided": [first, size, 2],
            "from-the-end": [first - size, last - size or size, 1],
            "backwards": [last - 1, first - size - 1, -1],
            "past-the-ends": [-size - 2, size + 3, 2],
        }
        return [first, last - first, 1] if form.offset else spans[form.ranges]

    if not form.shape:
        raise ValueError("a scalar has no axis to slice")
    spans = [[0, 0, 1], span(form.shape[-1])] if form.ellipsis_mask else [*map(span, form.shape)]
    if form.ellipsis_mask:
        form.begin_mask = form.shrink_axis_mask = 0
    if form.shrink_axis_mask:
        index = form.shape[0] // 2 - (form.shape[0] if form.ranges == "from-the-end" else 0)
        spans[0], form.begin_mask = [index, 1 if form.offset else index + 1, 1], 0
    if form.new_axis_mask:
        spans.insert(1, [0, 0, 1])
    return [data(form.shape), *map(given, np.transpose(spans))]


@moving(
    _ranges,
    "StridedSliceOptions",
    options={
        "begin_mask": (0, 1),
        "end_mask": (0, 2),
        "shrink_axis_mask": (0, 1),
        "ellipsis_mask": (0, 1),
        "new_axis_mask": (0, 2),
        "offset": (False, True),
    },
    traits={
        "strided": lambda given: bool((given["strides"] != 1).any()),
        "least_stride": lambda given: int(given["strides"].min(initial=2**31 - 1)),
    },
    only=lambda op: not (op.options.get("offset") and any(op.options[f"{name}_mask"] for name in _MASKS)),
    version=lambda form: (
        8 if form.offset else 6 if form.ellipsis_mask or form.new_axis_mask else 2 if form.dtype == "int8" else 1
    ),
)
def strided_slice(
    x: Array,
    begin: Array,
    end: Array,
    strides: Array,
    *,
    begin_mask: int,
    end_mask: int,
    shrink_axis_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    offset: bool,
) -> Estimate:
    """As NumPy's indexing. Bit i of each mask is about entry i, and with `offset` an end counts from its beginning."""

    def entry(i: int) -> Any:
        first = None if begin_mask >> i & 1 else int(begin[i])
        last = None if end_mask >> i & 1 else int(end[i]) + (first or 0) * offset
        if ellipsis_mask >> i & 1:
            return ...
        if new_axis_mask >> i & 1:
            return np.newaxis
        return first or 0 if shrink_axis_mask >> i & 1 else slice(first, last, int(strides[i]))

    return exact(x[tuple(map(entry, range(len(begin))))])


@operands(
    shape=([2, 3, 4, 5], [3, 4, 5], [3, 5], [2, 3, 2, 4, 3]),
    order=("reversed", "channels-first", "channels-last", "last-two", "negative", "middle-two"),
)
def _permuted(form: Form) -> list[Operand]:
    first, *rest = axes = [*range(len(form.shape))]
    orders = {
        "reversed": axes[::-1],
        "channels-first": [first, *rest[-1:], *rest[:-1]],
        "channels-last": [first, *rest[1:], *rest[:1]],
        "last-two": [*axes[:-2], *axes[:-3:-1]],
        "middle-two": [*axes[:1], *axes[2:0:-1], *axes[3:]],
        "negative": [-1 - axis for axis in axes],
    }
    return [data(form.shape), given(orders[form.order])]


@moving(_permuted, types=WITH_HALF, version=lambda form: 4 if len(form.shape) > 4 else 2 if form.dtype == "int8" else 1)
def transpose(x: Array, order: Array) -> Estimate:
    return exact(x.transpose(order.tolist()))


@operands(shape=([3, 4], [5], [2, 3, 4]))
def _with_ones(form: Form) -> list[Operand]:
    return [data([1, *form.shape, 1])]


@moving(_with_ones, "SqueezeOptions", options={"squeeze_dims": ([], [0], [-1], [0, -1])}, version=1)
def squeeze(x: Array, *, squeeze_dims: list[int] | None) -> Estimate:
    """With no axes listed, it drops every axis of size 1."""
    return exact(x.squeeze(tuple({axis % x.ndim for axis in squeeze_dims}) if squeeze_dims else None))


@operands(shape=([2, 3, 4], [5], [3, 4], [2, 3, 4, 2]), axis=(0, 1, -1, -2), axis_rank=(0, 1))
def _new_axis(form: Form) -> list[Operand]:
    return [data(form.shape), given([form.axis] if form.axis_rank else form.axis)]


@moving(_new_axis, "ExpandDimsOptions", version=1)
def expand_dims(x: Array, axis: Array) -> Estimate:
    return exact(np.expand_dims(x, axis.item()))


_INDEXED: dict[str, Any] = {
    "shape": _SHAPES,
    "index_type": INDEX_TYPES,
    "feed": ("usual", "last-constant", "first-constant"),
}


@operands(**_INDEXED, indices=([3], [], [2, 3]))
def _picks(form: Form) -> list[Operand]:
    batch = form.shape[: form.batch_dims]
    form.axis = len(batch) if form.axis % len(form.shape) < len(batch) else form.axis
    sizes = [*batch, *form.indices]
    return [
        data(form.shape),
        fed(lambda random: np.asarray(random.randint(form.shape[form.axis], size=sizes), form.index_type)),
    ]


@moving(
    _picks,
    "GatherOptions",
    types=WITH_HALF,
    options={"axis": (0, 1, -1), "batch_dims": (0, 1)},
    version=lambda form: 5 if form.batch_dims else 2 if form.dtype == "int8" else 1,
    traits={"indices_rank": lambda given: given["indices"].ndim},
)
def gather(x: Array, indices: Array, *, axis: int, batch_dims: int) -> Estimate:
    """The first `batch_dims` axes of the two go together."""
    axis, batches = normalize_axis_index(axis, x.ndim), batch_dims + indices.ndim * (batch_dims < 0)
    if (indices < 0).any() or batches > axis:
        raise RejectedError("an index is negative, or the axis is one of the batch's")
    picked = [x[batch].take(indices[batch], axis - batches) for batch in np.ndindex(x.shape[:batches])]
    return exact(np.reshape(picked, (*x.shape[:axis], *indices.shape[batches:], *x.shape[axis + 1 :])))


@operands(**_INDEXED, indices=([3], [2, 3]), depth=(2, 1))
def _points(form: Form) -> list[Operand]:
    sizes = [*form.indices, form.depth]
    return [
        data(form.shape),
        fed(lambda random: random.randint(form.shape[: form.depth], size=sizes).astype(form.index_type)),
    ]


@moving(_points, version=1)
def gather_nd(x: Array, indices: Array) -> Estimate:
    """The last axis of the indices holds a place along the first axes of the input."""
    if (indices < 0).any():
        raise RejectedError("an index is negative")
    return exact(x[tuple(np.moveaxis(indices, -1, 0))])


@operands(shape=([6, 4], [9, 32], [5, 64], [5, 3, 4]), count=(3, 1, 8))
def _table(form: Form) -> list[Operand]:
    if form.types is Scheme.BLOCKWISE_INT4 and len(form.shape) != 2:
        raise ValueError("a blockwise table must have two axes")
    return [whole([form.count], 0, form.shape[0]), weights(form.shape)]


@builtin(
    _table,
    types=(
        *FLOAT,
        Scheme.DYNAMIC_RANGE,
        Scheme.DYNAMIC_RANGE_INT4,
        Scheme.BLOCKWISE_INT4,
        Scheme.WEIGHT_ONLY,
        Scheme.INT8,
        Scheme.UINT8,
    ),
    weights="x",
    scale="kept",
    output_type=lambda form: form.dtype,
    version=1,
)
def embedding_lookup(indices: Array, x: Array, *, op: Operator) -> Estimate:
    """Rows of a table. A quantised table is dequantised if the output is a float."""
    if (indices < 0).any():
        raise RejectedError("an index is negative")
    is_dequantised = op.given[1].steps and not op.outputs[0].dtype.is_narrow
    return rounded(x[indices]) if is_dequantised else exact(x[indices])


@operands(shape=_SHAPES, axes=([-1], [0], [1], [0, 1]))
def _to_reverse(form: Form) -> list[Operand]:
    return [data(form.shape), given(form.axes)]


@moving(_to_reverse, version=lambda form: 3 if form.dtype is DType.INT8 else 1)
def reverse_v2(x: Array, axes: Array) -> Estimate:
    return exact(np.flip(x, tuple(axes.ravel().tolist())))


@operands(shape=([3, 4, 5], [4, 4, 4], [2, 3, 4, 2]), index_type=INDEX_TYPES)
def _sequences(form: Form) -> list[Operand]:
    form.batch_dim = 2 if form.batch_dim == form.seq_dim else form.batch_dim
    lengths = whole([form.shape[form.batch_dim]], 1, form.shape[form.seq_dim] + 1, form.index_type)
    return [data(form.shape), lengths]


@moving(
    _sequences,
    "ReverseSequenceOptions",
    options={"seq_dim": (1, 0, 2), "batch_dim": (0, 1)},
    types=(*PLAIN, Scheme.UINT8, Scheme.INT16),
)
def reverse_sequence(x: Array, lengths: Array, *, seq_dim: int, batch_dim: int) -> Estimate:
    """The first so many elements of each sequence are reversed, and the rest stay."""
    result = x.copy()
    for sequence, length in zip(np.moveaxis(result, (batch_dim, seq_dim), (0, 1)), lengths, strict=True):
        sequence[:length] = sequence[:length][::-1].copy()
    return exact(result)
