"""The accuracy of a sum of products, which convolutions and matrix products share."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from liteconform.model.graph import Operator
from liteconform.numerics.accuracies import Estimate, accumulated, dynamic_range
from liteconform.numerics.arrays import Array
from liteconform.numerics.quantisation import Quantisation

WEIGHTED = ("float32", "int8-per-channel", "int8", "uint8", "float16-weights", "dynamic-range")
_FEW = 4
"""Different weights. With no more than this, as in an average or a blur, the products may all be equal."""
_WINOGRAD = 32
"""In units of rounding of the largest sum that a tile could give. F(6, 3) transforms by factors up to 32."""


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
        result = replace(result, roundoff=result.roundoff + _WINOGRAD * magnitude.max(axis=(1, 2), keepdims=True))
    if op.outputs[:1] and op.outputs[0].dtype == "float32" and op.given[1].steps:
        result = dynamic_range(result, x, apply(np.ones_like(x), sizes))
    return result


def symmetric_steps(weights: Array, axis: int | None, least: float = 0) -> Quantisation:
    """Fit int8 steps to weights, with no zero point and a scale of at least `least` for each channel along `axis`."""
    scales = np.ravel(np.abs(weights).max(axis=tuple(each for each in range(weights.ndim) if each != axis)) / 127)
    return Quantisation((*scales.clip(least),), (0,) * len(scales), axis if axis and len(scales) > 1 else 0)


def bias_steps(data: Quantisation, weights: Quantisation) -> Quantisation:
    """Return the quantisation that TFLite prescribes for a bias."""
    return Quantisation(tuple(data.scale * scale for scale in weights.scales), (0,) * len(weights.scales))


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
