"""A model's other signatures. All else in liteconform reads and runs the first subgraph alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from liteconform.errors import InputError
from liteconform.model.editor import Editor, pack
from liteconform.model.graph import Graph


def first_signature(content: bytes) -> str:
    """Empty if the first subgraph has none."""
    return _names(content).get(0, "")


def other_signatures(content: bytes) -> dict[str, int]:
    """Each with its subgraph. Two that share one count once."""
    return {name: index for index, name in _names(content).items() if index}


def signature_model(graph: Graph, name: str | None) -> bytes:
    """A model of that signature alone, with the subgraphs that it calls. None stands for the first subgraph."""
    model, kept = graph.unpack(), [0 if name is None else other_signatures(graph.content)[name]]
    try:
        for index in kept:  # which grows
            for options, field in _calls(model.subgraphs[index]):
                called = np.asarray(getattr(options, field))
                kept += [each for each in dict.fromkeys(called.ravel().tolist()) if each not in kept]
                setattr(options, field, np.vectorize(kept.index)(called).tolist())
    except IndexError as error:
        raise InputError(f"the model is damaged: the signature {name!r} needs a subgraph that isn't there") from error
    model.subgraphs = [model.subgraphs[index] for index in kept]
    model.signatureDefs = [each for each in model.signatureDefs if each.subgraphIndex == kept[0]]
    for signature in model.signatureDefs:
        signature.subgraphIndex = 0
    if name is not None:
        model.metadata = model.metadataBuffer = None  # which describes the first subgraph
    return Editor(Graph(pack(model))).finish()


def _calls(subgraph: Any) -> Iterator[tuple[Any, str]]:
    """The options that name a subgraph, as those of WHILE, IF, CALL_ONCE and a composite do."""
    for op in subgraph.operators or ():
        for options in filter(None, (op.builtinOptions, op.builtinOptions2)):
            yield from ((options, field) for field in vars(options) if "subgraph" in field.lower())


def _names(content: bytes) -> dict[int, str]:
    """By subgraph. It unpacks nothing, since every case is asked."""
    model, names = schema.Model.GetRootAs(content), dict[int, str]()
    for signature in map(model.SignatureDefs, range(model.SignatureDefsLength())):
        names.setdefault(signature.SubgraphIndex(), (signature.SignatureKey() or b"").decode(errors="replace"))
    return names
