"""What TFLite_Detection_PostProcess computes for one image, in plain NumPy. docs/operators.md says it in words."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from liteconform.numerics.arrays import Array
from liteconform.numerics.precision import Precision
from liteconform.operators.detection.options import Options


@dataclass(frozen=True, eq=False)
class Scene:
    """The operator's inputs for one image, dequantised to float32."""

    encodings: Array
    """[anchors, 4 or more], as (y, x, h, w) and then keypoints."""
    predictions: Array
    """[anchors, classes], or with a background column first."""
    anchors: Array
    """[anchors, 4], as (y centre, x centre, h, w)."""
    prediction_range: tuple[Array, Array] | None = None
    """The least and the greatest that each prediction may be, where it comes from a dequantisation that rounds."""
    rounded: Array | bool = False
    """For each anchor, whether dequantising it or its encoding rounds."""
    precision: Precision = Precision.SINGLE
    """That in which its boxes are decoded."""


class Detection(NamedTuple):
    slot: int
    anchor: int
    label: int
    score: float


@np.errstate(all="ignore")
def decode(scene: Scene, options: Options) -> Array:
    """Every anchor's box, as (ymin, xmin, ymax, xmax). Nothing is clipped or clamped."""
    scaled = scene.encodings[:, :4].astype(np.float64) / options.scales
    anchors = scene.anchors.astype(np.float64)
    centre = (scaled[:, :2] * anchors[:, 2:] + anchors[:, :2]).astype(np.float32)
    half = (0.5 * np.exp(scaled[:, 2:]) * anchors[:, 2:]).astype(np.float32)
    return np.concatenate([centre - half, centre + half], axis=1)


def without_background(predictions: Array, options: Options) -> Array:
    return predictions[:, predictions.shape[1] - options.num_classes :]


@np.errstate(all="ignore")
def iou(box: Array, others: Array) -> Array:
    """In the boxes' own precision. A box with no area overlaps nothing."""
    area = (box[2] - box[0]) * (box[3] - box[1])
    areas = (others[:, 2] - others[:, 0]) * (others[:, 3] - others[:, 1])
    sides = np.maximum(np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2]), 0)
    overlap = sides[:, 0] * sides[:, 1]
    return np.where((area <= 0) | (areas <= 0), 0, overlap / (area + areas - overlap))


def nms(boxes: Array, scores: Array, options: Options) -> Iterator[int]:
    """Greedy suppression: the score threshold is inclusive, the IoU threshold strict, and ties go by anchor index."""
    alive = np.flatnonzero(scores >= options.nms_score_threshold)
    alive = alive[np.argsort(-scores[alive], kind="stable")]
    while len(alive):
        best, alive = alive[0], alive[1:]
        yield int(best)
        alive = alive[~(iou(boxes[best], boxes[alive]) > options.nms_iou_threshold)]


def detect(scene: Scene, options: Options) -> list[Detection]:
    """What belongs in each valid slot."""
    boxes, scores = decode(scene, options), without_background(scene.predictions, options)
    return (_regular if options.use_regular_nms else _fast)(boxes, scores, options)


def _fast(boxes: Array, scores: Array, options: Options) -> list[Detection]:
    """One suppression over all classes, on each anchor's best score. Each survivor then lists its best classes."""
    return [
        Detection(i * options.stride + j, anchor, int(label), float(scores[anchor, label]))
        for i, anchor in enumerate(islice(nms(boxes, np.fmax.reduce(scores, axis=1), options), options.max_detections))
        for j, label in enumerate(np.argsort(-scores[anchor], kind="stable")[: options.classes_per_box])
    ]


def _regular(boxes: Array, scores: Array, options: Options) -> list[Detection]:
    """One suppression for each class, merged by descending score."""

    def of_class(label: int) -> Iterator[tuple[int, int, float]]:
        for anchor in islice(nms(boxes, scores[:, label], options), options.detections_per_class):
            yield anchor, label, float(scores[anchor, label])

    merged = heapq.merge(*map(of_class, range(options.num_classes)), key=lambda found: -found[2])  # which is stable
    return [Detection(slot, *found) for slot, found in enumerate(islice(merged, options.max_detections))]


def outputs(scenes: tuple[Scene, ...], options: Options) -> tuple[Array, ...]:
    """Boxes, classes, scores and num_detections for a batch, with zeros in the invalid slots."""
    return as_outputs([detect(scene, options) for scene in scenes], scenes, options)


def as_outputs(found: list[list[Detection]], scenes: tuple[Scene, ...], options: Options) -> tuple[Array, ...]:
    boxes = np.zeros((len(scenes), options.slots, 4), np.float32)
    classes, scores = np.zeros((2, len(scenes), options.slots), np.float32)
    count = np.zeros(len(scenes), np.float32)
    for image, (scene, detections) in enumerate(zip(scenes, found, strict=True)):
        decoded = decode(scene, options)
        for slot, anchor, label, score in detections:
            boxes[image, slot], classes[image, slot], scores[image, slot] = decoded[anchor], label, score
        count[image] = len(detections) // options.classes_per_box
    return boxes, classes, scores, count
