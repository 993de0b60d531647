"""Comparing and choosing in float arithmetic alone, on tensors of four axes. Nothing here rounds a chosen value."""

import numpy as np

from liteconform.operators.common.sketch import Operand, Value

LARGEST = 2.0**50
"""Scores and corners are held within this, so that adding or taking off FAR drowns any of them."""
FAR = 2.0**56
_LEAST_KEY = -4096.0
"""Of those in the running. MAX_POOL_2D stops at -10,000 on LiteRT's GPU and -2**24 on MNN, which must count as out."""
_STEEP = 2.0**120


def above(x: Value, y: Operand) -> Value:
    """6 where x is greater than y, and otherwise 0. The two RELU6 keep it finite."""
    # In a model with a quantised input, OpenVINO takes a constant's SUB and a MUL for dequantising, and rounds them.
    y = y if isinstance(y, Value) else x.at_most(y)
    return x.sketch.binary("MUL", x.sketch.binary("SUB", x, y, "RELU6"), _STEEP, "RELU6")


def is_above(x: Value, y: Operand) -> Value:
    """1 or 0. Only this may be scaled up: OpenVINO can merge a further MUL with that of `above`, which overflows."""
    return above(x, y).at_most(1)


def best(keys: Value, axis: int) -> tuple[Value, Value]:
    """The greatest key along an axis; and 0 at the first place that has it, with FAR or more at every other."""
    count, top = keys.shape[axis], keys.largest(axis)
    unit = 2.0 ** -count.bit_length()
    ranks = (np.arange(count, 0, -1) * unit).reshape([-1 if place == axis else 1 for place in range(4)])
    tied = ranks - above(top, keys)
    return top, (tied.largest(axis) - tied) * (FAR / unit)


def chosen(table: Value, away: Value, axis: int) -> Value:
    """The entries at the place where `away` is 0."""
    return (table - away).largest(axis)


def without(keys: Value, away: Value) -> Value:
    """The key at the place where `away` is 0 falls out of the running."""
    return keys.at_most(away - FAR / 2)


def as_keys(scores: Value, threshold: float, out: Value) -> Value:
    """The scores, with those where `out` is 1 out of the running."""
    return (scores.at_least(_LEAST_KEY) if threshold < _LEAST_KEY else scores) - out * FAR


def still_in(keys: Value) -> Value:
    """1 for a key that is in the running, and otherwise 0."""
    return is_above(keys, 1.5 * _LEAST_KEY)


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
