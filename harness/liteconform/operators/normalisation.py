"""Normalising along the last axis."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from liteconform.model.graph import Operator
from liteconform.numerics.accuracies import POLYNOMIAL, Estimate, accumulated, approximated
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.operators.common.builtin import FUSED, builtin
from liteconform.operators.common.entry import RejectedError
from liteconform.operators.common.operands import ROWS, Form, Operand, data, operands, rows, wide
from liteconform.operators.common.schemes import FLOAT, QUANTISED, REALS_AND_HALF

_POWERS_TABLE = 2.0**-14
"""TFLite's int16 SOFTMAX reads each power from a table of 15 bits, which goes no lower than exp(-10)."""


@operands(**{**wide.keys, "shape": ROWS})
def _logits(form: Form) -> Sequence[Operand | None]:
    return wide.make(form)


_ROW = {"row_length": lambda given: given["x"].shape[-1]}


def _beta_last(x: Array, *, beta: float) -> Estimate:
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return approximated(beta * powers / powers.sum(axis=-1, keepdims=True), abs(beta) * POLYNOMIAL, 0)


@builtin(
    _logits,
    "SoftmaxOptions",
    options={"beta": (1.0, 0.5, 2.0)},
    types=REALS_AND_HALF,
    scale=(1 / 256, 0),
    bounds=(0, 1),
    traits=_ROW,
    named_quirks={"beta-applied-last": ("`beta` multiplied the output, and not the input", _beta_last)},
)
def softmax(x: Array, *, op: Operator, beta: float) -> Estimate:
    powers = np.exp(beta * (x - x.max(axis=-1, keepdims=True)))
    total = powers.sum(axis=-1, keepdims=True)
    result = approximated(powers / total, POLYNOMIAL, 0)
    if op.given[0].dtype is DType.INT16:  # each power is off, and so is their sum
        result = replace(result, error=result.error + _POWERS_TABLE * (1 + x.shape[-1] * result.value) / total)
    return result


@builtin(_logits, types=QUANTISED, scale=(16 / 256, 255), traits=_ROW)
def log_softmax(x: Array) -> Estimate:
    lowered = x - x.max(axis=-1, keepdims=True)
    value = lowered - np.log(np.exp(lowered).sum(axis=-1, keepdims=True))
    return Estimate(value, 8 + 4 * np.abs(x).max(axis=-1, keepdims=True) + 8 * np.abs(value), POLYNOMIAL)


@builtin(
    rows,
    "L2NormOptions",
    types=QUANTISED,
    scale=(1 / 128, 128),
    bounds=(-1, 1),
    traits=_ROW,
    only=lambda op: op.options.get(FUSED, "NONE") == "NONE",  # TFLite refuses any other
)
def l2_normalization(x: Array) -> Estimate:
    """A row that is shorter than a millionth is divided by that."""
    value = x / np.maximum(np.sqrt(np.square(x).sum(axis=-1, keepdims=True)), 1e-6)
    return replace(accumulated(value, np.abs(value), 8 + x.shape[-1] // 2), error=POLYNOMIAL * np.abs(value))


@operands(shape=([1, 3, 2, 7], [2, 2, 3, 16]))
def _channels(form: Form) -> list[Operand]:
    return [data(form.shape)]


@builtin(
    _channels,
    "LocalResponseNormalizationOptions",
    options={"radius": (2, 1, 5), "bias": (1.0, 2.0), "alpha": (1.0, 0.1), "beta": (0.5, 0.75, 1.0)},
    types=FLOAT,
)
def local_response_normalization(x: Array, *, radius: int, bias: float, alpha: float, beta: float) -> Estimate:
    """`alpha` multiplies the sum of the squares within `radius` channels, and not their mean."""
    if x.ndim != 4:
        raise RejectedError("its input must have four axes")
    channels = np.arange(x.shape[-1])
    squares = np.square(x) @ (np.abs(channels[:, None] - channels) <= radius)
    return approximated(x * (bias + alpha * squares) ** -beta, 0, POLYNOMIAL)
