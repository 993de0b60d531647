"""What both lowered forms are made of: decoding boxes, comparing in float arithmetic, and filling the outputs."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from liteconform.model.editor import Editor
from liteconform.operators.common.sketch import Operand, Sketch, Value
from liteconform.operators.detection.detector import Detector
from liteconform.operators.detection.options import Options, output_shapes


class Span(NamedTuple):
    """The numbers that a form computes with, which must all fit the precision in which it is run."""

    largest: float
    """Scores and corners are held within this, so that adding or taking off `far` drowns any of them."""
    far: float
    least_key: float
    """Of those in the running. MAX_POOL_2D stops at -10,000 on LiteRT's GPU and -2**24 on MNN, which must be out."""
    steep: tuple[float, ...]
    """The factors that together bring the smallest difference up to 6."""


WIDE = Span(2.0**50, 2.0**56, -4096.0, (2.0**120,))
NARROW = Span(2.0**10, 2.0**12, -1024.0, (2.0**13,) * 3)
"""For half precision, whose largest number is 65,504."""
_RANKS = 1024
"""So many ranks can be told apart in half precision."""


class NarrowSketch(Sketch):
    """A sketch of a form that is to run in half precision."""


def span_of(value: Value) -> Span:
    return NARROW if isinstance(value.sketch, NarrowSketch) else WIDE


class Decoded(NamedTuple):
    low: Value
    high: Value
    """The corners, each as [1, anchors, 1, 2]."""
    scores: Value
    """[1, anchors, classes, 1]."""


class Kept(NamedTuple):
    """Each is [1, detections, 1, columns]. There are fewer detections than the outputs hold if no more can be."""

    boxes: Value
    classes: list[Value]
    """A class and its score, for each of a box's slots."""
    valid: Value
    """1 or 0."""
    number: Value


Form: TypeAlias = Callable[[Sketch, Decoded, Options], Kept]


def area(sides: Value) -> Value:
    return sides.part(3, 0, 1) * sides.part(3, 1, 2)


def obstacle(detector: Detector) -> str:
    """Why no form can stand for it, if so."""
    boxes, scores, _ = (tensor.shape or () for tensor in detector.inputs)
    reasons = {
        "the file doesn't give its inputs' shapes": not (boxes and scores),
        "its batch isn't 1": boxes[:1] != (1,),
        "it has no anchors": 0 in boxes,
        "max_detections is 0": not detector.options.max_detections,
    }
    return next((reason for reason, holds in reasons.items() if holds), "")


def lower(detector: Detector, editor: Editor, form: Form, span: Span = WIDE) -> None:
    sketch, options = (NarrowSketch if span is NARROW else Sketch)(editor), detector.options
    with editor.lowering(detector.op):
        kept = form(sketch, _decoded(sketch, detector), options)
        columns = [_slots([kept.boxes] * (len(kept.classes) // 2), kept.valid, options)]
        columns += (_slots(kept.classes[start::2], kept.valid, options) for start in (0, 1))
        shapes = output_shapes(1, options.slots)
        for tensor, value, shape in zip(detector.op.outputs, [*columns, kept.number], shapes, strict=True):
            sketch.store(sketch.reshape(value, shape), tensor)
            editor.retype(tensor.index, "float32")
            editor.raw(tensor).shape, editor.raw(tensor).shapeSignature = [*shape], None


def _decoded(sketch: Sketch, detector: Detector) -> Decoded:
    def real(place: int) -> Value:
        return sketch.of(detector.inputs[place]).dequantised()

    options, (_, count, width) = detector.options, detector.inputs[1].shape or ()
    centres: Operand
    sizes: Operand
    if detector.inputs[2] in detector.graph.variable or detector.inputs[2] in detector.computed:
        anchors = real(2).reshape([1, count, 1, 4])
        centres, sizes = anchors.part(3, 0, 2), anchors.part(3, 2, 4)
    else:
        source, stored = detector.stored(detector.inputs[2], {})
        centres, sizes = np.split(source.real(stored).reshape(1, count, 1, 4), 2, 3)
    encodings = real(0)
    encodings = encodings.reshape([1, count, 1, encodings.shape[2]]).part(3, 0, 4) * (1 / np.array(options.scales))
    centre = encodings.part(3, 0, 2) * sizes + centres
    growth = encodings.part(3, 2, 4)
    half = sketch.op("EXP", [growth], growth.shape) * (sizes * 0.5)
    # OpenVINO moves dequantising past two bounds in a row and into each use, where it rounds apart. So they're parted.
    largest = span_of(half).largest
    scores = real(1).at_least(-largest).reshape([1, count, width, 1]).part(2, width - options.num_classes, width)
    low, high = (corner.clip(-largest, largest) for corner in (centre - half, centre + half))
    return Decoded(low, high, scores.at_most(largest))


def _slots(columns: list[Value], valid: Value, options: Options) -> Value:
    """A box's columns side by side, with zeros in the holes after them and in the invalid slots."""
    sketch = valid.sketch
    holes = [columns[0] * 0] * (options.stride - len(columns)) if options.stride > len(columns) else []
    rows = sketch.join([*columns, *holes], 3) * valid
    missing = options.slots // options.stride - rows.shape[1]
    if not missing:
        return rows
    # From a tensor and not a constant, which MNN's CONCATENATION loses.
    return sketch.join([rows, rows.part(1, 0, 1) * np.zeros((missing, 1, rows.shape[3]))], 1)


def above(x: Value, y: Operand) -> Value:
    """6 where x is greater than y, and otherwise 0. Each RELU6 keeps it finite."""
    # In a model with a quantised input, OpenVINO takes a constant's SUB and a MUL for dequantising, and rounds them.
    y = y if isinstance(y, Value) else x.at_most(y)
    gap = x.sketch.binary("SUB", x, y, "RELU6")
    for factor in span_of(x).steep:
        gap = x.sketch.binary("MUL", gap, factor, "RELU6")
    return gap


def is_above(x: Value, y: Operand) -> Value:
    """1 or 0. Only this may be scaled up: OpenVINO can merge a further MUL with that of `above`, which overflows."""
    return above(x, y).at_most(1)


def best(keys: Value, axis: int) -> tuple[Value, Value]:
    """The greatest key along an axis; and 0 at the first place that has it, with `far` or more at every other."""
    count, top, span = keys.shape[axis], keys.largest(axis), span_of(keys)
    ranks = np.arange(count, 0, -1).reshape([-1 if place == axis else 1 for place in range(4)])
    if span is WIDE:
        unit = 2.0 ** -count.bit_length()
        # OpenVINO would divide the ranks by the factor of a plain `above`, and the smallest of them would vanish.
        tied = ranks * unit - is_above(top, keys)
        return top, (tied.largest(axis) - tied) * (span.far / unit)
    leader = top
    for power in reversed(range(math.ceil(count.bit_length() / math.log2(_RANKS)))):  # digit by digit
        keys = ranks // _RANKS**power % _RANKS / _RANKS - above(leader, keys)
        leader = keys.largest(axis)
    return top, is_above(leader, keys) * span.far


def chosen(table: Value, away: Value, axis: int) -> Value:
    """The entries at the place where `away` is 0."""
    return (table - away).largest(axis)


def without(keys: Value, away: Value) -> Value:
    """The key at the place where `away` is 0 falls out of the running."""
    return keys.at_most(away - span_of(keys).far / 2)


def as_keys(scores: Value, threshold: float, out: Value) -> Value:
    """The scores, with those where `out` is 1 out of the running."""
    span = span_of(scores)
    return (scores.at_least(span.least_key) if threshold < span.least_key else scores) - out * span.far


def still_in(keys: Value) -> Value:
    """1 for a key that is in the running, and otherwise 0."""
    return is_above(keys, 1.5 * span_of(keys).least_key)


def counted(valid: Value) -> Value:
    """How many ones there are in [1, slots, 1, 1], where they come first."""
    return (valid * np.arange(1, valid.shape[1] + 1).reshape(-1, 1, 1)).largest(1)


def ranked_classes(scores: Value, count: int) -> list[Value]:
    """From [1, boxes, classes, 1]: for each of a box's best classes, its number and its score, as [1, boxes, 1, 1]."""
    columns = []
    for rank in range(count):
        top, away = best(scores, 2)
        labels = np.arange(scores.shape[2]).reshape(-1, 1) - away
        columns += [labels.largest(2), top]
        scores = without(scores, away) if rank + 1 < count else scores
    return columns
