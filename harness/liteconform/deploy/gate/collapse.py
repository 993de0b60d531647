"""Finds the tensors whose quantisation is too coarse to tell a model's scores, boxes or classes apart."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from liteconform.deploy.gate.origins import JOINING, carriers, maker
from liteconform.deploy.gate.rows import NONE, Reader
from liteconform.inputs.photos import picture_input
from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array
from liteconform.operators.detection.detector import Detector
from liteconform.results import Flaw

_SCORE_STEP, _LOGIT_STEP, _BOX_STEP, _ENCODING_STEP = 1 / 8, 1.0, 1 / 16, 1 / 4
"""From these steps on, a head is collapsed whatever it is given. A box's is a share of the picture or of its anchor."""
_WASTEFUL = 1 / 64
"""Four times what 8 bits need for a share. From this step on, a head is collapsed if its own detections show it."""
_FEWEST_ROWS, _SHOWN, _SURE = 10, 0.25, 0.9
"""Scores that are all alike show nothing if they are too low to be shown, or if the model is simply sure."""
_TABLES = ("corners", "centres", "oriented")


class _Found(NamedTuple):
    holds: Literal["scores", "boxes", "classes"]
    tensor: Tensor
    detail: str


def flaws(graph: Graph, reader: Reader | None, images: Sequence[Array]) -> tuple[Flaw, ...]:
    """Return a flaw for each such tensor. `images` has the rows that the reader finds in a few of the outputs."""
    found = [
        *_of_probabilities(graph),
        *(_of_head(graph, reader, np.vstack([NONE, *(each[:, :6] for each in images)])) if reader else ()),
    ]
    return tuple(
        Flaw(
            holds=tuple(dict.fromkeys(each.holds for each in found if each.tensor is tensor)),
            tensor=tensor.label,
            index=tensor.index,
            step=_step(tensor),
            is_joined=maker(graph, tensor) in JOINING,
            detail="; ".join({each.holds: each.detail for each in found if each.tensor is tensor}.values()),
        )
        for tensor in dict.fromkeys(each.tensor for each in found)
    )


def _of_probabilities(graph: Graph) -> Iterator[_Found]:
    """Follow each sigmoid or softmax that reaches an output. This needs no reader, so it holds for any kind of head."""
    for output in graph.outputs:
        joined = [tensor for tensor in carriers(graph, output, scaled=True) if _step(tensor) >= _SCORE_STEP]
        holders = [t for t in joined if any(maker(graph, s) in ("LOGISTIC", "SOFTMAX") for s in carriers(graph, t))]
        if holders:
            yield from _scores(_coarsest(graph, holders), NONE)


def _of_head(graph: Graph, reader: Reader, rows: Array) -> Iterator[_Found]:
    if detector := Detector.find(graph):
        encodings, scores = (_coarsest(graph, carriers(graph, tensor)) for tensor in detector.inputs[:2])
        yield from (*_scores(scores, NONE), *_behind_sigmoids(graph, detector.inputs[1]))
        if (share := _step(encodings) / max(map(abs, detector.options.scales[:2]))) >= _ENCODING_STEP:
            yield _Found("boxes", encodings, f"one step moves a box by {share:.0%} of its anchor")
        return
    for place, role in reader.roles.items():
        kind, output = role.partition(":")[0], graph.outputs[place]
        is_mixed = kind in ("candidates", "detections")
        tensor = _coarsest(graph, carriers(graph, output, past_joins=not is_mixed))
        if kind == "logits":
            yield from _logits(tensor)
        elif is_mixed or kind == "scores":
            yield from (*_scores(tensor, rows), *_behind_sigmoids(graph, output))
        if (is_mixed or kind == "boxes") and picture_input(graph):  # without which a box's unit is a guess
            yield from _boxes(tensor, reader.extent, rows)
        if reader.head in _TABLES and (is_mixed or kind == "classes") and _step(tensor) > 1:
            yield _Found("classes", tensor, "neighbouring classes get the same number")


def _scores(tensor: Tensor, rows: Array) -> Iterator[_Found]:
    step, values = _step(tensor), np.unique(rows[:, 1])
    if step >= _SCORE_STEP:
        yield _Found(
            "scores",
            tensor,
            f"a score of 0.95 becomes {round(0.95 / step) * step:.3g}"
            if step > 0.5
            else f"a score can take only {int(1 / step) + 1} values",
        )
    elif step >= _WASTEFUL and len(rows) >= _FEWEST_ROWS and len(values) <= 2 and _SHOWN <= values.max() < _SURE:
        yield _Found(
            "scores",
            tensor,
            f"the scores of {len(rows)} detections take only {len(values)} value{'s' * (len(values) - 1)}",
        )


def _behind_sigmoids(graph: Graph, scores: Tensor) -> Iterator[_Found]:
    for op in filter(None, map(graph.producer, carriers(graph, scores))):
        if op.name in ("LOGISTIC", "SOFTMAX"):
            yield from _logits(_coarsest(graph, carriers(graph, op.given[0])))


def _logits(tensor: Tensor) -> Iterator[_Found]:
    if (step := _step(tensor)) >= _LOGIT_STEP:
        yield _Found("scores", tensor, f"the next score after 0.5 is {1 / (1 + np.exp(-step)):.2f}")


def _boxes(tensor: Tensor, extent: float, rows: Array) -> Iterator[_Found]:
    share = _step(tensor) / extent
    flat = (rows[:, 4:6] - rows[:, 2:4] < 1.5 * share).any(axis=1)
    if share >= _BOX_STEP:
        yield _Found("boxes", tensor, f"one step moves a box by {share:.0%} of the picture")
    elif share >= _WASTEFUL and len(rows) >= _FEWEST_ROWS and flat.mean() > 0.5:
        yield _Found("boxes", tensor, f"{flat.sum()} of {len(rows)} boxes are at most one step wide or high")


def _coarsest(graph: Graph, tensors: Sequence[Tensor]) -> Tensor:
    """Of those that are as coarse, return one that joins others, since that is where the step comes from."""
    return max(tensors, key=lambda tensor: (_step(tensor), maker(graph, tensor) in JOINING))


def _step(tensor: Tensor) -> float:
    return max(tensor.steps.scales) if tensor.steps else 0.0
