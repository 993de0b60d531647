"""Moving a picture's blocks of pixels to its channels or its batch, and back."""

import math
from functools import partial
from typing import Any

import numpy as np

from liteconform.numerics.accuracies import Estimate, exact
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.operators.common.builtin import moving
from liteconform.operators.common.operands import Form, Operand, data, given, operands
from liteconform.operators.common.schemes import NUMBERS

_by_blocks = partial(moving, options={"block_size": (2, 3)}, types=NUMBERS)


@operands(shape=([1, 2, 3, 2], [2, 3, 2, 1], [1, 2, 2, 5]))
def _deep(form: Form) -> list[Operand]:
    return [data([*form.shape[:3], form.shape[3] * form.block_size**2])]


@operands(**_deep.keys)
def _wide(form: Form) -> list[Operand]:
    return [data([size * (form.block_size if axis in (1, 2) else 1) for axis, size in enumerate(form.shape)])]


@_by_blocks(_deep, "DepthToSpaceOptions")
def depth_to_space(x: Array, *, block_size: int) -> Estimate:
    """The channels run through a block's rows, then its columns, then the output's channels."""
    batch, height, width, _ = x.shape
    blocks = x.reshape(batch, height, width, block_size, block_size, -1).swapaxes(2, 3)
    return exact(blocks.reshape(batch, height * block_size, width * block_size, -1))


@_by_blocks(_wide, "SpaceToDepthOptions")
def space_to_depth(x: Array, *, block_size: int) -> Estimate:
    batch, height, width, channels = x.shape
    blocks = x.reshape(batch, height // block_size, block_size, width // block_size, block_size, channels)
    return exact(blocks.swapaxes(2, 3).reshape(batch, height // block_size, width // block_size, -1))


_MOSAICS: dict[str, Any] = {
    "shape": ([1, 2, 3, 2], [2, 3, 2, 3], [2, 3, 4]),
    "block": ([2, 2], [2, 3], [3, 1]),
    "edges": (False, True),
}


def _block_and_edges(form: Form) -> tuple[list[int], list[list[int]]]:
    block = form.block[: len(form.shape) - 2]
    return block, [[axis % 2, 1 - axis % 2] if form.edges else [0, 0] for axis in range(len(block))]


@operands(**_MOSAICS)
def _to_spread(form: Form) -> list[Operand]:
    (batch, *sides, channels), (block, edges) = form.shape, _block_and_edges(form)
    sizes = [side * step - sum(edge) for side, step, edge in zip(sides, block, edges, strict=True)]
    return [data([batch, *sizes, channels]), given(block), given(edges)]


@operands(**_MOSAICS)
def _to_gather(form: Form) -> list[Operand]:
    block, edges = _block_and_edges(form)
    return [data([form.shape[0] * math.prod(block), *form.shape[1:]]), given(block), given(edges)]


def _mosaic_version(form: Form) -> int:
    return 4 if form.dtype is DType.INT16 else 3 if len(form.shape) != 4 else 2 if form.dtype is DType.INT8 else 1


@moving(_to_spread, version=_mosaic_version)
def space_to_batch_nd(x: Array, block: Array, paddings: Array) -> Estimate:
    """The batch runs through the places in a block, and then through the input's batch."""
    padded, count = np.pad(x, [(0, 0), *paddings, (0, 0)]), len(block)
    sides = np.array(padded.shape[1:-1]) // block
    split = padded.reshape(len(x), *np.stack([sides, block], 1).ravel(), x.shape[-1])
    order = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), -1]
    return exact(split.transpose(order).reshape(-1, *sides, x.shape[-1]))


@moving(_to_gather, version=_mosaic_version)
def batch_to_space_nd(x: Array, block: Array, crops: Array) -> Estimate:
    count, sizes = len(block), np.multiply(x.shape[1:-1], block)
    order = [count, *(axis for place in range(count) for axis in (count + 1 + place, place)), -1]
    joined = x.reshape(*block, -1, *x.shape[1:]).transpose(order).reshape(-1, *sizes, x.shape[-1])
    return exact(joined[:, *map(slice, crops[:, 0], sizes - crops[:, 1])])
