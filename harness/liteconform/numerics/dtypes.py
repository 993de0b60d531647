"""The types that a tensor can have."""

from enum import StrEnum, auto
from typing import Any

import numpy as np

from liteconform.numerics.arrays import Array


class DType(StrEnum):
    """A tensor's type. Where NumPy has the type too, this is NumPy's name for it."""

    FLOAT16 = auto()
    FLOAT32 = auto()
    FLOAT64 = auto()
    INT8 = auto()
    INT16 = auto()
    INT32 = auto()
    INT64 = auto()
    UINT8 = auto()
    UINT16 = auto()
    UINT32 = auto()
    UINT64 = auto()
    BOOL = auto()
    COMPLEX64 = auto()
    COMPLEX128 = auto()
    INT2 = auto()
    INT4 = auto()
    UINT4 = auto()
    BFLOAT16 = auto()
    FLOAT8_E4M3FN = auto()
    FLOAT8_E5M2 = auto()
    STRING = auto()
    RESOURCE = auto()
    VARIANT = auto()
    UNKNOWN = auto()
    """A type that is newer than the schema that we read."""

    def __repr__(self) -> str:
        return repr(self.value)

    @classmethod
    def _missing_(cls, value: object) -> "DType":
        return cls.UNKNOWN

    @classmethod
    def of(cls, array: Array) -> "DType":
        return cls(array.dtype.name)

    @property
    def is_packed(self) -> bool:
        """Whether a file holds several of its values in each byte."""
        return self in _PACKED_BITS

    @property
    def in_numpy(self) -> bool:
        """Whether NumPy has this very type, so that a tensor of it can be a model's input or output."""
        return self in _IN_NUMPY

    @property
    def is_narrow(self) -> bool:
        """Whether it is an integer of at most 16 bits, which kernels take to be quantised."""
        return self.is_packed or self in (DType.INT8, DType.UINT8, DType.INT16)

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of an integer type."""
        bits = _PACKED_BITS.get(self) or 8 * np.dtype(self).itemsize
        return (0, 2**bits - 1) if self.startswith("u") else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)

    @property
    def held_as(self) -> np.dtype[Any]:
        """The NumPy type that holds its values. Raises TypeError if there is none."""
        if not (self.in_numpy or self in _WIDENED):
            raise TypeError(f"NumPy has no type for {self}")
        return np.dtype(_WIDENED.get(self, self))

    def unpack(self, data: Array) -> Array:
        """Return the values in a constant's bytes. A packed type may leave spare ones in the last byte."""
        if bits := _PACKED_BITS.get(self):
            highest_first = data[:, None] << np.arange(8 - bits, -1, -bits, dtype=np.uint8)
            return np.asarray(highest_first.view(self.held_as).ravel() >> (8 - bits))
        if self is DType.BFLOAT16:
            return np.asarray(data.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
        return data.view(self.held_as)

    def pack(self, values: Array) -> Array:
        """Return the bytes of a constant. In a packed type, the first value takes the lowest bits."""
        if not (bits := _PACKED_BITS.get(self)):
            return np.frombuffer(values.tobytes(), np.uint8)
        whole_bytes = np.pad(values.ravel().astype(np.uint8), (0, -values.size % (8 // bits))).reshape(-1, 8 // bits)
        return np.asarray(((whole_bytes & 2**bits - 1) << np.arange(0, 8, bits)).sum(axis=1), np.uint8)


_PACKED_BITS = {DType.INT2: 2, DType.INT4: 4, DType.UINT4: 4}
_WIDENED = {DType.INT2: DType.INT8, DType.INT4: DType.INT8, DType.UINT4: DType.UINT8, DType.BFLOAT16: DType.FLOAT32}
_IN_NUMPY = frozenset([*DType][: [*DType].index(DType.INT2)])
