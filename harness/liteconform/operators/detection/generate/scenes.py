"""SSD anchor grids, and inputs for the operator alone: what a backbone might have made of a picture."""

import math
from collections.abc import Sequence

import numpy as np

from liteconform.errors import InputError
from liteconform.numerics.arrays import Array
from liteconform.operators.detection.generate.spec import Drawing, Image, SsdSpec, Style
from liteconform.operators.detection.options import Options

PER_CELL = 3
_COCO_MAPS = ((19, 3), (10, 6), (5, 6), (3, 6), (2, 6), (1, 6))
"""SSD MobileNet at 300 x 300: each feature map's side and anchors per cell, 1,917 in all."""
_ASPECTS = (1.0, 2.0, 0.5, 3.0, 1 / 3, 1.0)


def grid(maps: Sequence[tuple[int, int]], smallest: float = 0.2, largest: float = 0.95) -> Array:
    """Anchors as (y, x, h, w), cell by cell in the order in which a head's output is reshaped."""
    anchors = []
    for (side, per_cell), size in zip(maps, np.linspace(smallest, largest, len(maps)), strict=True):
        sizes = [size] * 5 + [size * 1.15]
        shapes = [(s / math.sqrt(a), s * math.sqrt(a)) for s, a in zip(sizes, _ASPECTS, strict=True)][:per_cell]
        centres = (np.arange(side) + 0.5) / side
        anchors += [(y, x, h, w) for y in centres for x in centres for h, w in shapes]
    return np.array(anchors, np.float32)


def any_number(count: int) -> Array:
    if count == sum(side * side * per_cell for side, per_cell in _COCO_MAPS):
        return grid(_COCO_MAPS)
    side = math.ceil(math.sqrt(count / PER_CELL))
    return grid([(side, PER_CELL)], smallest=min(0.8 / side, 0.4))[:count]


def centre_form(boxes: Array) -> Array:
    return np.concatenate([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]], axis=1)


@np.errstate(all="ignore")
def encode(targets: Array, anchors: Array, scales: Sequence[float]) -> Array:
    """The encodings that decode to targets in centre form. NaN or infinite where an anchor can't get there."""
    offset = targets[:, :2] - anchors[:, :2]
    shift = np.where(offset == 0, 0, offset / anchors[:, 2:])
    growth = np.where(targets[:, 2:] == anchors[:, 2:], 0, np.log(targets[:, 2:] / anchors[:, 2:]))
    return np.asarray(np.concatenate([shift, growth], axis=1) * scales)


def anchors_of(spec: SsdSpec) -> Array:
    if spec.exact:
        return centre_form(np.array(spec.drawings[0].boxes)).astype(np.float32)
    return np.array(spec.anchors, np.float32) if spec.anchors else any_number(spec.anchor_count)


def draw(image: Image, spec: SsdSpec, anchors: Array, random: np.random.RandomState) -> tuple[Array, Array]:
    """One image's box encodings and class predictions."""
    options = Options.read(spec.written_options)
    if isinstance(image, Drawing):
        encodings, scores = _given(image, anchors, options), np.array(image.scores)
        background = np.full(len(anchors), spec.background_score)
    else:
        encodings, scores = _random(image, anchors, spec.class_count, options, random)
        background = 1 - scores.max(axis=1)
    keypoints = random.normal(0, 2, (len(anchors), spec.keypoint_columns))
    predictions = np.column_stack([background, scores]) if spec.background else scores
    with np.errstate(over="ignore"):
        return np.hstack([encodings, keypoints]).astype(np.float32), predictions.astype(np.float32)


def _given(drawing: Drawing, anchors: Array, options: Options) -> Array:
    if drawing.boxes is None:
        return np.array(drawing.encodings)
    targets = centre_form(np.array(drawing.boxes)).astype(np.float32)
    encodings = encode(targets.astype(np.float64), anchors.astype(np.float64), options.scales)
    if (unreachable := ~np.isfinite(encodings).all(axis=1)).any():
        raise InputError(
            f"`boxes[{unreachable.argmax()}]` must be (ymin, xmin, ymax, xmax), with min < max unless `exact` is true"
        )
    return encodings


def _random(
    style: Style, anchors: Array, classes: int, options: Options, random: np.random.RandomState
) -> tuple[Array, Array]:
    count = len(anchors)
    encodings = random.normal(0, 0.15, (count, 4)) * options.scales
    if style == "noise":
        return encodings, random.uniform(0, 1, (count, classes))
    if style == "tied":
        return encodings, random.choice([0.125, 0.5, 0.75], (count, classes), p=[0.6, 0.2, 0.2])

    # Each object has one class and is seen by a few neighbouring anchors, some closely enough to be suppressed.
    floor = float(np.clip(options.nms_score_threshold, 0.05, 0.8))
    scores = random.uniform(0.02, 0.9, (count, classes)) * floor
    objects = {"crowded": min(max(count // 3, 1), 300), "sparse": min(count, 2), "empty": 0}[style]
    leaders = random.permutation(count)[:objects]
    free = np.ones(count, bool)
    free[leaders] = False
    followers, followed = list[int](), list[int]()
    for leader in leaders:
        label = random.randint(classes)
        scores[leader, label] = random.uniform(floor + 0.05, 0.99)
        if wanted := min(random.randint(3), count - objects - len(followers)):
            distance = np.abs(anchors[:, 0] - anchors[leader, 0]) + np.abs(anchors[:, 1] - anchors[leader, 1])
        for _ in range(wanted):
            nearest = int(np.where(free, distance, np.inf).argmin())
            free[nearest] = False
            scores[nearest, label] = random.uniform(floor + 0.01, scores[leader, label])
            followers.append(nearest)
            followed.append(leader)
    encodings[[*leaders, *followers]] /= 2
    encodings[followers] += np.nan_to_num(
        encode(anchors[followed].astype(np.float64), anchors[followers], options.scales)
    )
    return encodings, scores
