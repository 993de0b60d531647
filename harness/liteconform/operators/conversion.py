"""Changing how values are stored."""

import numpy as np

from liteconform.model.graph import Operator
from liteconform.numerics.accuracies import Estimate, accumulated, exact, rounded
from liteconform.numerics.arrays import Array
from liteconform.operators.common.builtin import builtin
from liteconform.operators.common.operands import SHAPES, Form, Operand, Random, data, fed, operands, single

_CASTS = ("float32", "int32", "int64", "uint8", "bool")


@operands(shape=SHAPES, to=("int8", "uint8"))
def _to_quantise(form: Form) -> list[Operand]:
    return [data(form.shape)]


def _as_uint8(x: Array, *, op: Operator) -> Estimate:
    if not (steps := op.outputs[0].steps) or op.outputs[0].dtype != "int8":
        return rounded(x)
    unsigned = steps.steps(x).clip(0, 255)
    return rounded(steps.real(unsigned - 256 * (unsigned >= 127.5)))


def _wrapped(x: Array, *, op: Operator) -> Estimate:
    steps, least = op.outputs[0].steps, np.iinfo(op.outputs[0].dtype).min
    return rounded(steps.real((steps.steps(x) - least + 0.5) % 256 + least - 0.5) if steps else x)


@builtin(
    _to_quantise,
    output_type=lambda form: form.to,
    version=1,
    pointwise=True,
    named_quirks={
        "written-as-uint8": ("an int8 output were written as uint8", _as_uint8),
        "steps-wrapped": ("a step out of range wrapped around, instead of saturating", _wrapped),
    },
    only=lambda op: bool(op.outputs[0].steps),
)
def quantize(x: Array) -> Estimate:
    """From floats, or from another quantisation."""
    return rounded(x)


@builtin(
    single,
    types=("int8", "uint8", "int8-per-channel", "float16"),
    output_type=lambda form: "float32",
    version=lambda form: {"int8": 2, "float16": 3, "int8-per-channel": 5}.get(form.types, 1),
    exact=True,
    pointwise=True,
)
def dequantize(x: Array, *, op: Operator) -> Estimate:
    """The zero point may be taken off before the scale is applied or after, or steps counted from the range's end."""
    steps = op.given[0].steps
    return accumulated(x, np.abs(x) + 255 * max(steps.scales)) if steps else exact(x)


@operands(shape=SHAPES, to=_CASTS)
def _to_cast(form: Form) -> list[Operand]:
    """Within the range of both types, since C leaves the rest undefined."""
    low = 0 if "uint8" in (form.dtype, form.to) else -100

    def draw(random: Random) -> Array:
        values = random.uniform(low, 200, form.shape).round(2) * (random.uniform(size=form.shape) < 0.7)
        return np.asarray(values, form.dtype)

    return [fed(draw)]


def _to_nearest(x: Array, *, op: Operator) -> Estimate:
    return exact(np.rint(x) if "int" in op.outputs[0].dtype else x)


def _cast_to_int8(x: Array, *, op: Operator) -> Estimate:
    whole = np.rint(x).clip(-128, 127) if x.dtype.kind == "f" else x.astype(int)
    return exact((whole + 128) % 256 if op.outputs[0].dtype == "uint8" else x)


@builtin(
    _to_cast,
    types=_CASTS,
    scale="ignored",
    output_type=lambda form: form.to,
    version=1,
    exact=True,
    named_quirks={
        "rounded-to-nearest": ("a float were rounded to the nearest whole number, not towards zero", _to_nearest),
        "off-by-128": ("a uint8 output were rounded to int8, and then had 128 added", _cast_to_int8),
    },
)
def cast(x: Array) -> Estimate:
    """To the output's type, whatever the options say. A float is cut towards zero, and quantisation isn't read."""
    return exact(x)


@builtin(single, types=("float32", "float16", "int8"), scale="kept", exact=True, alone=False)
def densify(x: Array) -> Estimate:
    """Its input is a sparse constant, which is read as the dense one that it stands for."""
    return exact(x)
