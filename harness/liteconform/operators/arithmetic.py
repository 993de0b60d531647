"""Arithmetic and comparisons on two operands, element by element, with broadcasting."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from liteconform.model.graph import Operator
from liteconform.model.tensors import Tensor
from liteconform.numerics.accuracies import Estimate, accumulated, exact, rounded
from liteconform.numerics.arrays import Array
from liteconform.operators.common.builtin import ACTIVATION, NUMBERS, builtin
from liteconform.operators.common.operands import Form, Operand, broadcast_shapes, data, fed, operands, pair

_binary = partial(
    builtin,
    traits={
        "broadcast_both_ways": lambda given: (
            max(given["x"].size, given["y"].size) < np.broadcast(given["x"], given["y"]).size
        )
    },
)
_pointwise = partial(_binary, pointwise=True)
_COMPARED_TO = 1 / 256
"""TFLite compares quantised values as whole numbers of this, so it can't tell closer ones apart."""


@_pointwise(pair, "AddOptions", options=ACTIVATION, types=NUMBERS)
def add(x: Array, y: Array) -> Estimate:
    return accumulated(x + y, abs(x) + abs(y))


@_pointwise(pair, "SubOptions", options=ACTIVATION, types=NUMBERS)
def sub(x: Array, y: Array) -> Estimate:
    return accumulated(x - y, abs(x) + abs(y))


@_pointwise(pair, "MulOptions", options=ACTIVATION, types=NUMBERS)
def mul(x: Array, y: Array) -> Estimate:
    return rounded(x * y)


@operands(**pair.keys)
def _dividend_and_divisor(form: Form) -> list[Operand]:
    first, second = broadcast_shapes(form)
    size = data(second, 0.4, 3)
    return [data(first), replace(size, draw=lambda random: size.draw(random) * random.choice([-1, 1], second))]


def _shifted_too_far(x: Array, y: Array, *, op: Operator) -> Estimate:
    """Model TFLite's quantised kernel, whose last shift to the right goes wrong when it is of 32 bits or more."""
    first, second, output = (tensor.steps for tensor in (*op.given, op.outputs[0]))
    if not (first and second and output):
        return rounded(x / y)
    dividend, divisor = np.rint(x / first.scale) * np.sign(y), np.rint(y / second.scale)
    spare_bits = 31 - np.frexp(dividend + (dividend < 0))[1]
    shift = spare_bits + np.frexp(divisor)[1] - 1 - np.frexp(first.scale / second.scale / output.scale)[1]
    steps = np.where(x == 0, 1, 256 * np.sign(x * y))
    return rounded(np.where(shift >= 32, steps * output.scale, x / y))


@_binary(
    _dividend_and_divisor,
    "DivOptions",
    options=ACTIVATION,
    types=("float32", "uint8", "int32"),
    version=1,
    named_quirks={
        "quotient-floored": ("a quotient of integers were rounded down", lambda x, y: exact(x // y)),
        "shifted-too-far": ("a tiny quotient saturated, or were one step for a dividend of 0", _shifted_too_far),
    },
)
def div(x: Array, y: Array) -> Estimate:
    """A quotient of integers is cut towards zero."""
    return rounded(x / y) if x.dtype.kind == "f" else exact(np.trunc(x / y).astype(x.dtype))


@_pointwise(pair, "MaximumMinimumOptions", types=NUMBERS, scale="kept")
def maximum(x: Array, y: Array) -> Estimate:
    return exact(np.maximum(x, y))


@_pointwise(pair, "MaximumMinimumOptions", types=NUMBERS, scale="kept")
def minimum(x: Array, y: Array) -> Estimate:
    return exact(np.minimum(x, y))


@_binary(pair, "SquaredDifferenceOptions", types=("float32", "int8", "int32"))
def squared_difference(x: Array, y: Array) -> Estimate:
    return accumulated((x - y) ** 2, 2 * abs(x - y) * (abs(x) + abs(y)))


@operands(**pair.keys, scales=("own", "shared"), spread=(1, 100))
def _often_equal(form: Form) -> list[Operand]:
    first, second = broadcast_shapes(form)
    return [
        data(first, -2 * form.spread, 3 * form.spread, form.spread),
        data(second, -form.spread, 1.4 * form.spread, form.spread),
    ]


def _compared(result: Array, x: Array, y: Array, op: Operator) -> Estimate:
    first, second = (tensor.steps for tensor in op.given)
    if not first:
        return exact(result)
    return replace(exact(result), counted=(abs(x - y) > _COMPARED_TO) | ((x == y) & (first == second)))


def _miscompared(compare: np.ufunc, or_equal: np.ufunc) -> dict[str, Any]:
    def by_bits(x: Array, y: Array) -> Estimate:
        return exact(compare(*(v.astype(np.float32).view(np.int32) if v.dtype.kind == "f" else v for v in (x, y))))

    def by_signs(x: Array, y: Array, *, op: Operator) -> Estimate:
        def seen(real: Array, tensor: Tensor) -> Array:
            coarse = tensor.steps and tensor.steps.scale >= 1
            return np.where(real < 0, -1, 1) if coarse else np.rint(real / _COMPARED_TO)

        return exact(compare(*map(seen, (x, y), op.given)) if op.given[0].steps else compare(x, y))

    return {
        "or-equal": ("equal values passed the comparison", lambda x, y: exact(or_equal(x, y))),
        "bits-compared": ("the bits of floats were compared as int32", by_bits),
        "signs-compared": ("only the sign were left of an operand with a scale of 1 or more", by_signs),
    }


@_binary(_often_equal, types=NUMBERS, named_quirks=_miscompared(np.greater, np.greater_equal))
def greater(x: Array, y: Array, *, op: Operator) -> Estimate:
    return _compared(x > y, x, y, op)


@_binary(_often_equal, types=NUMBERS, named_quirks=_miscompared(np.less, np.less_equal))
def less(x: Array, y: Array, *, op: Operator) -> Estimate:
    return _compared(x < y, x, y, op)


@operands(**pair.keys, condition=("full", "last-axis", "scalar"))
def _choices(form: Form) -> list[Operand]:
    shape = {"full": form.shape, "last-axis": form.shape[-1:], "scalar": []}[form.condition]
    return [fed(lambda random: np.asarray(random.uniform(size=shape) < 0.5)), *map(data, broadcast_shapes(form))]


@builtin(_choices, types=NUMBERS, scale="kept", version=1)
def select_v2(condition: Array, x: Array, y: Array) -> Estimate:
    return exact(np.where(condition, x, y))
