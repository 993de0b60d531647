"""Ways of making a case simpler. A move may well give an invalid case, or one that is no simpler."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from liteconform.model.case import Case
from liteconform.operators.common.space import Keys, fewer_keys, subsets, without
from liteconform.operators.detection import reference
from liteconform.operators.detection.detector import Detector

Rows: TypeAlias = list[list[float]]

_ESSENTIAL = ("kind", "anchors", "inputs", "exact", "max_detections", "batch")
_STORAGE = ("dtype", "scores_dtype", "quantisation", "anchors_from")
_PLAIN_BOXES = ([0, 0, 1, 1], [0, 0, 1, 0.5], [1, 1, 2, 2], [2, 2, 3, 3], [0, 0, 0, 1], [0, 0, 1, 2])


def complexity(keys: Keys) -> tuple[int, ...]:
    """Fewest images, anchors and classes first; then the fewest keys and ties, small sizes and short numbers."""
    scenes = _scenes(keys)
    table = scenes[0]["scores"]
    sizes = [keys.get(key, 0) for key in ("max_detections", "max_classes_per_detection", "keypoint_columns")]
    text = repr(keys).replace(".0,", ",").replace(".0]", "]")
    passing = [score for row in table for score in row if score >= keys.get("nms_score_threshold", 0.3)]
    clutter = len(keys) + ("anchors" in keys), sum(abs(size) + 1 for size in sizes), len(passing) - len(set(passing))
    return len(scenes), len(table), len(table[0]), *clutter, len(text)


def _scenes(keys: Keys) -> list[Keys]:
    return [scene for images in keys.get("inputs", ()) for scene in images]


def _threshold(case: Case) -> float:
    return _detector(case).options.nms_score_threshold


def _detector(case: Case) -> Detector:
    return Detector.of(case.graph, case.graph.operators[-1])


def _change_tables(keys: Keys, names: Sequence[str], change: Callable[[Rows], Rows]) -> Keys:
    def changed(holder: Keys) -> Keys:
        return holder | {name: change(holder[name]) for name in names if name in holder}

    return changed(keys) | {"inputs": [[*map(changed, images)] for images in keys["inputs"]]}


def _fewer_inputs(keys: Keys, case: Case) -> Iterator[Keys]:
    inputs = keys["inputs"]
    for kept in subsets(len(inputs)):
        yield keys | {"inputs": [inputs[i] for i in kept]}


def _fewer_images(keys: Keys, case: Case) -> Iterator[Keys]:
    for kept in subsets(keys.get("batch", 1)):
        yield keys | {"batch": len(kept), "inputs": [[images[i] for i in kept] for images in keys["inputs"]]}


def _floats(keys: Keys, case: Case) -> Iterator[Keys]:
    """The very numbers that the quantised tensors stand for."""
    detector = _detector(case)
    if "anchors" in keys and any(key in keys for key in _STORAGE):
        batches = [detector.scenes(case.values(index)) for index in range(len(case.inputs))]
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
        yield without(keys, *_STORAGE) | {"anchors": batches[0][0].anchors.tolist(), "inputs": inputs}


def _fewer_keys(keys: Keys, case: Case) -> Iterator[Keys]:
    yield from fewer_keys(keys, _ESSENTIAL)
    steps = keys.get("quantisation", {})
    yield without(keys, "dtype") | {"quantisation": without(steps, "boxes", "anchors")} if steps else keys
    yield keys | {"scores_dtype": "float32", "quantisation": without(steps, "scores")} if steps else keys
    for name in keys.get("raw_options", ()):
        yield keys | {"raw_options": without(keys["raw_options"], name)}


def _fewer_anchors(keys: Keys, case: Case) -> Iterator[Keys]:
    count = len(_scenes(keys)[0]["scores"])
    for kept in subsets(count):
        fewer = _change_tables(keys, ("anchors", "boxes", "encodings", "scores"), _taking(kept))
        if len(kept) < keys["max_detections"] <= count:  # lest spare slots come in as a new trait
            yield fewer | {"max_detections": len(kept)}
        yield fewer


def _taking(kept: list[int], axis: int = 0) -> Callable[[Rows], Rows]:
    return lambda rows: np.take(rows, kept, axis).tolist()


def _fewer_classes(keys: Keys, case: Case) -> Iterator[Keys]:
    for kept in subsets(len(_scenes(keys)[0]["scores"][0])):
        yield _change_tables(keys, ["scores"], _taking(kept, axis=1))


def _smaller_options(keys: Keys, case: Case) -> Iterator[Keys]:
    for key in ("max_detections", "max_classes_per_detection", "detections_per_class", "keypoint_columns"):
        if key in keys:
            yield from (keys | {key: value} for value in (1, 2, 3, keys[key] // 2, keys[key] - 1) if value > 0)
    for key in ("nms_score_threshold", "nms_iou_threshold", "y_scale", "x_scale", "h_scale", "w_scale"):
        if key in keys:
            yield from (keys | {key: value} for value in (1, 0.5, *_roundings(keys[key])))
    if isinstance(keys.get("output_order"), list):
        yield keys | {"output_order": "tf2"}


def _own_anchors(keys: Keys, case: Case) -> Iterator[Keys]:
    """Take decoding out of it: the boxes are given as corners, and are their own anchors."""
    detector = _detector(case)
    if "anchors" in keys:
        boxes = reference.decode(detector.scenes(case.values(0))[0], detector.options).tolist()
        inputs = [[{"boxes": boxes, "scores": scene["scores"]} for scene in images] for images in keys["inputs"]]
        yield without(keys, "anchors", "y_scale", "x_scale", "h_scale", "w_scale") | {"exact": True, "inputs": inputs}
        yield _change_tables(keys, ["anchors"], lambda rows: [[0.5, 0.5, 1, 1]] * len(rows))


def _untied_scores(keys: Keys, case: Case) -> Iterator[Keys]:
    """Without ties there is one right answer, which a reproducer can simply compare with."""
    threshold = _threshold(case)
    for step in (0.1, 0.01):

        def change(rows: Rows, step: float = step) -> Rows:
            table = np.array(rows, float)
            order = np.argsort(-table, axis=None, kind="stable")[: (table >= threshold).sum()]
            table.flat[order] = np.round(0.3 + step * np.arange(len(order), 0, -1), 2)
            return list(np.where(np.array(rows) < threshold, 0, table).tolist())

        yield without(_change_tables(keys, ["scores"], change), "nms_score_threshold")


def _rounder_scores(keys: Keys, case: Case) -> Iterator[Keys]:
    """Tenths in the same order, among themselves and against the threshold."""
    threshold = _threshold(case)
    values = np.unique(np.array([scene["scores"] for scene in _scenes(keys)], np.float32))
    above, below = values[values > threshold], values[values < threshold]
    if len(above) <= 6:
        plain = dict(zip(above[::-1].tolist(), np.arange(9, 3, -1) / 10, strict=False))
        plain |= {threshold: 0.3} | dict.fromkeys(below.tolist(), 0.1)

        def change(rows: Rows) -> Rows:
            return [[float(plain.get(float(np.float32(score)), score)) for score in row] for row in rows]

        yield without(_change_tables(keys, ["scores"], change), "nms_score_threshold")


def _roundings(value: float) -> list[float]:
    """The roundest first. Eighths keep float32 arithmetic exact."""
    if not math.isfinite(value):
        return [0, 1]
    nearby = [round(value * parts) / parts for parts in (1, 2, 10, 4, 100, 8, 16, 1000)]
    return [0, *nearby, *(float(f"{value:.{digits}g}") for digits in (1, 2, 4, 8))]


def _rounder_tables(keys: Keys, case: Case) -> Iterator[Keys]:
    for name in ("encodings", "anchors", "boxes", "scores"):
        for level in range(len(_roundings(1))):

            def change(rows: Rows, level: int = level) -> Rows:
                return [[_roundings(x)[level] if math.isfinite(x) else x for x in row] for row in rows]

            yield _change_tables(keys, [name], change)


def _rounder_numbers(keys: Keys, case: Case) -> Iterator[Keys]:
    """One row or one number at a time, in every image that has it."""
    for name in ("boxes", "anchors", "encodings", "scores"):
        for holder in (keys, *_scenes(keys)):
            for index, row in enumerate(holder.get(name, ())):
                rows: list[Any] = [*_PLAIN_BOXES] if name == "boxes" else []
                rows += [[*row[:i], new, *row[i + 1 :]] for i, x in enumerate(row) for new in _roundings(x)]
                for new in rows:

                    def change(table: Rows, at: int = index, old: list[float] = row, new: Any = new) -> Rows:
                        return [*table[:at], new, *table[at + 1 :]] if table[at] == old else table

                    yield _change_tables(keys, [name], change)


MOVES = (
    *(_fewer_inputs, _fewer_images, _floats, _fewer_keys, _fewer_anchors, _fewer_classes, _smaller_options),
    *(_own_anchors, _untied_scores, _rounder_scores, _rounder_tables, _rounder_numbers),
)
