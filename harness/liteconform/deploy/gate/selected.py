"""Models that choose their detections with builtin NMS. The graph tells which output is which."""

from collections.abc import Sequence

import numpy as np

from liteconform.deploy.gate.rows import COUNT, Reader, extent, is_whole, units
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array

_NMS = ("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
_COPYING = (
    *("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "PACK", "CAST", "QUANTIZE", "DEQUANTIZE", "PAD", "PADV2"),
    *("SLICE", "STRIDED_SLICE", "GATHER", "GATHER_ND"),
)
"""What these give is some or all of their first input."""


def selected(graph: Graph, samples: Sequence[Sequence[Array]]) -> Reader | None:
    """`samples` are LiteRT's outputs."""
    nms = next((op for op in reversed(graph.operators) if op.name in _NMS), None)
    if nms is None:
        return _packed(graph, samples) if any(op.name == "TOPK_V2" for op in graph.operators) else None
    return _packed(graph, samples) or _gathered(graph, nms, samples) or _indexed(graph, nms, samples)


def _packed(graph: Graph, samples: Sequence[Sequence[Array]]) -> Reader | None:
    """One table, as Ultralytics exports."""
    shape = samples[0][0].shape
    if len(graph.outputs) != 1 or shape[-1:] != (6,) or shape[:-2] not in ((), (1,)):
        return None
    seen = np.vstack([outputs[0].reshape(-1, 6) for outputs in samples])
    if not is_whole(seen[:, 5]):
        return None
    divisors = extent(graph, seen[:, :4])

    def rows(inputs: Sequence[Array], outputs: Sequence[Array]) -> Array:
        return np.asarray(outputs[0].reshape(-1, 6)[:, [5, 4, 1, 0, 3, 2]] / [1, 1, *divisors])

    role = (
        f"detections: a row for each, with xmin, ymin, xmax and ymax, {units(divisors)}; then its score and its class"
    )
    return Reader("a table of corners, scores and classes", {0: role}, rows)


def _gathered(graph: Graph, nms: Operator, samples: Sequence[Sequence[Array]]) -> Reader | None:
    """Boxes and scores, and perhaps classes and a count, as outputs of their own."""
    later, first = _after(graph, nms), samples[0]
    places = [i for i, t in enumerate(graph.outputs) if t in later and _origin(graph, t) is not nms.outputs[0]]
    counts = [i for i in places if _origin(graph, graph.outputs[i]) is nms.outputs[-1]]
    boxes = [i for i in places if first[i].ndim > 1 and first[i].shape[-1] == 4 and first[i].dtype.kind == "f"]
    box = max(boxes, key=lambda i: first[i].size, default=None)
    if box is None:
        return None
    columns = [i for i in places if i not in counts and 4 * first[i].size == first[box].size]
    whole = [i for i in columns if all(is_whole(outputs[i]) for outputs in samples)]
    ranked = _origin(graph, nms.given[1]), *nms.outputs[1:-1]
    scores = [i for i in columns if _origin(graph, graph.outputs[i]) in ranked] or [*{*columns} - {*whole}]
    classes = [i for i in whole if i not in scores]
    if len(scores) != 1 or len(classes) > 1:
        return None
    counts = counts or [i for i in places if first[i].size == 1 and i not in columns]
    divisors = extent(graph, np.concatenate([outputs[box].ravel() for outputs in samples]))

    def rows(inputs: Sequence[Array], outputs: Sequence[Array]) -> Array:
        score = outputs[scores[0]].ravel()
        labels = outputs[classes[0]].ravel() if classes else np.zeros(len(score))
        found = np.column_stack([labels, score, outputs[box].reshape(-1, 4) / divisors])
        return found[: max(int(outputs[counts[0]].item()), 0)] if counts else found

    roles = {box: f"boxes: ymin, xmin, ymax and xmax, {units(divisors)}", scores[0]: "scores"}
    roles |= dict.fromkeys(classes, "classes") | dict.fromkeys(counts[:1], COUNT)
    return Reader(f"what {nms.name} keeps", roles, rows)


def _indexed(graph: Graph, nms: Operator, samples: Sequence[Sequence[Array]]) -> Reader | None:
    """The indices and their count, into candidates that are inputs or outputs too."""
    later, ends = _after(graph, nms), [*graph.outputs, *graph.inputs]

    def find(tensor: Tensor, chosen: bool) -> int | None:
        alike = (i for i, end in enumerate(ends) if _origin(graph, end) is _origin(graph, tensor))
        return next((i for i in alike if (ends[i] in later) == chosen), None)

    indices, count, box = find(nms.outputs[0], True), find(nms.outputs[-1], True), find(nms.given[0], False)
    kept = find(nms.outputs[1], True) if nms.outputs[2:] else None
    score = find(nms.given[1], False) if kept is None else kept
    if indices is None or count is None or box is None or score is None or box == score:
        return None
    divisors = extent(graph, samples[0][box]) if box < len(graph.outputs) else np.ones(4)

    def rows(inputs: Sequence[Array], outputs: Sequence[Array]) -> Array:
        values = [*outputs, *inputs]
        chosen = values[indices].ravel()[: max(int(values[count].item()), 0)].astype(int)
        scores = values[score].ravel()[chosen if kept is None else slice(len(chosen))]
        return np.column_stack([np.zeros(len(chosen)), scores, values[box].reshape(-1, 4)[chosen] / divisors])

    roles = {indices: "indices: of the boxes that are kept", count: COUNT}
    return Reader(f"what {nms.name} keeps", roles, rows)


def _after(graph: Graph, first: Operator) -> set[Tensor]:
    found = set(first.outputs)
    for op in graph.operators:
        if found.intersection(op.given):
            found.update(op.outputs)
    return found


def _origin(graph: Graph, tensor: Tensor) -> Tensor:
    op = graph.producer(tensor)
    return _origin(graph, op.given[0]) if op and op.name in _COPYING else tensor
