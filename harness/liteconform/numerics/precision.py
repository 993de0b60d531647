"""The precision in which a runtime was asked to compute. As with `decimal`, it is set for a block of code."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from enum import StrEnum

import numpy as np

from liteconform.numerics.arrays import Array


class Precision(StrEnum):
    SINGLE = "single"
    HALF = "half"
    BFLOAT16 = "bfloat16"
    """It has the range of float32 and 8 significant bits. Processors add up its products in float32."""

    @property
    def is_reduced(self) -> bool:
        return self != Precision.SINGLE

    @property
    def unit(self) -> float:
        """The unit of rounding."""
        return 2.0 ** -{"single": 24, "half": 11, "bfloat16": 8}[self]

    @property
    def largest(self) -> float:
        return float(np.finfo(np.float16 if self == Precision.HALF else np.float32).max)

    @property
    def tiny(self) -> float:
        """The smallest number that isn't subnormal."""
        return float(np.finfo(np.float16 if self == Precision.HALF else np.float32).tiny)

    def share(self, single: float, half: float) -> float:
        """Choose between two allowances. That of bfloat16 is only four times half's, since its sums lose nothing."""
        return {"single": single, "half": half, "bfloat16": 4 * half}[self]

    @np.errstate(over="ignore")
    def rounded(self, values: Array) -> Array:
        """Return the nearest floats that this precision has, in the type of those that were given."""
        if self != Precision.BFLOAT16:
            return values.astype(np.float16 if self == Precision.HALF else np.float32).astype(values.dtype)
        fraction, exponent = np.frexp(values)
        return np.asarray(np.ldexp(np.rint(fraction * 256) / 256, exponent), values.dtype)


_IN_USE = ContextVar("precision", default=Precision.SINGLE)


@contextlib.contextmanager
def computing_in(precision: Precision) -> Iterator[None]:
    token = _IN_USE.set(precision)
    try:
        yield
    finally:
        _IN_USE.reset(token)


def precision_in_use() -> Precision:
    return _IN_USE.get()
