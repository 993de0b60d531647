"""The space of valid models that `explore` draws from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from liteconform.operators.common.space import Keys, Plan, Space, one_in
from liteconform.operators.detection.answer import ROLES
from liteconform.operators.detection.explore.moves import MOVES, complexity
from liteconform.operators.detection.explore.scenes import ANCHOR_STYLES, HAZARDS, LAYOUTS, PALETTES, Recipe, paint
from liteconform.operators.detection.generate.spec import DEFAULTS

_MOST_WORK = 1200
"""For each input asked for, roughly in values to be judged. A larger model gets fewer inputs."""
_SCALES = ("y_scale", "x_scale", "h_scale", "w_scale")
_USUAL_SCALES = ([10.0, 10.0, 5.0, 5.0], [1.0] * 4, [8.0, 4.0, 2.0, 1.0])
_RAW_OPTIONS = (
    {"use_regular_nms": 0},
    {"use_regular_nms": 1},
    {"y_scale": 10, "x_scale": 10, "h_scale": 5, "w_scale": 5},
    {"nms_score_threshold": 0, "nms_iou_threshold": 1},
    {"max_detections": 10.0},
    {"_output_quantized": True, "_support_output_type_float_in_quantized_op": True},
    {"_exporter": "text"},
    {"_" + "long" * 30: 1},
)
"""Other ways in which exporters write the same things."""


@dataclass(frozen=True)
class _Painted(Plan):
    recipe: Recipe

    def keys(self, inputs: int) -> Keys:
        size = self.recipe.anchors * (self.recipe.classes + 4) + 100 * self.model["max_detections"]
        size *= self.model.get("batch", 1)
        return self.model | paint(self.model, self.recipe, min(inputs, max(inputs * _MOST_WORK // size, 2)))


def _some(random: Random, choices: tuple[str, ...]) -> tuple[str, ...]:
    """Draw all of them or a few, since a fault that needs many of one kind hardly shows in an even mix."""
    return random.choice([choices, tuple(random.choices(choices, k=random.randint(1, 3)))])


def _usual_or_any(random: Random, usual: Sequence[float], low: float, high: float) -> float:
    """Draw a number that exporters use or that is exact in binary; or, one time in three, any in a range."""
    return round(random.uniform(low, high), 3) if one_in(random, 3) else random.choice(usual)


def _detector(random: Random) -> Plan:
    anchors = random.choice((1, 17, 33, 48, 65, 130, 300, 1100) if one_in(random, 6) else range(2, 13))
    classes = random.choice((9, 17, 33, 130, 300) if one_in(random, 12) else (1, 1, 2, 2, 3, 3, 4, 5))
    anchors = min(anchors, 6000 // classes)
    keys: Keys = {
        "max_detections": random.choice([anchors, random.randint(1, anchors)]),
        "nms_score_threshold": _usual_or_any(random, (0.5, 0.5, 0.25, 0.3, 0.0, 1e-8, 0.125), 0, 1),
        "nms_iou_threshold": _usual_or_any(random, (0.5, 0.5, 0.25, 0.6, 1.0, 0.001, 0.75), 0.01, 1),
    }
    if one_in(random, 3):
        keys |= {"use_regular_nms": True, "detections_per_class": random.choice((100, 1, 2, 3, anchors))}
    odd_scales = [_usual_or_any(random, (1.0, 2.0, 8.0, 0.5, -4.0), 0.1, 20) for _ in _SCALES]
    keys |= dict(zip(_SCALES, random.choice([odd_scales, random.choice(_USUAL_SCALES)]), strict=True))
    unusual: list[tuple[int, str, Sequence[object]]] = [
        (8, "max_detections", (anchors + 1, anchors * classes + 1, 100, 0)),
        (6, "max_classes_per_detection", (2, 3, classes, classes + 1)),
        (8, "nms_score_threshold", (-0.5, -1.0, -4.0, 1.0, 2.0, -1e30)),
        (16, "detections_per_class", (1, 2, 0, -1, 2**31 - 1)),
        (10, "batch", (2, 3)),
        (8, "background", [False]),
        (3, "background_score", (1.0, 0.5, 8.0, -1.0)),
        (12, "keypoint_columns", (1, 2, 4, 12)),
        (10, "anchors_from", ("input", "float16", "uint8")),
        (8, "output_order", ("tf2", random.sample(ROLES, len(ROLES)))),
        (8, "declared_shapes", ("empty", "absent", "wrong")),
        (12, "dynamic_batch", [True]),
        (24, "stray_quantisation", [True]),
        (24, "declared_dtype", ["int32"]),
        (10, "omit", (["detections_per_class"], ["use_regular_nms"], ["nms_score_threshold"])),
        (10, "raw_options", _RAW_OPTIONS),
    ]
    keys |= {key: random.choice(values) for odds, key, values in unusual if one_in(random, odds)}
    if one_in(random, 5):
        keys |= _quantised(random, keys.get("anchors_from") in ("float16", "uint8"))
    recipe = Recipe(
        random.randrange(10**8),
        anchors,
        classes,
        random.choice(ANCHOR_STYLES),
        _some(random, LAYOUTS),
        _some(random, PALETTES),
        random.choice(HAZARDS) if one_in(random, 6) else "",
    )
    return _Painted(keys, recipe)


def _quantised(random: Random, float_boxes: bool) -> Keys:
    stored = random.choice(("uint8", "uint8", "int8"))
    boxes, scores = random.choice([(stored, stored), (stored, stored), (stored, "float32"), ("float32", stored)])
    least = -128 if stored == "int8" else 0

    def steps(scales: tuple[float, ...], zero_points: tuple[int, ...]) -> list[float]:
        zero_point = random.choice([random.choice(zero_points), random.randint(0, max(zero_points))])
        return [random.choice(scales), least + zero_point]

    keys: Keys = {"scores_dtype": scores, "quantisation": {}}
    if scores == stored:
        keys["quantisation"]["scores"] = steps((1 / 256, 1 / 128, 1 / 8, 1 / 255, 0.05), (0, 0, 128, 255))
    if boxes == stored and not float_boxes:
        keys["dtype"] = stored
        keys["quantisation"]["boxes"] = steps((1 / 8, 1 / 32, 0.0963, 0.5), (128, 128, 0, 255))
        keys["quantisation"]["anchors"] = steps((1 / 128, 1 / 64, 0.00646, 2.0), (0, 0, 64))
    return keys


SPACE = Space(
    draw=_detector,
    moves=MOVES,
    complexity=complexity,
    defaults={key: value for key, value in DEFAULTS.items() if key != "max_detections"},
    plain={
        **dict.fromkeys(("use_regular_nms", "more_slots_than_candidates", "nan_scores", "infinite_scores"), False),
        **dict.fromkeys(("flat_boxes", "nan_boxes", "negative_scale", "stray_quantisation"), False),
        **dict.fromkeys(("boxes_dtype", "scores_dtype", "declared_dtype"), "float32"),
        "absent_options": [],
        "unusual_options": [],
        "background": True,
        "anchors_from": "constant",
        "output_order": "operator",
        "declared_shapes": "right",
    },
    usual_ranges={
        **dict.fromkeys(("num_classes", "max_classes_per_detection", "batch"), (1, 1)),
        "keypoint_columns": (0, 0),
        "num_anchors": (1, 16),
        "max_detections": (1, math.inf),
        "detections_per_class": (1, 100),
        "nms_score_threshold": (0, 1),
    },
    share=10,
)
