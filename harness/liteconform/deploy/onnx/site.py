"""What the function that writes one kind of operator is given, and the table of those functions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from liteconform.deploy.onnx.nodes import Nodes, Operand
from liteconform.deploy.onnx.tensors import PLANAR, Held, Order, Tensors, is_eight_bit
from liteconform.model.graph import Operator
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.common.builtin import Builtin
from liteconform.operators.registry import entries


@dataclass(frozen=True)
class Site:
    """An operator that is being written. It computes in real numbers, and its quantisation is added around that."""

    add: Nodes
    tensors: Tensors
    op: Operator

    def input(self, place: int = 0, order: Order = None) -> Operand:
        """Return an operand in real numbers, or an empty name if it is left out."""
        tensor = self.op.inputs[place] if place < len(self.op.inputs) else None
        fused = is_eight_bit(self.op.outputs[0])
        return self.tensors.real(tensor, order, self.steps_of(tensor), fused) if tensor else ""

    def constant(self, place: int) -> Array:
        return self.tensors.constant(self.op.given[place])

    def shape_of(self, place: int = 0) -> tuple[int, ...]:
        return self.op.given[place].shape or ()

    def option(self, name: str) -> Any:
        return self.options[name]

    def number(self, value: Any) -> Array:
        """Return a constant of the type that it computes in."""
        data = self._main or self.op.given[0]
        return np.array(value, "float32" if data.steps and data.dtype.is_narrow else data.dtype)

    def clip(self, x: Operand, low: float, high: float) -> str:
        if (low, high) == (0, math.inf) and self.number(0).dtype.kind == "f":
            return self.add("Relu", x)
        return self.add("Clip", x, *(self.number(end) if math.isfinite(end) else "" for end in (low, high)))

    def axis(self, axis: int, place: int = 0) -> int:
        """Return where an axis of an operand lies in the order `self.order`."""
        axis %= len(self.shape_of(place))
        return self.order.index(axis) if self.order else axis

    def steps_of(self, tensor: Tensor) -> Quantisation | None:
        """Return the quantisation that its kernel takes a tensor to have."""
        keeps = getattr(self._entry, "scale", "kept") == "kept"
        return self._main.steps if keeps and self._main and self._main.dtype == tensor.dtype else tensor.steps

    @property
    def shape(self) -> tuple[int, ...]:
        """Its first output's."""
        return self.op.outputs[0].shape or ()

    @cached_property
    def order(self) -> Order:
        """The order that saves transposing, for an operator that can work in either."""
        is_planar = any(self.tensors.order_of(tensor) for tensor in self.op.given)
        return PLANAR if is_planar and len(self.shape) == 4 else None

    @cached_property
    def options(self) -> dict[str, Any]:
        return self._entry.options_of(self.op) if self._entry else self.op.options

    @cached_property
    def _entry(self) -> Builtin | None:
        entry = entries().get(self.op.name)
        return entry if isinstance(entry, Builtin) else None

    @cached_property
    def _main(self) -> Tensor | None:
        return self._entry.tensors_of(self.op).get("x") if self._entry else self.op.given[0]


Made: TypeAlias = Operand | Held
Writer: TypeAlias = Callable[[Site], Made | list[Made] | list[str] | list[Held]]
"""Gives an operator's outputs in real numbers, before any fused activation."""
WRITERS: dict[str, Writer] = {}


def writes(*names: str) -> Callable[[Writer], Writer]:
    def register(writer: Writer) -> Writer:
        WRITERS.update(dict.fromkeys(names, writer))
        return writer

    return register


def arranged(values: Sequence[Any], order: Order) -> list[Any]:
    """Return one value for each axis, in that order."""
    return [values[axis] for axis in order or range(len(values))]
