"""Activations."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from liteconform.model.graph import Operator
from liteconform.numerics.accuracies import POLYNOMIAL, Estimate, accumulated, approximated, exact, rounded
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.operators.common.builtin import builtin
from liteconform.operators.common.curves import from_a_table
from liteconform.operators.common.operands import Form, Operand, data, operands, single, weights, wide
from liteconform.operators.common.schemes import FLOAT, QUANTISED, REALS_AND_HALF, Scheme

_pointwise = partial(builtin, pointwise=True)
_SIGMOID_TABLE = 2.0**-12
"""TFLite's int16 LOGISTIC reads a table or, in the optimised kernels, computes with 12 fractional bits."""


@_pointwise(wide)
def relu(x: Array) -> Estimate:
    return exact(x).clamped(0, math.inf)


def _steps_clamped(x: Array, *, op: Operator) -> Estimate:
    given, wanted = op.given[0].steps, op.outputs[0].steps
    if not (given and wanted):
        return exact(x).clamped(0, 6)
    return exact(wanted.real(given.steps(x).clip(given.zero_point, given.zero_point + round(6 / given.scale))))


@_pointwise(wide, named_quirks={"steps-clamped": ("the stored integers were not rescaled", _steps_clamped)})
def relu6(x: Array) -> Estimate:
    return exact(x).clamped(0, 6)


@_pointwise(single, types=QUANTISED, version=1)
def relu_n1_to_1(x: Array) -> Estimate:
    return exact(x).clamped(-1, 1)


@_pointwise(single, types=QUANTISED, version=1, bounds=(0, 1))
def relu_0_to_1(x: Array) -> Estimate:
    return exact(x).clamped(0, 1)


def _alpha_capped(x: Array, *, alpha: float) -> Estimate:
    return rounded(np.where(x > 0, x, x * min(alpha, 1)))


@_pointwise(
    single,
    "LeakyReluOptions",
    options={"alpha": (0.25, 0.1, 0.0, 1.5)},
    version=1,
    named_quirks={"alpha-capped": ("an `alpha` over 1 were 1", _alpha_capped)},
)
def leaky_relu(x: Array, *, alpha: float) -> Estimate:
    return rounded(np.where(x > 0, x, x * alpha))


@operands(
    shape=([1, 4, 5, 3], [2, 3, 5], [3, 7]),
    slopes=("channels", "last-axis", "one", "each"),
    feed=("usual", "run-time"),
)
def _slopes(form: Form) -> list[Operand]:
    _, *inner, channels = form.shape
    shapes = {
        "channels": [1] * len(inner) + [channels],
        "last-axis": [channels],
        "one": [1],
        "each": [*inner, channels],
    }
    slopes = weights(shapes[form.slopes])
    return [data(form.shape), slopes.stored_as(DType.INT8, 0.008) if form.dtype is DType.INT16 else slopes]


@builtin(_slopes, version=1, traits={"alpha_rank": lambda given: given["alpha"].ndim})
def prelu(x: Array, alpha: Array) -> Estimate:
    return rounded(np.where(x >= 0, x, x * alpha))


@_pointwise(wide, types=QUANTISED, version=1)
def hard_swish(x: Array) -> Estimate:
    return accumulated(x * np.clip(x + 3, 0, 6) / 6, np.abs(x))


def _sigmoid(function: Callable[[Array], Array], x: Array, op: Operator, span: int) -> Estimate:
    """Return a function that rises through a range of this `span`."""
    steps = op.given[0].steps
    if not (steps and op.given[0].dtype is DType.INT16):
        return approximated(function(x), POLYNOMIAL, 0)
    # TFLite takes a scale that is within a thousandth of an octave of a power of two for that power.
    slip = round(math.log2(steps.scale)) - math.log2(steps.scale)
    misread = function(x * 2**slip) if abs(slip) < 1e-3 else function(x)
    return replace(rounded(function(x)), error=span * _SIGMOID_TABLE + np.abs(misread - function(x)))


@_pointwise(wide, types=REALS_AND_HALF, scale=(1 / 256, 0), bounds=(0, 1))
def logistic(x: Array, *, op: Operator) -> Estimate:
    return _sigmoid(lambda x: 1 / (1 + np.exp(-x)), x, op, 1)


@_pointwise(wide, types=REALS_AND_HALF, scale=(1 / 128, 128), bounds=(-1, 1))
def tanh(x: Array, *, op: Operator) -> Estimate:
    return _sigmoid(np.tanh, x, op, 2)


@_pointwise(wide, types=(*FLOAT, Scheme.INT8), version=1)
def elu(x: Array) -> Estimate:
    return approximated(np.where(x > 0, x, np.expm1(x)), POLYNOMIAL, 0)


_erf = np.vectorize(math.erf, [np.float64])


@builtin(wide, "GeluOptions", options={"approximate": (False, True)}, types=REALS_AND_HALF)
def gelu(x: Array, *, op: Operator, approximate: bool) -> Estimate:
    """The input times the share of a normal distribution below it. The two forms differ by up to 0.00047."""

    def curve(x: Array) -> Array:
        twice = np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)) if approximate else _erf(x / math.sqrt(2))
        return np.asarray(x * (1 + twice) / 2)

    result = replace(accumulated(curve(x), np.abs(x)), error=POLYNOMIAL * np.abs(x) / 2)
    return from_a_table(result, curve, x, op)
