"""Writes the operator into a graph: alone, or at the end of a whole SSD as real exports have it.

uint8 follows TF1's converter: weights quantised per tensor, and uint8 straight into the operator. int8 follows TF2's:
weights quantised per channel, and a DEQUANTIZE before the operator, whose anchors are float.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from liteconform.errors import InputError
from liteconform.model.editor import Editor
from liteconform.model.options import options_table
from liteconform.model.tensors import Arrays
from liteconform.numerics.arrays import Array
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.common.schemes import bias_steps, symmetric_steps
from liteconform.operators.detection.answer import ROLES
from liteconform.operators.detection.generate import scenes
from liteconform.operators.detection.generate.network import Conv, design
from liteconform.operators.detection.generate.scenes import PER_CELL
from liteconform.operators.detection.generate.spec import SsdSpec
from liteconform.operators.detection.options import OPERATOR, encode, output_shapes
from liteconform.operators.registry import entries

_ORDERS = {"tf1": (0, 1, 2, 3), "tf2": (2, 0, 3, 1)}
_STRAY = Quantisation.of(0.5, 1)
"""On a float tensor, where TFLite doesn't read it."""
_PICTURE_STEPS = {"uint8": Quantisation.of(1 / 128, 128), "int8": Quantisation.of(2 / 255, -1)}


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


class _Value(NamedTuple):
    tensor: int
    shape: tuple[int, ...]
    steps: Quantisation | None


def build_ssd(spec: SsdSpec) -> tuple[bytes, tuple[Arrays, ...]]:
    network, writer = design(spec), _Writer(spec)
    shape, steps = network.pictures.shape[1:], _PICTURE_STEPS.get(spec.dtype)
    values = {"image": _Value(writer.editor.input("image", spec.dtype, shape, steps), shape, steps)}
    for layer in network.trunk:
        values[layer.name] = writer.conv(layer, values[layer.source], writer.steps_for([layer]))

    def join(name: str, heads: Sequence[Conv]) -> _Value:
        shared = writer.steps_for(heads)  # int8 CONCATENATION can't rescale
        parts = [writer.rows(head.name, writer.conv(head, values[head.source], shared)) for head in heads]
        joined = (spec.batch, len(network.anchors), parts[0].shape[2])
        return writer.op("CONCATENATION", name, parts, joined, shared, axis=1)

    boxes, logits = join("box_encodings", network.box_heads), join("logits", network.class_heads)
    scores = writer.op("LOGISTIC", "class_predictions", [logits], logits.shape, steps and logistic_steps(spec.dtype))
    if spec.dtype == "int8":
        boxes = writer.op("DEQUANTIZE", "box_encodings/float", [boxes], boxes.shape, None)
        scores = writer.op("DEQUANTIZE", "class_predictions/float", [scores], scores.shape, None)
    anchors_dtype = "uint8" if spec.dtype == "uint8" else "float32"
    model, extra = finish(writer.editor, spec, boxes.tensor, scores.tensor, network.anchors, anchors_dtype)
    pictures = steps.quantise(network.pictures, spec.dtype) if steps else network.pictures
    return model, tuple({"image": picture, **extra} for picture in pictures)


class _Writer:
    def __init__(self, spec: SsdSpec) -> None:
        self.editor, self.spec = Editor(), spec

    def steps_for(self, layers: Sequence[Conv]) -> Quantisation | None:
        seen = np.concatenate([layer.output.ravel() for layer in layers])
        return None if self.spec.dtype == "float32" else Quantisation.covering(seen, self.spec.dtype)

    def op(
        self,
        operator: str,
        name: str,
        inputs: Sequence[_Value | int],
        shape: tuple[int, ...],
        steps: Quantisation | None,
        **options: Any,
    ) -> _Value:
        """Add an operator, with no table of options unless some are given."""
        entry: Any = entries()[operator]
        output = self.editor.tensor(name, self.spec.dtype if steps else "float32", shape, steps)
        table = options_table(entry.table, options) if options else None
        version = entry.int8_version if self.spec.dtype == "int8" else 1
        self.editor.builtin(operator, [i if isinstance(i, int) else i.tensor for i in inputs], [output], table, version)
        return _Value(output, shape, steps)

    def conv(self, layer: Conv, given: _Value, steps: Quantisation | None) -> _Value:
        operator, options = ("DEPTHWISE_CONV_2D", {"depth_multiplier": 1}) if layer.depthwise else ("CONV_2D", {})
        options |= {"stride_h": layer.stride, "stride_w": layer.stride}
        inputs: list[_Value | int] = [given, *self._parameters(layer, given.steps)]
        shape, activation = (self.spec.batch, *layer.output.shape[1:]), "RELU6" if layer.relu6 else "NONE"
        return self.op(operator, layer.name, inputs, shape, steps, fused_activation_function=activation, **options)

    def rows(self, name: str, head: _Value) -> _Value:
        """Reshape a head's output to one row for each anchor."""
        batch, height, width, channels = head.shape
        shape, encoding = (batch, height * width * PER_CELL, channels // PER_CELL), self.spec.reshape_encoding
        tensor = [] if encoding == "attribute" else [self.editor.constant(f"{name}/shape", np.array(shape, np.int32))]
        options = {} if encoding == "tensor" else {"new_shape": list(shape)}
        return self.op("RESHAPE", f"{name}/rows", [head, *tensor], shape, head.steps, **options)

    def _parameters(self, layer: Conv, given: Quantisation | None) -> tuple[int, int]:
        weights, bias, add = f"{layer.name}/weights", f"{layer.name}/bias", self.editor
        if given is None:
            return add.constant(weights, layer.weights), add.constant(bias, layer.bias)
        if self.spec.dtype == "uint8":
            steps = Quantisation.covering(layer.weights, "uint8")
        else:
            steps = symmetric_steps(layer.weights, 3 if layer.depthwise else 0)
        sums = bias_steps(given, steps)
        return (
            add.constant(weights, steps.quantise(layer.weights, self.spec.dtype), steps),
            add.constant(bias, sums.quantise(layer.bias, "int32"), sums),
        )
