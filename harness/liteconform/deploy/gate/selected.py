"""Models that choose their detections with builtin NMS. The graph tells which output is which."""

from collections.abc import Sequence

import numpy as np

from liteconform.deploy.gate.origins import NMS, origin
from liteconform.deploy.gate.rows import COUNT, Reader, Samples, is_whole
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array


def selected(samples: Samples) -> Reader | None:
    nms = next((op for op in reversed(samples.graph.operators) if op.name in NMS), None)
    return _gathered(samples, nms) or _indexed(samples, nms) if nms else None


def _gathered(samples: Samples, nms: Operator) -> Reader | None:
    """Boxes and scores, and perhaps classes and a count, as outputs of their own."""
    graph, first = samples.graph, samples.runs[0]
    later = _after(graph, nms)
    places = [i for i, t in enumerate(graph.outputs) if t in later and origin(graph, t) is not nms.outputs[0]]
    counts = [i for i in places if origin(graph, graph.outputs[i]) is nms.outputs[-1]]
    boxes = [i for i in places if first[i].ndim > 1 and first[i].shape[-1] == 4 and first[i].dtype.kind == "f"]
    box = max(boxes, key=lambda i: first[i].size, default=None)
    if box is None:
        return None
    columns = [i for i in places if i not in counts and 4 * first[i].size == first[box].size]
    whole = [i for i in columns if all(is_whole(outputs[i]) for outputs in samples.runs)]
    ranked = origin(graph, nms.given[1]), *nms.outputs[1:-1]
    scores = [i for i in columns if origin(graph, graph.outputs[i]) in ranked] or [*{*columns} - {*whole}]
    classes = [i for i in whole if i not in scores]
    if len(scores) != 1 or len(classes) > 1:
        return None
    images = len(first[box]) if first[box].ndim == 3 and first[box].shape[1] > 1 else 1
    counts = counts or [i for i in places if first[i].size == images and i not in columns]
    seen = samples.rows(box)
    divisors = samples.extent(seen)

    def rows(inputs: Sequence[Array], outputs: Sequence[Array]) -> list[Array]:
        score = outputs[scores[0]].ravel()
        labels = outputs[classes[0]].ravel() if classes else np.zeros(len(score))
        found = np.split(np.column_stack([labels, score, outputs[box].reshape(-1, 4) / divisors]), images)
        valid = outputs[counts[0]].ravel() if counts else [len(score)] * images
        return [each[: max(int(count), 0)] for each, count in zip(found, valid, strict=True)]

    roles = {box: f"boxes: ymin, xmin, ymax and xmax{samples.units(seen)}", scores[0]: "scores"}
    roles |= dict.fromkeys(classes, "classes") | dict.fromkeys(counts[:1], COUNT)
    return Reader("nms", f"what {nms.name} keeps", roles, rows)


def _indexed(samples: Samples, nms: Operator) -> Reader | None:
    """The indices and their count, into candidates that are inputs or outputs too."""
    graph = samples.graph
    later, ends = _after(graph, nms), [*graph.outputs, *graph.inputs]

    def find(tensor: Tensor, chosen: bool) -> int | None:
        alike = (i for i, end in enumerate(ends) if origin(graph, end) is origin(graph, tensor))
        return next((i for i in alike if (ends[i] in later) == chosen), None)

    indices, count, box = find(nms.outputs[0], True), find(nms.outputs[-1], True), find(nms.given[0], False)
    kept = find(nms.outputs[1], True) if nms.outputs[2:] else None
    score = find(nms.given[1], False) if kept is None else kept
    if indices is None or count is None or box is None or score is None or box == score:
        return None
    divisors = samples.extent(samples.rows(box)) if box < len(graph.outputs) else np.ones(4)

    def rows(inputs: Sequence[Array], outputs: Sequence[Array]) -> list[Array]:
        values = [*outputs, *inputs]
        chosen = values[indices].ravel()[: max(int(values[count].item()), 0)].astype(int)
        scores = values[score].ravel()[chosen if kept is None else slice(len(chosen))]
        return [np.column_stack([np.zeros(len(chosen)), scores, values[box].reshape(-1, 4)[chosen] / divisors])]

    roles = {indices: "indices: of the boxes that are kept", count: COUNT}
    return Reader("nms", f"what {nms.name} keeps", roles, rows)


def _after(graph: Graph, first: Operator) -> set[Tensor]:
    found = set(first.outputs)
    for op in graph.operators:
        if found.intersection(op.given):
            found.update(op.outputs)
    return found
