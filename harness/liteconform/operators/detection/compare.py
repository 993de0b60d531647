"""Checks an answer: shapes and dtypes exactly, then the count, then only the valid slots."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Literal, TypeAlias

import numpy as np

from liteconform.model import tensors
from liteconform.numerics.arrays import Array
from liteconform.operators.detection.answer import ROLES, SlotFault, Trial, valid_slots
from liteconform.operators.detection.options import Options
from liteconform.operators.detection.replay import replay
from liteconform.operators.detection.tolerances import Boxes, scores_near
from liteconform.results import Excerpt, Problem, Row

Check: TypeAlias = Callable[[Trial, int], SlotFault | None]
"""A check of one image's valid slots."""
_ROWS = 12


@dataclass(frozen=True)
class Objection:
    """What is wrong with an answer, and where an excerpt should show it."""

    problems: tuple[Problem, ...]
    image: int = 0
    slot: int = 0


def compare(trial: Trial, check: Check = replay) -> Objection | None:
    if problems := form_problems(trial):
        return Objection(problems)
    options, counts = trial.options, trial.outputs[3]
    for image, count in enumerate(map(float, counts)):
        if not (0 <= count <= options.max_detections and count.is_integer()):
            detail = f"num_detections is {count:g}, not a whole number from 0 to {options.max_detections}"
            return Objection((Problem.of("count", "count-range", place=_place(trial, image), detail=detail),), image)
    for image, count in enumerate(map(int, counts)):
        if fault := check(trial, image):
            if fault.slot is None:
                detail = f"num_detections is {count}, but {fault.message}"
                problem = Problem.of("count", fault.rule, place=_place(trial, image), detail=detail)
                return Objection((problem,), image, count * options.stride)
            problem = Problem.of("values", fault.rule, place=_place(trial, image, fault.slot), detail=fault.message)
            return Objection((problem,), image, fault.slot)
    return None


def _place(trial: Trial, image: int, slot: int | None = None) -> str:
    parts = [f"image {image}" if len(trial.scenes) > 1 else "", "" if slot is None else f"slot {slot}"]
    return ": ".join(filter(None, parts))


def form_problems(trial: Trial) -> tuple[Problem, ...]:
    if trial.well_shaped and all(output.dtype == np.float32 for output in trial.outputs):
        return ()
    expected = (np.broadcast_to(np.float32(0), shape) for shape in trial.shapes)
    return tuple(chain.from_iterable(map(tensors.form_problems, ROLES, trial.outputs, expected)))


def with_count(finding: Objection, trial: Trial) -> tuple[Problem, ...]:
    """Ties can change the count, so it is called wrong only once the replay has failed as well."""
    if finding.problems[0].kind != "values":
        return finding.problems
    expected = trial.expected[3][finding.image]
    actual = trial.outputs[3][finding.image]
    if actual == expected:
        return finding.problems
    counts = {"tensor": ROLES[3], "actual": f"{actual:g}", "expected": f"{expected:g}"}
    return Problem.of("count", "count", place=_place(trial, finding.image), **counts), *finding.problems


def is_the_references(trial: Trial) -> bool:
    """Whether it is the very answer that TFLite gives, within the tolerances. That is legal, and needs no replay."""
    if form_problems(trial):
        return False
    for scene, detections, boxes, classes, scores, count in zip(
        trial.scenes, trial.detections, *trial.outputs, strict=True
    ):
        found = np.array(detections).reshape(-1, 4)
        slots, anchors, labels = found[:, :3].astype(int).T
        if not (
            count * trial.options.classes_per_box == len(found)
            and float(count).is_integer()
            and (classes[slots] == labels).all()
            and scores_near(scores[slots], found[:, 3]).all()
            and (not len(found) or Boxes.of(scene, trial.options).match(boxes[slots], anchors).all())
        ):
            return False
    return True


def padding(trial: Trial) -> Literal["zeros", "minus-one", "other"] | None:
    """What the invalid slots hold, if there are any."""
    if form_problems(trial):
        return None
    invalid = ~valid_mask(trial.options, trial.outputs)
    values = np.concatenate([output[invalid].ravel() for output in trial.outputs[:3]])
    if not values.size:
        return None
    return "zeros" if not values.any() else "minus-one" if np.isin(values, (0, -1)).all() else "other"


def excerpt(trial: Trial, finding: Objection | None) -> Excerpt:
    image, slot = (finding.image, finding.slot) if finding else (0, 0)
    if finding and form_problems(trial):
        image, slot = _first_unlike(trial)
    first = max(slot - _ROWS // 2, 0)
    return Excerpt(
        title=f"image {image}",
        columns=("class", "score", "ymin", "xmin", "ymax", "xmax"),
        expected=_rows(trial, trial.expected, image, first),
        actual=_rows(trial, trial.outputs, image, first),
    )


def _first_unlike(trial: Trial) -> tuple[int, int]:
    """The image and the slot at which an answer in the wrong shape or type parts from the expected one, if it does."""
    for image in range(len(trial.scenes)):
        expected, actual = (_valid_by_slot(trial.options, side, image) for side in (trial.expected, trial.outputs))
        for slot in sorted({*expected, *actual}):
            if not (slot in expected and slot in actual and np.allclose(expected[slot], actual[slot], atol=1e-5)):
                return image, slot
    return 0, 0


def _valid_by_slot(options: Options, outputs: tuple[Array, ...], image: int) -> dict[int, Array]:
    rows = _table(outputs, image)
    slots = np.flatnonzero(valid_mask(options, outputs)[image]).tolist() if len(rows) else []
    return {slot: rows[slot] for slot in slots}


def valid_mask(options: Options, outputs: tuple[Array, ...]) -> Array:
    """[batch, slots]. Wild counts and odd shapes are taken in stride, since wrong answers are shown too."""
    valid: Array = np.zeros(outputs[2].shape, bool)
    counts = np.nan_to_num(outputs[3].ravel()).clip(0, valid.shape[1])
    for row, count in zip(valid, counts, strict=False):
        slots = valid_slots(options, int(count)).ravel()
        row[slots[slots < len(row)]] = True
    return valid


def valid_rows(options: Options, outputs: tuple[Array, ...]) -> Array:
    """The first image's valid slots that are finite, as rows of class, score and corners."""
    rows = _table(outputs, 0)
    return rows[valid_mask(options, outputs)[0] & np.isfinite(rows).all(axis=1)] if len(rows) else rows


def _table(outputs: tuple[Array, ...], image: int) -> Array:
    """A row for each slot, or none if the outputs don't line up."""
    boxes, classes, scores, _ = outputs
    lined_up = scores.ndim == 2 and (classes.shape, boxes.shape) == (scores.shape, (*scores.shape, 4))
    if not lined_up or len(scores) <= image or any(output.dtype.kind not in "fiu" for output in outputs):
        return np.empty((0, 6))
    return np.column_stack([classes[image], scores[image], boxes[image]]).astype(np.float64)


def _rows(trial: Trial, outputs: tuple[Array, ...], image: int, first: int) -> tuple[Row, ...]:
    rows = _table(outputs, image)[first : first + _ROWS]
    valid = valid_mask(trial.options, outputs)[image] if len(rows) else ()
    return tuple(Row.of(slot, row, bool(valid[slot])) for slot, row in enumerate(rows, first))
