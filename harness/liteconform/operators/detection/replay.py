"""Decides whether an answer is one that greedy NMS can give, in any order of tied scores.

Each reported detection must be a candidate that is still alive and has the top score among those alive. It then
suppresses its neighbours. At the end, the slots are full or nothing is alive. Regular NMS is the same game on
(anchor, class) pairs, which suppress only their own class.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from liteconform.errors import UndecidedError
from liteconform.numerics.arrays import Array
from liteconform.operators.detection.answer import Reported, SlotFault, Trial, entries, label_fault, show_box
from liteconform.operators.detection.options import Options
from liteconform.operators.detection.reference import Scene, detect, without_background
from liteconform.operators.detection.tolerances import Boxes, scores_near
from liteconform.results import CHOICE

_PATIENCE = 50_000
"""In steps taken after backtracking, each of which lasts about 0.2 ms."""


class Candidates:
    """All that may pass the score threshold, by descending score."""

    def __init__(self, scene: Scene, options: Options, slack: float = 0.0, above: float = -np.inf) -> None:
        self.table = without_background(scene.predictions, options)
        low, high = (without_background(p, options) for p in scene.prediction_range or (scene.predictions,) * 2)
        eligible = high >= np.float64(max(options.nms_score_threshold - slack, above))
        certain = low >= np.float64(options.nms_score_threshold + slack)
        if not options.use_regular_nms:
            # An anchor stands for its best class. Beside a NaN there is no best, so it may stand for any, or for none.
            unranked = np.isnan(self.table).any(axis=1, keepdims=True)
            eligible &= unranked | (np.arange(options.num_classes) == self.table.argmax(axis=1, keepdims=True))
            certain &= ~unranked
        anchor, label = np.nonzero(eligible)
        order = np.argsort(-self.table[anchor, label], kind="stable")
        self.anchor, label = anchor[order], label[order]
        self.group = label * options.use_regular_nms
        """Those of one group suppress each other: a class under regular NMS, and all under fast NMS."""
        self.score, self.certain = self.table[self.anchor, label], certain[self.anchor, label]


@dataclass(frozen=True)
class _State:
    """Which candidates are left after `depth` detections. Rounding separates `may` from `must`."""

    depth: int
    may: Array
    must: Array


def replay(trial: Trial, image: int, patience: int = _PATIENCE) -> SlotFault | None:
    """None if the image's valid slots are a legal answer. Shapes and the count's range are checked beforehand."""
    found = entries(trial, image)
    for entry in found:
        if fault := label_fault(entry, trial.options):
            return fault
    boxes = Boxes.of(trial.scenes[image], trial.options)
    shown = trial.shown(boxes) if trial.shown else boxes
    if found and not shown.match(found[0].boxes[0], slice(None)).any():  # as for most of a diagnosis's guesses
        return _no_anchors_box(found[0], 0)
    return _Replay(trial, Candidates(trial.scenes[image], trial.options), found, boxes, shown, patience).search()


def has_one_answer(scene: Scene, options: Options) -> bool:
    """Whether no tie, and no threshold within rounding, leaves a choice."""
    field, boxes = Candidates(scene, options), Boxes.of(scene, options)
    if not field.certain.all() or len(np.unique(field.score)) < len(field.score):
        return False
    for anchor in {detection.anchor for detection in detect(scene, options)}:
        best = np.sort(field.table[anchor])[-options.classes_per_box - 1 :]
        low, high = boxes.iou_range(anchor, field.anchor[field.anchor != anchor])
        if (low <= options.nms_iou_threshold)[high > options.nms_iou_threshold].any():
            return False
        if not options.use_regular_nms and len(np.unique(best)) < len(best):
            return False
    return True


def _no_anchors_box(entry: Reported, rank: int) -> SlotFault:
    whose = "its" if rank else "any"
    return SlotFault(
        entry.slot + rank,
        "later-box" if rank else "box",
        f"the box {show_box(entry.boxes[rank])} is not {whose} anchor's box",
    )


class _Replay:
    def __init__(
        self, trial: Trial, field: Candidates, found: list[Reported], boxes: Boxes, shown: Boxes, patience: int
    ) -> None:
        self.patience, self.backtracked = patience, False
        self.options, self.entries, self.field, self.boxes, self.shown = trial.options, found, field, boxes, shown
        self.ascending = -field.score
        self.suppressed_suppress = trial.suppressed_suppress
        self.vulnerable = (field.score > 0) | (not trial.only_positive_suppressed)

    def search(self) -> SlotFault | None:
        furthest = self._state(0, np.ones_like(self.field.certain), self.field.certain.copy())
        forks: list[Iterator[_State]] = [iter([furthest])]
        tried: set[tuple[int, bytes]] = set()
        while forks:
            state = next(forks[-1], None)
            if state is None:
                forks.pop()
                continue
            # Outputs carry no anchor index, so look-alikes fork the search. Until one does, just walk.
            picks = self._picks(state)
            while len(picks) == 1:
                state = self._take(state, picks[0])
                picks = self._picks(state)
            furthest = max(furthest, state, key=lambda s: s.depth)
            if state.depth == len(self.entries) and (
                state.depth == self.options.max_detections or not state.must.any()
            ):
                return None
            key = state.depth, np.packbits([state.may, state.must]).tobytes()
            if picks and key not in tried:
                tried.add(key)
                forks.append(self._distinct_moves(state, picks))
        return self._explain(furthest)

    def _picks(self, state: _State) -> list[int]:
        """The candidates that the next detection may be."""
        if state.depth == len(self.entries):
            return []
        end = len(state.may)
        if state.must.any():
            end = int(np.searchsorted(self.ascending, self.ascending[state.must.argmax()], "right"))
        eligible = np.flatnonzero(state.may[:end])
        picks = eligible[self._resemble(self.entries[state.depth], eligible)].tolist()
        return [pick for pick in picks if not (self.suppressed_suppress and self._overshadowed(pick)[0])]

    def _resemble(self, entry: Reported, candidates: Array) -> Array:
        anchors, labels = self.field.anchor[candidates], entry.classes.astype(int)
        claimed = self.field.table[anchors[:, None], labels]
        alike = np.asarray(scores_near(entry.scores, claimed).all(axis=1))
        for box in entry.boxes:
            alike &= self.shown.match(box, anchors)
        if self.options.use_regular_nms:
            return np.asarray(alike & (self.field.group[candidates] == labels[0]))
        alike &= claimed[:, 0] == self.field.score[candidates]
        rows = self.field.table[anchors[alike]]
        best = -np.sort(-rows, axis=1)[:, : len(labels)]
        alike[alike] = (claimed[alike] == best).all(axis=1) | np.isnan(rows).any(axis=1)  # NaN has no rank
        return alike

    def _spend(self, steps: int) -> None:
        self.patience -= steps
        if self.patience < 0:
            raise UndecidedError("too many candidates look alike to decide whether this answer is right")

    def _take(self, state: _State, pick: int) -> _State:
        self._spend(self.backtracked)
        may, must = state.may.copy(), state.must.copy()
        may[: np.searchsorted(self.ascending, self.ascending[pick])] = False  # uncertain ones that were passed over
        group = self.field.group == self.field.group[pick]
        may[group & (self.field.anchor == self.field.anchor[pick])] = False
        peers = np.flatnonzero(may & group)
        if self._class_is_full(self.field.group[pick], state.depth + 1):
            may[peers] = False
        else:
            peers = peers[self.vulnerable[peers]]
            low, high = self.boxes.iou_range(self.field.anchor[pick], self.field.anchor[peers])
            may[peers[low > self.options.nms_iou_threshold]] = False
            must[peers[high > self.options.nms_iou_threshold]] = False
        return self._state(state.depth + 1, may, must & may)

    def _state(self, depth: int, may: Array, must: Array) -> _State:
        while self.suppressed_suppress and must.any() and self._overshadowed(top := int(must.argmax()))[1]:
            must[top] = False
        return _State(depth, may, must)

    def _overshadowed(self, candidate: int) -> tuple[bool, bool]:
        """Whether a better candidate, kept or not, surely overlaps this one, and whether one may."""
        field = self.field
        rivals = np.flatnonzero((field.score >= field.score[candidate]) & (field.group == field.group[candidate]))
        rivals = rivals[rivals != candidate]
        low, high = (
            np.array(self.boxes.iou_range(field.anchor[candidate], field.anchor[rivals]))
            > self.options.nms_iou_threshold
        )
        return bool((low & field.certain[rivals] & (field.score[rivals] > field.score[candidate])).any()), bool(
            high.any()
        )

    def _class_is_full(self, label: int, depth: int) -> bool:
        limit = self.options.detections_per_class
        if not self.options.use_regular_nms or depth < limit:
            return False
        return sum(entry.classes[0] == label for entry in self.entries[:depth]) >= limit

    def _distinct_moves(self, state: _State, picks: list[int]) -> Iterator[_State]:
        """One move for each set of picks that nothing to come can tell apart, such as stacked copies of one box."""
        yield self._take(state, picks[0])  # which is usually right, and spares the rest
        self.backtracked = True
        self._spend(len(picks) + len(self.entries) - state.depth)
        resembled = np.array([self._resemble(entry, np.array(picks)) for entry in self.entries[state.depth :]])
        seen = set()
        for pick, entries_like_it in zip(picks, resembled.T, strict=True):
            overlaps = self.boxes.iou_range(self.field.anchor[pick], self.field.anchor[state.may])
            suppresses = np.array(overlaps) > self.options.nms_iou_threshold
            traits = self.field.score[pick], state.must[pick], entries_like_it.tobytes(), suppresses.tobytes()
            if traits not in seen:
                seen.add(traits)
                if pick != picks[0]:
                    yield self._take(state, pick)

    def _explain(self, state: _State) -> SlotFault:
        field = self.field
        waiting = int(state.must.argmax()) if state.must.any() else None
        due = "" if waiting is None else f"anchor {field.anchor[waiting]}, with score {field.score[waiting]:.7g},"
        if state.depth == len(self.entries):
            return SlotFault(None, CHOICE, f"{due} is missing")
        entry = self.entries[state.depth]
        fitting = np.ones(len(field.table), bool)
        for j, (box, label, score) in enumerate(zip(entry.boxes, entry.classes, entry.scores, strict=True)):
            fitting &= self.shown.match(box, slice(None))
            if not fitting.any():
                return _no_anchors_box(entry, j)
            anchor = int(fitting.argmax())
            fitting &= scores_near(score, field.table[:, int(label)])
            if not fitting.any():
                right = field.table[anchor, int(label)]
                return SlotFault(
                    entry.slot + j,
                    "score",
                    f"score {score:.7g}, but anchor {anchor} has {right:.7g} for class {label:g}",
                )
        anchor, label = int(fitting.argmax()), int(entry.classes[0])
        own = np.flatnonzero(fitting[field.anchor] & (field.group == label * self.options.use_regular_nms))
        if not len(own) or np.isnan(entry.scores[0]):
            reason = f"is under the score threshold, {self.options.nms_score_threshold:.7g}"
        elif not self._resemble(entry, own).any():
            reason = "has other classes that score higher"
        elif any(self._resemble(e, own).any() for e in self.entries[: state.depth]) and not state.may[own].any():
            reason = "was already reported"
        elif self._class_is_full(label, state.depth):
            reason = f"is past detections_per_class, {self.options.detections_per_class}"
        elif not state.may[own].any():
            reason = "should have been suppressed"
        else:
            reason = f"comes too early: {due} is due first"
        return SlotFault(
            entry.slot, CHOICE, f"anchor {anchor}, with score {entry.scores[0]:.7g} for class {label}, {reason}"
        )
