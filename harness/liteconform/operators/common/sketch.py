"""Adds builtin operators to a model as if computing with arrays. Shapes follow, and equal constants are shared."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from liteconform.model.editor import Editor
from liteconform.model.graph import Operator
from liteconform.model.options import options_table
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.registry import entries

_MOST_PARTS = 8
"""Of one CONCATENATION. TFLite Micro takes ten."""


@dataclass(frozen=True, eq=False)
class Value:
    sketch: "Sketch"
    index: int
    shape: tuple[int, ...]
    dtype: str
    steps: Quantisation | None = None

    __array_ufunc__ = None  # so that an array on the left defers to these

    def __add__(self, other: "Operand") -> "Value":
        return self.sketch.binary("ADD", self, other)

    def __sub__(self, other: "Operand") -> "Value":
        return self.sketch.binary("SUB", self, other)

    def __rsub__(self, other: "Operand") -> "Value":
        return self.sketch.binary("SUB", other, self)

    def __mul__(self, other: "Operand") -> "Value":
        return self.sketch.binary("MUL", self, other)

    def at_least(self, other: "Operand") -> "Value":
        return self.sketch.binary("MAXIMUM", self, other)

    def at_most(self, other: "Operand") -> "Value":
        return self.sketch.binary("MINIMUM", self, other)

    def clip(self, low: float, high: float) -> "Value":
        above = self.at_least(low) if low > -math.inf else self
        return above.at_most(high) if high < math.inf else above

    def through(self, name: str) -> "Value":
        """Apply an operator of one operand, which keeps the shape and the type."""
        return self.sketch.op(name, [self], self.shape)

    def compared(self, name: str, other: "Operand") -> "Value":
        other = self.sketch.like(self, other)
        return self.sketch.op(name, [self, other], np.broadcast_shapes(self.shape, other.shape), "bool")

    def reduced(self, name: str, axis: int) -> "Value":
        """Reduce one axis, which stays with a size of 1."""
        shape = [1 if place == axis % len(self.shape) else size for place, size in enumerate(self.shape)]
        return self.sketch.op(name, [self, np.array([axis % len(shape)], np.int32)], shape, keep_dims=True)

    def reshape(self, shape: Sequence[int]) -> "Value":
        return self if tuple(shape) == self.shape else self.sketch.reshape(self, shape)

    def block(self, begin: Sequence[int], sizes: Sequence[int]) -> "Value":
        if tuple(sizes) == self.shape:
            return self
        return self.sketch.op("SLICE", [self, np.array(begin, np.int32), np.array(sizes, np.int32)], sizes)

    def part(self, axis: int, start: int, stop: int) -> "Value":
        begin, sizes = [0] * len(self.shape), [*self.shape]
        begin[axis], sizes[axis] = start, stop - start
        return self.block(begin, sizes)

    def pooled(self, name: str, axis: int) -> "Value":
        """Over the whole of one axis, which stays with a size of 1."""
        shape = [*self.shape]
        count, shape[axis] = shape[axis], 1
        if count == 1:
            return self
        axis %= len(shape)
        picture = self.reshape([1, math.prod(shape[:axis]), count, math.prod(shape[axis + 1 :])])
        picture, along = (self, axis) if len(shape) == 4 and axis in (1, 2) else (picture, 2)
        window: dict[str, Any] = (
            {"filter_height": count, "filter_width": 1} if along == 1 else {"filter_height": 1, "filter_width": count}
        )
        sizes = [1 if place == along else size for place, size in enumerate(picture.shape)]
        return self.sketch.op(name, [picture], sizes, padding="VALID", stride_h=1, stride_w=1, **window).reshape(shape)

    def largest(self, axis: int) -> "Value":
        return self.pooled("MAX_POOL_2D", axis)

    def pad(self, widths: Sequence[Sequence[int]]) -> "Value":
        """Add so many zeros before and after each axis."""
        return self.sketch.op("PAD", [self, np.array(widths, np.int32)], (self.shape + np.sum(widths, axis=1)).tolist())

    def rows(self, indices: "Value") -> "Value":
        """Gather along the first axis."""
        return self.sketch.op("GATHER", [self, indices], [*indices.shape, *self.shape[1:]], axis=0)

    def dequantised(self) -> "Value":
        return self.sketch.op("DEQUANTIZE", [self], self.shape, "float32") if self.steps else self

    def cast(self, dtype: str) -> "Value":
        return self.sketch.op("CAST", [self], self.shape, dtype)


Operand: TypeAlias = Value | Array | float


class Sketch:
    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self._constants: dict[object, Value] = {}
        self._made: dict[int, Any] = {}
        """The schema's operator that makes each new tensor that nothing reads yet."""
        self._first_new = len(editor.main.tensors)

    def of(self, tensor: Tensor) -> Value:
        return Value(self, tensor.index, tensor.shape or (), tensor.dtype, tensor.steps)

    def constant(self, value: Array, steps: Quantisation | None = None) -> Value:
        key = value.dtype, value.shape, value.tobytes(), steps
        if key not in self._constants:
            index = self.editor.constant(self._name("constant"), value, steps)
            self._constants[key] = Value(self, index, value.shape, value.dtype.name, steps)
        return self._constants[key]

    def like(self, other: Value, real: Operand) -> Value:
        """Real numbers as a constant of the other's type and rank. Some runtimes broadcast no other way."""
        if isinstance(real, Value):
            return real
        array = np.reshape(real, (1,) * (len(other.shape) - np.ndim(real)) + np.shape(real))
        return self.constant(
            other.steps.quantise(array, other.dtype) if other.steps else array.astype(other.dtype), other.steps
        )

    def new(self, shape: Sequence[int], dtype: str, steps: Quantisation | None = None) -> Value:
        sizes = tuple(map(int, shape))
        return Value(self, self.editor.tensor(self._name("value"), dtype, sizes, steps), sizes, dtype, steps)

    def op(
        self, name: str, inputs: Sequence[Value | Array], shape: Sequence[int], dtype: str = "", **options: Any
    ) -> Value:
        """With no `dtype`, the output is stored as the first input is."""
        first = self._given(inputs[0])
        output = self.new(shape, dtype or first.dtype, None if dtype else first.steps)
        self.write(name, inputs, [output], **options)
        return output

    def write(self, name: str, inputs: Sequence[Value | Array], outputs: Sequence[Value], **options: Any) -> None:
        given = [*map(self._given, inputs)]
        entry: Any = entries()[name]
        table = options_table(entry.table, options) if entry.table else None
        version = entry.int8_version if given[0].dtype == "int8" else 1
        raw = self.editor.builtin(name, [v.index for v in given], [v.index for v in outputs], table, version)
        self._record(raw)

    def _record(self, raw: Any) -> None:
        for index in raw.inputs:
            self._made.pop(index, None)
        self._made |= {index: raw for index in raw.outputs if index >= self._first_new}

    def again(self, op: Operator, inputs: Mapping[int, Value | Array | None], *outputs: Value, **options: Any) -> Value:
        """An operator of the graph once more, with these inputs, first outputs and options. None drops a last input."""
        raw = copy.deepcopy(self.editor.raw(op))
        places = dict(enumerate(raw.inputs)) | {i: v if v is None else self._given(v).index for i, v in inputs.items()}
        raw.inputs = [index for index in places.values() if index is not None]
        raw.outputs = [*(output.index for output in outputs), *raw.outputs[len(outputs) :]]
        if options:
            raw.builtinOptions = options_table(type(raw.builtinOptions).__name__[:-1], op.options | options)
        self.editor.append(raw)
        self._record(raw)
        return outputs[0]

    def binary(self, name: str, x: Operand, y: Operand, activation: str = "") -> Value:
        typed = x if isinstance(x, Value) else y
        assert isinstance(typed, Value)
        x, y = self.like(typed, x), self.like(typed, y)
        fused = {"fused_activation_function": activation} if activation else {}
        return self.op(name, [x, y], np.broadcast_shapes(x.shape, y.shape), **fused)

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        """In both encodings."""
        return self.op("RESHAPE", [x, np.array(shape, np.int32)], shape, new_shape=[*map(int, shape)])

    def join(self, parts: Sequence[Value], axis: int) -> Value:
        if len(parts) == 1:
            return parts[0]
        if len(parts) > _MOST_PARTS:
            starts = range(0, len(parts), _MOST_PARTS)
            return self.join([self.join(parts[start : start + _MOST_PARTS], axis) for start in starts], axis)
        shape = [*parts[0].shape]
        shape[axis] = sum(part.shape[axis] for part in parts)
        return self.op("CONCATENATION", parts, shape, axis=axis % len(shape))

    def store(self, value: Value, tensor: Tensor | Value) -> None:
        """Have a tensor of the graph hold a value, which is not to be used afterwards."""
        if value.index != tensor.index:
            value = value if value.index in self._made else self.reshape(value, value.shape)
            raw = self._made.pop(value.index)
            raw.outputs = [tensor.index if index == value.index else index for index in raw.outputs]

    def _given(self, operand: Value | Array) -> Value:
        return operand if isinstance(operand, Value) else self.constant(operand)

    def _name(self, kind: str) -> str:
        """Unlike any from an earlier edit, since some runtimes find tensors by name."""
        return f"{self.editor.mark}/{kind}{len(self.editor.main.tensors)}"
