"""The ways in which exporters store an operator's data and weights. A case's `types` names one."""

from enum import StrEnum
from typing import Literal, NamedTuple, Self

import numpy as np

from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.numerics.quantisation import Quantisation

BLOCK = 32
"""How many weights share a scale in the blockwise models that we build."""


class Weights(NamedTuple):
    dtype: DType
    scales: Literal["none", "tensor", "channel", "block"] = "channel"
    """What each scale is for."""
    dequantised: bool = False
    """Whether a DEQUANTIZE turns them into float32 before the operator reads them."""
    sparse: bool = False


class Scheme(StrEnum):
    """A type for the data and, where they aren't stored in the same way, one for the weights."""

    data: DType
    weights: Weights | None

    def __new__(cls, name: str, data: DType | None = None, weights: Weights | None = None) -> Self:
        scheme = str.__new__(cls, name)
        scheme._value_, scheme.data, scheme.weights = name, data or DType(name), weights
        return scheme

    def __repr__(self) -> str:
        return repr(self.value)

    FLOAT32 = "float32"
    FLOAT16 = "float16"
    INT8 = "int8", DType.INT8, Weights(DType.INT8, "tensor")
    UINT8 = "uint8"
    INT16 = "int16", DType.INT16, Weights(DType.INT8)
    INT32 = "int32"
    INT64 = "int64"
    UINT32 = "uint32"
    BOOL = "bool"
    COMPLEX64 = "complex64"
    INT8_PER_CHANNEL = "int8-per-channel", DType.INT8, Weights(DType.INT8)
    INT8_INT4 = "int8-int4", DType.INT8, Weights(DType.INT4)
    INT16_INT4 = "int16-int4", DType.INT16, Weights(DType.INT4)
    DYNAMIC_RANGE = "dynamic-range", DType.FLOAT32, Weights(DType.INT8)
    DYNAMIC_RANGE_INT4 = "dynamic-range-int4", DType.FLOAT32, Weights(DType.INT4)
    BLOCKWISE_INT4 = "blockwise-int4", DType.FLOAT32, Weights(DType.INT4, "block")
    WEIGHT_ONLY = "weight-only", DType.FLOAT32, Weights(DType.INT8, dequantised=True)
    WEIGHT_ONLY_INT4 = "weight-only-int4", DType.FLOAT32, Weights(DType.INT4, dequantised=True)
    FLOAT16_WEIGHTS = "float16-weights", DType.FLOAT32, Weights(DType.FLOAT16, "none", dequantised=True)
    SPARSE_WEIGHTS = "sparse-weights", DType.FLOAT32, Weights(DType.FLOAT16, "none", dequantised=True, sparse=True)

    @property
    def is_hybrid(self) -> bool:
        """Whether the operator itself reads quantised weights beside float data."""
        return self.data is DType.FLOAT32 and bool(self.weights and not self.weights.dequantised)


FLOAT = (Scheme.FLOAT32,)
QUANTISED = (*FLOAT, Scheme.INT8, Scheme.UINT8)
SIGNED = (*FLOAT, Scheme.INT8, Scheme.INT16)
"""Today's exporters write no uint8 operators, so newer kernels have only these."""
PLAIN = (*FLOAT, Scheme.INT32)
REALS = (*QUANTISED, Scheme.INT16)
REALS_AND_HALF = (*REALS, Scheme.FLOAT16)
NUMBERS = (*QUANTISED, Scheme.INT32)
ALL_NUMBERS = (*NUMBERS, Scheme.INT16)
WITH_HALF = (*ALL_NUMBERS, Scheme.FLOAT16)
WEIGHTED = (*FLOAT, Scheme.INT8_PER_CHANNEL, Scheme.INT8, Scheme.UINT8, Scheme.FLOAT16_WEIGHTS, Scheme.DYNAMIC_RANGE)
WEIGHTED_TODAY = (*WEIGHTED, Scheme.INT16, Scheme.WEIGHT_ONLY)
FOUR_BITS = (Scheme.INT8_INT4, Scheme.INT16_INT4, Scheme.DYNAMIC_RANGE_INT4, Scheme.WEIGHT_ONLY_INT4)


def scheme_name(graph: Graph, data: Tensor, weights: Tensor | None, operands: list[Tensor]) -> str:
    """Return the name of an operator's scheme, or its data's type if it is in none of ours."""

    def sources(tensors: list[Tensor]) -> list[Tensor]:
        found = [tensor for tensor in tensors if tensor not in graph.variable]
        for tensor in found:  # which grows, by what each constant is made from
            found += (each for each in maker.given if each not in found) if (maker := graph.producer(tensor)) else ()
        return found

    if any(tensor.sparsity for tensor in sources(operands)):
        return Scheme.SPARSE_WEIGHTS.value
    if data.dtype is DType.FLOAT32 and any(tensor.dtype is DType.FLOAT16 for tensor in sources(operands)):
        return Scheme.FLOAT16_WEIGHTS.value
    stored = next(
        (tensor for tensor in (weights, *sources([weights] if weights else [])) if tensor and tensor.steps), None
    )
    if stored and stored.steps and stored.dtype.is_narrow:
        is_small = stored.dtype.is_packed
        if data.dtype is DType.FLOAT32 and stored is not weights:
            return (Scheme.WEIGHT_ONLY_INT4 if is_small else Scheme.WEIGHT_ONLY).value
        if data.dtype is DType.FLOAT32 and stored.steps.block:
            return Scheme.BLOCKWISE_INT4.value
        if data.dtype is DType.FLOAT32:
            return (Scheme.DYNAMIC_RANGE_INT4 if is_small else Scheme.DYNAMIC_RANGE).value
        if is_small:
            return f"{data.dtype}-{stored.dtype}"
    steps = (weights or data).steps
    return f"{data.dtype}{'-per-channel' if steps and steps.per_channel and data.dtype is not DType.INT16 else ''}"


def symmetric_steps(weights: Array, axis: int | None, least: float = 0, dtype: DType = DType.INT8) -> Quantisation:
    """Fit steps to weights, with no zero point and a scale of at least `least` for each channel along `axis`."""
    largest = np.abs(weights).max(axis=tuple(each for each in range(weights.ndim) if each != axis))
    scales = np.ravel(largest / dtype.limits[1])
    return Quantisation((*scales.clip(least),), (0,) * len(scales), axis if axis and len(scales) > 1 else 0)


def weight_steps(values: Array, axis: int, stored: Weights) -> Quantisation:
    """Fit steps to the weights of a scheme, whose channels run along `axis`."""
    least = 0.001 / stored.dtype.limits[1]
    if stored.scales != "block":
        return symmetric_steps(values, axis if stored.scales == "channel" else None, least, stored.dtype)
    if values.shape[-1] % BLOCK:
        raise ValueError(f"blockwise weights need a depth that is a multiple of {BLOCK}")
    # The file has them in float16, and kernels in bfloat16, so ai-edge-quantizer keeps to what both can hold.
    fractions, powers = np.frexp(symmetric_steps(values.reshape(-1, BLOCK), 0, least, stored.dtype).scales)
    scales = np.ldexp(np.rint(fractions * 256) / 256, powers)
    return Quantisation(tuple(scales), (0,) * len(scales), block=BLOCK)


def bias_steps(data: Quantisation, weights: Quantisation) -> Quantisation:
    """Return the quantisation that TFLite prescribes for a bias."""
    return Quantisation(tuple(data.scale * scale for scale in weights.scales), (0,) * len(weights.scales))
