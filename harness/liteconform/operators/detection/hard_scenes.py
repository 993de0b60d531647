"""Scenes for a model's own anchors that its photos may lack: crowds, near misses, and slots that are left over."""

import numpy as np

from liteconform.model.tensors import Values
from liteconform.numerics.arrays import Array
from liteconform.operators.detection import reference
from liteconform.operators.detection.detector import Detector

_CROWDED, _NEARLY_EMPTY = (3, 40), (1, 1)
"""How many groups of boxes, and how many boxes in each."""
_CLASSES = 3
_NEAR = 0.02
"""How far an overlap or a score is put from its threshold, on either side."""


def hard_scenes(detector: Detector, calm: Values) -> list[Values]:
    """Return the operator's encodings and scores for each scene. `calm` are its inputs on some photo."""
    maker = _Scenes(detector, calm)
    if not len(maker.anchors):
        return []
    scenes = [*map(maker.groups, (_CROWDED, _CROWDED, _CROWDED, _NEARLY_EMPTY)), *map(maker.near_miss, (-_NEAR, _NEAR))]
    return [
        {
            t.index: t.steps.quantise(v, t.dtype) if t.steps else v.astype(t.dtype)
            for t, v in zip(detector.inputs, scene, strict=False)
        }
        for scene in scenes
    ]


class _Scenes:
    def __init__(self, detector: Detector, calm: Values) -> None:
        self.options, self.random = detector.options, np.random.RandomState(0)
        self.shapes = [detector.stored(tensor, calm)[1].shape for tensor in detector.inputs[:2]]
        source, stored = detector.stored(detector.inputs[2], calm)
        self.anchors = source.real(stored)
        centres, sizes = np.split(self.anchors, 2, 1)
        self.corners = np.hstack([centres - sizes / 2, centres + sizes / 2])
        self.least = max(self.options.nms_score_threshold, 0)
        self.span = max(1 - self.least, 0.1)

    def groups(self, scene: tuple[int, int]) -> tuple[Array, Array]:
        """Return a scene with groups of overlapping boxes, of a few classes. Each image of a batch has its own."""
        encodings, predictions = self._background(is_sparse=scene == _NEARLY_EMPTY)
        for image in predictions:
            for heart in self.random.randint(len(self.anchors), size=scene[0]):
                members = self._around(heart)[: scene[1]]
                labels = -1 - self.random.randint(min(_CLASSES, self.options.num_classes), size=len(members))
                image[members, labels] = self.least + self.random.uniform(0.3, 0.99, len(members)) * self.span
        return encodings, predictions

    @np.errstate(all="ignore")
    def near_miss(self, side: float) -> tuple[Array, Array]:
        """Return a scene with two boxes whose overlap lies just to one side of its threshold, and a score that does."""
        encodings, predictions = self._background(is_sparse=True)
        around = self._around(len(self.anchors) // 2)
        pair, overlap = around[:2], self.options.nms_iou_threshold + side
        boxes = self.anchors[[pair[0]] * len(pair)]
        boxes[1:, 1] += boxes[1:, 3] * (1 - overlap) / (1 + overlap)
        own = self.anchors[pair]
        shifts, growths = (boxes[:, :2] - own[:, :2]) / own[:, 2:], np.log(boxes[:, 2:] / own[:, 2:])
        encodings[:, pair, :4] = np.nan_to_num(np.hstack([shifts, growths]), posinf=0, neginf=0) * self.options.scales
        predictions[:, around[-1], -1] = self.least + side * self.span
        predictions[:, pair, -1] = self.least + self.span * np.array([0.9, 0.8])[: len(pair)]
        return encodings, predictions

    def _background(self, is_sparse: bool) -> tuple[Array, Array]:
        encodings, predictions = (
            self.random.normal(0, 0.1, self.shapes[0]),
            self.random.uniform(0.02, 0.1, self.shapes[1]),
        )
        encodings[..., :4] *= self.options.scales
        threshold = self.options.nms_score_threshold
        if is_sparse and threshold and np.isfinite(threshold):  # no sigmoid gives less than 0
            predictions = threshold - abs(threshold) * predictions * 9
        return encodings, predictions

    def _around(self, heart: int) -> Array:
        """Return the anchors, from those that overlap this one most to those that overlap it least."""
        return np.argsort(-reference.iou(self.corners[heart], self.corners), kind="stable")
