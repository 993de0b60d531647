"""Which models TFLite rejects, and which it has no defined behaviour for."""

import math

from liteconform.errors import InputError
from liteconform.operators.detection.detector import Detector
from liteconform.operators.detection.reference import Scene, decode
from liteconform.support import limits

_TYPES = ("float32", "uint8", "int8")


def rejection(detector: Detector) -> str | None:
    """Why TFLite would reject the model whatever its input, extensions aside."""
    options = detector.options
    if len(detector.inputs) != 3 or len(detector.op.outputs) != 4:
        return f"the operator has {len(detector.inputs)} inputs and {len(detector.op.outputs)} outputs, not 3 and 4"
    boxes, scores, anchors = detector.inputs
    for tensor, rank in zip(detector.inputs, (3, 3, 2), strict=True):
        # TFLite works out the shapes of computed tensors for itself.
        if len(tensor.shape or ()) != rank and (tensor.shape or tensor not in detector.computed):
            return f"the operator's input {tensor.label!r} has rank {len(tensor.shape or ())}, not {rank}"
    if boxes.shape and scores.shape:
        if boxes.shape[2] < 4:
            return f"box encodings have {boxes.shape[2]} columns, fewer than 4"
        if boxes.shape[:2] != scores.shape[:2]:
            return f"box encodings are {list(boxes.shape)}, which doesn't fit scores of {list(scores.shape)}"
        if scores.shape[2] - options.num_classes not in (0, 1):
            return f"scores have {scores.shape[2]} columns, which doesn't fit num_classes of {options.num_classes}"
    if boxes.dtype not in _TYPES or scores.dtype not in _TYPES or boxes.dtype == "float32" != anchors.dtype:
        return f"the operator takes no {boxes.dtype} boxes, {scores.dtype} scores and {anchors.dtype} anchors together"
    if not 0 < options.nms_iou_threshold <= 1:
        return f"nms_iou_threshold is {options.nms_iou_threshold:g}, outside (0, 1]"
    if options.use_regular_nms and min(options.detections_per_class, options.max_detections) <= 0:
        return "regular NMS needs detections_per_class and max_detections above 0"
    if not options.use_regular_nms and (options.max_classes_per_detection <= 0 or options.max_detections < 0):
        return "fast NMS needs max_classes_per_detection above 0, and max_detections not below 0"
    return None


def input_rejection(detector: Detector, scenes: tuple[Scene, ...]) -> str | None:
    for scene in scenes:
        boxes = decode(scene, detector.options)
        if (inverted := (boxes[:, :2] > boxes[:, 2:]).any(axis=1)).any():
            return f"anchor {inverted.argmax()} decodes to an inverted box"
    return None


def require_defined(detector: Detector) -> None:
    """TFLite neither rejects these nor handles them, so there is no right answer to hold a runtime to."""
    options, (boxes, _, anchors) = detector.options, detector.inputs
    size = (boxes.shape or (1,))[0] * options.slots * 4  # which the file needn't declare
    limits.require_at_most(size, limits.TENSOR_VALUES, "with these options, the output of boxes", "values")
    undefined = {
        "num_classes is not above 0": options.num_classes <= 0,
        "max_classes_per_detection is not above 0": options.max_classes_per_detection <= 0,
        "a scale is 0, absent or not finite": not all(scale and math.isfinite(scale) for scale in options.scales),
        "the anchors are not [boxes, 4]": bool(boxes.shape and anchors.shape and anchors.shape != (boxes.shape[1], 4)),
        "quantised boxes have anchors of another type": boxes.dtype != anchors.dtype,
        "an integer input has no quantisation, or one for each channel": any(
            t.dtype != "float32" and (not t.quantisation or t.quantisation.per_channel) for t in detector.inputs
        ),
    }
    for reason, holds in undefined.items():
        if holds:
            raise InputError(f"TFLite has no defined behaviour for this model: {reason}")
