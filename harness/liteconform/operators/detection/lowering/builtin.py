"""NMS by the builtin NON_MAX_SUPPRESSION_V4, whose size doesn't grow with the number of detections."""

import numpy as np

from liteconform.operators.common.sketch import Sketch, Value
from liteconform.operators.detection.lowering import unrolled
from liteconform.operators.detection.lowering.stages import (
    Decoded,
    Kept,
    area,
    as_keys,
    counted,
    is_above,
    ranked_classes,
    still_in,
)
from liteconform.operators.detection.options import Options

NEEDS = ("NON_MAX_SUPPRESSION_V4", "GATHER", "TOPK_V2", "CAST", *unrolled.NEEDS)
_TINY = np.finfo(np.float32).tiny


def with_builtin_nms(sketch: Sketch, decoded: Decoded, options: Options) -> Kept:
    _, anchors, classes, _ = decoded.scores.shape
    boxes = sketch.join([decoded.low, decoded.high], 3).reshape([anchors, 4])
    rivals = _rivals(boxes, decoded, options)
    if options.use_regular_nms:
        return _regular(sketch, boxes, rivals, decoded.scores, options)
    size = min(options.max_detections, anchors)
    indices, valid, count = _nms(rivals, decoded.scores.largest(2).reshape([anchors]), size, options)
    scores = decoded.scores.reshape([anchors, classes]).rows(indices).reshape([1, size, classes, 1])
    ranked = ranked_classes(scores, options.classes_per_box)
    return Kept(boxes.rows(indices).reshape([1, size, 1, 4]), ranked, valid, count)


def _rivals(boxes: Value, decoded: Decoded, options: Options) -> Value:
    """The boxes that NMS sees. One that can suppress no other gives way to a unit square of its own, far outside.

    TFLite's kernel would keep a box with no area again and again, as it relies on each one to suppress itself.
    """
    count = boxes.shape[0]
    real = is_above(area(decoded.high - decoded.low) * float(options.nms_iou_threshold < 1), 0).reshape([count, 1])
    corners = 1024 + 2 * np.stack(np.divmod(np.arange(count), 1024), 1)
    return boxes * real + (1 - real) * np.hstack([corners, corners + 1])


def _regular(sketch: Sketch, boxes: Value, rivals: Value, scores: Value, options: Options) -> Kept:
    """One NMS for each class, and then the best of all that they keep."""
    _, anchors, classes, _ = scores.shape
    each = min(options.max_detections, options.detections_per_class, anchors)
    size, picks, keys = min(options.max_detections, each * classes), [], []
    for label in range(classes):
        column = scores.part(2, label, label + 1).reshape([anchors])
        indices, valid, _ = _nms(rivals, column, each, options)
        picks.append(boxes.rows(indices))
        keys.append(as_keys(column.rows(indices).reshape(valid.shape), options.nms_score_threshold, 1 - valid))
    top, order = sketch.new([size], "float32"), sketch.new([size], "int32")
    sketch.write("TOPK_V2", [sketch.join(keys, 1).reshape([each * classes]), np.array(size, np.int32)], [top, order])
    top, labels = top.reshape([1, size, 1, 1]), sketch.constant(np.arange(classes, dtype=np.float32).repeat(each))
    valid = still_in(top)
    count = counted(valid)
    kept = sketch.join(picks, 0).rows(order).reshape([1, size, 1, 4])
    return Kept(kept, [labels.rows(order).reshape(top.shape), top], valid, count)


def _nms(boxes: Value, scores: Value, size: int, options: Options) -> tuple[Value, Value, Value]:
    """The indices; 1 or 0 for each, as [1, size, 1, 1]; and their count.

    The builtin drops a score that equals its threshold and suppresses at an IoU that does, so each moves by one
    float. It steps over the subnormal ones, which some runtimes take for zero.
    """
    sketch, least = boxes.sketch, np.float32(options.nms_score_threshold)
    under = min(np.nextafter(least, np.float32(-np.inf)), least - _TINY)
    over = np.nextafter(np.float32(options.nms_iou_threshold), np.float32(1))
    indices, count = sketch.new([size], "int32"), sketch.new([], "int32")
    limits = [np.array(size, np.int32), np.array(over, np.float32), np.array(under, np.float32)]
    sketch.write("NON_MAX_SUPPRESSION_V4", [boxes, scores, *limits], [indices, count])
    number = count.cast("float32").reshape([1, 1, 1, 1])
    return indices, is_above(number, np.arange(size).reshape(-1, 1, 1)), number
