"""Scenes for a model's own anchors that its photos may lack: boxes that overlap, and slots that are left over."""

import numpy as np

from liteconform.model.tensors import Values
from liteconform.operators.detection import reference
from liteconform.operators.detection.detector import Detector

_CROWDED, _NEARLY_EMPTY = (3, 40), (1, 1)
"""How many groups of boxes, and how many boxes in each."""
_CLASSES = 3


def hard_scenes(detector: Detector) -> list[Values]:
    """Its encodings and scores for each scene. There are none unless the anchors are constant."""
    boxes, scores, anchors = detector.inputs
    if anchors in (*detector.graph.variable, *detector.computed) or not (boxes.shape and scores.shape):
        return []
    source, stored = detector.stored(anchors, {})
    options, (centres, sizes) = detector.options, np.split(source.real(stored), 2, 1)
    corners, random = np.hstack([centres - sizes / 2, centres + sizes / 2]), np.random.RandomState(0)
    threshold, scenes = options.nms_score_threshold, []
    least = max(threshold, 0)
    for scene in (_CROWDED, _CROWDED, _CROWDED, _NEARLY_EMPTY) if len(corners) else ():
        encodings, predictions = random.normal(0, 0.1, boxes.shape), random.uniform(0.02, 0.1, scores.shape)
        encodings[..., :4] *= options.scales
        if scene == _NEARLY_EMPTY and threshold and np.isfinite(threshold):  # no sigmoid gives less than 0
            predictions = threshold - abs(threshold) * predictions * 9
        for heart in random.randint(len(corners), size=scene[0]):
            members = np.argsort(-reference.iou(corners[heart], corners), kind="stable")[: scene[1]]
            labels = -1 - random.randint(min(_CLASSES, options.num_classes), size=len(members))
            predictions[:, members, labels] = least + random.uniform(0.3, 0.99, len(members)) * max(1 - least, 0.1)
        pairs = (boxes, encodings), (scores, predictions)
        scenes.append({t.index: t.steps.quantise(v, t.dtype) if t.steps else v.astype(t.dtype) for t, v in pairs})
    return scenes
