"""Operators with float activations and int8 weights, whose kernels quantise each input on the fly."""

from typing import Any

import numpy as np

from liteconform.model.graph import Operator
from liteconform.model.tensors import Array


def real_weights(op: Operator, model: Any) -> Array | None:
    """The weights in float32, if it is such an operator. `model` is its graph, unpacked."""
    given, weights = (*op.inputs, None, None)[:2]
    if op.name not in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED") or not (given and weights):
        return None
    if (given.dtype, weights.dtype) != ("float32", "int8") or weights.data is None:
        return None
    steps, stored = model.subgraphs[0].tensors[weights.index].quantization, weights.constant()
    along = [-1 if axis == steps.quantizedDimension else 1 for axis in range(stored.ndim)]
    return np.asarray(stored * np.reshape(steps.scale, along), np.float32)  # they have no zero point


def rounding_bound(op: Operator, model: Any, given: Array) -> float:
    """The most that an output can move when each input value is rounded to 8 bits; 0 for any other operator."""
    weights = real_weights(op, model)
    if weights is None:
        return 0.0
    by_output = np.moveaxis(np.abs(weights), -1 if op.name == "DEPTHWISE_CONV_2D" else 0, 0)
    return float(np.abs(given).max(initial=0) / 127 / 2 * by_output.reshape(len(by_output), -1).sum(axis=1).max())
