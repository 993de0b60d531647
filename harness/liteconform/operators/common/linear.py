"""The accuracy of a sum of products, which convolutions and matrix products share."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from liteconform.model.graph import Operator
from liteconform.numerics.accuracies import Estimate, accumulated, dynamic_range
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType

_FEW = 4
"""Different weights. With no more than this, as in an average or a blur, the products may all be equal."""
_WINOGRAD = 32
"""In units of rounding of the largest sum that a tile could give. F(6, 3) transforms by factors up to 32."""
_SHORT_MULTIPLIER = 2.0**-15
"""TFLite rescales a 64-bit sum by a multiplier that it has rounded to 16 bits, and so by up to this share too much."""


def weighted_sum(
    apply: Callable[[Array, Array], Array],
    x: Array,
    weights: Array,
    bias: Array | None,
    op: Operator,
    winograd: bool = False,
) -> Estimate:
    """`apply` is linear in each of its two arguments. Channels come last in what it gives."""
    offset, sizes = 0 if bias is None else bias, np.abs(weights)
    value, magnitude = apply(x, weights) + offset, apply(np.abs(x), sizes) + np.abs(offset)
    varied = len(np.unique(weights.flat[:256])) > _FEW
    result = accumulated(value, magnitude, weights.size // max(value.shape[-1], 1) + 1, varied=varied)
    if winograd:  # which mixes the pixels of a tile, so that an output's error follows its neighbours' terms too
        result = replace(
            result,
            roundoff=result.roundoff + _WINOGRAD * magnitude.max(axis=(*range(1, value.ndim - 1),), keepdims=True),
        )
    if op.outputs[:1] and op.outputs[0].dtype == "float32" and op.given[1].steps:
        result = dynamic_range(result, x, apply(np.ones_like(x), sizes))
    if op.outputs[:1] and op.outputs[0].dtype is DType.INT16:
        result = replace(result, error=_SHORT_MULTIPLIER * np.abs(value))
    return result


PAIRS_SATURATE = "each two neighbouring products of 8-bit numbers were added in 16 bits, which saturate"


def lost_in_pairs(x: Array, weights: Array, op: Operator) -> Array:
    """What that adds to `x @ weights.T`.

    Without VNNI, x86 kernels do it to an int8 input that they have shifted to uint8.
    """
    given, kernel = op.given[0].steps, op.given[1].steps
    lost = np.zeros((*x.shape[:-1], len(weights)))
    if not (given and kernel and op.given[0].dtype == "int8"):
        return lost
    scales = np.broadcast_to(kernel.scales, len(weights))
    unsigned, signed = np.rint(given.steps(x)) + 128, np.rint(weights / scales[:, None])
    for first in range(0, weights.shape[1] - 1, 2):
        pair = slice(first, first + 2)
        large = np.abs(signed[:, pair].sum(axis=1)) > 128
        sums = unsigned[..., pair] @ signed[large, pair].T
        lost[..., large] += sums.clip(-(2**15), 2**15 - 1) - sums
    return np.asarray(lost * given.scale * scales)
