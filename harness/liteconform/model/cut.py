"""Cuts a part out of a graph, as a model of its own."""

from collections.abc import Sequence

from ai_edge_litert import schema_py_generated as schema

from liteconform.model.builder import pack
from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor


def cut(graph: Graph, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> bytes:
    """The operators that compute `outputs` from `inputs` and constants, with nothing unused left in."""
    operators: set[int] = set()
    tensors = {tensor.index for tensor in inputs}
    pending = list(outputs)
    while pending:
        tensor = pending.pop()
        if tensor in inputs:
            continue
        tensors.add(tensor.index)
        op = graph.producer(tensor)
        if op and op.index not in operators:
            operators.add(op.index)
            pending += [t for t in (*op.inputs, *op.outputs) if t]

    model = graph.unpack()
    main = model.subgraphs[0]
    renumbered = {old: new for new, old in enumerate(sorted(tensors))} | {-1: -1}
    main.tensors = [main.tensors[i] for i in sorted(tensors)]
    main.operators = [main.operators[i] for i in sorted(operators)]
    main.inputs = [renumbered[tensor.index] for tensor in inputs]
    main.outputs = [renumbered[tensor.index] for tensor in outputs]
    for op in main.operators:
        op.inputs, op.outputs = [renumbered[i] for i in op.inputs], [renumbered[i] for i in op.outputs]
        op.intermediates = None

    # Runtimes refuse a file for an operator code that it merely lists.
    all_operators = [op for subgraph in model.subgraphs for op in subgraph.operators or ()]
    codes = sorted({op.opcodeIndex for op in all_operators})
    model.operatorCodes = [model.operatorCodes[i] for i in codes]
    for op in all_operators:
        op.opcodeIndex = codes.index(op.opcodeIndex)

    used = {tensor.buffer for subgraph in model.subgraphs for tensor in subgraph.tensors}
    model.buffers = [buffer if i in used else schema.BufferT() for i, buffer in enumerate(model.buffers)]
    for index in tensors:  # brings in weights that were stored after the flatbuffer
        model.buffers[main.tensors[renumbered[index]].buffer] = schema.BufferT(data=graph.tensors[index].data)
    model.signatureDefs = model.metadata = model.metadataBuffer = None
    return pack(model)
