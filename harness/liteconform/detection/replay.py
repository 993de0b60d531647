"""Decides whether an answer is one that greedy NMS can give, in any order of tied scores.

Each reported detection must be a candidate that is still alive and has the top score among those alive. It then
suppresses its neighbours. At the end, the slots are full or nothing is alive. Regular NMS is the same game on
(anchor, class) pairs, which suppress only their own class.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from liteconform.detection.answer import Entry, Fault, Trial, entries, label_fault, show_box
from liteconform.detection.doubt import Boxes, scores_near
from liteconform.detection.options import Options
from liteconform.detection.reference import Scene, without_background
from liteconform.errors import HarnessError
from liteconform.model.tensors import Array

_MOST_BACKTRACKS = 20_000


class Candidates:
    """All that may pass the score threshold, by descending score."""

    def __init__(self, scene: Scene, options: Options, slack: float = 0.0) -> None:
        self.table = without_background(scene.predictions, options)
        low, high = (without_background(p, options) for p in scene.prediction_range or (scene.predictions,) * 2)
        scores = self.table
        if not options.use_regular_nms:
            # max() spreads a NaN and fmax() skips it: an anchor with some NaN scores may be kept or dropped.
            low, high = low.max(axis=1, keepdims=True), np.fmax.reduce(high, axis=1, keepdims=True)
            scores = np.fmax.reduce(scores, axis=1, keepdims=True)
        anchor, group = np.nonzero(high >= np.float64(options.nms_score_threshold - slack))
        order = np.argsort(-scores[anchor, group], kind="stable")
        self.anchor, self.group = anchor[order], group[order]
        """A group is a class under regular NMS. Under fast NMS there is one."""
        self.score = scores[self.anchor, self.group]
        self.certain = low[self.anchor, self.group] >= np.float64(options.nms_score_threshold + slack)


@dataclass(frozen=True)
class _State:
    """Which candidates are left after `depth` detections. Rounding doubt separates `may` from `must`."""

    depth: int
    may: Array
    must: Array


def replay(trial: Trial, image: int) -> Fault | None:
    """None if the image's valid slots are a legal answer. Shapes and the count's range are checked beforehand."""
    return _Replay(trial, image).search()


class _Replay:
    def __init__(self, trial: Trial, image: int) -> None:
        self.options = trial.options
        self.entries = entries(trial, image)
        self.field = Candidates(trial.scenes[image], trial.options)
        self.ascending = -self.field.score
        self.boxes = Boxes.of(trial.scenes[image], trial.options)
        self.shown = replace(self.boxes, corners=self.boxes.corners.clip(0, 1)) if trial.clipped else self.boxes

    def search(self) -> Fault | None:
        for entry in self.entries:
            if fault := label_fault(entry, self.options):
                return fault
        furthest = _State(0, np.ones_like(self.field.certain), self.field.certain)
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
            if len(tried) > _MOST_BACKTRACKS:
                raise HarnessError("too many candidates look alike to decide whether this answer is legal")
        return self._explain(furthest)

    def _picks(self, state: _State) -> list[int]:
        """The candidates that the next detection may be."""
        if state.depth == len(self.entries):
            return []
        end = len(state.may)
        if state.must.any():
            end = int(np.searchsorted(self.ascending, self.ascending[state.must.argmax()], "right"))
        eligible = np.flatnonzero(state.may[:end])
        return list(eligible[self._resemble(self.entries[state.depth], eligible)].tolist())

    def _resemble(self, entry: Entry, candidates: Array) -> Array:
        anchors, labels = self.field.anchor[candidates], entry.classes.astype(int)
        claimed = self.field.table[anchors[:, None], labels]
        alike = np.asarray(scores_near(entry.scores, claimed).all(axis=1))
        for box in entry.boxes:
            alike &= self.shown.match(box, anchors)
        if self.options.use_regular_nms:
            return np.asarray(alike & (self.field.group[candidates] == labels[0]))
        rows = self.field.table[anchors[alike]]
        best = -np.sort(-rows, axis=1)[:, : len(labels)]
        alike[alike] = (claimed[alike] == best).all(axis=1) | np.isnan(rows).any(axis=1)  # NaN has no rank
        return alike

    def _take(self, state: _State, pick: int) -> _State:
        may, must = state.may.copy(), state.must.copy()
        may[: np.searchsorted(self.ascending, self.ascending[pick])] = False  # doubtful ones that were passed over
        may[pick] = False
        peers = np.flatnonzero(may & (self.field.group == self.field.group[pick]))
        if self._class_is_full(self.field.group[pick], state.depth + 1):
            may[peers] = False
        else:
            low, high = self.boxes.iou_range(self.field.anchor[pick], self.field.anchor[peers])
            may[peers[low > self.options.nms_iou_threshold]] = False
            must[peers[high > self.options.nms_iou_threshold]] = False
        return _State(state.depth + 1, may, must & may)

    def _class_is_full(self, label: int, depth: int) -> bool:
        limit = self.options.detections_per_class
        if not self.options.use_regular_nms or depth < limit:
            return False
        return sum(entry.classes[0] == label for entry in self.entries[:depth]) >= limit

    def _distinct_moves(self, state: _State, picks: list[int]) -> Iterator[_State]:
        """One move for each set of picks that nothing to come can tell apart, such as stacked copies of one box."""
        resembled = np.array([self._resemble(entry, np.array(picks)) for entry in self.entries[state.depth :]])
        seen = set()
        for pick, entries_like_it in zip(picks, resembled.T, strict=True):
            overlaps = self.boxes.iou_range(self.field.anchor[pick], self.field.anchor[state.may])
            suppresses = np.array(overlaps) > self.options.nms_iou_threshold
            traits = self.field.score[pick], state.must[pick], entries_like_it.tobytes(), suppresses.tobytes()
            if traits not in seen:
                seen.add(traits)
                yield self._take(state, pick)

    def _explain(self, state: _State) -> Fault:
        field = self.field
        waiting = int(state.must.argmax()) if state.must.any() else None
        due = "" if waiting is None else f"anchor {field.anchor[waiting]}, with score {field.score[waiting]:.7g},"
        if state.depth == len(self.entries):
            return Fault(None, f"{due} is missing")
        entry = self.entries[state.depth]
        fitting = np.ones(len(field.table), bool)
        for j, (box, label, score) in enumerate(zip(entry.boxes, entry.classes, entry.scores, strict=True)):
            fitting &= self.shown.match(box, slice(None))
            if not fitting.any():
                return Fault(entry.slot + j, f"the box {show_box(box)} is not {'its' if j else 'any'} anchor's box")
            anchor = int(fitting.argmax())
            fitting &= scores_near(score, field.table[:, int(label)])
            if not fitting.any():
                right = field.table[anchor, int(label)]
                return Fault(
                    entry.slot + j, f"score {score:.7g}, but anchor {anchor} has {right:.7g} for class {label:g}"
                )
        anchor, label = int(fitting.argmax()), int(entry.classes[0])
        own = np.flatnonzero(fitting[field.anchor] & (field.group == label * self.options.use_regular_nms))
        if not len(own):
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
        return Fault(entry.slot, f"anchor {anchor}, with score {entry.scores[0]:.7g} for class {label}, {reason}")
