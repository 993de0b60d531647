"""Makes a case of a user's own model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from liteconform.errors import InputError, naming
from liteconform.inputs.feed import Feed, Inputs, fed
from liteconform.model.case import Case
from liteconform.model.graph import Graph
from liteconform.model.metadata import Normalisation
from liteconform.model.signatures import other_signatures, signature_model
from liteconform.operators.describe import validate
from liteconform.support import limits
from liteconform.support.files import read_download


def own_case(
    path: Path,
    photos: Sequence[Path] = (),
    arrays: Sequence[Path] = (),
    case_id: str = "",
    normalisation: Normalisation | None = None,
) -> Case:
    """Its inputs are the photos and then the array files. Its `why` says how they were made."""
    model, whole = read_download(path, limits.MODEL_BYTES), Feed(tuple(photos), tuple(arrays), normalisation)
    with naming(path):
        graph = Graph(model)
        others = [Graph(signature_model(graph, name)) for name in other_signatures(model)]
    # What only another signature can take is left to that one. What none can, the first complains of.
    own, *shares = [whole.share_of(each) for each in (graph, *others)] if others else [whole]
    feed = replace(
        whole,
        photos=own.photos if any(share.photos for share in shares) else whole.photos,
        arrays=tuple(f for f in arrays if f in own.arrays or not any(f in share.arrays for share in shares)),
    )
    return _case(case_id or path.name, path, graph, feed, whole)


@lru_cache(8)
def signature_case(case: Case, name: str) -> Case:
    """Another signature of a case's model, with what it can take of the user's photos and arrays, or else noise."""
    graph = Graph(signature_model(case.graph, name))
    whole = case.inputs.whole if isinstance(case.inputs, Inputs) else Feed()
    return _case(case.id, case.id, graph, whole.share_of(graph), whole)


def _case(case_id: str, name: object, graph: Graph, feed: Feed, whole: Feed) -> Case:
    with naming(name):
        _require_arrays(graph)
    graph, inputs, notes = fed(graph, feed, whole, name)
    with naming(name):
        validate(case := Case(case_id, graph.content, inputs, why=" ".join(notes)))
    return case


def _require_arrays(graph: Graph) -> None:
    if not graph.outputs:
        raise InputError("the model has no outputs, so there is nothing to judge")
    for side, tensors in (("input", graph.inputs), ("output", graph.outputs)):
        for tensor in tensors:
            if tensor.dtype not in np.sctypeDict:
                raise InputError(
                    f"the {side} {tensor.label!r} is of the type {tensor.dtype}, and only NumPy's numbers and booleans "
                    f"can be fed and compared; export the model without that {side}"
                )
