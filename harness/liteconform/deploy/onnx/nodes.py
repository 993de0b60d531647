"""An ONNX graph that is being written, which knows nothing of TFLite."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from onnx import helper, numpy_helper

from liteconform.numerics.arrays import Array

OPSET, _IR_VERSION = 17, 8
Operand: TypeAlias = str | Array
"""The name of a tensor, or a constant. An empty name stands for an optional input that is left out."""
Port: TypeAlias = tuple[str, Sequence[int]]
"""The type and the shape of an input or an output."""


def sizes(values: Any) -> Array:
    """Return sizes, axes or indices in the type that ONNX takes."""
    return np.array(values, np.int64)


class Nodes:
    def __init__(self) -> None:
        self.label = ""
        """How the names of new tensors begin."""
        self._nodes: list[Any] = []
        self._constants: dict[object, tuple[str, Array]] = {}

    def __call__(self, kind: str, *inputs: Operand, **attributes: Any) -> str:
        """Add a node with one output, and return that output's name."""
        return self.several(1, kind, *inputs, **attributes)[0]

    def several(self, count: int, kind: str, *inputs: Operand, **attributes: Any) -> list[str]:
        name = f"{self.label}/{kind}{len(self._nodes)}"
        outputs = [f"{name}:{place}" for place in range(count)]
        self._nodes.append(helper.make_node(kind, [*map(self.name_of, inputs)], outputs, name, **attributes))
        return outputs

    def cast(self, x: Operand, dtype: str) -> str:
        return self("Cast", x, to=_kind(dtype))

    def reshape(self, x: Operand, shape: Sequence[int]) -> str:
        return self("Reshape", x, sizes(shape))

    def name_of(self, operand: Operand) -> str:
        """Return an operand's name. Equal constants share one."""
        if isinstance(operand, str):
            return operand
        key = operand.dtype, operand.shape, operand.tobytes()
        return self._constants.setdefault(key, (f"/constant{len(self._constants)}", operand))[0]

    def give(self, x: Operand, name: str) -> None:
        self._nodes.append(helper.make_node("Identity", [self.name_of(x)], [name]))

    def finish(self, inputs: Mapping[str, Port], outputs: Mapping[str, Port]) -> bytes:
        """Return the file, without the nodes and the constants that no output needs."""
        needed, kept = {*outputs}, []
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                kept.append(node)
        ports = [
            [helper.make_tensor_value_info(name, _kind(dtype), shape) for name, (dtype, shape) in side.items()]
            for side in (inputs, outputs)
        ]
        model = helper.make_model(
            helper.make_graph(kept[::-1], "main", *ports),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=_IR_VERSION,
            producer_name="liteconform",
        )
        for name, value in self._constants.values():
            if name in needed:
                model.graph.initializer.append(numpy_helper.from_array(value, name))
        return bytes(model.SerializeToString())


def _kind(dtype: str) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
