"""Tensor types and quantisation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from liteconform.errors import InputError
from liteconform.results import Problem

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]
"""Values by tensor name."""


@dataclass(frozen=True)
class Quantisation:
    """Per-tensor affine quantisation: real = (q - zero_point) * scale."""

    scale: float
    zero_point: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "scale", float(np.float32(self.scale)))  # as the file holds it

    @classmethod
    def covering(cls, values: Array, dtype: str) -> Self:
        """Parameters whose 256 steps span the values and zero, rounded so that they are the same on any machine."""
        low, high = min(float(values.min()), 0.0), max(float(values.max()), 0.0)
        scale = float(f"{(high - low) / 250 or 1.0:.3g}")
        return cls(scale, int(np.iinfo(dtype).min + np.ceil(-low / scale)))

    def quantise(self, real: Array, dtype: str) -> Array:
        limits = np.iinfo(dtype)
        steps = np.rint(np.asarray(real, np.float64) / self.scale) + self.zero_point
        return np.asarray(np.clip(steps, limits.min, limits.max), dtype)

    def dequantise(self, stored: Array) -> Array:
        return ((stored.astype(np.float64) - self.zero_point) * self.scale).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Tensor:
    index: int
    name: str
    dtype: str
    shape: tuple[int, ...] | None
    """As declared. None when the file has no list at all."""
    quantisation: Quantisation | None
    data: Array | None
    """The raw bytes of a constant."""
    resizable: bool = False
    """Whether its shape's signature leaves a size open."""

    def constant(self) -> Array:
        """An empty constant has no buffer at all."""
        try:
            return (np.empty(0, self.dtype) if self.data is None else self.data.view(self.dtype)).reshape(
                self.shape or ()
            )
        except (TypeError, ValueError) as error:
            raise InputError(f"the model is damaged: {self.name!r} doesn't hold a {self.dtype} {self.shape}") from error

    def real(self, stored: Array) -> Array:
        """The real numbers that stored values of this tensor stand for."""
        if self.quantisation and stored.dtype.kind in "iu":
            return self.quantisation.dequantise(stored)
        return stored


def how_declared(declared: Sequence[tuple[int, ...] | None], right: Sequence[tuple[int, ...]]) -> str:
    """The property `declared_shapes`, of an operator's outputs."""
    if [*declared] == [*right]:
        return "right"
    return "wrong" if any(declared) else "absent" if None in declared else "empty"


def form_problems(name: str, actual: Array, expected: Array) -> list[Problem]:
    problems = []
    if actual.shape != expected.shape:
        problems.append(Problem("shape", f"{name} is {list(actual.shape)}, expected {list(expected.shape)}"))
    if actual.dtype != expected.dtype:
        problems.append(Problem("dtype", f"{name} is {actual.dtype}, expected {expected.dtype}"))
    return problems
