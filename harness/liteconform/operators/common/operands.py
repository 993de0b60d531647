"""How an entry says what its operator is given."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, Literal, TypeAlias

import numpy as np

from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.numerics.quantisation import Quantisation
from liteconform.support import limits

Form: TypeAlias = SimpleNamespace
"""A case's keys and options as attributes, with its `types` as a Scheme, and the `dtype` of its data."""
Choices: TypeAlias = Mapping[str, Sequence[Any]]
"""For each key or option, the values that `explore` draws from. The first is the default, and the plainest."""
Random: TypeAlias = np.random.RandomState

SHAPES: Sequence[list[int]] = ([2, 3, 5], [7], [3, 4], [1, 5, 3, 4], [2, 3, 2, 3, 4], [])
ROWS = SHAPES[:-1]
"""The shapes that have a last axis."""
INDEX_TYPES = ("int32", "int64")


@dataclass(frozen=True)
class Operand:
    role: Literal["data", "weights", "bias", "fed", "given", "state"]
    """Data, weights and a bias are stored as the case's `types` say, and the others as they are drawn."""
    draw: Callable[[Random], Array]
    axis: int = 0
    """Of weights: the one along which the output's channels run."""
    stored: tuple[DType, Quantisation] | None = None
    """A type and a quantisation that the operator prescribes, whatever the scheme's are."""

    def stored_as(self, dtype: DType, scale: float, zero_point: int = 0) -> "Operand":
        return replace(self, stored=(dtype, Quantisation.of(scale, zero_point)))


def _require_small(shape: Sequence[int]) -> None:
    limits.require_at_most(math.prod(shape), limits.OPERAND_VALUES, f"an operand of {[*shape]}", "values")


def data(shape: Sequence[int], low: float = -3, high: float = 5, step: float = 0.001) -> Operand:
    """An input of the model. A coarse `step` makes for ties."""
    _require_small(shape)
    return Operand("data", lambda random: np.asarray(np.rint(random.uniform(low, high, shape) / step) * step))


def weights(shape: Sequence[int], axis: int = 0) -> Operand:
    """Their size differs from channel to channel, so that one scale can't stand for another."""
    _require_small(shape)

    def draw(random: Random) -> Array:
        sizes = random.uniform(0.2, 1, [size if each == axis else 1 for each, size in enumerate(shape)])
        return np.asarray(random.uniform(-0.8, 1, shape) * sizes).round(3)

    return Operand("weights", draw, axis)


def bias(channels: int) -> Operand:
    return Operand("bias", lambda random: (random.uniform(1, 3, channels) * random.choice([-1, 1], channels)).round(3))


def fed(draw: Callable[[Random], Array]) -> Operand:
    """An input of the model that has a type of its own, such as indices."""
    return Operand("fed", draw)


def given(value: Any, dtype: str = "int32") -> Operand:
    """A constant that has a type of its own, such as an axis."""
    return Operand("given", lambda random: np.asarray(value, dtype))


def state(shape: Sequence[int]) -> Operand:
    """A tensor that the operator keeps from one run to the next. It starts as zeros."""
    _require_small(shape)
    return Operand("state", lambda random: np.zeros(shape))


def whole(shape: Sequence[int], low: Any, high: Any, dtype: str = "int32") -> Operand:
    """An input of whole numbers from `low` up to, but not including, `high`."""
    _require_small(shape)
    return fed(lambda random: np.asarray(random.randint(low, high, size=shape), dtype))


def truths(shape: Sequence[int], share: float = 0.5) -> Operand:
    """An input of booleans, of which about this share is true."""
    _require_small(shape)
    return fed(lambda random: np.asarray(random.uniform(size=shape) < share))


@dataclass(frozen=True)
class Operands:
    make: Callable[[Form], Sequence[Operand | None]]
    keys: Choices


def operands(**keys: Sequence[Any]) -> Callable[[Callable[[Form], Sequence[Operand | None]]], Operands]:
    """Turns a function from a form to the operands, with None for one that is left out, into what an entry takes.

    Each keyword is a key of case files, with the values that `explore` draws from. There must be a `shape`.
    """
    return lambda make: Operands(make, keys)


@operands(shape=SHAPES)
def single(form: Form) -> list[Operand]:
    return [data(form.shape)]


@operands(shape=SHAPES, spread=(8, 1, 40))
def wide(form: Form) -> list[Operand]:
    return [data(form.shape, -0.7 * form.spread, form.spread)]


@operands(shape=ROWS)
def rows(form: Form) -> list[Operand]:
    return [data(form.shape)]


def broadcast_shapes(form: Form) -> tuple[list[int], list[int]]:
    shape = form.shape
    odd, even = ([size if axis % 2 == kept else 1 for axis, size in enumerate(shape)] for kept in (1, 0))
    others = {
        "none": shape,
        "scalar": [],
        "last-axis": shape[-1:],
        "ones": [*shape[:1], *[1] * len(shape)][: len(shape)],
    }
    if len(shape) > 2:
        others["ones"][-1] = shape[-1]
    return {"both": (odd, even), "first": (shape[-1:], shape)}.get(form.broadcast) or (shape, others[form.broadcast])


@operands(
    shape=SHAPES,
    broadcast=("none", "scalar", "last-axis", "ones", "first", "both"),
    feed=("usual", "last-constant", "first-constant"),
)
def pair(form: Form) -> list[Operand]:
    first, second = broadcast_shapes(form)
    return [data(first), data(second, -4, 2.5)]
