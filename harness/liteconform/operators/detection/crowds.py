"""Crowded scenes for a model's own anchors. A fault in NMS shows only where boxes overlap, which a photo may lack."""

import numpy as np

from liteconform.model.tensors import Values
from liteconform.operators.detection import reference
from liteconform.operators.detection.detector import Detector

_SCENES, _CROWDS, _MEMBERS, _CLASSES = 3, 3, 40, 3


def crowds(detector: Detector) -> list[Values]:
    """Its encodings and scores for each scene. There are none unless the anchors are constant."""
    boxes, scores, anchors = detector.inputs
    if anchors in (*detector.graph.variable, *detector.computed) or not (boxes.shape and scores.shape):
        return []
    source, stored = detector.stored(anchors, {})
    options, (centres, sizes) = detector.options, np.split(source.real(stored), 2, 1)
    corners, random = np.hstack([centres - sizes / 2, centres + sizes / 2]), np.random.RandomState(0)
    least, scenes = max(options.nms_score_threshold, 0), []
    for _ in range(_SCENES if len(corners) else 0):
        encodings, predictions = random.normal(0, 0.1, boxes.shape), random.uniform(0.02, 0.1, scores.shape)
        encodings[..., :4] *= options.scales
        for heart in random.randint(len(corners), size=_CROWDS):
            members = np.argsort(-reference.iou(corners[heart], corners), kind="stable")[:_MEMBERS]
            labels = -1 - random.randint(min(_CLASSES, options.num_classes), size=len(members))
            predictions[:, members, labels] = least + random.uniform(0.3, 0.99, len(members)) * max(1 - least, 0.1)
        pairs = (boxes, encodings), (scores, predictions)
        scenes.append({t.index: t.steps.quantise(v, t.dtype) if t.steps else v.astype(t.dtype) for t, v in pairs})
    return scenes
