"""Adding elements around a tensor's own, or between them."""

from functools import partial

import numpy as np

from liteconform.numerics.accuracies import Estimate, exact
from liteconform.numerics.arrays import Array
from liteconform.operators.common.builtin import moving
from liteconform.operators.common.entry import RejectedError
from liteconform.operators.common.operands import INDEX_TYPES, Form, Operand, data, given, operands
from liteconform.operators.common.schemes import NUMBERS, WITH_HALF


@operands(
    shape=([2, 3, 4, 3], [3, 4], [2, 3, 5], [1, 2, 3, 2, 3], [5]),
    axes=("inner", "last", "all", "first"),
    index_type=INDEX_TYPES,
    feed=("usual", "run-time"),
)
def _padded(form: Form) -> list[Operand]:
    rank = len(form.shape)
    padded = {"inner": range(1, rank - 1) or [0], "last": [rank - 1], "all": range(rank), "first": [0]}[form.axes]
    widths = [[axis % 2, 2 - axis % 2] if axis in padded else [0, 0] for axis in range(rank)]
    return [data(form.shape), given(widths, form.index_type)]


@operands(**{**_padded.keys, "feed": ("last-constant", "usual")})
def _padded_with(form: Form) -> list[Operand | None]:
    return [*_padded.make(form), data([], 1, 4)]


_padding = partial(
    moving,
    traits={"padded_axes": lambda given: [*map(str, np.flatnonzero(given["paddings"].any(axis=1)))]},
    textual=("padded_axes",),
)


@_padding(_padded, "PadOptions", types=WITH_HALF)
def pad(x: Array, paddings: Array) -> Estimate:
    """With real zeros, so with a quantised tensor's zero point."""
    return exact(np.pad(x, paddings))


@_padding(
    _padded_with,
    "PadV2Options",
    named_quirks={
        "zeros-for-padding": ("the padding were always 0", lambda x, paddings, value: exact(np.pad(x, paddings)))
    },
)
def padv2(x: Array, paddings: Array, value: Array) -> Estimate:
    return exact(np.pad(x, paddings, constant_values=value.item()))


@_padding(
    _padded,
    "MirrorPadOptions",
    options={"mode": ("REFLECT", "SYMMETRIC")},
    named_quirks={"zeros-for-padding": ("the padding were always 0", lambda x, paddings: exact(np.pad(x, paddings)))},
)
def mirror_pad(x: Array, paddings: Array, *, mode: str) -> Estimate:
    """SYMMETRIC repeats the element at the edge, and REFLECT doesn't."""
    if (paddings.max(axis=1) > np.subtract(x.shape, mode == "REFLECT")).any():
        raise RejectedError("the padding is wider than what it mirrors")
    return exact(np.pad(x, paddings, "reflect" if mode == "REFLECT" else "symmetric"))


@operands(shape=([3, 4], [5], [1, 3, 4, 2]), dilation=(2, 3))
def _spaced(form: Form) -> list[Operand]:
    return [data(form.shape), given([form.dilation - axis % 2 for axis in range(len(form.shape))]), data([], 1, 4)]


@moving(_spaced, types=NUMBERS, version=1)
def dilate(x: Array, dilations: Array, value: Array) -> Estimate:
    result = np.full(np.subtract(x.shape, 1) * dilations + 1, value.item(), x.dtype)
    result[tuple(slice(None, None, step) for step in dilations.tolist())] = x
    return exact(result)
