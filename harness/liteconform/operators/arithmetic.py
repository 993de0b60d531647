"""Arithmetic on two operands, element by element, with broadcasting."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from liteconform.model.graph import Operator
from liteconform.numerics.accuracies import (
    POLYNOMIAL,
    Estimate,
    accumulated,
    approximated,
    exact,
    rounded,
    stepped,
)
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.numerics.precision import precision_in_use
from liteconform.operators.common.builtin import ACTIVATION, binary, builtin
from liteconform.operators.common.entry import RejectedError
from liteconform.operators.common.operands import SHAPES, Form, Operand, broadcast_shapes, data, operands, pair, whole
from liteconform.operators.common.schemes import FLOAT, PLAIN, WITH_HALF, Scheme

_pointwise = partial(binary, pointwise=True)


@_pointwise(pair, "AddOptions", options=ACTIVATION, types=(*WITH_HALF, Scheme.INT64))
def add(x: Array, y: Array) -> Estimate:
    return accumulated(x + y, abs(x) + abs(y))


@_pointwise(pair, "SubOptions", options=ACTIVATION, types=(*WITH_HALF, Scheme.INT64))
def sub(x: Array, y: Array) -> Estimate:
    return accumulated(x - y, abs(x) + abs(y))


@_pointwise(pair, "MulOptions", options=ACTIVATION, types=(*WITH_HALF, Scheme.INT64))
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


@binary(
    _dividend_and_divisor,
    "DivOptions",
    options=ACTIVATION,
    types=(*FLOAT, Scheme.UINT8, Scheme.INT32, Scheme.INT8, Scheme.INT16),
    version=1,
    named_quirks={
        "quotient-floored": ("a quotient of integers were rounded down", lambda x, y: exact(x // y)),
        "shifted-too-far": ("a tiny quotient saturated, or were one step for a dividend of 0", _shifted_too_far),
    },
)
def div(x: Array, y: Array) -> Estimate:
    """A quotient of integers is cut towards zero."""
    return rounded(x / y) if x.dtype.kind == "f" else exact((x - np.fmod(x, _nonzero(y))) // y)


def _nonzero(divisor: Array) -> Array:
    if not divisor.all():
        raise RejectedError("it divides by zero")
    return divisor


def _is_nearly_whole(quotient: Array) -> Array:
    """Tell where rounding could carry a quotient across a whole number. One that is whole must stay so."""
    gap = np.abs(quotient - np.rint(quotient))
    return np.asarray((gap > 0) & (gap < 8 * precision_in_use().unit * np.abs(quotient)))


@binary(
    _dividend_and_divisor,
    types=PLAIN,
    named_quirks={"towards-zero": ("it rounded towards zero, and not down", lambda x, y: exact(np.trunc(x / y)))},
)
def floor_div(x: Array, y: Array) -> Estimate:
    return stepped(np.floor(x / y), _is_nearly_whole(x / y)) if x.dtype.kind == "f" else exact(x // _nonzero(y))


def _sign_of_dividend(x: Array, y: Array) -> Estimate:
    return accumulated(np.fmod(x, y), abs(x) + abs(y))


@binary(
    _dividend_and_divisor,
    types=(*PLAIN, Scheme.INT64),
    named_quirks={"sign-of-dividend": ("a remainder had the dividend's sign, as in C", _sign_of_dividend)},
)
def floor_mod(x: Array, y: Array) -> Estimate:
    """A remainder has the divisor's sign."""
    if x.dtype.kind != "f":
        return exact(x % _nonzero(y))
    return replace(stepped(x % y, _is_nearly_whole(x / y), abs(y)), roundoff=6 * (abs(x) + abs(y)))


@operands(**pair.keys, exponent=("any", "whole"))
def _base_and_exponent(form: Form) -> list[Operand]:
    """A negative base has only whole powers."""
    first, second = broadcast_shapes(form)
    if form.dtype is DType.INT32:
        return [whole(first, -9, 10), whole(second, 0, 6)]
    return (
        [data(first, 0.1, 6), data(second, -2, 3)] if form.exponent == "any" else [data(first), data(second, 0, 4, 1)]
    )


@binary(_base_and_exponent, types=PLAIN)
def pow_(x: Array, y: Array) -> Estimate:
    if x.dtype.kind != "f":
        return exact(x**y)
    result = approximated(x**y, 0, POLYNOMIAL)  # often exp(y log x), which magnifies the error of the logarithm
    return replace(result, roundoff=result.roundoff * (1 + np.nan_to_num(abs(y * np.log(abs(x))), posinf=0) / 4))


@operands(shape=SHAPES, feed=("usual", "last-constant"))
def _same_shapes(form: Form) -> list[Operand]:
    return [data(form.shape), data(form.shape, -4, 2.5)]


def _require_alike(*operands: Array) -> None:
    if len({each.shape for each in operands}) > 1:
        raise RejectedError("its operands differ in shape, and it doesn't broadcast")


@builtin(_same_shapes, types=FLOAT)
def atan2(x: Array, y: Array) -> Estimate:
    """The angle of the point whose ordinate is the first operand."""
    _require_alike(x, y)
    return approximated(np.arctan2(x, y), POLYNOMIAL, 0)


@operands(shape=SHAPES, count=(3, 2, 5), feed=("usual", "last-constant"))
def _terms(form: Form) -> list[Operand]:
    return [data(form.shape)] * int(form.count)


@builtin(_terms, types=PLAIN)
def add_n(*terms: Array) -> Estimate:
    _require_alike(*terms)
    return accumulated(reduce(np.add, terms), reduce(np.add, map(np.abs, terms)), len(terms))


@operands(**pair.keys)
def _bits(form: Form) -> list[Operand]:
    first, second = broadcast_shapes(form)
    return [
        whole(first, form.dtype.limits[0] // 2, form.dtype.limits[1] // 2, form.dtype),
        whole(second, 0, 8, form.dtype),
    ]


_bitwise = partial(
    binary,
    _bits,
    types=(Scheme.INT32, Scheme.UINT32, Scheme.INT16, Scheme.INT8),
    scale="ignored",
    exact=True,
    version=1,
)


@_bitwise()
def bitwise_xor(x: Array, y: Array) -> Estimate:
    return exact(x ^ y)


@_bitwise()
def right_shift(x: Array, y: Array) -> Estimate:
    """It keeps the sign. A shift is clamped to the type's width."""
    return exact(x >> y.clip(0, 8 * x.itemsize - 1))


@_pointwise(pair, "MaximumMinimumOptions", types=WITH_HALF, scale="kept")
def maximum(x: Array, y: Array) -> Estimate:
    return exact(np.maximum(x, y))


@_pointwise(pair, "MaximumMinimumOptions", types=WITH_HALF, scale="kept")
def minimum(x: Array, y: Array) -> Estimate:
    return exact(np.minimum(x, y))


@binary(pair, "SquaredDifferenceOptions", types=(*FLOAT, Scheme.INT8, Scheme.INT32))
def squared_difference(x: Array, y: Array) -> Estimate:
    return accumulated((x - y) ** 2, 2 * abs(x - y) * (abs(x) + abs(y)))
