"""Joining tensors, and taking them apart."""

from collections.abc import Sequence

import numpy as np

from liteconform.numerics.accuracies import Estimate, exact
from liteconform.numerics.arrays import Array
from liteconform.operators.common.builtin import builtin, moving
from liteconform.operators.common.entry import RejectedError
from liteconform.operators.common.operands import INDEX_TYPES, Form, Operand, data, given, operands
from liteconform.operators.common.schemes import WITH_HALF

_SHAPES = ([2, 3, 4], [1, 3, 4, 5], [3, 5])
_AXES = (0, 1, -1, -2)


def _resized(shape: Sequence[int], axis: int, size: int) -> list[int]:
    resized = [*shape]
    resized[axis] = size
    return resized


@operands(shape=_SHAPES, count=(2, 3, 1), scales=("shared", "own"), feed=("usual", "last-constant"))
def _parts(form: Form) -> list[Operand]:
    """Only TFLite's uint8 kernel can rescale."""
    form.scales = form.scales if form.dtype == "uint8" else "shared"
    sizes = (form.shape[form.axis] + place for place in range(form.count))
    return [data(_resized(form.shape, form.axis, size), -3 - place, 5 - place) for place, size in enumerate(sizes)]


@builtin(
    _parts,
    "ConcatenationOptions",
    options={"axis": _AXES},
    types=WITH_HALF,
    scale="shared",
    only=lambda op: op.options.get("fused_activation_function", "NONE") == "NONE",  # TFLite refuses any other
)
def concatenation(*parts: Array, axis: int) -> Estimate:
    return exact(np.concatenate(parts, axis))


@operands(shape=([3, 4], [2, 3, 4], [1, 2, 3, 2]), count=(2, 3, 1), feed=("usual", "last-constant"))
def _alike(form: Form) -> list[Operand]:
    return [data(form.shape)] * int(form.count)


@moving(_alike, "PackOptions", options={"axis": _AXES}, idle=lambda form: {"values_count": form.count})
def pack(*parts: Array, axis: int) -> Estimate:
    return exact(np.stack(parts, axis))


@operands(shape=_SHAPES, count=(2, 3, 1))
def _stack(form: Form) -> list[Operand]:
    return [data(_resized(form.shape, form.axis, form.count))]


@moving(
    _stack,
    "UnpackOptions",
    options={"axis": _AXES},
    idle=lambda form: {"num": form.count},
    version=lambda form: 2 if "int8" in form.dtype else 1,
)
def unpack(x: Array, *, axis: int) -> list[Estimate]:
    return [*map(exact, np.moveaxis(x, axis, 0))]


@operands(shape=_SHAPES, axis=_AXES)
def _even(form: Form) -> list[Operand]:
    return [given(form.axis), data(_resized(form.shape, form.axis, form.shape[form.axis] * form.num_splits))]


@moving(
    _even,
    "SplitOptions",
    options={"num_splits": (2, 3, 1)},
    version=lambda form: {"int8": 2, "int32": 3}.get(form.dtype, 1),
)
def split(axis: Array, x: Array, *, num_splits: int) -> list[Estimate]:
    return [*map(exact, np.split(x, num_splits, axis.item()))]


@operands(shape=_SHAPES, axis=_AXES, sizes=([1, 3], [2, 1, 3], [2, -1], [-1, 1, 1]), index_type=("int32", "int64"))
def _uneven(form: Form) -> list[Operand]:
    total = sum(3 if size < 0 else size for size in form.sizes)
    return [data(_resized(form.shape, form.axis, total)), given(form.sizes, form.index_type), given(form.axis)]


@moving(_uneven, "SplitVOptions", idle=lambda form: {"num_splits": len(form.sizes)})
def split_v(x: Array, sizes: Array, axis: Array) -> list[Estimate]:
    """A size of -1 stands for the rest."""
    total = x.shape[axis.item()]
    ends = np.where(sizes < 0, total - sizes[sizes >= 0].sum(), sizes).cumsum()
    if ends[-1] != total:
        raise RejectedError(f"the sizes {sizes.tolist()} don't add up to {total}")
    return [*map(exact, np.split(x, ends[:-1], axis.item()))]


@operands(shape=([2, 3], [4], [2, 1, 3], [1, 2, 3, 2]), axes=("all", "last", "first"), index_type=("int32", "int64"))
def _tiled(form: Form) -> list[Operand]:
    rank = len(form.shape)
    repeated = {"all": range(rank), "last": [rank - 1], "first": [0]}[form.axes]
    return [data(form.shape), given([2 + axis % 2 if axis in repeated else 1 for axis in range(rank)], form.index_type)]


@moving(_tiled, version=3)
def tile(x: Array, multiples: Array) -> Estimate:
    return exact(np.tile(x, multiples))


@operands(shape=([2, 1, 4], [3, 1], [1], [], [1, 3, 1, 2]), added=(0, 1), index_type=INDEX_TYPES)
def _to_broadcast(form: Form) -> list[Operand]:
    sizes = [3 if size == 1 else size for size in form.shape]
    return [data(form.shape), given([2] * (form.added or not sizes) + sizes, form.index_type)]


@moving(_to_broadcast, version=lambda form: 3 if form.dtype.is_narrow else 2)
def broadcast_to(x: Array, shape: Array) -> Estimate:
    return exact(np.broadcast_to(x, shape.tolist()))
