"""A model's other signatures. All else in liteconform reads and runs the first subgraph alone."""

from ai_edge_litert import schema_py_generated as schema

from liteconform.model.editor import Editor, pack
from liteconform.model.graph import Graph
from liteconform.model.subgraphs import keep_called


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
