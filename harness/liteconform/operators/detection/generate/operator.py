"""Writes the operator into a graph, and builds models of the operator alone."""

from typing import Literal

import numpy as np

from liteconform.errors import InputError
from liteconform.model.editor import Editor
from liteconform.model.tensors import Arrays
from liteconform.numerics.arrays import Array
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.detection.answer import ROLES
from liteconform.operators.detection.generate import scenes
from liteconform.operators.detection.generate.spec import SsdSpec
from liteconform.operators.detection.options import OPERATOR, encode, output_shapes

_ORDERS = {"tf1": (0, 1, 2, 3), "tf2": (2, 0, 3, 1)}
_STRAY = Quantisation.of(0.5, 1)
"""On a float tensor, where TFLite doesn't read it."""


def build_operator(spec: SsdSpec) -> tuple[bytes, tuple[Arrays, ...]]:
    random, anchors = np.random.RandomState(spec.seed), scenes.anchors_of(spec)
    drawn = [[scenes.draw(image, spec, anchors, random) for image in images] for images in spec.images]
    encodings, predictions = (np.array([[image[part] for image in images] for images in drawn]) for part in (0, 1))
    encodings, box_steps = _store(encodings, spec.dtype, spec, "boxes")
    predictions, score_steps = _store(predictions, spec.scores_dtype or spec.dtype, spec, "scores")
    match spec.defect:
        case "boxes-of-rank-2":
            encodings = encodings[:, 0]
        case "three-box-columns":
            encodings = encodings[..., :3]
        case "fewer-score-rows":
            predictions = predictions[:, :, :-1]
        case "int16-scores":
            score_steps = Quantisation.of(2**-15, 0)
            predictions = score_steps.quantise(predictions, "int16")
        case "anchors-of-rank-3":
            anchors = anchors[None]

    if spec.stray_quantisation:
        box_steps, score_steps = box_steps or _STRAY, score_steps or _STRAY

    editor = Editor()
    boxes = editor.input("box_encodings", encodings.dtype.name, encodings.shape[1:], box_steps)
    scores = editor.input("class_predictions", predictions.dtype.name, predictions.shape[1:], score_steps)
    for index in (boxes, scores) if spec.dynamic_batch else ():
        editor.leave_batch_open(index)
    model, extra = finish(
        editor, spec, boxes, scores, anchors, "uint8" if spec.defect == "uint8-anchors" else spec.dtype
    )
    return model, tuple(
        {"box_encodings": e, "class_predictions": p, **extra} for e, p in zip(encodings, predictions, strict=True)
    )


def finish(editor: Editor, spec: SsdSpec, boxes: int, scores: int, anchors: Array, dtype: str) -> tuple[bytes, Arrays]:
    """End a graph with the anchors and the operator. Returns the file, and the anchors if they are an input."""
    inputs, extra = [boxes, scores], {}
    if spec.anchors_from == "input":
        extra["anchors"], steps = _store(anchors, dtype, spec, "anchors")
        inputs.append(editor.input("anchors", dtype, anchors.shape, steps))
    elif spec.anchors_from != "constant":
        stored = editor.constant("stored_anchors", *_store(anchors, spec.anchors_from, spec, "anchors"))
        inputs.append(editor.tensor("anchors", "float32", anchors.shape))
        editor.builtin("DEQUANTIZE", [stored], inputs[2:], version=3 if spec.anchors_from == "float16" else 1)
    elif spec.defect != "no-anchors":
        inputs.append(editor.constant("anchors", *_store(anchors, dtype, spec, "anchors")))

    slots = spec.max_detections * spec.max_classes_per_detection + (3 if spec.declared_shapes == "wrong" else 0)
    shapes: list[list[int] | None] = [[*shape] for shape in output_shapes(spec.batch, slots)]
    if spec.declared_shapes in ("empty", "absent"):
        shapes = [[] if spec.declared_shapes == "empty" else None] * 4
    dtypes = ["float32", spec.declared_dtype] * 2  # classes and the count are what an exporter may take for integers
    count = 3 if spec.defect == "three-outputs" else 4
    outputs = [editor.tensor(ROLES[i], dtypes[i], shapes[i]) for i in range(count)]
    editor.custom(OPERATOR, inputs, outputs, encode(spec.written_options))
    order = _ORDERS[spec.output_order] if isinstance(spec.output_order, str) else map(ROLES.index, spec.output_order)
    return editor.finish([outputs[i] for i in order if i < count]), extra


def logistic_steps(dtype: str) -> Quantisation:
    """The quantisation that TFLite prescribes for LOGISTIC's output."""
    return Quantisation.of(1 / 256, int(np.iinfo(dtype).min))


def _store(
    real: Array, dtype: str, spec: SsdSpec, key: Literal["boxes", "scores", "anchors"]
) -> tuple[Array, Quantisation | None]:
    if dtype.startswith("float"):
        if key in spec.quantisation:
            raise InputError(f"`quantisation.{key}` is given, but the {key} are {dtype}")
        return real.astype(dtype), None
    if not np.isfinite(real).all():
        raise InputError(f"`{key}` holds NaN or infinity, which {dtype} can't")
    if key in spec.quantisation:
        steps = Quantisation.of(*spec.quantisation[key])
        if not np.iinfo(dtype).min <= steps.zero_point <= np.iinfo(dtype).max:
            raise InputError(f"`quantisation.{key}` has the zero point {steps.zero_point}, which is no {dtype}")
    elif key == "scores" and real.min() >= 0 and real.max() <= 1:
        steps = logistic_steps(dtype)
    else:
        steps = Quantisation.covering(real, dtype)
    return steps.quantise(real, dtype), steps
