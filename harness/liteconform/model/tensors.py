"""A tensor as a file declares it, and its constant, which may be stored sparsely."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from liteconform.errors import InputError
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.numerics.quantisation import Quantisation
from liteconform.results import Problem

Arrays: TypeAlias = dict[str, Array]
"""A model's inputs or outputs as users give them: by key, which is the name wherever that tells them apart."""
Values: TypeAlias = dict[int, Array]
"""By tensor index."""


class Unrounded(np.ndarray[Any, Any]):
    """A quantised tensor's steps with their fractions, from a runtime that holds it as real numbers."""


@dataclass(frozen=True, eq=False)
class Tensor:
    index: int
    name: str
    """It may be empty, or another tensor's too."""
    dtype: DType
    shape: tuple[int, ...] | None
    """As declared. None when the file has no list at all."""
    quantisation: Quantisation | None
    """As declared, even on a float tensor, where it means nothing."""
    data: Array | None = None
    """The raw bytes of a constant."""
    signature: tuple[int, ...] = ()
    """Its shape with -1 for each size that is open, if the file gives that."""
    sparsity: Any = None
    is_state: bool = False
    """Whether an operator, such as an LSTM, keeps it from one run to the next."""
    has_rank: bool = False
    """Whether an empty shape is a scalar's for certain. Older exporters never say."""

    @property
    def resizable(self) -> bool:
        return -1 in self.signature

    @property
    def label(self) -> str:
        return self.name or f"tensor {self.index}"

    @property
    def steps(self) -> Quantisation | None:
        """Its quantisation, if it is of a type that has one."""
        return self.quantisation if "int" in self.dtype else None

    def takes(self, shape: Sequence[int]) -> bool:
        """Tell whether it can have this shape: the declared one, or another that differs only in open sizes."""
        if tuple(shape) == (self.shape or ()):
            return True
        pairs = zip(self.signature, shape, strict=False)
        return (
            self.resizable and len(shape) == len(self.signature) and all(size in (-1, given) for size, given in pairs)
        )

    def constant(self) -> Array:
        """Return the values that the file holds or, for an operator's state, the zeros that it starts from."""
        shape = self.shape or ()
        if not (self.dtype.in_numpy or self.dtype.is_packed or self.dtype is DType.BFLOAT16):
            raise InputError(f"{self.label!r} is a constant of the type {self.dtype}, which liteconform can't read")
        if self.is_state and self.data is None:
            return self.stored(np.zeros(shape))
        try:
            stored = self.dtype.unpack(np.empty(0, np.uint8) if self.data is None else self.data)
            if self.sparsity:
                return densify(stored, shape, self.sparsity)
            return (stored[: math.prod(shape)] if self.dtype.is_packed else stored).reshape(shape)
        except (ValueError, IndexError) as error:
            raise InputError(
                f"the model is damaged: {self.label!r} doesn't hold a {self.dtype} {self.shape}"
            ) from error

    def real(self, stored: Array) -> Array:
        """The numbers that stored values of this tensor stand for: in float64, unless they are plain integers."""
        if self.quantisation and (stored.dtype.kind in "iu" or isinstance(stored, Unrounded)):
            return self.quantisation.real(stored)
        return stored.astype(np.float64) if stored.dtype.kind == "f" else stored

    def stored(self, real: Array) -> Array:
        """Return the values of this tensor's type that are nearest to these real numbers."""
        if self.steps and real.dtype.kind == "f":
            return self.steps.quantise(real, self.dtype)
        return np.asarray(real, self.dtype.held_as)

    @np.errstate(all="ignore")
    def unrounded(self, given: Array) -> Array:
        """Real numbers that were given for this tensor as its steps. Any other array, as it is.

        float32's own error is dropped, and so is the last fraction of a step by which a probability can pass the end.
        """
        if not (self.steps and given.dtype == np.float32):
            return given
        steps, ends = self.steps.steps(given), np.iinfo(self.dtype)
        steps = np.where((steps > ends.max) & (steps <= ends.max + 1), ends.max, steps)
        return np.where(np.abs(steps - np.rint(steps)) < 1e-3, np.rint(steps), steps).view(Unrounded)


def by_index(tensors: Sequence[Tensor], arrays: Sequence[Array]) -> Values:
    return {tensor.index: array for tensor, array in zip(tensors, arrays, strict=True)}


def how_declared(declared: Sequence[tuple[int, ...] | None], right: Sequence[tuple[int, ...]]) -> str:
    """The property `declared_shapes`, of an operator's outputs."""
    if [*declared] == [*right]:
        return "right"
    return "wrong" if any(declared) else "absent" if None in declared else "empty"


def form_problems(name: str, actual: Array, expected: Array) -> list[Problem]:
    problems = []
    if actual.shape != expected.shape:
        problems.append(
            Problem.of("shape", "shape", tensor=name, actual=str([*actual.shape]), expected=str([*expected.shape]))
        )
    if actual.dtype != expected.dtype and not isinstance(actual, Unrounded):
        problems.append(
            Problem.of("dtype", "dtype", tensor=name, actual=str(actual.dtype), expected=str(expected.dtype))
        )
    return problems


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
    dense[tuple(where)] = stored[:count] if len(stored) - count < 4 else stored  # a packed type fills its last byte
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
