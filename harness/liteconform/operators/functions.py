"""Mathematical functions of one operand."""

from collections.abc import Callable
from functools import partial

import numpy as np

from liteconform.model.graph import Operator
from liteconform.numerics.accuracies import POLYNOMIAL, Estimate, approximated, exact, rounded
from liteconform.numerics.arrays import Array
from liteconform.operators.common.builtin import builtin
from liteconform.operators.common.curves import from_a_table
from liteconform.operators.common.operands import SHAPES, Form, Operand, data, operands, single, wide
from liteconform.operators.common.schemes import FLOAT, PLAIN, SIGNED, Scheme

_pointwise = partial(builtin, pointwise=True)
_whole = partial(builtin, types=FLOAT, exact=True, pointwise=True)


@operands(shape=SHAPES)
def _positive(form: Form) -> list[Operand]:
    return [data(form.shape, 0.3, 20)]


@operands(shape=SHAPES)
def _quarters(form: Form) -> list[Operand]:
    """Among them are whole numbers, halves and zero."""
    return [data(form.shape, step=0.25)]


def _curve(function: Callable[[Array], Array], x: Array, op: Operator, absolute: float = 0) -> Estimate:
    return from_a_table(approximated(function(x), absolute, POLYNOMIAL), function, x, op)


@_pointwise(single, "ExpOptions", types=(*SIGNED, Scheme.FLOAT16))
def exp(x: Array, *, op: Operator) -> Estimate:
    return _curve(np.exp, x, op)


@_pointwise(_positive, types=SIGNED)
def log(x: Array, *, op: Operator) -> Estimate:
    return _curve(np.log, x, op, POLYNOMIAL)


@_pointwise(_positive, types=SIGNED)
def sqrt(x: Array, *, op: Operator) -> Estimate:
    """It is often computed as x times RSQRT."""
    return _curve(np.sqrt, x, op)


@_pointwise(_positive, types=(*SIGNED, Scheme.FLOAT16))
def rsqrt(x: Array, *, op: Operator) -> Estimate:
    return _curve(lambda x: 1 / np.sqrt(x), x, op)


def _wave(value: Array, x: Array) -> Estimate:
    """Taking whole turns off an angle rounds it, by more the larger it is."""
    return Estimate(value, 8 + 2 * np.abs(x), POLYNOMIAL)


@builtin(wide, types=(*FLOAT, Scheme.FLOAT16))
def sin(x: Array) -> Estimate:
    return _wave(np.sin(x), x)


@builtin(wide, types=(*FLOAT, Scheme.FLOAT16))
def cos(x: Array) -> Estimate:
    return _wave(np.cos(x), x)


@builtin(single, types=FLOAT)
def square(x: Array) -> Estimate:
    return rounded(x * x)


@builtin(single, types=(*SIGNED, Scheme.INT32))
def abs_(x: Array) -> Estimate:
    return exact(np.abs(x))


@_pointwise(single, types=(*PLAIN, Scheme.INT64), exact=True)
def neg(x: Array) -> Estimate:
    return exact(-x)


@_whole(_quarters, types=PLAIN, bounds=(-1, 1))
def sign(x: Array) -> Estimate:
    return exact(np.sign(x))


@_whole(_quarters)
def floor(x: Array) -> Estimate:
    return exact(np.floor(x))


@_whole(_quarters)
def ceil(x: Array) -> Estimate:
    return exact(np.ceil(x))


def _upwards(x: Array) -> Estimate:
    return exact(np.floor(x + 0.5))


def _away_from_zero(x: Array) -> Estimate:
    return exact(np.trunc(x + np.copysign(0.5, x)))


@_whole(
    _quarters,
    named_quirks={
        "halves-away": ("a half went away from zero, and not to the even side", _away_from_zero),
        "halves-up": ("a half went up, and not to the even side", _upwards),
    },
)
def round_(x: Array) -> Estimate:
    """A half goes to the even side."""
    return exact(np.rint(x))
