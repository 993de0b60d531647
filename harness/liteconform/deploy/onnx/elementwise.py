"""Operators that work on each element by itself."""

import math
from collections.abc import Callable
from functools import reduce

from liteconform.deploy.onnx.nodes import Operand
from liteconform.deploy.onnx.site import Site, writes
from liteconform.deploy.onnx.tensors import Held
from liteconform.operators.common.builtin import LIMITS

_SAME = {
    **{name: name.capitalize() for name in ("ADD", "SUB", "MUL", "DIV", "POW", "EXP", "LOG", "SQRT", "SIN", "COS")},
    **{name: name.capitalize() for name in ("ABS", "NEG", "SIGN", "FLOOR", "CEIL", "ROUND", "TANH", "ELU")},
    **{name: name.capitalize() for name in ("GREATER", "LESS", "EQUAL")},
    "GREATER_EQUAL": "GreaterOrEqual",
    "LESS_EQUAL": "LessOrEqual",
    "LOGICAL_AND": "And",
    "LOGICAL_OR": "Or",
    "LOGICAL_NOT": "Not",
    "LOGISTIC": "Sigmoid",
    "HARD_SWISH": "HardSwish",
    "MAXIMUM": "Max",
    "MINIMUM": "Min",
}
_CLAMPS = {name: limits for name, limits in LIMITS.items() if name != "NONE"} | {"RELU_0_TO_1": (0, 1)}


def _each(*names: str) -> Callable[[Callable[..., Operand]], object]:
    """Register a function of the site and its operands, which come in whichever order of axes is at hand."""

    def register(function: Callable[..., Operand]) -> object:
        def writer(site: Site) -> Held:
            operands = (site.input(place, site.order) for place in range(len(site.op.inputs)))
            return Held(site.add.name_of(function(site, *operands)), site.order)

        return writes(*names)(writer)

    return register


@_each(*_SAME)
def _same(site: Site, *operands: Operand) -> str:
    return site.add(_SAME[site.op.name], *operands)


@_each(*_CLAMPS)
def _clamp(site: Site, x: Operand) -> str:
    return site.clip(x, *_CLAMPS[site.op.name])


@_each("QUANTIZE", "DEQUANTIZE")
def _convert(site: Site, x: Operand) -> Operand:
    return site.add.cast(x, "float32") if site.op.given[0].dtype == "float16" else x


@_each("LEAKY_RELU")
def _leaky_relu(site: Site, x: Operand) -> str:
    return site.add("LeakyRelu", x, alpha=float(site.option("alpha")))


@_each("PRELU")
def _prelu(site: Site, x: Operand, slopes: Operand) -> str:
    return site.add("PRelu", x, slopes)


@_each("GELU")
def _gelu(site: Site, x: Operand) -> str:
    """It is written as PyTorch's exporter writes it, which ONNX Runtime fuses into one kernel."""
    add, number = site.add, site.number
    if site.option("approximate"):
        cubic = add("Add", x, add("Mul", add("Mul", x, add("Mul", x, x)), number(0.044715)))
        curve = add("Tanh", add("Mul", cubic, number(math.sqrt(2 / math.pi))))
    else:
        curve = add("Erf", add("Div", x, number(math.sqrt(2))))
    return add("Mul", add("Mul", x, add("Add", curve, number(1))), number(0.5))


@_each("RSQRT")
def _rsqrt(site: Site, x: Operand) -> str:
    return site.add("Reciprocal", site.add("Sqrt", x))


@_each("SQUARE", "SQUARED_DIFFERENCE")
def _square(site: Site, *operands: Operand) -> str:
    x = site.add("Sub", *operands) if operands[1:] else operands[0]
    return site.add("Mul", x, x)


@_each("ADD_N")
def _add_n(site: Site, *terms: Operand) -> Operand:
    return reduce(lambda total, term: site.add("Add", total, term), terms)


@_each("FLOOR_DIV")
def _floor_div(site: Site, x: Operand, y: Operand) -> str:
    add = site.add
    if site.number(0).dtype.kind == "f":
        return add("Floor", add("Div", x, y))
    return add("Div", add("Sub", x, add("Mod", x, y)), y)


@_each("FLOOR_MOD")
def _floor_mod(site: Site, x: Operand, y: Operand) -> str:
    """ONNX's remainder of floats has the dividend's sign, and TFLite's has the divisor's."""
    add, zero = site.add, site.number(0)
    if zero.dtype.kind != "f":
        return add("Mod", x, y)
    rest = add("Mod", x, y, fmod=1)
    return add("Where", add("Less", add("Mul", add("Sign", rest), y), zero), add("Add", rest, y), rest)


@_each("NOT_EQUAL")
def _not_equal(site: Site, x: Operand, y: Operand) -> str:
    return site.add("Not", site.add("Equal", x, y))


@_each("SELECT_V2")
def _select_v2(site: Site, condition: Operand, x: Operand, y: Operand) -> str:
    return _where(site, condition, x, y)


@writes("SELECT")
def _select(site: Site) -> str:
    shape = site.shape_of(0) + (1,) * (len(site.shape) - len(site.shape_of(0)))
    return _where(site, site.add.reshape(site.input(), shape), site.input(1), site.input(2))


def _where(site: Site, condition: Operand, x: Operand, y: Operand) -> str:
    add = site.add
    if site.op.outputs[0].dtype == "bool":  # for which ONNX Runtime has no Where
        return add("Or", add("And", condition, x), add("And", add("Not", condition), y))
    return add("Where", condition, x, y)


@writes("CAST")
def _cast(site: Site) -> Held:
    return Held(site.add.cast(site.tensors.own(site.op.given[0], site.order), site.op.outputs[0].dtype), site.order)
