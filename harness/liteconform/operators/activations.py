"""Functions of one operand."""

import math
from functools import partial

import numpy as np

from liteconform.model.graph import Operator
from liteconform.numerics.accuracies import Estimate, accumulated, approximated, exact, rounded
from liteconform.numerics.arrays import Array
from liteconform.operators.common.builtin import builtin
from liteconform.operators.common.operands import (
    SHAPES,
    Form,
    Operand,
    data,
    operands,
    single,
    weights,
)

_pointwise = partial(builtin, pointwise=True)
_ERROR = 2.0**-14
"""An eighth of float16's rounding: more than a float32 polynomial needs, and less than a drop to half precision."""
_PROBABILITY = (1 / 256, 0)


@operands(shape=SHAPES, spread=(8, 1, 40))
def _wide(form: Form) -> list[Operand]:
    return [data(form.shape, -0.7 * form.spread, form.spread)]


@operands(shape=SHAPES)
def _positive(form: Form) -> list[Operand]:
    return [data(form.shape, 0.3, 20)]


@_pointwise(_wide)
def relu(x: Array) -> Estimate:
    return exact(x).clamped(0, math.inf)


def _steps_clamped(x: Array, *, op: Operator) -> Estimate:
    given, wanted = op.given[0].steps, op.outputs[0].steps
    if not (given and wanted):
        return exact(x).clamped(0, 6)
    return exact(wanted.real(given.steps(x).clip(given.zero_point, given.zero_point + round(6 / given.scale))))


@_pointwise(_wide, named_quirks={"steps-clamped": ("the input's steps were clamped, and not rescaled", _steps_clamped)})
def relu6(x: Array) -> Estimate:
    return exact(x).clamped(0, 6)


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
    return [data(form.shape), weights(shapes[form.slopes])]


@builtin(_slopes, version=1, traits={"alpha_rank": lambda given: given["alpha"].ndim})
def prelu(x: Array, alpha: Array) -> Estimate:
    return rounded(np.where(x >= 0, x, x * alpha))


@_pointwise(_wide, version=1)
def hard_swish(x: Array) -> Estimate:
    return accumulated(x * np.clip(x + 3, 0, 6) / 6, np.abs(x))


@_pointwise(_wide, scale=_PROBABILITY, bounds=(0, 1))
def logistic(x: Array) -> Estimate:
    return approximated(1 / (1 + np.exp(-x)), _ERROR, 0)


@_pointwise(_wide, scale=(1 / 128, 128), bounds=(-1, 1))
def tanh(x: Array) -> Estimate:
    return approximated(np.tanh(x), _ERROR, 0)


def _beta_last(x: Array, *, beta: float) -> Estimate:
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return approximated(beta * powers / powers.sum(axis=-1, keepdims=True), abs(beta) * _ERROR, 0)


@builtin(
    _wide,
    "SoftmaxOptions",
    options={"beta": (1.0, 0.5, 2.0)},
    scale=_PROBABILITY,
    bounds=(0, 1),
    named_quirks={"beta-applied-last": ("`beta` multiplied the output, and not the input", _beta_last)},
)
def softmax(x: Array, *, beta: float) -> Estimate:
    """Along the last axis."""
    powers = np.exp(beta * (x - x.max(axis=-1, keepdims=True)))
    return approximated(powers / powers.sum(axis=-1, keepdims=True), _ERROR, 0)


@_pointwise(single, "ExpOptions", types=("float32", "int8"))
def exp(x: Array) -> Estimate:
    return approximated(np.exp(x), 0, _ERROR)


@_pointwise(_positive, types=("float32", "int8"))
def sqrt(x: Array) -> Estimate:
    return approximated(np.sqrt(x), 0, _ERROR)  # often x times RSQRT


@_pointwise(_positive, types=("float32", "int8"))
def rsqrt(x: Array) -> Estimate:
    return approximated(1 / np.sqrt(x), 0, _ERROR)
