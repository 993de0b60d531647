"""Matches detections with expected ones by class and place, for the end-to-end check and for the gate."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from liteconform.numerics.arrays import Array
from liteconform.operators.detection.answer import SlotFault, Trial, entries, label_fault, show_box
from liteconform.operators.detection.reference import iou, without_background
from liteconform.operators.detection.replay import Candidates
from liteconform.operators.detection.tolerances import SCORE_TOLERANCE, Boxes, iou_bounds, near
from liteconform.results import Match

_SLACK, _HALF_SLACK = 1e-4, 0.01
"""How far rounding may move a corner, as a share of its box's size: in float32, and in half precision."""
SAME_PLACE, SAME_OBJECT = 0.8, 0.5
"""The IoUs from which two boxes of a class are these. The second is PASCAL VOC's."""


@dataclass(frozen=True)
class Leeway:
    """How far the runtime's backbone may lie from the one at hand."""

    score: float
    box: float
    """In an encoding divided by its scale, so as a share of the anchor's size."""
    overlap: float = 1.0
    """The most that this may move an IoU, for a candidate to count as suppressed."""


def contradiction(trial: Trial, image: int) -> SlotFault | None:
    """A fault that no backbone could excuse, since the answer breaks the rules by itself."""
    options, found = trial.options, entries(trial, image)
    for entry in found:
        if fault := label_fault(entry, options):
            return fault
    boxes = np.array([entry.boxes[0] for entry in found]).reshape(-1, 4)
    labels = np.array([entry.classes[0] * options.use_regular_nms for entry in found])
    in_half = bool((boxes.astype(np.float16) == boxes).all())
    slack = np.tile(np.abs(boxes[:, 2:] - boxes[:, :2]), 2) * (_HALF_SLACK if in_half else _SLACK)
    for i, entry in enumerate(found):
        score = entry.scores[0]
        if not score >= options.nms_score_threshold - SCORE_TOLERANCE:
            return SlotFault(
                entry.slot, "threshold", f"score {score:.7g} is under the threshold, {options.nms_score_threshold:.7g}"
            )
        if i and score > found[i - 1].scores[0] + SCORE_TOLERANCE:
            return SlotFault(entry.slot, "order", f"score {score:.7g} is higher than the one before it")
        if (np.diff(entry.scores) > SCORE_TOLERANCE).any():
            return SlotFault(entry.slot, "class-order", "the box's classes are not in descending order of score")
        if (entry.boxes[:, :2] > entry.boxes[:, 2:]).any():
            return SlotFault(entry.slot, "inverted", f"the box {show_box(entry.boxes[0])} is inverted")
        if options.use_regular_nms and (labels[:i] == labels[i]).sum() >= options.detections_per_class:
            return SlotFault(
                entry.slot,
                "class-limit",
                f"class {labels[i]:g} is past detections_per_class, {options.detections_per_class}",
            )
        overlap = iou_bounds(boxes[i], slack[i], boxes[:i], slack[:i])[0] * (labels[:i] == labels[i])
        if (overlap > options.nms_iou_threshold).any():
            return SlotFault(
                entry.slot, "overlap", f"it should have been suppressed by slot {found[overlap.argmax()].slot}"
            )
    return None


@np.errstate(all="ignore")
def mismatch(trial: Trial, image: int, leeway: Leeway) -> SlotFault | None:
    """Each detection must have an anchor like it, and each clear candidate be reported, suppressed or crowded out."""
    if fault := contradiction(trial, image):
        return fault
    options, scene, found = trial.options, trial.scenes[image], entries(trial, image)
    table, boxes = without_background(scene.predictions, options), Boxes.of(scene, options)
    corners = boxes.corners.astype(np.float64)
    stray = leeway.box * np.abs(scene.anchors[:, 2:]) + np.expm1(leeway.box) * (corners[:, 2:] - corners[:, :2]) / 2
    slack = boxes.tolerance + np.tile(stray, 2)
    likenesses = []
    for entry in found:
        alike = np.ones(len(corners), bool)
        for box, label, score in zip(entry.boxes, entry.classes, entry.scores, strict=True):
            alike &= near(score, table[:, int(label)], leeway.score + SCORE_TOLERANCE)
            alike[alike] = near(box, corners[alike], slack[alike]).all(axis=1)
        if not options.use_regular_nms:
            best = -np.sort(-table[alike], axis=1)[:, : len(entry.scores)]
            alike[alike] = ~(best > entry.scores + leeway.score + SCORE_TOLERANCE).any(axis=1)
        if not alike.any():
            place, score = show_box(entry.boxes[0]), entry.scores[0]
            said = f"no anchor has class {entry.classes[0]:g} near {place} with a score near {score:.3g}"
            return SlotFault(entry.slot, "no-anchor", said)
        likenesses.append(alike)

    cutoff = found[-1].scores[0] if found and len(found) == options.max_detections else -np.inf
    field = Candidates(scene, options, leeway.score, above=cutoff)
    owed = field.certain & (field.score - leeway.score > cutoff) & (options.max_detections > 0)
    for i, (entry, alike) in enumerate(zip(found, likenesses, strict=True)):
        label, score = entry.classes[0], entry.scores[0]
        peers = (
            owed
            & (field.group == label * options.use_regular_nms)
            & (field.score <= score + leeway.score + SCORE_TOLERANCE)
        )
        anchors = field.anchor[peers]
        overlap = iou_bounds(entry.boxes[0], np.zeros(4), corners[anchors], slack[anchors])[1]
        nominal = iou_bounds(entry.boxes[0], np.zeros(4), corners[anchors], boxes.tolerance[anchors])[1]
        overlap = np.minimum(overlap, nominal + leeway.overlap)
        full = (
            options.use_regular_nms
            and sum(e.classes[0] == label for e in found[: i + 1]) >= options.detections_per_class
        )
        owed[peers] = ~(alike[anchors] | (overlap > options.nms_iou_threshold) | full)

    if owed.any():
        anchor, score = field.anchor[owed.argmax()], field.score[owed.argmax()]
        return SlotFault(
            None, "missing", f"the detection at {show_box(corners[anchor])} with score {score:.3g} is missing"
        )
    return None


@np.errstate(all="ignore")
def overlaps(box: Array, others: Array) -> Array:
    """Return the IoU of a box with each of the others. Equal boxes get 1, even if they have no area."""
    return np.where(np.isclose(box, others, atol=1e-4).all(axis=1), 1, np.nan_to_num(iou(box, others)))


def paired(
    wanted: Array, given: Array, above: float, index: int, overlap: Callable[[Array, Array], Array] = overlaps
) -> list[Match]:
    """Match two tables of detections, whose rows hold a class, a score and four corners.

    Those that score at least `above` on both sides are paired first. One that is left is missing or extra, and takes
    any partner that scores less, so that a report can show both scores.
    """
    shown = [rows[:, 1].astype(np.float32) >= np.float32(above) for rows in (wanted, given)]
    table = np.reshape(
        [overlap(row[2:], given[:, 2:]) * (given[:, 0] == row[0]) for row in wanted], (len(wanted), len(given))
    )
    partners = _most_pairs(table * np.outer(*shown))
    for i, j in sorted(np.argwhere(table >= SAME_OBJECT).tolist(), key=lambda pair: -table[*pair]):
        if shown[0][i] != shown[1][j] and j not in partners and i not in partners.values():
            partners[j] = i

    def match(kind: str, i: int | None, j: int | None) -> Match:
        sides = [None if k is None else rows[k].tolist() for rows, k in ((wanted, i), (given, j))]
        own, other = reversed(sides) if kind == "extra" else sides
        assert own
        expected, actual = (row and tuple(row[2:]) for row in sides)
        return Match(index, kind, int(own[0]), own[1], expected, actual, other and other[1])

    found, chosen = [], {i: j for j, i in partners.items()}
    for i in np.flatnonzero(shown[0]).tolist():
        k = chosen.get(i)
        there = k is not None and shown[1][k]
        found.append(match("missing" if not there else "same" if table[i, k] >= SAME_PLACE else "moved", i, k))
    left = (j for j in np.flatnonzero(shown[1]).tolist() if j not in partners or not shown[0][partners[j]])
    return found + [match("extra", partners.get(j), j) for j in left]


def _most_pairs(table: Array) -> dict[int, int]:
    """Each column's row. The nearest go together, and part again only where that makes room for another pair."""
    partners: dict[int, int] = {}

    def place(i: int, tried: set[int]) -> bool:
        for j in sorted(np.flatnonzero(table[i] >= SAME_OBJECT).tolist(), key=lambda j: (j in partners, -table[i, j])):
            if j not in tried:
                tried.add(j)
                if j not in partners or place(partners[j], tried):
                    partners[j] = i
                    return True
        return False

    for i in np.argsort(-table.max(axis=1, initial=0), kind="stable").tolist():
        place(i, set())
    return partners
