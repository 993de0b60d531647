"""How far rounding may move a score, a corner or an IoU. Where float32 arithmetic is exact, a threshold is too."""

from dataclasses import dataclass, replace
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from liteconform.numerics.arrays import Array
from liteconform.numerics.precision import Precision, precision_in_use
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.detection.options import Options
from liteconform.operators.detection.reference import Scene, decode, iou

SCORE_TOLERANCE = 1e-6
CORNER_TOLERANCE = 1e-5
"""Of the box's size along that axis."""
_UNITS = 8
"""The units of rounding that a handful of operations can gather."""
_DECODED: WeakKeyDictionary[Scene, dict[tuple[float, ...], "Boxes"]] = WeakKeyDictionary()


@np.errstate(all="ignore")
def near(actual: Array | float, expected: Array, tolerance: Array | float) -> Array:
    """Infinities match themselves, and NaN matches NaN."""
    return np.asarray(
        (np.abs(actual - expected) <= tolerance) | (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    )


def scores_near(actual: Array | float, expected: Array) -> Array:
    return near(actual, expected.astype(np.float64), score_tolerance(expected))


def score_tolerance(scores: Array) -> Array:
    precision, magnitude = precision_in_use(), np.nan_to_num(np.abs(scores.astype(np.float64)), posinf=1)
    rounding = 4 * precision.unit * magnitude + precision.tiny
    return np.asarray(np.maximum(SCORE_TOLERANCE * np.maximum(magnitude, 1), rounding))


def as_held(scene: Scene, precision: Precision, rounds_scores: bool) -> Scene:
    """Return a scene as a runtime holds it in a reduced precision, where more scores tie and thresholds round too."""
    scores = precision.rounded(scene.predictions) if rounds_scores else scene.predictions
    ends = scores - score_tolerance(scores), scores + score_tolerance(scores)
    return replace(scene, predictions=scores, prediction_range=ends, rounded=True, precision=precision)


def dequantised_range(stored: Array, quantisation: Quantisation) -> tuple[Array, Array]:
    """The least and greatest result among the ways in which runtimes dequantise."""
    steps = np.arange(256) + np.iinfo(stored.dtype).min
    product, offset = steps * quantisation.scale, quantisation.zero_point * quantisation.scale
    ways = np.array(
        [
            product - offset,  # unrounded, as when comparing in the integer domain
            _rounded(product - offset),  # the specification
            _rounded(_rounded(product) - _rounded(offset)),  # TFLite's NEON path
            _rounded(product - _rounded(offset)),  # the same with a fused multiply-add
        ]
    )
    index = stored.astype(np.intp) - steps[0]
    return ways.min(axis=0)[index], ways.max(axis=0)[index]


@dataclass(frozen=True)
class Boxes:
    """Decoded boxes, with how far each corner may stray."""

    corners: Array
    tolerance: Array
    exact: Array
    """Whether every step of decoding is exact in float32, so that all runtimes have the very same corners."""
    flat: Array
    """Whether the anchor has no height or width, which no rounding changes."""
    rounding: float
    """The relative error of its arithmetic."""

    @classmethod
    def of(cls, scene: Scene, options: Options) -> "Boxes":
        """Kept for as long as the scene is, since a diagnosis asks for the same ones hundreds of times."""
        by_scales = _DECODED.setdefault(scene, {})
        return by_scales.get(options.scales) or by_scales.setdefault(options.scales, cls._decoded(scene, options))

    @classmethod
    @np.errstate(all="ignore")
    def _decoded(cls, scene: Scene, options: Options) -> Self:
        scaled = scene.encodings[:, :4].astype(np.float64) / options.scales
        centre, size = scene.anchors[:, :2].astype(np.float64), scene.anchors[:, 2:].astype(np.float64)
        shift, growth = scaled[:, :2], scaled[:, 2:]
        extent = np.abs(size) * np.exp(growth)
        # A corner is a sum of terms as large as the anchor's position, and some runtimes go by way of the anchor's
        # own corners. So a small box far from the origin can't be as precise as its size alone would ask.
        rounding = (np.abs(centre) + np.abs(size)) * (1 + np.abs(shift) + np.exp(growth)) + extent * np.abs(growth)
        # In a reduced precision, that bound on the worst case would be several times a small box's size.
        error = scene.precision.unit * (2 if scene.precision.is_reduced else _UNITS)
        tolerance = np.nan_to_num(CORNER_TOLERANCE * extent + error * rounding, posinf=0)

        moved = shift * size + centre
        steps = [shift, shift * size, moved, moved - size / 2, moved + size / 2, centre - size / 2, centre + size / 2]
        divides_exactly = (shift == 0) | (np.abs(np.frexp(options.scales[:2])[0]) == 0.5)  # by reciprocal too
        exact = (_representable(*steps) & divides_exactly & (growth == 0)).all(axis=1) & np.logical_not(scene.rounded)
        return cls(
            decode(scene, options), np.tile(tolerance, 2), exact, (size == 0).any(axis=1), _UNITS * scene.precision.unit
        )

    def match(self, box: Array, anchors: Array | slice) -> Array:
        return np.asarray(near(box.astype(np.float64), self.corners[anchors], self.tolerance[anchors]).all(axis=1))

    @np.errstate(all="ignore")
    def iou_range(self, anchor: int, others: Array) -> tuple[Array, Array]:
        """The least and greatest IoU that a correct runtime may compute between one box and others."""
        box, boxes = self.corners[anchor].astype(np.float64), self.corners[others].astype(np.float64)
        slack = np.where(self.exact[others, None], 0, self.tolerance[others])
        low, high = iou_bounds(box, self.tolerance[anchor] * (not self.exact[anchor]), boxes, slack)
        exact = self.exact[anchor] & self.exact[others]
        if exact.any():
            sides, size, sizes = _overlap_sides(box, boxes), box[2:] - box[:2], boxes[:, 2:] - boxes[:, :2]
            overlap, area, areas = sides.prod(axis=1), size.prod(), sizes.prod(axis=1)
            exact &= _representable(sides, size, sizes).all(axis=1)
            exact &= _representable(overlap, area, areas, area + areas, area + areas - overlap, high)
        low, high = np.where(exact, low, low * (1 - self.rounding)), np.where(exact, high, high * (1 + self.rounding))
        specified = np.nan_to_num(iou(self.corners[anchor], self.corners[others]))
        none = self.flat[anchor] | self.flat[others] | ~np.isfinite(box).all() | ~np.isfinite(boxes).all(axis=1)
        return np.where(none, 0, np.fmin(low, specified)), np.where(none, 0, np.fmin(np.fmax(high, specified), 1))


@np.errstate(all="ignore")
def iou_bounds(box: Array, box_slack: Array, boxes: Array, slack: Array) -> tuple[Array, Array]:
    """Bounds on the IoU of one box with others, when each corner may move by its slack."""
    outward = np.array([-1, -1, 1, 1])
    small = box - outward * box_slack, boxes - outward * slack
    large = box + outward * box_slack, boxes + outward * slack

    def ratio(overlapping: tuple[Array, Array], spanning: tuple[Array, Array]) -> Array:
        overlap = _overlap_sides(*overlapping).prod(axis=1)
        areas = sum(np.maximum(b[..., 2:] - b[..., :2], 0).prod(axis=-1) for b in spanning)
        return np.where(overlap > 0, overlap / np.maximum(areas - overlap, overlap), 0)

    return ratio(small, large), ratio(large, small)


def _overlap_sides(box: Array, boxes: Array) -> Array:
    return np.asarray(np.maximum(np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2]), 0))


def _rounded(values: Array | float) -> Array:
    return np.asarray(values).astype(np.float32).astype(np.float64)


def _representable(*values: Array) -> Array:
    return np.asarray(np.logical_and.reduce(np.broadcast_arrays(*(_rounded(value) == value for value in values))))
