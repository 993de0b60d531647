"""Writes .tflite files straight from the schema."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from liteconform.model.tensors import Array, Quantisation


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


def operator_code(model: Any, name: str, code: int, version: int) -> int:
    """Its index in the model's list, to which it is added if need be."""
    custom = name if code == schema.BuiltinOperator.CUSTOM else None
    listed = [(max(c.builtinCode, c.deprecatedBuiltinCode), c.customCode, c.version) for c in model.operatorCodes]
    if (code, custom, version) in listed:
        return listed.index((code, custom, version))
    old_code = min(code, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES)
    model.operatorCodes.append(
        schema.OperatorCodeT(builtinCode=code, deprecatedBuiltinCode=old_code, customCode=custom, version=version)
    )
    return len(listed)


class Builder:
    """Collects tensors and operators, in order. Tensors are referred to by index."""

    def __init__(self) -> None:
        self._graph = schema.SubGraphT(tensors=[], operators=[], inputs=[], name="main")
        self._model = schema.ModelT(
            version=3, description="liteconform", subgraphs=[self._graph], operatorCodes=[], buffers=[schema.BufferT()]
        )

    def tensor(
        self, name: str, dtype: str, shape: Sequence[int] | None, quantisation: Quantisation | None = None
    ) -> int:
        params = schema.QuantizationParametersT()
        if quantisation:
            params.scale, params.zeroPoint = [quantisation.scale], [quantisation.zero_point]
        self._model.buffers.append(schema.BufferT())
        self._graph.tensors.append(
            schema.TensorT(
                name=name,
                type=getattr(schema.TensorType, dtype.upper()),
                shape=None if shape is None else list(shape),
                buffer=len(self._model.buffers) - 1,
                quantization=params,
            )
        )
        return len(self._graph.tensors) - 1

    def input(self, name: str, dtype: str, shape: Sequence[int], quantisation: Quantisation | None = None) -> int:
        index = self.tensor(name, dtype, shape, quantisation)
        self._graph.inputs.append(index)
        return index

    def leave_batch_open(self, index: int) -> None:
        """As TF2's converter does: the shape has the usual batch, and its signature -1."""
        tensor = self._graph.tensors[index]
        tensor.shapeSignature = [-1, *tensor.shape[1:]] if tensor.shape else None

    def constant(self, name: str, value: Array, quantisation: Quantisation | None = None) -> int:
        index = self.tensor(name, value.dtype.name, value.shape, quantisation)
        self._model.buffers[-1].data = np.frombuffer(value.tobytes(), np.uint8)
        return index

    def per_channel_constant(self, name: str, value: Array, scales: Array, axis: int) -> int:
        index = self.constant(name, value)
        self._graph.tensors[index].quantization = schema.QuantizationParametersT(
            scale=scales.tolist(), zeroPoint=[0] * len(scales), quantizedDimension=axis
        )
        return index

    def builtin(
        self, name: str, inputs: Sequence[int], outputs: Sequence[int], options: Any = None, version: int = 1
    ) -> None:
        op = self._operator(name, getattr(schema.BuiltinOperator, name), version, inputs, outputs)
        if options is not None:
            op.builtinOptions = options
            op.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))

    def custom(self, name: str, inputs: Sequence[int], outputs: Sequence[int], options: bytes) -> None:
        op = self._operator(name, schema.BuiltinOperator.CUSTOM, 1, inputs, outputs)
        op.customOptions = np.frombuffer(options, np.uint8)

    def finish(self, outputs: Sequence[int]) -> bytes:
        self._graph.outputs = list(outputs)
        return pack(self._model)

    def _operator(self, name: str, code: int, version: int, inputs: Sequence[int], outputs: Sequence[int]) -> Any:
        op = schema.OperatorT(operator_code(self._model, name, code, version), [*inputs], [*outputs])
        self._graph.operators.append(op)
        return op
