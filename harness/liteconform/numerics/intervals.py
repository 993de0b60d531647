"""The legal values of a tensor, element by element."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from liteconform.numerics.arrays import Array

_LEAST_FOR_A_BIAS = 16
_BIAS = 0.3
"""In steps. Rounding to the nearest has a mean of 0, four standard errors from this, and truncating one of 0.5."""


@dataclass(frozen=True)
class Interval:
    """In the units that the tensor stores. An element that runs from -inf to inf may hold anything, even NaN."""

    value: Array
    """One legal answer, in the tensor's type and shape."""
    low: Array
    high: Array
    unrounded: Array | None = None
    """Of a quantised result: the exact one, between two steps."""

    @classmethod
    def only(cls, value: Array) -> Self:
        return cls(value, value, value)

    @property
    def free(self) -> Array:
        return np.asarray((self.low == -np.inf) & (self.high == np.inf))

    @np.errstate(all="ignore")
    def holds(self, actual: Array) -> Array:
        """For each element. NaN matches NaN."""
        if np.iscomplexobj(self.value):
            return np.asarray(self._part(np.real).holds(actual.real) & self._part(np.imag).holds(actual.imag))
        within = np.asarray((self.low <= actual) & (actual <= self.high))
        return within if within.all() else np.asarray(within | self.free | (np.isnan(actual) & np.isnan(self.value)))

    @np.errstate(all="ignore")
    def used(self, actual: Array) -> float:
        """The largest share of its allowance that an element takes. It is over 1 just where one isn't legal."""
        if np.iscomplexobj(self.value):
            return max(self._part(part).used(part(actual)) for part in (np.real, np.imag))
        legal = self.holds(actual)
        if self.low is self.high and legal.all():
            return 0.0
        centre = np.asarray(self.value if self.unrounded is None else self.unrounded, np.float64)
        error = actual - centre
        below, above, right = centre - self.low, self.high - centre, legal.all()
        room = np.maximum(below, above) if right else np.where(error < 0, below, above)  # a clamp may cut one side
        shares = np.abs(error) / (room if self.value.dtype.kind == "f" else np.maximum(room, 1))  # at least a step
        if right:
            return min(float(np.fmax.reduce(shares, None, initial=0)), 1.0)
        return max(float(np.nan_to_num(shares[~legal], nan=np.inf, posinf=np.inf).max()), 1.01)

    def bias(self, actual: Array) -> float | None:
        """The mean error in steps, if legal roundings fall all to one side, or all towards zero."""
        if self.unrounded is None:
            return None
        fraction = self.unrounded % 1  # a whole number has no side, and a half may fairly go to either
        between = (np.abs(fraction - 0.5) > 0.01) & (np.abs(fraction - 0.5) < 0.49)
        exact = self.unrounded[between]
        errors = actual[between] - exact
        if len(np.unique(exact[:4096])) < _LEAST_FOR_A_BIAS:
            return None
        return next((float(e.mean()) for e in (errors, errors * np.sign(exact)) if abs(e.mean()) > _BIAS), None)

    def _part(self, part: Callable[[Array], Array]) -> "Interval":
        """Return the legal real or imaginary parts of a complex tensor."""
        return Interval(part(self.value), part(self.low), part(self.high))

    def hull(self, other: "Interval") -> "Interval":
        """All that lies between the two, around this one's value."""
        return Interval(self.value, np.minimum(self.low, other.low), np.maximum(self.high, other.high))
