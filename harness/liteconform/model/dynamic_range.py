"""Operators with float activations and int8 weights, whose kernels quantise each input on the fly."""

import numpy as np

from liteconform.model.graph import Operator
from liteconform.numerics.arrays import Array


def real_weights(op: Operator) -> Array | None:
    """The weights in float32, if it is such an operator."""
    given, weights = (*op.inputs, None, None)[:2]
    if op.name not in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED") or not (given and weights):
        return None
    if (given.dtype, weights.dtype) != ("float32", "int8") or weights.data is None:
        return None
    return weights.real(weights.constant()).astype(np.float32)


def rounding_bound(op: Operator, given: Array) -> float:
    """The most that an output can move when each input value is rounded to 8 bits; 0 for any other operator."""
    weights = real_weights(op)
    if weights is None:
        return 0.0
    by_output = np.moveaxis(np.abs(weights), -1 if op.name == "DEPTHWISE_CONV_2D" else 0, 0)
    return float(np.abs(given).max(initial=0) / 127 / 2 * by_output.reshape(len(by_output), -1).sum(axis=1).max())
