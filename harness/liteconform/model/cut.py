"""Cuts a part out of a graph, as a model of its own."""

from collections import Counter
from collections.abc import Sequence

from liteconform.model.editor import Editor
from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor, Values


def cut(graph: Graph, inputs: Sequence[Tensor], outputs: Sequence[Tensor], examples: Values | None = None) -> bytes:
    """The operators that compute `outputs` from `inputs`. `examples` give shapes, which a file may lack."""
    needed: set[int] = set()
    pending = list(outputs)
    while pending:
        tensor = pending.pop()
        op = None if tensor in inputs else graph.producer(tensor)
        # What a variable holds depends on every operator that keeps it.
        for each in graph.stateful if op in graph.stateful else filter(None, [op]):
            if each.index not in needed:
                needed.add(each.index)
                pending += each.given

    kept = [part for op in graph.operators if op.index in needed for part in op.parts or [op]]
    editor, names = Editor(graph, [*kept, *inputs, *outputs]), Counter(tensor.name for tensor in graph.tensors)
    for op in graph.operators:
        if op.index not in needed:
            editor.remove(op)
    for tensor in inputs if examples else ():
        editor.raw(tensor).shape = list((examples or {})[tensor.index].shape)
    for tensor in {*inputs, *outputs} - {*graph.inputs, *graph.outputs}:
        if not tensor.name or names[tensor.name] > 1:  # most runtimes find inputs and outputs by name
            editor.raw(tensor).name = f"{tensor.name}#{tensor.index}"
    editor.main.inputs = [tensor.index for tensor in inputs]
    editor.model.signatureDefs = editor.model.metadata = editor.model.metadataBuffer = None
    return editor.finish([tensor.index for tensor in outputs])
