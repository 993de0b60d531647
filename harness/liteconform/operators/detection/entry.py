"""The detection operator's entry in the registry."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from liteconform.errors import InputError
from liteconform.model.case import Case
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor, Values
from liteconform.numerics.arrays import Array
from liteconform.numerics.intervals import Interval
from liteconform.operators.common.entry import Built, Call, Entry, Properties
from liteconform.operators.common.space import Keys, Space
from liteconform.operators.detection import validity, verdict
from liteconform.operators.detection.answer import Trial
from liteconform.operators.detection.compare import valid_mask, valid_rows
from liteconform.operators.detection.detector import PROPERTIES, Detector
from liteconform.operators.detection.explore.space import SPACE
from liteconform.operators.detection.generate.network import build_exported
from liteconform.operators.detection.generate.spec import SsdSpec
from liteconform.operators.detection.generate.ssd import build_operator, build_ssd
from liteconform.operators.detection.hard_scenes import hard_scenes
from liteconform.operators.detection.matching import Leeway, paired
from liteconform.operators.detection.options import OPERATOR, decode
from liteconform.operators.detection.quirks import QUIRKS
from liteconform.operators.detection.replay import has_one_answer
from liteconform.operators.detection.tolerances import Boxes, score_tolerance
from liteconform.results import CONFIDENT, Judgement, Match, Property
from liteconform.support.keys import parse

_MOST_MARKS = 100
_FEATURES = {
    "batch": "Batch of one",
    "max-detections": "max_detections",
    "classes-per-detection": "Classes per detection",
    "fast-nms": "Fast NMS",
    "regular-nms": "Regular NMS",
    "quantised": "Quantised inputs",
    "thresholds": "Thresholds",
    "ties": "Ties",
    "declared-shapes": "Declared shapes",
    "whole-model": "Whole models",
    "suppression": "Suppression",
    "decoding": "Box decoding",
    "classes": "Classes and background",
    "scores": "Scores",
    "slots": "Output slots",
    "outputs": "Output order and types",
    "options": "Options",
    "coco-size": "COCO size",
    "random": "Random scenes",
}


class Detection(Entry):
    name, title, kinds = OPERATOR, "Post-processing", ("operator", "ssd", "tensorflow")
    properties = PROPERTIES
    quirks = {name: quirk.text for name, quirk in QUIRKS.items()}  # noqa: RUF012
    leads = selects = True
    features = _FEATURES
    extension_titles = {"batch": "Batch over one", "quantised": "int8 inputs"}  # noqa: RUF012

    def build(self, keys: Keys, tensorflow: Callable[[], Sequence[str]]) -> Built:
        spec = parse(keys, SsdSpec)
        builders = {"operator": build_operator, "ssd": build_ssd}
        built = builders[spec.kind](spec) if spec.kind in builders else build_exported(spec, tensorflow())
        return Built(*built, spec.seed, partial(_check_detections, spec.detections))

    def space(self) -> Space:
        return SPACE

    def computed(self, graph: Graph, op: Operator) -> tuple[Tensor, ...]:
        return Detector.of(graph, op).computed

    def written_options(self, op: Operator) -> Mapping[str, Any]:
        return decode(op.custom_options)

    def describe(self, calls: Sequence[Call]) -> dict[str, Property]:
        return _detector(calls[0]).properties([call.values for call in calls])

    def rejection(self, calls: Sequence[Call]) -> str | None:
        detector = _detector(calls[0])
        if reason := validity.rejection(detector):
            return reason
        validity.require_defined(detector)
        scenes = (detector.scenes(call.values) for call in (() if detector.computed else calls))
        return next(filter(None, (validity.input_rejection(detector, each) for each in scenes)), None)

    def legal(self, call: Call) -> list[Interval]:
        trial = _trial(call)
        boxes, classes, scores = (np.full(shape, np.inf) for shape in trial.shapes[:3])
        for image, (scene, detections) in enumerate(zip(trial.scenes, trial.detections, strict=True)):
            slack = Boxes.of(scene, trial.options).tolerance
            for slot, anchor, _, score in detections:
                boxes[image, slot], classes[image, slot] = slack[anchor], 0
                scores[image, slot] = score_tolerance(np.array(score)) if np.isfinite(score) else 0
        pairs = zip(trial.expected, (boxes, classes, scores, 0), strict=True)
        return [Interval(value, value - slack, value + slack) for value, slack in pairs]

    def judge(self, calls: Sequence[Call], suspects: Collection[str] = ()) -> Judgement:
        return verdict.judge_trials([*map(_trial, calls)], suspects)

    def judge_nearby(
        self, rivals: Sequence[Sequence[Call]], allowances: Mapping[int, float], suspects: Collection[str]
    ) -> Judgement:
        detector = _detector(rivals[0][0])
        boxes, scores = (allowances.get(tensor.index, 0.0) for tensor in detector.inputs[:2])
        leeway = Leeway(scores, boxes / min(map(abs, detector.options.scales)))
        return verdict.judge_nearby([[*map(_trial, calls)] for calls in rivals], leeway, suspects)

    def has_one_answer(self, call: Call) -> bool:
        detector = _detector(call)
        return all(has_one_answer(scene, detector.options) for scene in detector.scenes(call.values))

    def counted(self, call: Call) -> list[Array | bool]:
        valid = valid_mask(_detector(call).options, call.answer)
        return [valid[..., None], valid, valid, True]

    def hard_inputs(self, call: Call) -> list[Values]:
        return hard_scenes(_detector(call), call.values)

    def differences(self, call: Call, index: int) -> list[Match]:
        trial = _trial(call)
        wanted, given = (valid_rows(trial.options, outputs) for outputs in (trial.expected, trial.outputs))
        return paired(wanted, given, CONFIDENT, index)[:_MOST_MARKS]

    def tags(self, properties: Properties) -> list[str]:
        holds = {
            "batch": properties.get("batch", 1) != 1,
            "regular-nms": properties.get("use_regular_nms"),
            "classes-per-detection": properties.get("max_classes_per_detection", 1) != 1,
        }
        return [tag for tag in holds if holds[tag]]

    def extensions(self, properties: Properties) -> list[str]:
        dtypes = [properties.get(f"{name}_dtype") for name in ("boxes", "scores")]
        holds = {"batch": properties.get("batch", 1) not in (0, 1), "quantised": "int8" in dtypes}
        return [tag for tag in holds if holds[tag]]

    def size(self, properties: Properties) -> int:
        sizes = [properties.get(name, 1) for name in ("batch", "num_anchors", "num_classes")]
        return math.prod(size for size in sizes if isinstance(size, int))

    def mode(self, properties: Properties) -> str:
        return "Regular NMS" if properties.get("use_regular_nms") else "Fast NMS"


def _detector(call: Call) -> Detector:
    return Detector.of(call.graph, call.op)


def _trial(call: Call) -> Trial:
    return _detector(call).trial(call.values, call.answer)


def _check_detections(stated: list[tuple[int, int]] | None, case: Case) -> None:
    """A scene's author says what it should give, which shows that it was built as meant."""
    if stated is not None:
        trial = _trial(Call(case.graph, case.graph.operators[-1], case.values(0)))
        if (found := [(d.anchor, d.label) for d in trial.detections[0]]) != stated:
            raise InputError(f"`detections` is {[*map(list, stated)]}, but the reference finds {[*map(list, found)]}")
