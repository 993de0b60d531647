"""A runtime's answer, and the question that it answers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from liteconform.numerics.arrays import Array
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.detection import reference
from liteconform.operators.detection.options import Options, output_shapes
from liteconform.operators.detection.reference import Scene
from liteconform.operators.detection.tolerances import Boxes

ROLES = ("boxes", "classes", "scores", "num_detections")


@dataclass(frozen=True)
class Trial:
    """One run of the operator. A quirk is a change to this that makes a wrong answer right."""

    options: Options
    scenes: tuple[Scene, ...]
    outputs: tuple[Array, ...]
    """In the operator's order, whatever the graph's."""
    positions: tuple[int, ...] = (0, 1, 2, 3)
    """Where the graph lists each of them."""
    declared: tuple[tuple[int, ...], ...] = ()
    """The shapes that the file declares for them."""
    stray: tuple[tuple[str, Quantisation], ...] = ()
    """A scene's float inputs, by name, that carry a scale and a zero point all the same."""
    shown: Callable[[Boxes], Boxes] | None = None
    """What is reported for each anchor, if not the box that NMS worked on."""
    suppressed_suppress: bool = False
    """Whether a box that was suppressed goes on suppressing others."""
    only_positive_suppressed: bool = False
    """Whether a box that scores 0 or less is safe from suppression."""

    @cached_property
    def expected(self) -> tuple[Array, ...]:
        """The outputs that TFLite gives."""
        return reference.as_outputs(self.detections, self.scenes, self.options)

    @cached_property
    def detections(self) -> list[list[reference.Detection]]:
        """Those of `expected`, for each image."""
        return [reference.detect(scene, self.options) for scene in self.scenes]

    @property
    def shapes(self) -> tuple[tuple[int, ...], ...]:
        return output_shapes(len(self.scenes), self.options.slots)

    @property
    def well_shaped(self) -> bool:
        return tuple(output.shape for output in self.outputs) == self.shapes


class Reported(NamedTuple):
    """One counted detection: a slot or, with several classes a box, a run of slots."""

    slot: int
    boxes: Array
    classes: Array
    scores: Array


class SlotFault(NamedTuple):
    slot: int | None
    """None when every reported detection is right but some are missing."""
    rule: str
    message: str


def valid_slots(options: Options, count: int) -> Array:
    """[count, classes per box]: the slots of each detection."""
    return np.arange(count)[:, None] * options.stride + np.arange(options.classes_per_box)


def entries(trial: Trial, image: int) -> list[Reported]:
    boxes, classes, scores, count = (output[image].astype(np.float64) for output in trial.outputs)
    slots = valid_slots(trial.options, int(count))
    return [*map(Reported, slots[:, 0].tolist(), boxes[slots], classes[slots], scores[slots])]


def label_fault(entry: Reported, options: Options) -> SlotFault | None:
    labels = entry.classes.tolist()
    for j, label in enumerate(labels):
        if not (0 <= label < options.num_classes and label.is_integer()):
            return SlotFault(
                entry.slot + j, "class", f"class {label:g} is not a whole number from 0 to {options.num_classes - 1}"
            )
        if label in labels[:j]:
            return SlotFault(entry.slot + j, "class-twice", f"class {label:g} is listed twice for one box")
    return None


def show_box(box: Array) -> str:
    return "[" + ", ".join(f"{corner:.6g}" for corner in box.tolist()) + "]"
