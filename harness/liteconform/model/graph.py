"""A read-only view of a .tflite file's main graph, and of the subgraphs that its operators call."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from liteconform.errors import InputError
from liteconform.model.blocks import Block, read_block
from liteconform.model.options import TYPES, names_of, read_options
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.numerics.quantisation import Quantisation
from liteconform.support import limits

BUILTINS = names_of(schema.BuiltinOperator)
_PLAIN = {int, bool, float, bytes, type(None), np.ndarray}
_SIZED_BY_VALUES = ("WHERE", "UNIQUE", "WHILE", "IF", "SEGMENT_SUM")
_ON_VARIABLES = ("VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE")
_DEEPEST_CALL = 32
_TAKING_SIZES = (
    *("RESHAPE", "RESIZE_", "SLICE", "STRIDED_SLICE", "PAD", "MIRROR_PAD", "TILE", "TRANSPOSE", "SPLIT", "EXPAND_DIMS"),
    *("MEAN", "SUM", "REDUCE_", "ARG_M", "TOPK", "NON_MAX", "BROADCAST_TO", "RANGE", "FILL", "ONE_HOT", "SCATTER_ND"),
)
"""How the names begin of operators whose output's shape follows from an operand of whole numbers."""


@dataclass(frozen=True, eq=False)
class Operator:
    index: int
    name: str
    """A builtin's name, such as CONV_2D, or a custom operator's own."""
    inputs: tuple[Tensor | None, ...]
    """None stands for an optional input that is left out."""
    outputs: tuple[Tensor, ...]
    options: dict[str, Any]
    """Empty if the file has no table of them."""
    custom_options: bytes = b""
    parts: tuple["Operator", ...] = ()
    """Of one that was lowered: the builtin operators that the file has in its place."""
    bodies: Mapping[str, "Graph"] = field(default_factory=dict)
    """The subgraphs that it calls, by the option that names each."""
    intermediates: tuple[Tensor, ...] = ()
    """Tensors that hold no values, but give the quantisation of an integer LSTM's inner steps."""

    @property
    def count(self) -> int:
        """How many of the file's operators it stands for, with its parts or those of its bodies."""
        return len(self.parts) or 1 + sum(op.count for body in self.bodies.values() for op in body.operators)

    @property
    def given(self) -> tuple[Tensor, ...]:
        """The inputs that aren't left out."""
        return tuple(tensor for tensor in self.inputs if tensor)

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        """The inputs that it is given, and then its outputs."""
        return (*self.given, *self.outputs)


class Graph:
    def __init__(self, content: bytes) -> None:
        if content[4:8] != b"TFL3":
            found = f"it begins with {content[:24]!r}" if content else "it is empty"
            raise InputError(f"not a .tflite model: {found}")
        limits.require_at_most(len(content), limits.MODEL_BYTES, "the model", "bytes")
        self.content = content
        try:
            self._model, self._subgraphs = self._parse(), dict[int, Graph]()
            self._read(0, ())
        except Exception as error:  # the generated reader has no verifier, so damage surfaces as any error
            raise InputError(f"the model is damaged or cut short ({error})") from error
        for tensor in self.inputs:
            if any(size < 0 for size in tensor.shape or ()):
                raise InputError(
                    f"the input {tensor.label!r} has a negative size in its shape, {[*(tensor.shape or ())]}"
                )
        for tensor in (each for graph in (self, *self._subgraphs.values()) for each in graph.tensors):
            size = math.prod(map(abs, tensor.shape or ()))
            limits.require_at_most(size, limits.TENSOR_VALUES, f"the tensor {tensor.label!r}", "values")

    def _read(self, index: int, callers: tuple[int, ...]) -> None:
        own = self._model.subgraphs[index]
        self.tensors = tuple(self._tensor(own, i) for i in range(len(own.tensors or ())))
        self.operators = tuple(self._operator(i, op, (*callers, index)) for i, op in enumerate(own.operators or ()))
        if not callers and (block := read_block(self._model)):
            self.operators = self._with_block(block)
        self.inputs = tuple(self.tensors[i] for i in _items(own.inputs))
        self.outputs = tuple(self.tensors[i] for i in _items(own.outputs))
        self._producers = {tensor.index: op for op in self.operators for tensor in op.outputs}
        self.input_keys, self.output_keys = _keys(self.inputs), _keys(self.outputs)

    def _subgraph(self, index: int, callers: tuple[int, ...]) -> "Graph":
        """Return a view of a subgraph, which can be read but not unpacked or edited."""
        if index in callers or len(callers) > _DEEPEST_CALL:
            raise ValueError(f"subgraph {index} calls itself, or lies over {_DEEPEST_CALL} calls deep")
        if not 0 <= index < len(self._model.subgraphs):
            raise ValueError(f"it names the subgraph {index}, which isn't there")
        if index not in self._subgraphs:
            body = object.__new__(Graph)
            body._model, body._subgraphs = self._model, self._subgraphs
            body._read(index, callers)
            self._subgraphs[index] = body
        return self._subgraphs[index]

    def unpack(self, only: Collection[Tensor | Operator] | None = None) -> Any:
        """A new, editable copy of the file, as the schema's objects.

        With `only`, the main graph's other tensors and operators, and the buffers, are shared and mustn't be changed.
        """
        if only is None:
            return _copied(self._model, ())
        main = self._model.subgraphs[0]
        own = {id((main.tensors if isinstance(each, Tensor) else main.operators)[each.index]) for each in only}
        return _copied(self._model, {*map(id, (*self._model.buffers, *main.tensors, *(main.operators or ())))} - own)

    def _parse(self) -> Any:
        model = schema.ModelT.InitFromPackedBuf(self.content, 0)
        for buffer in model.buffers:
            if buffer.offset > 1:  # stored after the flatbuffer; the schema reserves 0 and 1
                buffer.data = np.frombuffer(self.content, np.uint8, buffer.size, buffer.offset)
                buffer.offset = buffer.size = 0
        for op in (op for subgraph in model.subgraphs for op in subgraph.operators or ()):
            if op.largeCustomOptionsOffset > 1:  # likewise
                size, offset = op.largeCustomOptionsSize, op.largeCustomOptionsOffset
                op.customOptions = np.frombuffer(self.content, np.uint8, size, offset)
                op.largeCustomOptionsOffset = op.largeCustomOptionsSize = 0
        return model

    def producer(self, tensor: Tensor) -> Operator | None:
        return self._producers.get(tensor.index)

    @cached_property
    def stateful(self) -> tuple[Operator, ...]:
        """The operators that keep resource variables, call a subgraph with state, or are there for their effect."""
        return tuple(
            op
            for op in self.operators
            if not op.outputs
            or any(tensor.dtype is DType.RESOURCE for tensor in op.tensors)
            or any(body.has_state for body in op.bodies.values())
        )

    @property
    def has_state(self) -> bool:
        """Whether an answer may depend on earlier runs."""
        return bool(self.stateful) or any(tensor.is_state for tensor in self.tensors)

    @cached_property
    def has_plain_variables(self) -> bool:
        """Whether its stateful operators only name, initialise, read and write variables."""
        named = all(self.producer(t) for op in self.stateful for t in op.given if t.dtype is DType.RESOURCE)
        return named and all(op.name in _ON_VARIABLES for op in self.stateful)

    def variable_of(self, op: Operator) -> object:
        """Return the name of the plain variable that an operator is about. CALL_ONCE has none."""
        handle = self.producer(op.given[0]) if op.given else op
        return handle and handle.outputs and (handle.options.get("container") or "", handle.options.get("shared_name"))

    def sharing(self, op: Operator) -> tuple[Operator, ...]:
        """Return the operators that keep the same state as this one, itself among them."""
        if op not in self.stateful:
            return (op,)
        if not self.has_plain_variables:
            return self.stateful
        return tuple(each for each in self.stateful if self.variable_of(each) in ((), self.variable_of(op)))

    @cached_property
    def variable(self) -> set[Tensor]:
        """The tensors that depend on the model's inputs, or on its state."""
        found = {*self.inputs, *(tensor for op in self.stateful for tensor in op.outputs)}
        for op in self.operators:
            if found.intersection(op.inputs) or any(tensor.is_state for tensor in op.given):
                found.update(op.outputs)
        return found

    @cached_property
    def sized_by_values(self) -> set[Tensor]:
        """The tensors whose shapes may differ from one input to the next, though the inputs' shapes are the same."""
        valued, found = {*self.inputs}, set[Tensor]()
        for op in self.operators:
            operands = op.given if op.name in ("TRANSPOSE_CONV", "SPLIT", "FILL", "RANGE") else op.given[1:]
            sizes = [tensor for tensor in operands if tensor.dtype in ("int32", "int64") and not tensor.steps]
            told = op.name.startswith(_TAKING_SIZES) and valued.intersection(sizes)
            if told or op.name in _SIZED_BY_VALUES or found.intersection(op.given):
                found.update(op.outputs)
            if op in self.stateful or (found if op.name == "SHAPE" else valued).intersection(op.given):
                valued.update(op.outputs)
        return found

    def _with_block(self, block: Block) -> tuple[Operator, ...]:
        others, parts = self.operators[: -block.length], self.operators[-block.length :]
        inputs, outputs = (tuple(self.tensors[i] for i in indices) for indices in (block.inputs, block.outputs))
        return (*others, Operator(len(others), block.operator, inputs, outputs, {}, block.options, parts))

    def _tensor(self, subgraph: Any, index: int) -> Tensor:
        tensor, quantisation = subgraph.tensors[index], None
        params = tensor.quantization
        if params is not None and isinstance(params.details, schema.BlockwiseQuantizationT):
            quantisation = self._blockwise(subgraph, tensor)
        elif params is not None and any(scales := _items(params.scale)):
            zero_points = tuple(np.resize(_items(params.zeroPoint) or 0, len(scales)).tolist())
            quantisation = Quantisation(tuple(scales), zero_points, params.quantizedDimension if scales[1:] else 0)
        return Tensor(
            index=index,
            name=(tensor.name or b"").decode(errors="replace"),
            dtype=TYPES.get(tensor.type, DType.UNKNOWN),
            shape=None if tensor.shape is None else tuple(_items(tensor.shape)),
            quantisation=quantisation,
            data=self._data(self._model.buffers[tensor.buffer]),
            signature=tuple(_items(tensor.shapeSignature)),
            sparsity=tensor.sparsity,
            is_state=bool(tensor.isVariable),
            has_rank=bool(tensor.hasRank),
        )

    def _blockwise(self, subgraph: Any, tensor: Any) -> Quantisation | None:
        """Return the quantisation of blocks along the last axis. Blocks of any other shape aren't read."""
        details = tensor.quantization.details
        if (
            details.blockSize < 1
            or _items(getattr(details, "blockShape", None))
            or tensor.shape[-1] % details.blockSize
        ):
            return None
        scales = self._tensor(subgraph, details.scales).constant().ravel()
        zeros = self._tensor(subgraph, details.zeroPoints).constant() if details.zeroPoints >= 0 else 0
        if scales.size * details.blockSize != math.prod(_items(tensor.shape)):
            return None
        return Quantisation(tuple(scales.tolist()), tuple(np.resize(zeros, scales.size).tolist()), 0, details.blockSize)

    def _data(self, buffer: Any) -> Array | None:
        return np.asarray(buffer.data, np.uint8) if buffer.data is not None and len(buffer.data) else None

    def _operator(self, index: int, op: Any, callers: tuple[int, ...]) -> Operator:
        code, options = self._model.operatorCodes[op.opcodeIndex], read_options(op.builtinOptions or op.builtinOptions2)
        called = {name: value for name, value in options.items() if name.endswith("subgraph_index")}
        builtin = max(code.builtinCode, code.deprecatedBuiltinCode)  # old files fill only the second
        custom = builtin == schema.BuiltinOperator.CUSTOM
        return Operator(
            index=index,
            name=code.customCode.decode(errors="replace") if custom else BUILTINS.get(builtin, f"builtin {builtin}"),
            inputs=tuple(None if i < 0 else self.tensors[i] for i in _items(op.inputs)),
            outputs=tuple(self.tensors[i] for i in _items(op.outputs)),
            options=options,
            custom_options=np.asarray(() if op.customOptions is None else op.customOptions, np.uint8).tobytes(),
            bodies={name: self._subgraph(value, callers) for name, value in called.items()},
            intermediates=tuple(self.tensors[i] for i in _items(op.intermediates)),
        )


def _copied(part: Any, shared: Collection[int]) -> Any:
    """Ten times as fast as reading the file again. Arrays are shared, as they are read-only views of it."""
    if type(part) is list:
        return [each if id(each) in shared else _copied(each, shared) for each in part]
    twin = object.__new__(type(part)) if hasattr(part, "Pack") else None
    if twin is None:
        return part
    twin.__dict__ = {key: each if type(each) in _PLAIN else _copied(each, shared) for key, each in vars(part).items()}
    return twin


def _keys(tensors: tuple[Tensor, ...]) -> tuple[str, ...]:
    """Their names, with the position after any that two of them share, as in `#0` and `#1` where there are none."""
    counts = Counter(tensor.name for tensor in set(tensors))
    return tuple(t.name if counts[t.name] == 1 else f"{t.name}#{tensors.index(t)}" for t in tensors)


def _items(vector: Any) -> list[Any]:
    return [] if vector is None else list(np.asarray(vector).tolist())
