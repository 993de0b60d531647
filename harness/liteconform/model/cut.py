"""Cuts a part out of a graph, as a model of its own."""

from collections.abc import Sequence
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from liteconform.model.builder import pack
from liteconform.model.graph import Graph
from liteconform.model.tensors import Arrays, Tensor


def cut(graph: Graph, inputs: Sequence[Tensor], outputs: Sequence[Tensor], examples: Arrays | None = None) -> bytes:
    """The operators that compute `outputs` from `inputs`. `examples` give the inputs' shapes, which a file may lack."""
    operators: set[int] = set()
    pending = list(outputs)
    while pending:
        tensor = pending.pop()
        op = None if tensor in inputs else graph.producer(tensor)
        if op and op.index not in operators:
            operators.add(op.index)
            pending += [t for t in op.inputs if t]

    model = graph.unpack()
    main = model.subgraphs[0]
    main.operators = [main.operators[i] for i in sorted(operators)]
    main.inputs, main.outputs = [tensor.index for tensor in inputs], [tensor.index for tensor in outputs]
    for tensor in inputs:
        if examples:
            main.tensors[tensor.index].shape = list(examples[tensor.name].shape)
    model.signatureDefs = model.metadata = model.metadataBuffer = None
    tidy(model)
    return pack(model)


def tidy(model: Any) -> None:
    """Drop what nothing uses. Runtimes refuse a file for an operator code or a type that it merely lists."""
    main = model.subgraphs[0]
    lists = [(main, "inputs"), (main, "outputs")]
    lists += [(op, name) for op in main.operators for name in ("inputs", "outputs", "intermediates")]
    lists = [(owner, name) for owner, name in lists if getattr(owner, name) is not None]
    used = sorted({int(index) for owner, name in lists for index in getattr(owner, name) if index >= 0})
    renumbered = {old: new for new, old in enumerate(used)} | {-1: -1}
    main.tensors = [main.tensors[index] for index in used]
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
    model.buffers = [buffer if index in kept else schema.BufferT() for index, buffer in enumerate(model.buffers)]
