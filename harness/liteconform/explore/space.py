"""The space of valid models, as Hypothesis strategies."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

import hypothesis
from hypothesis import strategies as st

from liteconform.detection.answer import ROLES
from liteconform.explore import Keys
from liteconform.explore.scenes import ANCHOR_STYLES, HAZARDS, LAYOUTS, PALETTES, Recipe, paint

T = TypeVar("T")
_ROUND = 150
_STRIDE = 3
"""Hypothesis follows an example with a few close variants of it, and a model costs too much to spend on those."""
_MOST_WORK = 1200
"""For each input asked for, roughly in values to be judged. A larger model gets fewer inputs."""
_SCALES = ("y_scale", "x_scale", "h_scale", "w_scale")


@dataclass(frozen=True)
class Plan:
    """A model, and how to paint any number of inputs for it."""

    model: Keys
    recipe: Recipe | None = None

    def keys(self, inputs: int) -> Keys:
        if self.recipe is None:
            return self.model
        size = self.recipe.anchors * (self.recipe.classes + 4) + 100 * self.model["max_detections"]
        size *= self.model.get("batch", 1)
        return self.model | paint(self.model, self.recipe, min(inputs, max(inputs * _MOST_WORK // size, 2)))


def plans(seed: int) -> Iterator[Plan]:
    """Without end, and the same for the same seed. Most are of the detection operator, and the rest of RESHAPE."""
    strategy = _rarely(6).flatmap(lambda reshape: _reshapes() if reshape else _detectors())
    seen: set[int] = set()
    for round_ in itertools.count():
        for plan in _examples(strategy, hash((seed, round_)))[::_STRIDE]:
            if hash(repr(plan)) not in seen:
                seen.add(hash(repr(plan)))
                yield plan


def _examples(strategy: st.SearchStrategy[T], seed: int) -> list[T]:
    """Only Hypothesis's generator is used. Its shrinker takes hundreds of tries, and each would cost a conversion."""
    drawn: list[T] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=_ROUND,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
        database=None,
        deadline=None,
    )
    @hypothesis.given(strategy)
    def collect(example: T) -> None:
        drawn.append(example)

    collect()
    return drawn


def _rarely(one_in: int) -> st.SearchStrategy[bool]:
    return st.sampled_from([False] * (one_in - 1) + [True])


def _either(*choices: T) -> st.SearchStrategy[T]:
    return st.sampled_from(choices)


def _between(low: int, high: int) -> st.SearchStrategy[int]:
    """Two digits at a time: past 99, Hypothesis mixes in constants from whichever modules happen to be imported."""
    if high < 100:
        return st.integers(low, high)
    return st.tuples(_between(0, (high - low) // 100), st.integers(0, 99)).map(
        lambda parts: low + (parts[0] * 100 + parts[1]) % (high - low + 1)
    )


def _decimals(low: float, high: float) -> st.SearchStrategy[float]:
    return _between(round(low * 1000), round(high * 1000)).map(lambda thousandths: thousandths / 1000)


def _some(choices: tuple[str, ...]) -> st.SearchStrategy[tuple[str, ...]]:
    """All of them or a few, since a fault that needs many of one kind hardly shows in an even mix."""
    return st.just(choices) | st.lists(st.sampled_from(choices), min_size=1, max_size=3).map(tuple)


@st.composite
def _detectors(draw: st.DrawFn) -> Plan:
    anchors = draw(_either(1, 17, 33, 48, 65, 130, 300, 1100) if draw(_rarely(6)) else st.integers(2, 12))
    classes = draw(_either(9, 17, 33, 130, 300) if draw(_rarely(12)) else _either(1, 1, 2, 2, 3, 3, 4, 5))
    anchors = min(anchors, 6000 // classes)
    keys: Keys = {
        "max_detections": draw(st.just(anchors) | _between(1, anchors)),
        "nms_score_threshold": draw(_either(0.5, 0.25, 0.3, 0.0, 1e-8) | _either(0.5, 0.125) | _decimals(0, 1)),
        "nms_iou_threshold": draw(_either(0.5, 0.25, 0.6) | _either(0.5, 1.0, 0.001, 0.75) | _decimals(0.01, 1)),
    }
    if draw(_rarely(3)):
        keys |= {"use_regular_nms": True, "detections_per_class": draw(_either(100, 1, 2, 3, anchors))}
    scale = _either(1.0, 2.0, 8.0, 0.5, -4.0) | _decimals(0.1, 20)
    scales = draw(_either((10.0, 10.0, 5.0, 5.0), (1.0,) * 4, (8.0, 4.0, 2.0, 1.0)) | st.tuples(*[scale] * 4))
    keys |= dict(zip(_SCALES, scales, strict=True))
    for one_in, key, values in (
        (8, "max_detections", _either(anchors + 1, anchors * classes + 1, 100, 0)),
        (6, "max_classes_per_detection", _either(2, 3, classes, classes + 1)),
        (8, "nms_score_threshold", _either(-0.5, -1.0, -4.0, 1.0, 2.0, -1e30)),
        (16, "detections_per_class", _either(1, 2, 0, -1, 2**31 - 1)),
        (10, "batch", _either(2, 3)),
        (8, "background", st.just(False)),
        (3, "background_score", _either(1.0, 0.5, 8.0, -1.0)),
        (12, "keypoint_columns", _either(1, 2, 4, 12)),
        (10, "anchors_from", _either("input", "float16", "uint8")),
        (8, "output_order", st.just("tf2") | st.permutations(ROLES).map(list)),
        (8, "declared_shapes", _either("empty", "absent", "wrong")),
        (12, "dynamic_batch", st.just(True)),
        (24, "stray_quantisation", st.just(True)),
        (24, "declared_dtype", st.just("int32")),
        (10, "omit", _either("detections_per_class", "use_regular_nms", "nms_score_threshold").map(lambda o: [o])),
        (10, "raw_options", _raw_options()),
    ):
        if draw(_rarely(one_in)):
            keys[key] = draw(values)
    if draw(_rarely(5)):
        keys |= draw(_quantised(keys.get("anchors_from") in ("float16", "uint8")))
    recipe = Recipe(
        draw(_between(0, 10**8 - 1)),
        anchors,
        classes,
        draw(st.sampled_from(ANCHOR_STYLES)),
        draw(_some(LAYOUTS)),
        draw(_some(PALETTES)),
        draw(st.sampled_from(HAZARDS)) if draw(_rarely(6)) else "",
    )
    return Plan(keys, recipe)


def _raw_options() -> st.SearchStrategy[Keys]:
    """Other ways in which exporters write the same things."""
    return _either(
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
    stored = draw(_either("uint8", "uint8", "int8"))
    boxes, scores = draw(_either((stored, stored), (stored, stored), (stored, "float32"), ("float32", stored)))
    least = -128 if stored == "int8" else 0

    def steps(scales: tuple[float, ...], zero_points: tuple[int, ...]) -> list[float]:
        zero_point = draw(_either(*zero_points) | _between(0, max(zero_points)))
        return [draw(_either(*scales)), least + zero_point]

    keys: Keys = {"scores_dtype": scores, "quantisation": {}}
    if scores == stored:
        keys["quantisation"]["scores"] = steps((1 / 256, 1 / 128, 1 / 8, 1 / 255, 0.05), (0, 0, 128, 255))
    if boxes == stored and not float_boxes:
        keys["dtype"] = stored
        keys["quantisation"]["boxes"] = steps((1 / 8, 1 / 32, 0.0963, 0.5), (128, 128, 0, 255))
        keys["quantisation"]["anchors"] = steps((1 / 128, 1 / 64, 0.00646, 2.0), (0, 0, 64))
    return keys


@st.composite
def _reshapes(draw: st.DrawFn) -> Plan:
    old = draw(st.lists(_either(2, 3, 1, 4, 6, 5), max_size=6).filter(lambda shape: math.prod(shape) < 4000))
    if draw(_rarely(10)) and old:
        old[draw(st.integers(0, len(old) - 1))] = 0
    shape, other = draw(_shapes_for(old)), draw(_shapes_for(old))
    encodings: list[Keys] = [{"shape": shape, "reshape_encoding": each} for each in ("both", "attribute", "tensor")]
    unusual: list[Keys] = [
        {"shape_tensor": shape, "new_shape": other},
        {"shape_tensor": shape, "new_shape": []},
        {"shape_inputs": [shape, shape[::-1], shape]},
        {"shape_tensor": other, "new_shape": shape, "shape_tensor_dtype": "int64"},
        {"shape_tensor": other, "new_shape": shape, "shape_tensor_rank": 2},
        {"shape_tensor": [math.prod(old)], "new_shape": shape, "shape_tensor_rank": 0},
        {"input_shape": [1] * len(old)} | draw(_either({"new_shape": [0]}, {"new_shape": []}, {})),
    ]
    keys: Keys = {"kind": "reshape", "input_shape": old} | draw(_either(*(unusual if draw(_rarely(3)) else encodings)))
    if draw(_rarely(3)):
        keys["dtype"] = draw(_either("uint8", "int8", "int32"))
    if draw(_rarely(8)):
        keys["dynamic_batch"] = True
    if draw(_rarely(6)):
        keys["declared_shape"] = draw(_either("absent", [], [max(size, 1) for size in other]))
    return Plan(keys)


@st.composite
def _shapes_for(draw: st.DrawFn, old: list[int]) -> list[int]:
    """As many elements in another arrangement, perhaps with a size left to be worked out."""
    shape = [1] * draw(st.integers(int(math.prod(old) != 1), 4) | st.integers(1, 8))
    for factor in (part for size in old for part in {4: (2, 2), 6: (2, 3), 1: ()}.get(size, (size,))):
        shape[draw(st.integers(0, len(shape) - 1))] *= factor
    if draw(_rarely(3)) and shape:
        shape[draw(st.integers(0, len(shape) - 1))] = -1
    return shape
