"""Finds the one reader of a model's detections, which the gate, the page, the labels and the record share."""

import json
import math
from collections.abc import Sequence

import numpy as np

from liteconform.deploy.gate import detr, tables, yolo
from liteconform.deploy.gate.decoder import DecoderError, decoded_by
from liteconform.deploy.gate.heads import HEADS, Decoding, UnclearHeadError
from liteconform.deploy.gate.rows import COUNT, Reader, Samples
from liteconform.deploy.gate.selected import selected
from liteconform.errors import InputError, naming
from liteconform.model import metadata
from liteconform.model.case import Case
from liteconform.model.metadata import Ultralytics
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array
from liteconform.operators.describe import Main
from liteconform.operators.detection.compare import valid_rows
from liteconform.operators.detection.detector import Detector
from liteconform.operators.detection.postprocess import postprocess

_ROLES = (
    "boxes: ymin, xmin, ymax and xmax, as shares of the picture",
    "classes: from 0 and with no background",
    "scores",
    COUNT,
)
_TASKS = {"detect": "yolo", "pose": "yolo-pose", "obb": "yolo-obb", "segment": "yolo-seg"}
_EXTRAS = {"pose": "its keypoints", "segment": "its mask coefficients"}


def reader_for(
    case: Case,
    outputs: Sequence[Sequence[Array]],
    saved: bytes | None,
    least: float,
    decoding: Decoding,
    classes: int | None = None,
) -> Reader | None:
    """Return the reader that the user named, or else the one that the file shows. It is None for no detector.

    `outputs` are some of the model's on LiteRT, `saved` is the .postprocess.json of a model that was cut, and `classes`
    is how many the user's labels name. Scores under `least` may be left out. UnclearHeadError is raised for a detector
    that could be of several kinds.
    """
    samples = Samples(case.graph, [_real(case.graph.outputs, each) for each in outputs])
    if decoding.decoder:
        return decoded_by(decoding.decoder, samples)
    if decoding.head:
        with naming(f"--head {decoding.head} doesn't fit this model"):
            return _named(samples, decoding.head, classes, decoding.nms_iou, least)._replace(source="option")
    if (main := Main.of(case)) and main.entry.leads:
        return _operator(main)
    if saved:
        return _cut(saved, outputs[0])
    try:
        export = metadata.ultralytics(case.graph)
    except InputError as error:
        raise UnclearHeadError(f"{error}, so it doesn't tell the kind of head", *HEADS) from error
    if export and (export.task or export.head or export.selects or export.kpt_shape):
        return _declared(samples, export, decoding.nms_iou, least)
    if reader := selected(samples):
        return reader
    head = tables.recognised(samples) or yolo.recognised(samples) or detr.recognised(samples)
    return _named(samples, head, None, decoding.nms_iou, least)._replace(source="outputs") if head else None


@np.errstate(all="ignore")
def detections(reader: Reader, case: Case, index: int, outputs: Sequence[Array]) -> list[Array]:
    """Return the rows for each image of one run. Outputs too malformed to be read show nothing."""
    graph = case.graph
    try:
        images = reader.rows(_real(graph.inputs, [*case.values(index).values()]), _real(graph.outputs, outputs))
    except DecoderError:
        raise
    except (ValueError, IndexError, TypeError, OverflowError):
        return []
    return [np.asarray(rows[np.isfinite(rows).all(axis=1)], np.float64) for rows in images]


def _real(tensors: Sequence[Tensor], arrays: Sequence[Array]) -> list[Array]:
    return [np.asarray(tensor.real(array)) for tensor, array in zip(tensors, arrays, strict=True)]


def _named(samples: Samples, head: str, classes: int | None, iou: float | None, least: float) -> Reader:
    if head in ("corners", "centres", "oriented"):
        return tables.table(samples, head, None)
    return detr.detr(samples, head) if head.startswith("detr") else yolo.yolo(samples, head, classes, iou, least)


def _declared(samples: Samples, export: Ultralytics, iou: float | None, least: float) -> Reader | None:
    """Return the reader that Ultralytics' own predictor would use. Its other tasks have no boxes."""
    task, classes = export.task or ("pose" if export.kpt_shape else "detect"), len(export.names) or None
    if task not in _TASKS:
        return None
    found = yolo.layout(samples)
    is_table = bool(found and not found.anchors and samples.shapes[found.place][-1] == 6)
    try:
        if export.is_rtdetr and not (is_table and (export.head or classes != 2)):  # older releases chose no classes
            reader = yolo.yolo(samples, "queries", classes, iou, least)
        elif export.is_rtdetr or export.selects or (is_table and task == "detect"):
            head = "centres" if export.is_rtdetr else "oriented" if task == "obb" else "corners"
            reader = tables.table(samples, head, classes, _EXTRAS.get(task, ""))
        else:
            by_keypoints = found.width - 4 - math.prod(export.kpt_shape) if found and export.kpt_shape else None
            reader = yolo.yolo(samples, _TASKS[task], by_keypoints or classes, iou, least)
        if classes and reader.classes != classes:
            raise InputError(f"it names {classes} classes, and {samples.listed} would have {reader.classes}")
    except InputError as error:
        raise UnclearHeadError(f"the model's metadata doesn't fit its outputs: {error}", *HEADS) from error
    return reader._replace(source="metadata")


def _operator(main: Main) -> Reader:
    graph = main.case.graph
    options, places = Detector.of(graph, main.op).options, [*map(graph.outputs.index, main.outputs)]

    def rows(inputs: Sequence[Array], outputs: Sequence[Array]) -> list[Array]:
        ordered = [np.atleast_1d(outputs[place]) for place in places]
        return [
            valid_rows(options, tuple(each[image : image + 1] for each in ordered)) for image in range(len(ordered[2]))
        ]

    roles = dict(zip(places, _ROLES, strict=True))
    return Reader("operator", "the post-processing's outputs", roles, rows, options.num_classes)


def _cut(saved: bytes, sample: Sequence[Array]) -> Reader:
    with naming("the .postprocess.json beside the model doesn't fit it"):
        postprocess(saved, sample)

    def rows(inputs: Sequence[Array], outputs: Sequence[Array]) -> list[Array]:
        boxes, classes, scores, _ = postprocess(saved, outputs).values()
        return [*map(np.column_stack, zip(classes, scores, boxes, strict=True))]  # invalid slots score 0

    classes, roles = json.loads(saved)["options"].get("num_classes"), {0: "encodings", 1: "scores"}
    return Reader("cut", "what liteconform.postprocess makes of the outputs", roles, rows, classes)
