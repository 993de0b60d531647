"""How a model's tensors are held in ONNX: in which order of axes, and in which type."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from liteconform.deploy.onnx.nodes import Nodes, Operand
from liteconform.judging.reference import KernelSets, constant
from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.numerics.quantisation import Quantisation

Order: TypeAlias = tuple[int, ...] | None
"""A tensor's axes in the order in which ONNX has them, or None for TFLite's own order."""
PLANAR = (0, 3, 1, 2)
"""NCHW, which ONNX's convolutions take."""
_SHIFT = 128
_WORTH_PACKING = 256
"""A constant of fewer values is smaller as plain floats than with the nodes that would unpack it."""


class UnwritableError(Exception):
    """An operator has a form that we can't write as ONNX."""


class Held(NamedTuple):
    name: str
    order: Order = None


def is_eight_bit(tensor: Tensor) -> bool:
    return bool(tensor.steps) and tensor.dtype in ("int8", "uint8")


class Tensors:
    """A picture stays planar until an operator needs it otherwise.

    Every 8-bit tensor is held as uint8, and so are the weights that it meets. ONNX Runtime's sums of uint8 times int8
    saturate on x86 processors without VNNI, and those of uint8 times uint8 are right on all.
    """

    def __init__(self, nodes: Nodes, graph: Graph, kernel_sets: KernelSets) -> None:
        self._add, self._graph, self._kernel_sets = nodes, graph, kernel_sets
        self._held: dict[Tensor, dict[Order, str]] = {}

    def order_of(self, tensor: Tensor) -> Order:
        """Return the order in which it was made."""
        return next(iter(self._held.get(tensor, ())), None)

    def constant(self, tensor: Tensor) -> Array:
        if tensor in self._graph.variable:
            raise UnwritableError(f"its operand {tensor.label!r} isn't a constant")
        return constant(self._graph, tensor, self._kernel_sets)

    def take_in(self, tensor: Tensor, held: Held) -> None:
        """Hold a tensor that comes in its own type."""
        if tensor.steps and tensor.dtype == "int8":
            self.put(tensor, held._replace(name=self._linear("Dequantize", held.name, tensor.steps, "int8")))
        else:
            self._held[tensor] = {held.order: held.name}

    def own(self, tensor: Tensor, order: Order = None) -> Operand:
        """Return a tensor in its own type."""
        if tensor not in self._graph.variable:
            return _arranged(self.constant(tensor), order)
        if tensor.steps and tensor.dtype == "int8":
            return self._linear("Quantize", self.real(tensor, order), tensor.steps, "int8")
        return self._stored(tensor, order)

    def put(self, tensor: Tensor, real: Held, steps: Quantisation | None = None) -> None:
        """Hold a tensor that was computed in real numbers. `steps` replace its own."""
        name, steps = real.name, steps or tensor.steps
        if steps and is_eight_bit(tensor):
            name = self._linear("Quantize", name, _unsigned(steps, tensor.dtype), "uint8", real.order)
        elif steps and tensor.dtype == "int16":  # which QuantizeLinear lacks in this opset
            scaled = self._add("Round", self._add("Div", name, _floats(steps.scale)))
            shifted = self._add("Add", scaled, _floats(steps.zero_point))
            name = self._add.cast(self._add("Clip", shifted, *map(_floats, tensor.dtype.limits)), "int16")
        self._held[tensor] = {real.order: name}

    def real(
        self, tensor: Tensor, order: Order = None, steps: Quantisation | None = None, fused: bool = False
    ) -> Operand:
        """Return a tensor in real numbers. `steps` replace its own.

        With `fused`, a quantised constant is written so that ONNX Runtime can pass it to an integer kernel.
        """
        steps = (steps or tensor.steps) if tensor.dtype.is_narrow else None
        if tensor not in self._graph.variable:
            value = self.constant(tensor)
            if steps and fused and not steps.block:
                unsigned = _arranged((value.astype(np.int16) + _shift(tensor.dtype)).astype(np.uint8), order)
                return self._linear("Dequantize", unsigned, _unsigned(steps, tensor.dtype), "uint8", order)
            return self._unpacked(tensor, value, steps, order)
        stored = self._stored(tensor, order)
        if steps and is_eight_bit(tensor):
            return self._linear("Dequantize", stored, _unsigned(steps, tensor.dtype), "uint8", order)
        return self._scaled(stored, steps, tensor.shape or ()) if steps else stored

    def _stored(self, tensor: Tensor, order: Order) -> str:
        forms, shape = self._held[tensor], tensor.shape or ()
        if order not in forms:
            had, name = next(iter(forms.items()))
            if order and len(shape) < len(order):
                name = self._add.reshape(name, (1,) * (len(order) - len(shape)) + shape)
            axes = range(len(order or shape))
            forms[order] = self._add("Transpose", name, perm=[(had or axes).index(axis) for axis in order or axes])
        return forms[order]

    def _unpacked(self, tensor: Tensor, value: Array, steps: Quantisation | None, order: Order) -> Operand:
        """Return a constant in real numbers. Narrow weights stay so in the file, and are widened once, as it loads."""
        maker = self._graph.producer(tensor)
        if maker and maker.name == "DEQUANTIZE" and value.size >= _WORTH_PACKING:
            source = maker.given[0]
            if not source.steps:
                return self._add.cast(_arranged(self.constant(source), order), tensor.dtype)
            value, steps = self.constant(source), source.steps
        if not steps or value.size < _WORTH_PACKING or (order and len(order) > value.ndim):
            return _arranged(steps.dequantise(value) if steps else value, order)
        real = self._scaled(value, steps, value.shape)
        return self._add("Transpose", real, perm=order) if order else real

    def _scaled(self, stored: Operand, steps: Quantisation, shape: Sequence[int]) -> str:
        real = self._add.cast(stored, "float32")
        along = [-1 if axis == min(steps.axis, len(shape) - 1) else 1 for axis in range(len(shape))]
        if steps.block:
            real, along = self._add.reshape(real, [-1, steps.block]), [-1, 1]
        along = along if steps.per_channel else []
        if any(steps.zero_points):
            real = self._add("Sub", real, _floats(steps.zero_points).reshape(along))
        real = self._add("Mul", real, _floats(steps.scales).reshape(along))
        return self._add.reshape(real, shape) if steps.block else real

    def _linear(self, way: str, x: Operand, steps: Quantisation, dtype: str, order: Order = None) -> str:
        scales, zeros = _floats(steps.scales), np.array(steps.zero_points, dtype)
        if steps.per_channel:
            return self._add(f"{way}Linear", x, scales, zeros, axis=order.index(steps.axis) if order else steps.axis)
        return self._add(f"{way}Linear", x, scales.reshape(()), zeros.reshape(()))


def _floats(values: object) -> Array:
    return np.array(values, np.float32)


def _shift(dtype: DType) -> int:
    return 0 if dtype.startswith("u") else _SHIFT


def _unsigned(steps: Quantisation, dtype: DType) -> Quantisation:
    return replace(steps, zero_points=tuple(point + _shift(dtype) for point in steps.zero_points))


def _arranged(value: Array, order: Order) -> Array:
    return value.reshape((1,) * (len(order) - value.ndim) + value.shape).transpose(order) if order else value
