"""Affine quantisation, for a whole tensor, for each of its channels, or for each block of its rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType


@dataclass(frozen=True)
class Quantisation:
    """real = (stored - zero point) * scale, with one pair for the tensor or one for each index along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0
    block: int = 0
    """If it is over 0, there is instead a pair for each run of this many values along the last axis."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "scales", tuple(np.array(self.scales, np.float32).tolist()))  # as a file holds them

    @classmethod
    def of(cls, scale: float, zero_point: int) -> Self:
        return cls((scale,), (zero_point,))

    @classmethod
    def covering(cls, values: Array, dtype: str) -> Self:
        """Return parameters whose steps span the values and zero, rounded so that they are the same on any machine.

        int16 has no zero point, as TFLite prescribes.
        """
        low, high = min(float(values.min()), 0.0), max(float(values.max()), 0.0)
        if dtype == DType.INT16:
            return cls.of(float(f"{max(high, -low) / 32_500 or 1.0:.3g}"), 0)
        scale = float(f"{(high - low) / 250 or 1.0:.3g}")
        return cls.of(scale, int(np.iinfo(dtype).min + np.ceil(-low / scale)))

    @property
    def per_channel(self) -> bool:
        return len(self.scales) > 1

    @property
    def scale(self) -> float:
        """The first, which is the only one unless it is per channel."""
        return self.scales[0]

    @property
    def zero_point(self) -> int:
        return self.zero_points[0]

    def steps(self, real: Array) -> Array:
        """Where real values lie among the stored ones, neither rounded nor saturated."""
        scale, zero_point = self._along(np.shape(real))
        return np.asarray(np.asarray(real, np.float64) / scale + zero_point)

    def real(self, stored: Array) -> Array:
        """In float64, which holds it exactly."""
        scale, zero_point = self._along(stored.shape)
        return np.asarray((stored.astype(np.float64) - zero_point) * scale)

    def quantise(self, real: Array, dtype: str) -> Array:
        scale, zero_point = self._along(np.shape(real))
        steps = np.rint(np.asarray(real, np.float64) / scale) + zero_point
        return np.asarray(np.clip(steps, *DType(dtype).limits), DType(dtype).held_as)

    def dequantise(self, stored: Array) -> Array:
        return self.real(stored).astype(np.float32)

    def _along(self, sizes: tuple[int, ...]) -> tuple[Array, Array]:
        if self.block:
            scales, zero_points = (np.reshape(each, (*sizes[:-1], -1)) for each in (self.scales, self.zero_points))
            return scales.repeat(self.block, -1), zero_points.repeat(self.block, -1)
        # Old converters gave a depthwise bias the axis of its weights, which a vector doesn't have.
        shape = [-1 if axis == min(self.axis, len(sizes) - 1) else 1 for axis in range(len(sizes))]
        return np.reshape(self.scales, shape), np.reshape(self.zero_points, shape)
