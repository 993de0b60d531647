"""Affine quantisation, for a whole tensor or for each of its channels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from liteconform.numerics.arrays import Array


@dataclass(frozen=True)
class Quantisation:
    """real = (stored - zero point) * scale, with one pair for the tensor or one for each index along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "scales", tuple(np.array(self.scales, np.float32).tolist()))  # as a file holds them

    @classmethod
    def of(cls, scale: float, zero_point: int) -> Self:
        return cls((scale,), (zero_point,))

    @classmethod
    def covering(cls, values: Array, dtype: str) -> Self:
        """Parameters whose 256 steps span the values and zero, rounded so that they are the same on any machine."""
        low, high = min(float(values.min()), 0.0), max(float(values.max()), 0.0)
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
        scale, zero_point = self._along(np.ndim(real))
        return np.asarray(np.asarray(real, np.float64) / scale + zero_point)

    def real(self, stored: Array) -> Array:
        """In float64, which holds it exactly."""
        scale, zero_point = self._along(stored.ndim)
        return np.asarray((stored.astype(np.float64) - zero_point) * scale)

    def quantise(self, real: Array, dtype: str) -> Array:
        limits, (scale, zero_point) = np.iinfo(dtype), self._along(np.ndim(real))
        steps = np.rint(np.asarray(real, np.float64) / scale) + zero_point
        return np.asarray(np.clip(steps, limits.min, limits.max), dtype)

    def dequantise(self, stored: Array) -> Array:
        return self.real(stored).astype(np.float32)

    def _along(self, rank: int) -> tuple[Array, Array]:
        # Old converters gave a depthwise bias the axis of its weights, which a vector doesn't have.
        shape = [-1 if axis == min(self.axis, rank - 1) else 1 for axis in range(rank)]
        return np.reshape(self.scales, shape), np.reshape(self.zero_points, shape)
