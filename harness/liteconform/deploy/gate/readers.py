"""Finds how detections are read from a model's outputs."""

import json
from collections.abc import Sequence

import numpy as np

from liteconform.deploy.gate.rows import COUNT, NONE, Reader
from liteconform.deploy.gate.selected import selected
from liteconform.deploy.gate.yolo import yolo
from liteconform.errors import InputError, naming
from liteconform.model.case import Case
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array
from liteconform.operators.describe import Main
from liteconform.operators.detection.compare import valid_rows
from liteconform.operators.detection.detector import Detector
from liteconform.operators.detection.postprocess import postprocess

KINDS = "TFLite_Detection_PostProcess, what `fix` makes of that, builtin NMS, or a YOLO head"
_ROLES = (
    "boxes: ymin, xmin, ymax and xmax, as shares of the picture",
    "classes: from 0 and with no background",
    "scores",
    COUNT,
)


def reader_for(case: Case, samples: Sequence[Sequence[Array]], saved: bytes | None, least: float) -> Reader | None:
    """`samples` are some of its outputs on LiteRT, and `saved` the .postprocess.json of a model that was cut."""
    if (main := Main.of(case)) and main.entry.leads:
        return _operator(main)
    if saved:
        return _cut(saved, samples[0])
    reals = [_real(case.graph.outputs, outputs) for outputs in samples]
    return selected(case.graph, reals) or yolo(case.graph, reals, least)


@np.errstate(all="ignore")
def detections(reader: Reader, case: Case, index: int, outputs: Sequence[Array]) -> Array:
    """Outputs too malformed to be read show nothing."""
    graph = case.graph
    try:
        rows = reader.rows(_real(graph.inputs, [*case.values(index).values()]), _real(graph.outputs, outputs))
    except (ValueError, IndexError, TypeError, OverflowError, InputError):
        return NONE
    return np.asarray(rows[np.isfinite(rows).all(axis=1)], np.float64)


def _real(tensors: Sequence[Tensor], arrays: Sequence[Array]) -> list[Array]:
    return [np.asarray(tensor.real(array)) for tensor, array in zip(tensors, arrays, strict=True)]


def _operator(main: Main) -> Reader:
    graph = main.case.graph
    options, places = Detector.of(graph, main.op).options, [*map(graph.outputs.index, main.outputs)]

    def rows(inputs: Sequence[Array], outputs: Sequence[Array]) -> Array:
        return valid_rows(options, tuple(outputs[place] for place in places))

    return Reader("the post-processing's outputs", dict(zip(places, _ROLES, strict=True)), rows)


def _cut(saved: bytes, sample: Sequence[Array]) -> Reader:
    with naming("the .postprocess.json beside the model doesn't fit it"):
        postprocess(saved, sample)

    def rows(inputs: Sequence[Array], outputs: Sequence[Array]) -> Array:
        boxes, classes, scores, _ = postprocess(saved, outputs).values()
        return np.column_stack([classes[0], scores[0], boxes[0]])  # invalid slots score 0

    classes = json.loads(saved)["options"].get("num_classes")
    return Reader("what liteconform.postprocess makes of the outputs", {0: "encodings", 1: "scores"}, rows, classes)
