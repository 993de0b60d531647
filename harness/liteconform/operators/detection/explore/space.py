"""The space of valid models, as Hypothesis strategies."""

import math
from dataclasses import dataclass

from hypothesis import strategies as st

from liteconform.operators.common.space import Keys, Plan, Space
from liteconform.operators.common.strategies import between, decimals, either, examples, rarely
from liteconform.operators.detection.answer import ROLES
from liteconform.operators.detection.explore.moves import MOVES, complexity
from liteconform.operators.detection.explore.scenes import ANCHOR_STYLES, HAZARDS, LAYOUTS, PALETTES, Recipe, paint
from liteconform.operators.detection.generate.spec import DEFAULTS

_MOST_WORK = 1200
"""For each input asked for, roughly in values to be judged. A larger model gets fewer inputs."""
_SCALES = ("y_scale", "x_scale", "h_scale", "w_scale")


@dataclass(frozen=True)
class _Painted(Plan):
    recipe: Recipe

    def keys(self, inputs: int) -> Keys:
        size = self.recipe.anchors * (self.recipe.classes + 4) + 100 * self.model["max_detections"]
        size *= self.model.get("batch", 1)
        return self.model | paint(self.model, self.recipe, min(inputs, max(inputs * _MOST_WORK // size, 2)))


def _some(choices: tuple[str, ...]) -> st.SearchStrategy[tuple[str, ...]]:
    """All of them or a few, since a fault that needs many of one kind hardly shows in an even mix."""
    return st.just(choices) | st.lists(st.sampled_from(choices), min_size=1, max_size=3).map(tuple)


@st.composite
def _detectors(draw: st.DrawFn) -> Plan:
    anchors = draw(either(1, 17, 33, 48, 65, 130, 300, 1100) if draw(rarely(6)) else st.integers(2, 12))
    classes = draw(either(9, 17, 33, 130, 300) if draw(rarely(12)) else either(1, 1, 2, 2, 3, 3, 4, 5))
    anchors = min(anchors, 6000 // classes)
    keys: Keys = {
        "max_detections": draw(st.just(anchors) | between(1, anchors)),
        "nms_score_threshold": draw(either(0.5, 0.25, 0.3, 0.0, 1e-8) | either(0.5, 0.125) | decimals(0, 1)),
        "nms_iou_threshold": draw(either(0.5, 0.25, 0.6) | either(0.5, 1.0, 0.001, 0.75) | decimals(0.01, 1)),
    }
    if draw(rarely(3)):
        keys |= {"use_regular_nms": True, "detections_per_class": draw(either(100, 1, 2, 3, anchors))}
    scale = either(1.0, 2.0, 8.0, 0.5, -4.0) | decimals(0.1, 20)
    scales = draw(either((10.0, 10.0, 5.0, 5.0), (1.0,) * 4, (8.0, 4.0, 2.0, 1.0)) | st.tuples(*[scale] * 4))
    keys |= dict(zip(_SCALES, scales, strict=True))
    for one_in, key, values in (
        (8, "max_detections", either(anchors + 1, anchors * classes + 1, 100, 0)),
        (6, "max_classes_per_detection", either(2, 3, classes, classes + 1)),
        (8, "nms_score_threshold", either(-0.5, -1.0, -4.0, 1.0, 2.0, -1e30)),
        (16, "detections_per_class", either(1, 2, 0, -1, 2**31 - 1)),
        (10, "batch", either(2, 3)),
        (8, "background", st.just(False)),
        (3, "background_score", either(1.0, 0.5, 8.0, -1.0)),
        (12, "keypoint_columns", either(1, 2, 4, 12)),
        (10, "anchors_from", either("input", "float16", "uint8")),
        (8, "output_order", st.just("tf2") | st.permutations(ROLES).map(list)),
        (8, "declared_shapes", either("empty", "absent", "wrong")),
        (12, "dynamic_batch", st.just(True)),
        (24, "stray_quantisation", st.just(True)),
        (24, "declared_dtype", st.just("int32")),
        (10, "omit", either("detections_per_class", "use_regular_nms", "nms_score_threshold").map(lambda o: [o])),
        (10, "raw_options", _raw_options()),
    ):
        if draw(rarely(one_in)):
            keys[key] = draw(values)
    if draw(rarely(5)):
        keys |= draw(_quantised(keys.get("anchors_from") in ("float16", "uint8")))
    recipe = Recipe(
        draw(between(0, 10**8 - 1)),
        anchors,
        classes,
        draw(st.sampled_from(ANCHOR_STYLES)),
        draw(_some(LAYOUTS)),
        draw(_some(PALETTES)),
        draw(st.sampled_from(HAZARDS)) if draw(rarely(6)) else "",
    )
    return _Painted(keys, recipe)


def _raw_options() -> st.SearchStrategy[Keys]:
    """Other ways in which exporters write the same things."""
    return either(
        {"use_regular_nms": 0},
        {"use_regular_nms": 1},
        {"y_scale": 10, "x_scale": 10, "h_scale": 5, "w_scale": 5},
        {"nms_score_threshold": 0, "nms_iou_threshold": 1},
        {"max_detections": 10.0},
        {"_output_quantized": True, "_support_output_type_float_in_quantized_op": True},
        {"_exporter": "text"},
        {"_" + "long" * 30: 1},
    )


@st.composite
def _quantised(draw: st.DrawFn, float_boxes: bool) -> Keys:
    stored = draw(either("uint8", "uint8", "int8"))
    boxes, scores = draw(either((stored, stored), (stored, stored), (stored, "float32"), ("float32", stored)))
    least = -128 if stored == "int8" else 0

    def steps(scales: tuple[float, ...], zero_points: tuple[int, ...]) -> list[float]:
        zero_point = draw(either(*zero_points) | between(0, max(zero_points)))
        return [draw(either(*scales)), least + zero_point]

    keys: Keys = {"scores_dtype": scores, "quantisation": {}}
    if scores == stored:
        keys["quantisation"]["scores"] = steps((1 / 256, 1 / 128, 1 / 8, 1 / 255, 0.05), (0, 0, 128, 255))
    if boxes == stored and not float_boxes:
        keys["dtype"] = stored
        keys["quantisation"]["boxes"] = steps((1 / 8, 1 / 32, 0.0963, 0.5), (128, 128, 0, 255))
        keys["quantisation"]["anchors"] = steps((1 / 128, 1 / 64, 0.00646, 2.0), (0, 0, 64))
    return keys


SPACE = Space(
    plans=lambda seed: examples(_detectors(), seed),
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
