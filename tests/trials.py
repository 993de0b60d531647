"""Small helpers for tests of the comparator."""

from dataclasses import replace

import numpy as np

from liteconform import ssd_model
from liteconform.operators.detection import reference
from liteconform.operators.detection.detector import Detector


def trial_of(case, index=0):
    """A case's input with the reference's own answer."""
    detector = Detector.find(case.graph)
    right = reference.outputs(detector.scenes(case.values(index)), detector.options)
    return detector.trial(case.values(index), right)


def trial(**keys):
    return trial_of(ssd_model(**keys))


def answered_with(right, *, scenes=None, **options):
    """The same question, answered as if the options or the scenes were others."""
    outputs = reference.outputs(scenes or right.scenes, replace(right.options, **options))
    return replace(right, outputs=outputs)


def answering(right, *detections):
    """The same question, answered with these (anchor, class) pairs in consecutive slots."""
    scene, (boxes, classes, scores, count) = right.scenes[0], [np.zeros_like(output) for output in right.outputs]
    decoded = reference.decode(scene, right.options)
    table = reference.without_background(scene.predictions, right.options)
    for slot, (anchor, label) in enumerate(detections):
        boxes[0, slot], classes[0, slot], scores[0, slot] = decoded[anchor], label, table[anchor, label]
    count[0] = len(detections) // right.options.classes_per_box
    return replace(right, outputs=(boxes, classes, scores, count))
