"""Writes a whole SSD, as real exports have it.

uint8 follows TF1's converter: weights quantised per tensor, and uint8 straight into the operator. int8 follows TF2's:
weights quantised per channel, and a DEQUANTIZE before the operator, whose anchors are float.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from liteconform.model.editor import Editor
from liteconform.model.options import options_table
from liteconform.model.tensors import Arrays
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.common.linear import bias_steps, symmetric_steps
from liteconform.operators.detection.generate.anchors import PER_CELL
from liteconform.operators.detection.generate.network import Conv, design
from liteconform.operators.detection.generate.operator import finish, logistic_steps
from liteconform.operators.detection.generate.spec import SsdSpec
from liteconform.operators.registry import entries

_PICTURE_STEPS = {"uint8": Quantisation.of(1 / 128, 128), "int8": Quantisation.of(2 / 255, -1)}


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
