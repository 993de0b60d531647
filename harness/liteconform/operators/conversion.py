"""Changing how values are stored."""

from dataclasses import replace

import numpy as np

from liteconform.model.graph import Operator
from liteconform.numerics.accuracies import SINGLE, Estimate, accumulated, exact, rounded, stepped
from liteconform.numerics.arrays import Array
from liteconform.operators.common.builtin import builtin
from liteconform.operators.common.operands import ROWS, SHAPES, Form, Operand, Random, data, fed, operands, single
from liteconform.operators.common.schemes import FLOAT, PLAIN, Scheme

_CASTS = (*PLAIN, Scheme.INT64, Scheme.UINT8, Scheme.BOOL, Scheme.FLOAT16, Scheme.INT16, Scheme.INT8)


@operands(shape=SHAPES, to=("int8", "uint8", "int16"))
def _to_quantise(form: Form) -> list[Operand]:
    """TFLite has no kernel between uint8 and int16."""
    form.to = "int8" if {form.to, form.dtype} == {"uint8", "int16"} else form.to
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
        "steps-wrapped": ("a quantised value out of range wrapped around, instead of saturating", _wrapped),
    },
    only=lambda op: bool(op.outputs[0].steps),
)
def quantize(x: Array) -> Estimate:
    """From floats, or from another quantisation."""
    return rounded(x)


@builtin(
    single,
    types=(Scheme.INT8, Scheme.UINT8, Scheme.INT8_PER_CHANNEL, Scheme.FLOAT16, Scheme.INT16),
    output_type=lambda form: "float32",
    version=lambda form: {"int8": 2, "float16": 3, "int8-per-channel": 5}.get(form.types, 1),
    exact=True,
    pointwise=True,
)
def dequantize(x: Array, *, op: Operator) -> Estimate:
    """The zero point may be taken off before the scale is applied or after, or steps counted from the range's end."""
    steps = op.given[0].steps
    return accumulated(x, np.abs(x) + np.ptp(op.given[0].dtype.limits) * max(steps.scales)) if steps else exact(x)


@operands(shape=SHAPES, to=[*map(str, _CASTS)])
def _to_cast(form: Form) -> list[Operand]:
    """Within the range of both types, since C leaves the rest undefined."""
    low = 0 if "uint8" in (form.dtype, form.to) else -100
    high = 120 if "int8" in (form.dtype, form.to) else 200

    def draw(random: Random) -> Array:
        values = random.uniform(low, high, form.shape).round(2) * (random.uniform(size=form.shape) < 0.7)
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
    only=lambda op: "complex" not in op.given[0].dtype + op.outputs[0].dtype and op.given[0].dtype.in_numpy,
    named_quirks={
        "rounded-to-nearest": ("a float were rounded to the nearest whole number, not towards zero", _to_nearest),
        "off-by-128": ("a uint8 output were rounded to int8, and then had 128 added", _cast_to_int8),
    },
)
def cast(x: Array) -> Estimate:
    """To the output's type, whatever the options say. A float is cut towards zero, and quantisation isn't read."""
    return exact(x)


@builtin(single, types=(*FLOAT, Scheme.FLOAT16, Scheme.INT8), scale="kept", exact=True, alone=False)
def densify(x: Array) -> Estimate:
    """Its input is a sparse constant, which is read as the dense one that it stands for."""
    return exact(x)


@operands(shape=ROWS, to=("int32", "uint32", "int16", "uint8"))
def _to_reinterpret(form: Form) -> list[Operand]:
    return [data(form.shape, 0.1, 500)]


@builtin(
    _to_reinterpret,
    types=(*PLAIN, Scheme.UINT32),
    scale="ignored",
    output_type=lambda form: form.to,
    version=1,
    exact=True,
)
def bitcast(x: Array, *, op: Operator) -> Estimate:
    """The same bytes. A narrower type adds a last axis, and a wider one uses it up."""
    given, wanted = np.dtype(op.given[0].dtype), np.dtype(op.outputs[0].dtype)
    shape = x.shape[:-1] if wanted.itemsize > given.itemsize else x.shape
    parts = [given.itemsize // wanted.itemsize] if wanted.itemsize < given.itemsize else []
    return exact(x.astype(given).ravel().view(wanted).reshape([*shape, *parts]))


@builtin(
    single,
    "FakeQuantOptions",
    options={"min": (-2.0, 0.0, -0.7), "max": (4.0, 1.5), "num_bits": (8, 4, 16)},
    types=FLOAT,
    only=lambda op: not op.options.get("narrow_range"),  # TFLite refuses it
)
def fake_quant(x: Array, *, min: float, max: float, num_bits: int) -> Estimate:
    """Rounds to the steps of a range, which is first moved so that zero is one of them."""
    top = 2**num_bits - 1
    scale = (max - min) / top
    zero = np.clip(np.floor(-np.float32(min) / (np.float32(max - min) / np.float32(top)) + 0.5), 0, top)
    steps = np.clip(x / scale + zero, 0, top)
    result = stepped((np.floor(steps + 0.5) - zero) * scale, np.abs(steps % 1 - 0.5) < 8 * SINGLE * top, scale)
    return replace(result, roundoff=8 * (max - min))
