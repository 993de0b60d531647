"""Writes .tflite files straight from the schema: new ones, and changed copies."""

import contextlib
import copy
import re
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from msgspec.structs import replace

from liteconform.errors import InputError
from liteconform.model.blocks import Block, drop_block, write_block
from liteconform.model.graph import Graph, Operator
from liteconform.model.metadata import appended_files, with_files
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.numerics.quantisation import Quantisation


class Editor:
    """Tensors are referred to by index. The graph that it starts from goes on showing the model as it was."""

    def __init__(self, original: Graph | None = None, only: Collection[Tensor | Operator] | None = None) -> None:
        """`only` is for cutting out a part: no other operator will be kept, and no other tensor changed."""
        self._is_part = only is not None
        self._original = original
        self.model = original.unpack(only) if original else _empty_model()
        self.main = self.model.subgraphs[0]
        self._in_place_of: list[list[Any]] = [[op] for op in self.main.operators or ()]
        self._appended: list[Any] = []
        self._block: Block | None = None
        self._block_parts: list[Any] = []
        self.renumbered: dict[int, int] = {}
        """Once a copy is finished: the new index of each tensor that it kept."""
        drop_block(self.model)
        if original and original.operators and (last := original.operators[-1]).parts:
            del self._in_place_of[last.index :]
            self._stand_in(last, self.main.operators[last.index :])

    @cached_property
    def mark(self) -> str:
        """For the names of new tensors. It differs from one edit to the next."""
        return f"fix_{zlib.crc32(self._original.content if self._original else b''):08x}"

    @staticmethod
    def has_marked(content: bytes) -> bool:
        """Tell whether a file, in whatever format, still has the name of a tensor that an edit made."""
        return bool(re.search(rb"fix_[0-9a-f]{8}/", content))

    def raw(self, part: Tensor | Operator) -> Any:
        """The schema's object for it, to be changed."""
        return (self.main.tensors if isinstance(part, Tensor) else self.main.operators)[part.index]

    def tensor(
        self, name: str, dtype: str, shape: Sequence[int] | None, quantisation: Quantisation | None = None
    ) -> int:
        params = self._params(name, shape or (), quantisation)
        self.model.buffers.append(schema.BufferT())
        sizes, kind = None if shape is None else list(shape), getattr(schema.TensorType, dtype.upper())
        self.main.tensors.append(schema.TensorT(sizes, kind, len(self.model.buffers) - 1, name, params))
        return len(self.main.tensors) - 1

    def tensor_like(self, index: int, suffix: str, shape: Sequence[int]) -> int:
        tensor = copy.copy(self.main.tensors[index])
        tensor.name = (tensor.name or b"") + f"/{suffix}{len(self.main.tensors)}".encode()
        tensor.shape, tensor.shapeSignature, tensor.buffer, tensor.sparsity = list(shape), None, 0, None
        self.main.tensors.append(tensor)
        return len(self.main.tensors) - 1

    def input(self, name: str, dtype: str, shape: Sequence[int], quantisation: Quantisation | None = None) -> int:
        index = self.tensor(name, dtype, shape, quantisation)
        self.main.inputs = [*self.main.inputs, index]
        return index

    def leave_batch_open(self, index: int) -> None:
        """As TF2's converter does: the shape has the usual batch, and its signature -1."""
        tensor = self.main.tensors[index]
        tensor.shapeSignature = [-1, *tensor.shape[1:]] if tensor.shape else None

    def constant(self, name: str, value: Array, quantisation: Quantisation | None = None, dtype: str = "") -> int:
        """Add a constant. `dtype` is for a packed type, which the array can't have."""
        kind = DType(dtype or value.dtype.name)
        index = self.tensor(name, kind, value.shape, quantisation)
        self.model.buffers[-1].data = kind.pack(value)
        return index

    def retype(self, index: int, dtype: str, quantisation: Quantisation | None = None) -> None:
        tensor = self.main.tensors[index]
        tensor.type = getattr(schema.TensorType, dtype.upper())
        tensor.quantization = self._params(f"tensor{index}", tensor.shape, quantisation)

    def _params(self, name: str, shape: Sequence[int], quantisation: Quantisation | None) -> Any:
        params = schema.QuantizationParametersT()
        if quantisation and quantisation.block:
            scales = self.constant(f"{name}_scales", np.array(quantisation.scales, np.float16).reshape(*shape[:-1], -1))
            params.detailsType = schema.QuantizationDetails.BlockwiseQuantization
            params.details = schema.BlockwiseQuantizationT(scales, -1, quantisation.block)
        elif quantisation:
            params.scale, params.zeroPoint = [*quantisation.scales], [*quantisation.zero_points]
            params.quantizedDimension = quantisation.axis
        return params

    def set_constant(self, index: int, value: Array, quantisation: Quantisation | None = None) -> None:
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(value.tobytes(), np.uint8)))
        tensor = self.main.tensors[index]
        tensor.buffer, tensor.shape, tensor.sparsity = len(self.model.buffers) - 1, list(value.shape), None
        self.retype(index, value.dtype.name, quantisation)

    def builtin(
        self, name: str, inputs: Sequence[int], outputs: Sequence[int], options: Any = None, version: int = 1
    ) -> Any:
        op = schema.OperatorT(self.code(name, version), [*inputs], [*outputs])
        if hasattr(schema.BuiltinOptions, table := type(options).__name__.removesuffix("T")):
            op.builtinOptions, op.builtinOptionsType = options, getattr(schema.BuiltinOptions, table)
        elif options is not None:
            op.builtinOptions2, op.builtinOptions2Type = options, getattr(schema.BuiltinOptions2, table)
        self._appended.append(op)
        return op

    def subgraph(self, name: str, source: Graph) -> int:
        """Add another model's only graph as a subgraph, for an operator to call. Return its index."""
        model = source.unpack()
        (body,) = model.subgraphs
        for tensor in body.tensors:
            self.model.buffers.append(model.buffers[tensor.buffer])
            tensor.buffer, tensor.name = len(self.model.buffers) - 1, f"{name}/{tensor.name.decode()}"
        for op, raw in zip(source.operators, body.operators or (), strict=True):
            raw.opcodeIndex = self.code(op.name, model.operatorCodes[raw.opcodeIndex].version)
        body.name = name
        self.model.subgraphs.append(body)
        return len(self.model.subgraphs) - 1

    def custom(self, name: str, inputs: Sequence[int], outputs: Sequence[int], options: bytes) -> None:
        op = schema.OperatorT(self.code("CUSTOM", 1, name), [*inputs], [*outputs])
        op.customOptions = np.frombuffer(options, np.uint8)
        self._appended.append(op)

    def remove(self, op: Operator) -> None:
        if op.parts:
            self._block, self._block_parts = None, []
        else:
            self._in_place_of[op.index] = []

    def append(self, raw: Any) -> None:
        """An operator as the schema's object."""
        self._appended.append(raw)

    @contextlib.contextmanager
    def lowering(self, op: Operator) -> Iterator[None]:
        """The operators that are added within stand for it, at the graph's end, and the file says so."""
        start = len(self._appended)
        yield
        self.remove(op)
        self._stand_in(op, self._appended[start:])
        del self._appended[start:]

    def _stand_in(self, op: Operator, parts: list[Any]) -> None:
        inputs, outputs = ([tensor.index for tensor in side] for side in (op.given, op.outputs))
        self._block, self._block_parts = Block(op.name, op.custom_options, inputs, outputs, len(parts)), parts

    @contextlib.contextmanager
    def replacing(self, op: Operator) -> Iterator[None]:
        """The operators that are added within take its place."""
        start = len(self._appended)
        yield
        self._in_place_of[op.index], self._appended = self._appended[start:], self._appended[:start]

    def code(self, name: str, version: int, custom: str | None = None) -> int:
        """Its index in the model's list, to which it is added if need be."""
        code, codes = getattr(schema.BuiltinOperator, name), self.model.operatorCodes
        listed = [(max(c.builtinCode, c.deprecatedBuiltinCode), c.customCode, c.version) for c in codes]
        if (code, custom, version) in listed:
            return listed.index((code, custom, version))
        old_code = min(code, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES)
        codes.append(schema.OperatorCodeT(old_code, custom, version, code))
        return len(listed)

    def finish(self, outputs: Sequence[int] | None = None, prune: bool = False) -> bytes:
        """A copy loses what nothing uses any more, and keeps the label files that follow the original.

        With `prune`, it also loses the operators whose outputs nothing reads.
        """
        block, operators = self._block, [*(op for ops in self._in_place_of for op in ops), *self._appended]
        if outputs is not None:
            self.main.outputs = list(outputs)
        if prune:
            operators = _read_from(operators, {*self.main.outputs, *(block.inputs if block else ())})
        self.main.operators = [*operators, *self._block_parts]
        if self._original is None:
            return pack(self.model)
        if self._is_part and len(self.model.subgraphs) > 1:
            keep_called(self.model)
        new = self.renumbered = _tidy(self.model, block.inputs if block else ())
        if self._is_part:
            _drop_spare_buffers(self.model)
        if block:
            inputs, given = ([new[index] for index in side] for side in (block.inputs, block.outputs))
            write_block(self.model, replace(block, inputs=inputs, outputs=given))
        return with_files(pack(self.model), {} if self._is_part else appended_files(self._original.content))


def _empty_model() -> Any:
    main = schema.SubGraphT(tensors=[], operators=[], inputs=[], name="main")
    return schema.ModelT(3, [], [main], "liteconform", [schema.BufferT()])


class _AligningBuilder(flatbuffers.Builder):  # type: ignore[misc]
    def CreateNumpyVector(self, array: Array) -> int:
        """The schema wants buffers aligned to 16 bytes, which its generated Python doesn't see to."""
        if array.dtype == np.uint8:
            self.Prep(16, array.size)
        return int(super().CreateNumpyVector(array))


def pack(model: Any) -> bytes:
    builder = _AligningBuilder(1024)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _read_from(operators: Sequence[Any], wanted: set[int]) -> list[Any]:
    """One with no outputs is there for its effect."""
    kept = []
    for op in reversed(operators):
        if op.outputs is None or not len(op.outputs) or wanted.intersection(op.outputs):
            kept.append(op)
            wanted.update(() if op.inputs is None else op.inputs)
    return kept[::-1]


def _tidy(model: Any, also: Sequence[int]) -> dict[int, int]:
    """Drop what nothing uses. Runtimes refuse a file for an operator code or a type that it merely lists."""
    main = model.subgraphs[0]
    lists = [(main, "inputs"), (main, "outputs")]
    lists += [(op, name) for op in main.operators for name in ("inputs", "outputs", "intermediates")]
    lists = [(owner, name) for owner, name in lists if getattr(owner, name) is not None]
    used = [*{int(index) for owner, name in lists for index in getattr(owner, name) if index >= 0} | {*also}]
    for index in used:  # which grows, by the tensors that hold each one's scales and zero points
        used += [other for other in {*_quantised_by(main.tensors[index]).values()} if other not in used]
    renumbered = {old: new for new, old in enumerate(sorted(used))} | {-1: -1}
    main.tensors = [_with_indices(main.tensors[index], renumbered) for index in sorted(used)]
    for owner, name in lists:
        setattr(owner, name, [renumbered[index] for index in getattr(owner, name)])
    for signature in model.signatureDefs or ():
        for entry in (*(signature.inputs or ()), *(signature.outputs or ())) if signature.subgraphIndex == 0 else ():
            entry.tensorIndex = renumbered[entry.tensorIndex]

    operators = [op for subgraph in model.subgraphs for op in subgraph.operators or ()]
    codes = sorted({op.opcodeIndex for op in operators})
    model.operatorCodes = [model.operatorCodes[index] for index in codes]
    for op in operators:
        op.opcodeIndex = codes.index(op.opcodeIndex)

    owners = [*(tensor for subgraph in model.subgraphs for tensor in subgraph.tensors), *(model.metadata or ())]
    kept = {owner.buffer for owner in owners} | {*(() if model.metadataBuffer is None else model.metadataBuffer)}
    empty = schema.BufferT()
    model.buffers = [buffer if index in kept else empty for index, buffer in enumerate(model.buffers)]
    return renumbered


def _quantised_by(tensor: Any) -> dict[str, int]:
    """Return the indices of the tensors that a blockwise or multi-axis quantisation refers to, by field."""
    details = tensor.quantization and tensor.quantization.details
    return {name: index for name in ("scales", "zeroPoints") if (index := getattr(details, name, -1)) >= 0}


def _with_indices(tensor: Any, renumbered: Mapping[int, int]) -> Any:
    """Return a tensor with those indices renumbered. It may be shared with the original, so it is copied."""
    if fields := _quantised_by(tensor):
        tensor = copy.deepcopy(tensor)
        vars(tensor.quantization.details).update({name: renumbered[index] for name, index in fields.items()})
    return tensor


def _drop_spare_buffers(model: Any) -> None:
    """Of a model with no metadata. Thousands of empty ones would take longer to write than all the rest."""
    places = {0: 0}
    for subgraph in model.subgraphs:
        subgraph.tensors = [*map(copy.copy, subgraph.tensors)]
        for tensor in subgraph.tensors:
            tensor.buffer = places.setdefault(tensor.buffer, len(places))
    model.buffers = [model.buffers[index] for index in places]


def keep_called(model: Any, first: int = 0) -> None:
    """Leave an unpacked model with that subgraph, as its first, and those that it calls. Its signatures aren't mended.

    A runtime may refuse a file for an operator in a subgraph that is never run.
    """
    kept = [first]
    for index in kept:  # which grows
        if not 0 <= index < len(model.subgraphs):
            raise InputError(f"the model is damaged: it names the subgraph {index}, which isn't there")
        for op in model.subgraphs[index].operators or ():
            op.builtinOptions, op.builtinOptions2 = (
                _renumbered(o, kept) for o in (op.builtinOptions, op.builtinOptions2)
            )
    model.subgraphs = [model.subgraphs[index] for index in kept]


def _renumbered(options: Any, kept: list[int]) -> Any:
    """It adds to `kept` the subgraphs that they name."""
    options = copy.copy(options)
    for field, value in vars(options).items() if options else ():
        if "subgraph" in field.lower() and np.size(value) and value is not None:
            kept += [each for each in dict.fromkeys(np.ravel(value).tolist()) if each not in kept]
            setattr(options, field, np.vectorize(kept.index)(value).tolist())
    return options
