"""Measures a model's mAP on labelled photos, with its size and speed, beside those of the models it came from."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from liteconform.adapters.base import converts
from liteconform.deploy.gate.compare import Gate, batches
from liteconform.deploy.gate.precision_recall import Tally, margin
from liteconform.deploy.gate.readers import detections
from liteconform.deploy.gate.rows import NONE
from liteconform.deploy.timing import inference_seconds
from liteconform.errors import HarnessError
from liteconform.inputs.truth import Truth
from liteconform.judging.baseline import on_litert
from liteconform.judging.converted.model import Converted
from liteconform.judging.decide import decide
from liteconform.judging.runtime import Runtime
from liteconform.judging.targets import Target
from liteconform.judging.trace import Outputs
from liteconform.judging.verdict import unanswered
from liteconform.model.case import Case
from liteconform.numerics.arrays import Array
from liteconform.reports.answer import standing
from liteconform.reports.text import label
from liteconform.results import Accuracy, Measured
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.support import activity

_LEAST_SCORE = 0.001
"""As COCO's own results and Ultralytics' validation have it."""


class Scorer:
    def __init__(self, gate: Gate, truth: Truth, most_drop: float | None) -> None:
        self._gate, self._truth, self.most_drop = gate, truth, most_drop
        self._lock = threading.Lock()  # one at a time, so that no time is taken while another runs

    def accuracy(self, target: Target, case: Case, saved: bytes | None) -> Accuracy:
        """Measure the original, or a copy of it, on a target."""

        def outputs(indices: range) -> Outputs:
            outcome = target.run(case, indices)
            if failed := unanswered(case.only(indices), outcome):
                raise HarnessError(f"its verdict on a photo was {failed.verdict} while its mAP was being measured")
            return outcome.outputs

        with self._lock:
            info, baselines = target.info, self._baselines
            name = label(info.name, info.version, info.settings)
            tally = self._tally(name, case, saved, outputs)
            return Accuracy(
                photos=tally.photos,
                own=_measured(name, "", tally, target, case),
                baselines=tuple(measured for measured, _ in baselines),
                margin=margin(baselines[0][1], tally),
                most_drop=self.most_drop,
            )

    @cached_property
    def _baselines(self) -> list[tuple[Measured, Tally]]:
        gate = self._gate
        cases = {
            "the float model on LiteRT": gate.floating,
            "this model with its head in float, on LiteRT": gate.cured,
            "this model on LiteRT": gate.original,
        }
        return [self._baseline(name, case) for name, case in cases.items() if case]

    def _baseline(self, name: str, case: Case) -> tuple[Measured, Tally]:
        engine, litert = self._gate.engine, RuntimeSpec.parse("litert")
        target, saved = Runtime(engine, litert, engine.possible(litert)), self._gate.saved
        result = decide(replace(engine.examine(case, target, is_own=True), flaws=self._gate.flaws(case)))
        tally = self._tally(name, case, saved, lambda indices: on_litert(case.only(indices), engine.kernel_sets))
        return _measured(name, standing(result), tally, target, case), tally

    def _tally(self, name: str, case: Case, saved: bytes | None, outputs: Callable[[range], Outputs]) -> Tally:
        reader, tally, count = self._gate.reader_of(case, saved, _LEAST_SCORE), Tally(), len(self._truth.objects)
        if not reader:
            raise HarnessError(f"the detections of {name} can't be read as the original's are")
        for indices in (each for each in batches(case) if each[0] < count):
            some = case.only(indices)
            for place, (index, arrays) in enumerate(zip(range(indices[0], count), outputs(indices), strict=False)):
                rows = next(iter(detections(reader, some, place, arrays)), NONE)
                tally.add(self._truth.objects[index], self._on_photo(rows, index))
            activity.counting(f"Measuring the mAP of {name}", tally.photos, count)
        return tally

    def _on_photo(self, rows: Array, index: int) -> Array:
        """Return detections with the classes of the annotations, and with boxes as shares of the photo."""
        classes, (start, sides) = self._truth.classes, np.reshape(self._gate.windows[index], (2, 2))
        rows = rows[(rows[:, 0] >= 0) & (rows[:, 0] < len(classes)) & (rows[:, 1] >= _LEAST_SCORE)]
        boxes = (rows[:, 2:6] - np.tile(start, 2)) / np.tile(sides, 2)
        if (self._gate.reader and self._gate.reader.nms_iou is not None) or (sides < 1).any():
            boxes = boxes.clip(0, 1)  # as Ultralytics does, and any app that must take its padding off again
        named = np.column_stack([classes[rows[:, 0].astype(int)], rows[:, 1], boxes])
        return np.asarray(named[named[:, 0] >= 0])


def _measured(name: str, verdict: str, tally: Tally, target: Target, case: Case) -> Measured:
    spec, content = target.spec, case.model
    if file := target if isinstance(target, Converted) else getattr(target, "file", None):
        content = file.content
    elif spec and converts(spec.adapter) and (conversion := target.lab.converted(spec, case)[1]):
        content = conversion.content
    is_real = spec and not spec.is_emulated
    seconds = inference_seconds(lambda some: target.run(some, range(len(some.inputs))), case) if is_real else None
    mean, at_half = tally.averages()
    return Measured(name=name, standing=verdict, map=mean, map50=at_half, size=len(content), seconds=seconds)
