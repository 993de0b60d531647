"""The type of every tensor's values."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def widened(values: Array) -> Array:
    """Return values in double precision. Complex ones stay complex."""
    return np.asarray(values, np.complex128 if np.iscomplexobj(values) else np.float64)
