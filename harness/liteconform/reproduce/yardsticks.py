"""What a script without the replay can hold an answer against."""

import numpy as np

from liteconform.case import Case
from liteconform.detection import reference
from liteconform.detection.compare import valid_mask
from liteconform.detection.detector import Detector
from liteconform.detection.doubt import SCORE_TOLERANCE, Boxes
from liteconform.detection.options import Options
from liteconform.detection.replay import Candidates
from liteconform.judging.symptoms import is_a_wrong_choice
from liteconform.judging.verdict import needs_backbone
from liteconform.model.tensors import Array, Arrays
from liteconform.reproduce.script import Check
from liteconform.results import Result


def check_for(case: Case, result: Result) -> Check:
    """Where several answers are legal, a mended runtime may well give another one than the expected."""
    detector = Detector.find(case.graph)
    scenes = (scene for arrays in case.inputs for scene in detector.scenes(arrays)) if detector else ()
    if not needs_backbone(case) and (not detector or all(_has_one_answer(s, detector.options) for s in scenes)):
        return "expected"
    if not result.problems or result.problems[0].kind in ("shape", "dtype"):
        return "form"
    # Values that are no anchor's may be stale memory, which wouldn't be seen twice.
    repeats = needs_backbone(case) or is_a_wrong_choice(result.problems[-1])
    return "observed" if repeats else "expected"


def tolerances(case: Case, inputs: Arrays, expected: Arrays) -> Arrays:
    """For each element of each output. Infinite where it may hold anything."""
    allowed = {name: np.zeros(value.shape) for name, value in expected.items()}
    if detector := Detector.find(case.graph):
        boxes, classes, scores, _ = (allowed[tensor.name] for tensor in detector.op.outputs)
        boxes[:] = classes[:] = scores[:] = np.inf
        for image, scene in enumerate(detector.scenes(inputs)):
            slack = Boxes.of(scene, detector.options).tolerance
            for slot, anchor, _, score in reference.detect(scene, detector.options):
                boxes[image, slot], classes[image, slot] = slack[anchor], 0
                scores[image, slot] = SCORE_TOLERANCE * max(abs(score), 1) if np.isfinite(score) else 0
    return allowed


def observed(case: Case, actual: tuple[Array, ...], expected: Arrays) -> Arrays:
    """A wrong answer, with NaN in the slots that either it or the expected one doesn't count."""
    seen = {tensor.name: value.astype(np.float64) for tensor, value in zip(case.graph.outputs, actual, strict=True)}
    if detector := Detector.find(case.graph):
        names = [tensor.name for tensor in detector.op.outputs]
        masks = [valid_mask(detector.options, tuple(side[name] for name in names)) for side in (seen, expected)]
        for name in names[:3]:
            seen[name][~(masks[0] & masks[1])] = np.nan
    return seen


def _has_one_answer(scene: reference.Scene, options: Options) -> bool:
    field, boxes = Candidates(scene, options), Boxes.of(scene, options)
    if not field.certain.all() or len(np.unique(field.score)) < len(field.score):
        return False
    for anchor in {detection.anchor for detection in reference.detect(scene, options)}:
        best = np.sort(field.table[anchor])[-options.classes_per_box - 1 :]
        low, high = boxes.iou_range(anchor, field.anchor[field.anchor != anchor])
        if (low <= options.nms_iou_threshold)[high > options.nms_iou_threshold].any():
            return False
        if not options.use_regular_nms and len(np.unique(best)) < len(best):
            return False
    return True
