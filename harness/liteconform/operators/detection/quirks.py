"""Named ways of getting the operator wrong. Their names are stored in known deviations and results, so they stay."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from liteconform.numerics.arrays import Array
from liteconform.operators.common.compare import Quirk
from liteconform.operators.detection import reference
from liteconform.operators.detection.answer import Trial
from liteconform.operators.detection.compare import form_problems
from liteconform.operators.detection.reference import Scene
from liteconform.operators.detection.tolerances import Boxes

Change: TypeAlias = Callable[[Trial], Trial | None]
"""Returns the trial in which the quirk's answer is the right one, or None where the quirk has no bearing."""

QUIRKS: dict[str, Quirk] = {}
"""In the order in which they are applied, and preferred when several fit."""


def _quirk(name: str, text: str, pairs: bool = True, triples: bool = False) -> Callable[[Change], Change]:
    def register(change: Change) -> Change:
        QUIRKS[name] = Quirk(name, text, change, pairs, triples)
        return change

    return register


def _options(trial: Trial, **changes: Any) -> Trial | None:
    options = replace(trial.options, **changes)
    return replace(trial, options=options) if options != trial.options else None


def _as_if(name: str, text: str, pairs: bool = True, triples: bool = False, **options: Any) -> None:
    """Register the quirk of a runtime that takes some options to have fixed values."""
    _quirk(name, text, pairs, triples)(partial(_options, **options))


def _output(trial: Trial, role: int, change: Callable[[Array], Array]) -> Trial | None:
    if form_problems(trial):
        return None
    outputs = list(trial.outputs)
    with np.errstate(all="ignore"):
        outputs[role] = change(outputs[role]).astype(np.float32)
    return replace(trial, outputs=tuple(outputs))


@np.errstate(all="ignore")
def _inputs(trial: Trial, name: str, change: Callable[[Array], Array]) -> Trial | None:
    def changed(scene: Scene) -> Scene:
        changes: dict[str, Any] = {"prediction_range": None} if name == "predictions" else {}
        changes[name] = change(getattr(scene, name)).astype(np.float32)
        return replace(scene, **changes)

    scenes = tuple(map(changed, trial.scenes))
    same = (
        np.array_equal(getattr(new, name), getattr(old, name)) for new, old in zip(scenes, trial.scenes, strict=True)
    )
    return None if all(same) else replace(trial, scenes=scenes)


def _has_background(trial: Trial) -> bool:
    return bool(trial.scenes[0].predictions.shape[1] > trial.options.num_classes)


@_quirk("operator-output-order", "the outputs were listed in the operator's order, not the graph's", triples=True)
def _operator_output_order(trial: Trial) -> Trial | None:
    order = np.argsort(trial.positions)
    return None if order.tolist() == [0, 1, 2, 3] else replace(trial, outputs=tuple(trial.outputs[i] for i in order))


@_quirk("integer-outputs", "the classes and the count were integer tensors")
def _integer_outputs(trial: Trial) -> Trial | None:
    outputs = tuple(output.astype(np.float32) if output.dtype.kind == "i" else output for output in trial.outputs)
    return replace(trial, outputs=outputs) if any(output.dtype.kind == "i" for output in trial.outputs) else None


@_quirk("declared-shapes-kept", "the outputs had the shapes that the file declares")
def _declared_shapes_kept(trial: Trial) -> Trial | None:
    if trial.well_shaped or tuple(output.shape for output in trial.outputs) != trial.declared:
        return None
    cut = replace(trial, outputs=tuple(o[:, : trial.options.slots] if o.ndim > 1 else o for o in trial.outputs))
    # Outputs that are too small hold no answer to check.
    return cut if cut.well_shaped else replace(trial, outputs=reference.outputs(trial.scenes, trial.options))


@_quirk("first-image-only", "only the first image were processed", triples=True)
def _first_image_only(trial: Trial) -> Trial | None:
    if len(trial.scenes) == 1 or any(output.shape[:1] not in ((1,), (len(trial.scenes),)) for output in trial.outputs):
        return None
    if (trial.outputs[3][1:] != 0).any():
        return None  # it claims detections for the other images, so it did something with them
    return replace(trial, scenes=trial.scenes[:1], outputs=tuple(output[:1] for output in trial.outputs))


@_quirk("floats-dequantised", "a float input's scale and zero point were applied to it")
def _floats_dequantised(trial: Trial) -> Trial | None:
    changed = trial
    for name, steps in trial.stray:
        changed = _inputs(changed, name, steps.dequantise) or changed
    return None if changed is trial else changed


_as_if("one-class-per-box", "max_classes_per_detection were 1", triples=True, max_classes_per_detection=1)


@_quirk("classes-read-as-anchors", "the list of each box's best classes were a list of anchors", triples=True)
def _classes_read_as_anchors(trial: Trial) -> Trial | None:
    options = trial.options
    if options.classes_per_box == 1 or not trial.well_shaped:
        return None
    index = np.arange(len(trial.scenes[0].anchors))
    source, rank = np.divmod(index, options.classes_per_box)

    def misread(predictions: Array) -> Array:
        table = reference.without_background(predictions, options)[source]
        return np.where(table == -np.sort(-table, axis=1)[index, rank, None], table, -np.inf)

    def shown(boxes: Boxes) -> Boxes:
        return replace(boxes, corners=boxes.corners[source], tolerance=boxes.tolerance[source])

    outputs = (*(output[:, : options.max_detections] for output in trial.outputs[:3]), trial.outputs[3])
    changed = replace(_inputs(trial, "predictions", misread) or trial, outputs=outputs, shown=shown)
    return _options(changed, max_classes_per_detection=1)


@_quirk("suppressed-boxes-suppress", "a box that was suppressed went on suppressing others", triples=True)
def _suppressed_boxes_suppress(trial: Trial) -> Trial | None:
    return replace(trial, suppressed_suppress=True)


@_quirk("nms-per-class", "NMS ran for each class separately", triples=True)
def _nms_per_class(trial: Trial) -> Trial | None:
    if trial.options.use_regular_nms or trial.options.num_classes == 1:
        return None
    return _options(trial, use_regular_nms=True, detections_per_class=trial.options.max_detections)


@_quirk("low-scores-zeroed", "scores under the threshold, or under 0 in regular NMS, were set to 0 and then kept")
def _low_scores_zeroed(trial: Trial) -> Trial | None:
    floor = 0 if trial.options.use_regular_nms else trial.options.nms_score_threshold
    return _inputs(trial, "predictions", lambda scores: scores * (scores >= floor))


@_quirk("exclusive-score-threshold", "a score equal to the threshold were dropped", triples=True)
def _exclusive_score_threshold(trial: Trial) -> Trial | None:
    return _options(
        trial, nms_score_threshold=float(np.nextafter(np.float32(trial.options.nms_score_threshold), np.inf))
    )


@_quirk("inclusive-iou-threshold", "an IoU equal to the threshold suppressed", triples=True)
def _inclusive_iou_threshold(trial: Trial) -> Trial | None:
    return _options(trial, nms_iou_threshold=float(np.nextafter(np.float32(trial.options.nms_iou_threshold), -np.inf)))


_as_if("regular-nms-ignored", "use_regular_nms were false", use_regular_nms=False)


@_quirk("detections-per-class-ignored", "detections_per_class were ignored")
def _detections_per_class_ignored(trial: Trial) -> Trial | None:
    options = trial.options
    binds = options.use_regular_nms and options.detections_per_class < options.max_detections
    return _options(trial, detections_per_class=options.max_detections) if binds else None


@_quirk("one-detection-per-class", "detections_per_class were 1")
def _one_detection_per_class(trial: Trial) -> Trial | None:
    return _options(trial, detections_per_class=1) if trial.options.use_regular_nms else None


_as_if("no-suppression", "no box suppressed another", nms_iou_threshold=1.0)
_as_if("no-score-threshold", "there were no score threshold", nms_score_threshold=-np.inf)
_as_if("nothing-detected", "no score ever reached the threshold", pairs=False, nms_score_threshold=np.nan)


@_quirk("minus-one-means-suppressed", "a score of -1 or less marked a box as suppressed")
def _minus_one_means_suppressed(trial: Trial) -> Trial | None:
    return _inputs(trial, "predictions", lambda scores: np.where(scores <= -1, -np.inf, scores))


@_quirk("only-positive-scores-suppressed", "a box that scores 0 or less were never suppressed")
def _only_positive_scores_suppressed(trial: Trial) -> Trial | None:
    return replace(trial, only_positive_suppressed=True) if trial.options.nms_score_threshold <= 0 else None


@_quirk("slots-spread-out", "each class of a box began a new detection's run of slots, and was counted as one")
def _slots_spread_out(trial: Trial) -> Trial | None:
    per_box = trial.options.classes_per_box
    counted = _count_counts_slots(trial)
    if counted is None:
        return None
    box, rank = np.divmod(np.arange(trial.options.slots), trial.options.stride)
    source = np.minimum((box * per_box + rank) * per_box + rank, trial.options.slots - 1)
    return replace(trial, outputs=(*(output[:, source] for output in trial.outputs[:3]), counted.outputs[3]))


@_quirk("count-counts-slots", "num_detections counted slots, not boxes")
def _count_counts_slots(trial: Trial) -> Trial | None:
    per_box = trial.options.classes_per_box
    return _output(trial, 3, lambda count: count / per_box) if per_box > 1 else None


@_quirk("count-includes-padding", "num_detections counted the empty slots too")
def _count_includes_padding(trial: Trial) -> Trial | None:
    if form_problems(trial) or (trial.outputs[3] != trial.options.max_detections).any():
        return None
    firsts = trial.outputs[2][:, :: trial.options.stride][:, : trial.options.max_detections]
    return _output(trial, 3, lambda _: (firsts > 0).sum(axis=1))


@_quirk("packed-slots", "no holes were left when max_classes_per_detection exceeds num_classes")
def _packed_slots(trial: Trial) -> Trial | None:
    options = trial.options
    if options.classes_per_box == options.stride or not trial.well_shaped:
        return None
    kept = tuple(output[:, : options.max_detections * options.classes_per_box] for output in trial.outputs[:3])
    return _options(
        replace(trial, outputs=(*kept, trial.outputs[3])), max_classes_per_detection=options.classes_per_box
    )


@_quirk("labels-count-background", "the background column were counted in the class numbers")
def _labels_count_background(trial: Trial) -> Trial | None:
    return _output(trial, 1, lambda classes: classes - 1)


@_quirk("background-is-a-class", "the background column were a class like the others")
def _background_is_a_class(trial: Trial) -> Trial | None:
    return _options(trial, num_classes=trial.options.num_classes + 1) if _has_background(trial) else None


@_quirk("first-class-is-background", "the first class were a background column")
def _first_class_is_background(trial: Trial) -> Trial | None:
    if _has_background(trial) or trial.options.num_classes < 2:
        return None
    return _options(trial, num_classes=trial.options.num_classes - 1)


@_quirk("keypoints-read-as-boxes", "box encodings always had four columns")
def _keypoints_read_as_boxes(trial: Trial) -> Trial | None:
    anchors, columns = trial.scenes[0].encodings.shape
    return _inputs(trial, "encodings", lambda e: e.ravel()[: anchors * 4].reshape(-1, 4)) if columns > 4 else None


@_quirk("boxes-as-xy", "boxes were reported as (xmin, ymin, xmax, ymax)")
def _boxes_as_xy(trial: Trial) -> Trial | None:
    return _output(trial, 0, lambda boxes: boxes[..., [1, 0, 3, 2]])


@_quirk("encodings-as-xy", "encodings were (x, y, w, h)")
def _encodings_as_xy(trial: Trial) -> Trial | None:
    return _inputs(trial, "encodings", lambda encodings: encodings[:, [1, 0, 3, 2]])


@_quirk("scales-swapped", "the y and x scales, and the h and w scales, were swapped")
def _scales_swapped(trial: Trial) -> Trial | None:
    y, x, h, w = trial.options.scales
    return _options(trial, y_scale=x, x_scale=y, h_scale=w, w_scale=h)


_as_if("default-scales", "the scales were always 10, 10, 5 and 5", y_scale=10.0, x_scale=10.0, h_scale=5.0, w_scale=5.0)


@_quirk("boxes-clipped", "boxes were clipped to the image")
def _boxes_clipped(trial: Trial) -> Trial | None:
    return replace(trial, shown=lambda boxes: replace(boxes, corners=boxes.corners.clip(0, 1)))


@_quirk("softmax-applied", "a softmax were applied to the scores")
def _softmax_applied(trial: Trial) -> Trial | None:
    return _inputs(
        trial, "predictions", lambda s: np.exp(s, dtype=float) / np.exp(s, dtype=float).sum(1, keepdims=True)
    )


@_quirk("sigmoid-applied", "a sigmoid were applied to the scores")
def _sigmoid_applied(trial: Trial) -> Trial | None:
    return _inputs(trial, "predictions", lambda scores: 1 / (1 + np.exp(-scores.astype(np.float64))))


def _class_lost(label: int, trial: Trial) -> Trial | None:
    column = label - trial.options.num_classes
    if not trial.options.use_regular_nms or column >= 0:
        return None
    columns = np.arange(-trial.scenes[0].predictions.shape[1], 0)
    return _inputs(trial, "predictions", lambda scores: np.where(columns == column, np.nan, scores))


for _label in range(2, 33):  # on T threads, TFLite's regular NMS skips class T
    _quirk(f"class-{_label}-lost", f"class {_label} were never processed", pairs=False)(partial(_class_lost, _label))
