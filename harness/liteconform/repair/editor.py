"""A model that is being rewritten."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from liteconform.model.builder import operator_code, pack
from liteconform.model.cut import tidy
from liteconform.model.graph import Graph, Operator
from liteconform.model.metadata import appended_files, with_files
from liteconform.model.tensors import Array, Tensor


class Editor:
    """`graph` goes on showing the model as it was, and its tensors and operators name the parts to change."""

    def __init__(self, content: bytes) -> None:
        self.graph = Graph(content)
        self.model = self.graph.unpack()
        self.main = self.model.subgraphs[0]
        self._replaced: dict[int, Sequence[Any]] = {}

    def raw(self, part: Tensor | Operator) -> Any:
        return (self.main.tensors if isinstance(part, Tensor) else self.main.operators)[part.index]

    def replace(self, op: Operator, others: Sequence[Any]) -> None:
        self._replaced[op.index] = others

    def set_constant(self, index: int, value: Array) -> None:
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(value.tobytes(), np.uint8)))
        tensor = self.main.tensors[index]
        tensor.buffer, tensor.shape = len(self.model.buffers) - 1, list(value.shape)
        tensor.type, tensor.quantization = getattr(schema.TensorType, value.dtype.name.upper()), None

    def tensor_like(self, index: int, suffix: str, shape: Sequence[int]) -> int:
        tensor = copy.copy(self.main.tensors[index])
        tensor.name = (tensor.name or b"") + f"/{suffix}{len(self.main.tensors)}".encode()
        tensor.shape, tensor.shapeSignature, tensor.buffer = list(shape), None, 0
        self.main.tensors.append(tensor)
        return len(self.main.tensors) - 1

    def operator(self, name: str, inputs: Sequence[int], output: int, options: Any, version: int = 1) -> Any:
        kind = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
        return schema.OperatorT(self.code(name, version), [*inputs], [output], kind, options)

    def reshape(self, source: int, target: int, shape: Sequence[int]) -> Any:
        """A RESHAPE in both encodings."""
        self.set_constant(sizes := self.tensor_like(target, "shape", [len(shape)]), np.array(shape, np.int32))
        return self.operator("RESHAPE", [source, sizes], target, schema.ReshapeOptionsT(newShape=[*shape]))

    def code(self, name: str, version: int) -> int:
        return operator_code(self.model, name, getattr(schema.BuiltinOperator, name), version)

    def finish(self) -> bytes:
        self.main.operators = [new for i, op in enumerate(self.main.operators) for new in self._replaced.get(i, [op])]
        tidy(self.model)
        return with_files(pack(self.model), appended_files(self.graph.content))
