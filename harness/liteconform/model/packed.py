"""Puts several models side by side in one graph."""

from collections.abc import Sequence
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from liteconform.model.editor import pack
from liteconform.model.graph import Graph


def side_by_side(graphs: Sequence[Graph]) -> bytes:
    """Return a model with the inputs and the outputs of these in turn. None may have a second subgraph."""
    main = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[], name="main")
    whole, codes = schema.ModelT(3, [], [main], "liteconform", [schema.BufferT()]), dict[tuple[Any, ...], int]()
    for number, graph in enumerate(graphs):
        model, start = graph.unpack(), len(main.tensors)
        (part,) = model.subgraphs
        for place, tensor in enumerate(part.tensors):
            tensor.name, tensor.buffer = f"m{number}_t{place}", tensor.buffer and tensor.buffer + len(whole.buffers)
        for op in part.operators:
            code = model.operatorCodes[op.opcodeIndex]
            if (key := tuple(vars(code).values())) not in codes:
                codes[key] = len(codes)
                whole.operatorCodes.append(code)
            op.opcodeIndex, op.inputs, op.outputs = codes[key], _moved(op.inputs, start), _moved(op.outputs, start)
        whole.buffers += model.buffers
        main.tensors += part.tensors
        main.operators += part.operators
        main.inputs += _moved(part.inputs, start)
        main.outputs += _moved(part.outputs, start)
    return pack(whole)


def _moved(indices: Sequence[int], start: int) -> list[int]:
    """An absent operand is -1, and stays so."""
    return [int(index) + start if index >= 0 else -1 for index in indices]
