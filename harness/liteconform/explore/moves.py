"""Ways of making a case simpler. A move may well give an invalid case, or one that is no simpler."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias, cast

import numpy as np

from liteconform.detection import reference
from liteconform.detection.detector import Detector
from liteconform.detection.generate.spec import SsdSpec
from liteconform.explore import Keys
from liteconform.explore.observe import Candidate
from liteconform.keys import fields_of
from liteconform.reshape.generate import ReshapeSpec

Move: TypeAlias = Callable[[Candidate], Iterator[Keys]]
Rows: TypeAlias = list[list[float]]

_ESSENTIAL = ("kind", "input_shape", "anchors", "inputs", "exact", "max_detections", "batch")
_STORAGE = ("dtype", "scores_dtype", "quantisation", "anchors_from")
_SHAPES = ("input_shape", "shape", "new_shape", "shape_tensor", "declared_shape")
_PLAIN_BOXES = ([0, 0, 1, 1], [0, 0, 1, 0.5], [1, 1, 2, 2], [2, 2, 3, 3], [0, 0, 0, 1], [0, 0, 1, 2])


def complexity(keys: Keys) -> tuple[int, ...]:
    """Fewest images, anchors and classes first; then the fewest keys and ties, small sizes and short numbers."""
    scenes = _scenes(keys)
    table = scenes[0]["scores"] if scenes else [[]]
    sizes = [value for key in _SHAPES if isinstance(shape := keys.get(key), list) for value in shape]
    sizes += [keys.get(key, 0) for key in ("max_detections", "max_classes_per_detection", "keypoint_columns")]
    text = repr(keys).replace(".0,", ",").replace(".0]", "]")
    passing = [score for row in table for score in row if score >= keys.get("nms_score_threshold", 0.3)]
    clutter = len(keys) + ("anchors" in keys), sum(abs(size) + 1 for size in sizes), len(passing) - len(set(passing))
    return len(scenes), len(table), len(table[0]), *clutter, len(text)


def moves_for(keys: Keys) -> Sequence[Move]:
    """Those that gain most come first."""
    if keys.get("kind") == "reshape":
        return _fewer_keys, _smaller_shapes
    return (
        *(_fewer_inputs, _fewer_images, _floats, _fewer_keys, _fewer_anchors, _fewer_classes, _smaller_options),
        *(_own_anchors, _untied_scores, _rounder_scores, _rounder_tables, _rounder_numbers),
    )


def without_defaults(keys: Keys) -> Keys:
    fields = fields_of(ReshapeSpec if keys.get("kind") == "reshape" else SsdSpec).values()
    idle = {field.name for field in fields if keys.get(field.name) in (field.default, {})}
    return {key: value for key, value in keys.items() if key not in idle or key == "max_detections"}


def _scenes(keys: Keys) -> list[Keys]:
    return [scene for images in keys.get("inputs", ()) for scene in images]


def _threshold(candidate: Candidate) -> float:
    return cast(float, candidate.info.properties["nms_score_threshold"])


def _without(keys: Keys, *names: str) -> Keys:
    return {key: value for key, value in keys.items() if key not in names}


def _subsets(count: int) -> Iterator[list[int]]:
    """The indices that are left when a half is cut out, then a quarter, and so on down to one."""
    size = count
    while size > 1:
        size = math.ceil(size / 2)
        for start in reversed(range(0, count, size)):
            yield [*range(start), *range(start + size, count)]


def _change_tables(keys: Keys, names: Sequence[str], change: Callable[[Rows], Rows]) -> Keys:
    def changed(holder: Keys) -> Keys:
        return holder | {name: change(holder[name]) for name in names if name in holder}

    return changed(keys) | {"inputs": [[*map(changed, images)] for images in keys["inputs"]]}


def _fewer_inputs(candidate: Candidate) -> Iterator[Keys]:
    inputs = candidate.keys["inputs"]
    for kept in _subsets(len(inputs)):
        yield candidate.keys | {"inputs": [inputs[i] for i in kept]}


def _fewer_images(candidate: Candidate) -> Iterator[Keys]:
    keys = candidate.keys
    for kept in _subsets(keys.get("batch", 1)):
        yield keys | {"batch": len(kept), "inputs": [[images[i] for i in kept] for images in keys["inputs"]]}


def _floats(candidate: Candidate) -> Iterator[Keys]:
    """The very numbers that the quantised tensors stand for."""
    keys, detector = candidate.keys, Detector.find(candidate.case.graph)
    if detector and "anchors" in keys and any(key in keys for key in _STORAGE):
        batches = [detector.scenes(arrays) for arrays in candidate.case.inputs]
        inputs = [
            [
                {
                    "encodings": scene.encodings[:, :4].tolist(),
                    "scores": reference.without_background(scene.predictions, detector.options).tolist(),
                }
                for scene in scenes
            ]
            for scenes in batches
        ]
        yield _without(keys, *_STORAGE) | {"anchors": batches[0][0].anchors.tolist(), "inputs": inputs}


def _fewer_keys(candidate: Candidate) -> Iterator[Keys]:
    keys = candidate.keys
    optional = [key for key in keys if key not in _ESSENTIAL]
    yield _without(keys, *optional)
    for kept in _subsets(len(optional)):
        yield _without(keys, *(key for i, key in enumerate(optional) if i not in kept))
    steps = keys.get("quantisation", {})
    yield _without(keys, "dtype") | {"quantisation": _without(steps, "boxes", "anchors")} if steps else keys
    yield keys | {"scores_dtype": "float32", "quantisation": _without(steps, "scores")} if steps else keys
    for name in keys.get("raw_options", ()):
        yield keys | {"raw_options": _without(keys["raw_options"], name)}


def _fewer_anchors(candidate: Candidate) -> Iterator[Keys]:
    keys, count = candidate.keys, len(_scenes(candidate.keys)[0]["scores"])
    for kept in _subsets(count):
        fewer = _change_tables(keys, ("anchors", "boxes", "encodings", "scores"), _taking(kept))
        if len(kept) < keys["max_detections"] <= count:  # lest spare slots come in as a new trait
            yield fewer | {"max_detections": len(kept)}
        yield fewer


def _taking(kept: list[int], axis: int = 0) -> Callable[[Rows], Rows]:
    return lambda rows: np.take(rows, kept, axis).tolist()


def _fewer_classes(candidate: Candidate) -> Iterator[Keys]:
    for kept in _subsets(len(_scenes(candidate.keys)[0]["scores"][0])):
        yield _change_tables(candidate.keys, ["scores"], _taking(kept, axis=1))


def _smaller_options(candidate: Candidate) -> Iterator[Keys]:
    keys = candidate.keys
    for key in ("max_detections", "max_classes_per_detection", "detections_per_class", "keypoint_columns"):
        if key in keys:
            yield from (keys | {key: value} for value in (1, 2, 3, keys[key] // 2, keys[key] - 1) if value > 0)
    for key in ("nms_score_threshold", "nms_iou_threshold", "y_scale", "x_scale", "h_scale", "w_scale"):
        if key in keys:
            yield from (keys | {key: value} for value in (1, 0.5, *_roundings(keys[key])))
    if isinstance(keys.get("output_order"), list):
        yield keys | {"output_order": "tf2"}


def _own_anchors(candidate: Candidate) -> Iterator[Keys]:
    """Take decoding out of it: the boxes are given as corners, and are their own anchors."""
    keys, detector = candidate.keys, Detector.find(candidate.case.graph)
    if detector and "anchors" in keys:
        boxes = reference.decode(detector.scenes(candidate.case.inputs[0])[0], detector.options).tolist()
        inputs = [[{"boxes": boxes, "scores": scene["scores"]} for scene in images] for images in keys["inputs"]]
        yield _without(keys, "anchors", "y_scale", "x_scale", "h_scale", "w_scale") | {"exact": True, "inputs": inputs}
        yield _change_tables(keys, ["anchors"], lambda rows: [[0.5, 0.5, 1, 1]] * len(rows))


def _untied_scores(candidate: Candidate) -> Iterator[Keys]:
    """Without ties there is one right answer, which a reproducer can simply compare with."""
    threshold = _threshold(candidate)
    for step in (0.1, 0.01):

        def change(rows: Rows, step: float = step) -> Rows:
            table = np.array(rows, float)
            order = np.argsort(-table, axis=None, kind="stable")[: (table >= threshold).sum()]
            table.flat[order] = np.round(0.3 + step * np.arange(len(order), 0, -1), 2)
            return list(np.where(np.array(rows) < threshold, 0, table).tolist())

        yield _without(_change_tables(candidate.keys, ["scores"], change), "nms_score_threshold")


def _rounder_scores(candidate: Candidate) -> Iterator[Keys]:
    """Tenths in the same order, among themselves and against the threshold."""
    keys, threshold = candidate.keys, _threshold(candidate)
    values = np.unique(np.array([scene["scores"] for scene in _scenes(keys)], np.float32))
    above, below = values[values > threshold], values[values < threshold]
    if len(above) <= 6:
        plain = dict(zip(above[::-1].tolist(), np.arange(9, 3, -1) / 10, strict=False))
        plain |= {threshold: 0.3} | dict.fromkeys(below.tolist(), 0.1)

        def change(rows: Rows) -> Rows:
            return [[float(plain.get(float(np.float32(score)), score)) for score in row] for row in rows]

        yield _without(_change_tables(keys, ["scores"], change), "nms_score_threshold")


def _roundings(value: float) -> list[float]:
    """The roundest first. Eighths keep float32 arithmetic exact."""
    if not math.isfinite(value):
        return [0, 1]
    nearby = [round(value * parts) / parts for parts in (1, 2, 10, 4, 100, 8, 16, 1000)]
    return [0, *nearby, *(float(f"{value:.{digits}g}") for digits in (1, 2, 4, 8))]


def _rounder_tables(candidate: Candidate) -> Iterator[Keys]:
    for name in ("encodings", "anchors", "boxes", "scores"):
        for level in range(len(_roundings(1))):

            def change(rows: Rows, level: int = level) -> Rows:
                return [[_roundings(x)[level] if math.isfinite(x) else x for x in row] for row in rows]

            yield _change_tables(candidate.keys, [name], change)


def _rounder_numbers(candidate: Candidate) -> Iterator[Keys]:
    """One row or one number at a time, in every image that has it."""
    keys = candidate.keys
    for name in ("boxes", "anchors", "encodings", "scores"):
        for holder in (keys, *_scenes(keys)):
            for index, row in enumerate(holder.get(name, ())):
                rows: list[Any] = [*_PLAIN_BOXES] if name == "boxes" else []
                rows += [[*row[:i], new, *row[i + 1 :]] for i, x in enumerate(row) for new in _roundings(x)]
                for new in rows:

                    def change(table: Rows, at: int = index, old: list[float] = row, new: Any = new) -> Rows:
                        return [*table[:at], new, *table[at + 1 :]] if table[at] == old else table

                    yield _change_tables(keys, [name], change)


def _smaller_shapes(candidate: Candidate) -> Iterator[Keys]:
    keys = candidate.keys
    shapes = {key: shape for key in _SHAPES if isinstance(shape := keys.get(key), list)}
    at_run_time = keys.get("shape_inputs", [])
    for factor in (2, 3, 5):
        for end in (0, -1):
            divided = {key: _divided(shape, factor, end) for key, shape in shapes.items()}
            more = {"shape_inputs": [_divided(shape, factor, end) for shape in at_run_time]} if at_run_time else {}
            yield keys | divided | more
    for key, shape in shapes.items():
        for i, size in enumerate(shape):
            yield from (keys | {key: [*shape[:i], *new, *shape[i + 1 :]]} for new in ([], [1], [2], [size // 2]))
            yield keys | {key: [*shape[:i], math.prod(shape[i : i + 2]), *shape[i + 2 :]]}
        if -1 in shape and (rest := -math.prod(shape)):
            yield keys | {key: [math.prod(keys["input_shape"]) // rest if size == -1 else size for size in shape]}
    for kept in _subsets(len(at_run_time)):
        yield keys | {"shape_inputs": [at_run_time[i] for i in kept]}
    if at_run_time:
        yield keys | {"shape_inputs": [[size for size in shape if size != 1] for shape in at_run_time]}
    for source in ("shape_tensor", "new_shape"):
        if source in keys:
            yield _without(keys, "shape_tensor", "new_shape") | {"shape": keys[source]}


def _divided(shape: list[int], factor: int, end: int) -> list[int]:
    places = [i for i, size in enumerate(shape) if size > 0 and size % factor == 0]
    return [size // factor if places and i == places[end] else size for i, size in enumerate(shape)]
