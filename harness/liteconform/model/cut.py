"""Cuts a part of a graph, or another of a file's signatures, out as a model of its own."""

from collections import Counter
from collections.abc import Sequence

from ai_edge_litert import schema_py_generated as schema

from liteconform.model.editor import Editor, keep_called, pack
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
        for each in graph.sharing(op) if op else ():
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


def first_signature(content: bytes) -> str:
    """Empty if the first subgraph has none."""
    return _names(content).get(0, "")


def other_signatures(content: bytes) -> dict[str, int]:
    """Each with its subgraph. Two that share one count once."""
    return {name: index for index, name in _names(content).items() if index}


def signature_model(graph: Graph, name: str | None) -> bytes:
    """A model of that signature alone, with the subgraphs that it calls. None stands for the first subgraph."""
    model, index = graph.unpack(), 0 if name is None else other_signatures(graph.content)[name]
    keep_called(model, index)
    model.signatureDefs = [each for each in model.signatureDefs if each.subgraphIndex == index]
    for signature in model.signatureDefs:
        signature.subgraphIndex = 0
    if name is not None:
        model.metadata = model.metadataBuffer = None  # which describes the first subgraph
    return Editor(Graph(pack(model))).finish()


def _names(content: bytes) -> dict[int, str]:
    """By subgraph. It unpacks nothing, since every case is asked."""
    model, names = schema.Model.GetRootAs(content), dict[int, str]()
    for signature in map(model.SignatureDefs, range(model.SignatureDefsLength())):
        names.setdefault(signature.SubgraphIndex(), (signature.SignatureKey() or b"").decode(errors="replace"))
    return names
