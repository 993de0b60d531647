"""Sparse constants, which are stored one level of their traversal at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from liteconform.numerics.arrays import Array


def densify(stored: Array, shape: Sequence[int], sparsity: Any) -> Array:
    """The levels are the tensor's axes and then those inside a block, in the traversal's order."""
    coordinates: list[Array] = []
    count = 1
    for level in sparsity.dimMetadata:
        if level.format == schema.DimensionType.DENSE:
            children, indices = np.full(count, level.denseSize), np.tile(np.arange(level.denseSize), count)
        else:
            children = np.diff(np.asarray(level.arraySegments.values, int))
            indices = np.asarray([] if level.arrayIndices.values is None else level.arrayIndices.values, int)
        coordinates, count = [*(each.repeat(children) for each in coordinates), indices], len(indices)
    order = [*map(int, sparsity.traversalOrder)]
    where = [coordinates[order.index(axis)] for axis in range(len(shape))]
    for block, axis in enumerate(() if sparsity.blockMap is None else sparsity.blockMap):
        level = order.index(len(shape) + block)
        where[axis] = where[axis] * sparsity.dimMetadata[level].denseSize + coordinates[level]
    dense = np.zeros(shape, stored.dtype)
    dense[tuple(where)] = stored
    return dense


def sparsify(dense: Array) -> tuple[Array, Any]:
    """The values that aren't zero, and their layout: every axis in full but the last, as converters write it."""
    rows, vector = dense.reshape(-1, dense.shape[-1]) != 0, schema.SparseIndexVector.Int32Vector
    starts, columns = [0, *rows.sum(axis=1).cumsum().tolist()], rows.nonzero()[1].tolist()
    last = schema.DimensionMetadataT(
        schema.DimensionType.SPARSE_CSR, 0, vector, schema.Int32VectorT(starts), vector, schema.Int32VectorT(columns)
    )
    levels = [*(schema.DimensionMetadataT(denseSize=size) for size in dense.shape[:-1]), last]
    return dense[dense != 0], schema.SparsityParametersT([*range(dense.ndim)], None, levels)
