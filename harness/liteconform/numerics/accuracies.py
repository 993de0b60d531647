"""The named accuracies in which every reference is written. docs/operators.md says them in words."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from liteconform.numerics.arrays import Array
from liteconform.numerics.intervals import Interval
from liteconform.numerics.precision import Precision, precision_in_use
from liteconform.numerics.quantisation import Quantisation

SINGLE, HALF = 2.0**-24, 2.0**-11
"""The units of rounding of float32 and float16."""
POLYNOMIAL = 2.0**-14
"""An eighth of float16's rounding: more than a float32 polynomial needs, and less than a drop to half precision."""
_ON_A_STEP = 1e-9
_SEGMENT = 128
"""In int16 steps: the distance between two of the 513 entries in TFLite's tables."""


@dataclass(frozen=True)
class Estimate:
    """A result in real numbers, and how far a correct runtime may lie from it before it is stored."""

    value: Array
    roundoff: Array | float = 0.0
    """An error in units of rounding."""
    error: Array | float = 0.0
    """An error that no precision takes away."""
    steps: float = 0.0
    """For a quantised output, a further error in its steps."""
    limits: tuple[float, float] = (-np.inf, np.inf)
    counted: Array | None = None
    """Where it is false, the element may hold anything."""

    def clamped(self, low: float, high: float) -> "Estimate":
        return replace(self, limits=(low, high))

    @np.errstate(all="ignore")
    def interval(self, dtype: str, quantisation: Quantisation | None = None, unit: float = SINGLE) -> Interval:
        """What a tensor of this type may hold."""
        unit = max(precision_in_use().unit, unit) if precision_in_use().is_reduced else unit
        if np.dtype(dtype).kind == "c":
            real, imaginary = (replace(self, value=part(self.value)).interval("float64") for part in (np.real, np.imag))
            return Interval(self.value.astype(dtype), real.low + 1j * imaginary.low, real.high + 1j * imaginary.high)
        if np.dtype(dtype).kind == "f":
            found = self._as_floats(dtype, max(unit, float(np.finfo(dtype).eps) / 2))
        elif quantisation and self.value.dtype.kind == "f":
            found = self._as_steps(dtype, quantisation, unit)
        else:
            found = Interval.only(np.asarray(self._clamp(self.value)).astype(dtype))
        if self.counted is None:
            return found
        low, high = np.where(self.counted, found.low, -np.inf), np.where(self.counted, found.high, np.inf)
        return Interval(np.where(self.counted, found.value, 0).astype(dtype), low, high)

    def _clamp(self, values: Array) -> Array:
        return values if self.limits == (-np.inf, np.inf) else np.clip(values, *self.limits)

    def _as_floats(self, dtype: str, unit: float) -> Interval:
        value = np.asarray(self._clamp(self.value)).astype(dtype)
        # Many kernels take a subnormal for zero.
        tiny = float(np.finfo(np.float16 if dtype == "float16" else np.float32).tiny)
        if not (np.any(self.roundoff) or np.any(self.error)):
            is_subnormal = (value != 0) & (np.abs(value) < tiny)
            if not is_subnormal.any():
                return Interval.only(value)
            flushed = np.where(is_subnormal, 0, value)
            return Interval(value, np.minimum(value, flushed), np.maximum(value, flushed))
        error = np.where(np.isfinite(self.value), self.roundoff * unit + self.error + tiny, 0)
        low, high = (np.asarray(self._clamp(end)).astype(dtype) for end in (self.value - error, self.value + error))
        return Interval(value, low, high)

    def _as_steps(self, dtype: str, quantisation: Quantisation, unit: float) -> Interval:
        ends = np.iinfo(dtype)

        def place(real: Array) -> Array:
            return np.asarray(quantisation.steps(self._clamp(real)).clip(ends.min, ends.max))

        error = self.roundoff * unit + self.error + self.steps * max(quantisation.scales)
        error = np.where(np.isfinite(self.value), error, 0)  # an infinity saturates
        exact = place(self.value)
        low, high = np.floor(place(self.value - error) + _ON_A_STEP), np.ceil(place(self.value + error) - _ON_A_STEP)
        if (undefined := np.isnan(exact)).any():  # no step stands for NaN, so any will do
            low, high = np.where(undefined, ends.min, low), np.where(undefined, ends.max, high)
            exact = np.where(undefined, place(np.zeros_like(exact)), exact)
        return Interval(np.asarray(np.rint(exact)).astype(dtype), low, high, exact)


def exact(value: Array) -> Estimate:
    """Moving data, comparing, and integer results: that value, or a neighbouring step if it has to be rescaled."""
    return Estimate(np.asarray(value))


def rounded(value: Array, steps: float = 0) -> Estimate:
    """A few operations: either neighbouring step, or in a float a few units of its last place.

    `steps` is only for what LiteRT's own kernels need, and goes with the reason.
    """
    return Estimate(np.asarray(value), 8 * np.abs(value), steps=steps)


def accumulated(value: Array, magnitude: Array, terms: int = 2, steps: float = 0, varied: bool = False) -> Estimate:
    """A sum, in any order. `magnitude` is the sum of its terms' magnitudes, since they may cancel.

    Each addition errs by at most a unit of that. Equal terms, as in a flat part of a picture, all err the same way.
    Where they are `varied`, the errors wander like the root of their number.
    """
    terms = min(terms, 2) if precision_in_use() == Precision.BFLOAT16 else terms
    return Estimate(np.asarray(value), (4 + (min(terms, 4 * terms**0.5) if varied else terms)) * magnitude, steps=steps)


def approximated(value: Array, absolute: float, relative: float, steps: float = 0) -> Estimate:
    """A function that runtimes compute by a polynomial or a table."""
    return replace(rounded(value, steps), error=absolute + relative * np.abs(value))


@np.errstate(all="ignore")
def tabulated(result: Estimate, function: Callable[[Array], Array], x: Array, step: float, ends: Array) -> Estimate:
    """An int16 function, which may be read from a table of the output's steps by linear interpolation.

    `step` is the input's, and `ends` are the least and the greatest number that the output can hold.
    TFLite moves each entry by half the error in the middle of the next segment, and rounds three times. It
    spaces the entries over 65,535 steps and reads them as over 65,536, so the input may be off by one.
    """
    width = _SEGMENT * step
    start = np.floor(x / width + _ON_A_STEP) * width

    def sag(left: Array) -> Array:
        return np.asarray(np.abs((function(left) + function(left + width)) / 2 - function(left + width / 2)))

    first, second = (function(each).clip(*ends) for each in (start, start + width))
    chord = first + (second - first) * (x - start) / width
    error = np.abs(chord - result.value.clip(*ends)) + np.maximum(sag(start), sag(start + width)) / 2
    error += np.abs(function(x - step).clip(*ends) - result.value.clip(*ends))
    error = np.nan_to_num(error, nan=np.inf, posinf=np.inf)
    return replace(result, value=result.value.clip(*ends), error=result.error + error, steps=result.steps + 1)


def stepped(value: Array, doubtful: Array, jump: Array | float = 1.0) -> Estimate:
    """A result that jumps, as a floor does. Where rounding makes the side `doubtful`, either side is legal."""
    return Estimate(np.asarray(value), error=np.where(doubtful, jump, 0))


def dynamic_range(result: Estimate, given: Array, gain: Array) -> Estimate:
    """A float input may be rounded to 8 bits over its whole range. `gain` is the sum of the weights' magnitudes."""
    half_step = float(np.abs(given).max(initial=0)) / 127 / 2
    return replace(result, error=result.error + half_step * gain)


def replayed(result: Estimate, count: int) -> Estimate:
    """A list that was chosen in the answer's own order of ties, of which only the first `count` slots are valid."""
    return replace(result, counted=np.arange(len(result.value)) < count)
