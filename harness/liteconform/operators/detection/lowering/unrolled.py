"""Greedy NMS in ten operators that nearly every runtime has. Its rounds are written out, or repeated by a WHILE."""

from collections.abc import Sequence
from copy import copy

import numpy as np

from liteconform.operators.common.loops import repeated
from liteconform.operators.common.sketch import Sketch, Value
from liteconform.operators.detection.lowering.stages import (
    NARROW,
    Decoded,
    Kept,
    area,
    as_keys,
    best,
    chosen,
    counted,
    is_above,
    ranked_classes,
    span_of,
    still_in,
    without,
)
from liteconform.operators.detection.options import Options

NEEDS = ("ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM", "EXP", "MAX_POOL_2D", "SLICE", "CONCATENATION", "RESHAPE")
MOST_DETECTIONS = 1000
"""Which makes about 30,000 operators."""
MANY_DETECTIONS = 100
"""Over this, a loop is tried first, since some runtimes take minutes to load that many rounds written out."""


class _Boxes:
    """A table with a row for each anchor: -ymin, -xmin, ymax, xmax, its area times the IoU threshold, and any more."""

    def __init__(self, decoded: Decoded, threshold: float, more: list[Value]) -> None:
        self._sketch, self._threshold = decoded.low.sketch, threshold
        self._span = span_of(decoded.low)
        self._share = area(decoded.high - decoded.low) * threshold
        columns = [decoded.low * -1, decoded.high, self._share.at_most(self._span.largest), *more]
        self.table = self._sketch.join(columns, 3)

    def take(self, keys: Value, last: bool) -> tuple[Value, Value, Value]:
        """The best key, its anchor's row, and the keys that it leaves in the running."""
        top, away = best(keys, 1)
        row = chosen(self.table, away, 1)
        if last:
            return top, row, keys
        keys = without(keys, away)
        if self._threshold < 1:
            # IoU > t just where overlap * (1 + t) > t * area + t * other area.
            shared = self.table.at_most(row)
            overlap = area(self._sketch.binary("ADD", shared.part(3, 0, 2), shared.part(3, 2, 4), "RELU"))
            keys -= is_above(overlap * (1 + self._threshold), self._share + row.part(3, 4, 5)) * self._span.far
            keys = keys.at_least(-2 * NARROW.far) if self._span is NARROW else keys  # or they would overflow in time
        return top, row, keys

    def take_all(self, keys: Value, rounds: int) -> tuple[Value, Value]:
        tops, rows = [], []
        for left in reversed(range(rounds)):
            top, row, keys = self.take(keys, not left)
            tops.append(top)
            rows.append(row)
        return self._sketch.join(tops, 1), self._sketch.join(rows, 1)

    def take_in_a_loop(self, keys: Value, rounds: int) -> tuple[Value, Value]:
        """Each round adds its key and row to a table of zeros, in the place whose countdown has reached 0."""

        def play(values: Sequence[Value]) -> list[Value]:
            (keys, taken, countdown, table), inner = values, copy(self)
            # The areas come from the table, since OpenVINO overwrites a value of their own that is only passed on.
            inner._sketch, inner.table, inner._share = keys.sketch, table, table.part(3, 4, 5)
            top, row, keys = inner.take(keys, last=False)
            is_due = (1 - countdown * countdown).at_least(0)
            return [keys, taken + is_due * keys.sketch.join([top, row], 3), countdown - 1, table]

        width = 1 + self.table.shape[3]
        empty = self._sketch.constant(np.zeros((1, rounds, 1, width), np.float32))
        places = self._sketch.constant(np.arange(rounds, dtype=np.float32).reshape(1, rounds, 1, 1))
        taken = repeated(rounds, [keys, empty, places, self.table], play)[1]
        return taken.part(3, 0, 1), taken.part(3, 1, width)


def kept_indices(boxes: Value, scores: Value, size: int, iou_threshold: float, least: float) -> tuple[Value, Value]:
    """What the builtin NON_MAX_SUPPRESSION_V4 gives for [boxes, 4] and [boxes], but as floats."""
    count, largest = scores.shape[0], span_of(scores).largest
    corners, scores = (
        boxes.reshape([1, count, 1, 4]).clip(-largest, largest),
        scores.reshape([1, count, 1, 1]).clip(-largest, largest),
    )
    first, second = corners.part(3, 0, 2), corners.part(3, 2, 4)
    places = scores * 0 + np.arange(count).reshape(-1, 1, 1)
    table = _Boxes(Decoded(first.at_most(second), first.at_least(second), scores), iou_threshold, [places])
    tops, rows = table.take_all(as_keys(scores, least, 1 - is_above(scores, max(least, -largest))), size)
    valid = still_in(tops)
    return (rows.part(3, 5, 6) * valid).reshape([size]), counted(valid)


def unrolled(sketch: Sketch, decoded: Decoded, options: Options) -> Kept:
    return _kept(*(_regular(sketch, decoded, options) if options.use_regular_nms else _fast(decoded, options, False)))


def looped(sketch: Sketch, decoded: Decoded, options: Options) -> Kept:
    """This is for fast NMS only."""
    return _kept(*_fast(decoded, options, True))


def _kept(tops: Value, rows: Value, classes: list[Value]) -> Kept:
    valid = still_in(tops)
    return Kept(rows.part(3, 0, 4) * np.array([-1, -1, 1, 1]), classes, valid, counted(valid))


def _eligible(scores: Value, options: Options) -> Value:
    largest = span_of(scores).largest
    raised = scores.at_least(np.clip(options.nms_score_threshold, -largest, largest))
    return as_keys(scores, options.nms_score_threshold, is_above(raised, scores))


def _fast(decoded: Decoded, options: Options, in_a_loop: bool) -> tuple[Value, Value, list[Value]]:
    classes = ranked_classes(decoded.scores, options.classes_per_box)
    boxes, keys = _Boxes(decoded, options.nms_iou_threshold, classes), _eligible(classes[1], options)
    take = boxes.take_in_a_loop if in_a_loop else boxes.take_all
    tops, table = take(keys, min(options.max_detections, keys.shape[1]))
    return tops, table, [table.part(3, 5 + place, 6 + place) for place in range(len(classes))]


def _regular(sketch: Sketch, decoded: Decoded, options: Options) -> tuple[Value, Value, list[Value]]:
    """Each round takes the class with the best key, and plays one round of that class's own NMS."""
    boxes, keys = _Boxes(decoded, options.nms_iou_threshold, []), _eligible(decoded.scores, options)
    (anchors, count), far = keys.shape[1:3], span_of(keys).far
    rounds = min(options.max_detections, count * min(anchors, options.detections_per_class))
    tops, rows, labels = [], [], []
    taken: Value | None = None
    for left in reversed(range(rounds)):
        leaders = keys.largest(1)
        if taken:
            leaders -= is_above(taken, options.detections_per_class - 0.5) * far
        top, away = best(leaders, 2)
        _, row, column = boxes.take(chosen(keys.at_least(-far / 2), away, 2), not left)
        tops.append(top)
        rows.append(row)
        labels.append((np.arange(count).reshape(-1, 1) - away).largest(2))
        if left:
            keys = keys.at_most(column).at_least(without(keys, away)) if count > 1 else column
        if left and options.detections_per_class < rounds:
            taken = (taken + 1 if taken else np.ones(away.shape)) - is_above(away, 0)
    scores = sketch.join(tops, 1)
    return scores, sketch.join(rows, 1), [sketch.join(labels, 1), scores]
