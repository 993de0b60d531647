"""The operator as it sits in a graph: its options, where its inputs come from and where its outputs go."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor, Values, how_declared
from liteconform.numerics.arrays import Array
from liteconform.numerics.precision import Precision, precision_in_use
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.detection import reference
from liteconform.operators.detection.answer import Trial
from liteconform.operators.detection.options import (
    OPERATOR,
    OPTION_NAMES,
    Options,
    decode,
    options_in,
    output_shapes,
    unusual_traits,
)
from liteconform.operators.detection.reference import Scene
from liteconform.operators.detection.tolerances import as_held, dequantised_range
from liteconform.operators.registry import main_operator
from liteconform.results import Property

PROPERTIES = {
    **dict.fromkeys(OPTION_NAMES, "as TFLite reads it"),
    "absent_options": "a list of those that aren't in the file",
    "unusual_options": (
        "a list of `text` for a text value, `long-names` for names so long in all that their offsets take two bytes, "
        "and `other-types`, as for 1 in place of true"
    ),
    **dict.fromkeys(("batch", "num_anchors", "keypoint_columns", "background", "anchors_from"), "as in a case"),
    **dict.fromkeys(("declared_dtype", "declared_shapes", "stray_quantisation"), "as in a case"),
    **dict.fromkeys(("boxes_dtype", "scores_dtype"), "the type of that input"),
    "output_order": "`operator` or `permuted`",
    **dict.fromkeys(("more_slots_than_candidates", "nan_scores", "infinite_scores"), "true or false"),
    **dict.fromkeys(("nan_boxes", "negative_scale"), "true or false"),
    "flat_boxes": "whether a box has no area",
}


@dataclass(frozen=True)
class Detector:
    graph: Graph
    op: Operator
    options: Options

    @classmethod
    def of(cls, graph: Graph, op: Operator) -> Self:
        return cls(graph, op, options_in(op.custom_options))

    @classmethod
    def find(cls, graph: Graph) -> Self | None:
        """The one that ends a model."""
        op = (main_operator(graph) or [None])[0]
        return cls.of(graph, op) if op and op.name == OPERATOR else None

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return self.op.given

    @property
    def positions(self) -> tuple[int, ...]:
        """Where the graph lists the operator's outputs. In their own order, if it keeps any to itself."""
        listed = all(tensor in self.graph.outputs for tensor in self.op.outputs)
        return tuple(map(self.graph.outputs.index, self.op.outputs) if listed else range(len(self.op.outputs)))

    @property
    def computed(self) -> tuple[Tensor, ...]:
        """The inputs that a backbone computes, as opposed to constants and the model's own inputs."""
        return tuple(t for t in self.inputs if t not in self.graph.inputs and self._constant_behind(t) is None)

    @property
    def stray(self) -> tuple[tuple[str, Quantisation], ...]:
        named = zip(("encodings", "predictions", "anchors"), self.inputs, strict=False)
        return tuple((name, t.quantisation) for name, t in named if t.dtype == "float32" and t.quantisation)

    def scenes(self, values: Values) -> tuple[Scene, ...]:
        """One for each image, from the model's inputs and the computed tensors."""
        stored = [self.stored(tensor, values) for tensor in self.inputs]
        encodings, predictions, anchors = (tensor.real(value).astype(np.float32) for tensor, value in stored)
        encoding_range, prediction_range, anchor_range = (_range(*pair) for pair in stored)
        rounded = np.zeros(encodings.shape[:2], bool)
        for low, high in filter(None, (encoding_range, anchor_range)):
            rounded |= (low != high)[..., :4].any(axis=-1)
        return tuple(
            Scene(
                encodings[i],
                predictions[i],
                anchors,
                prediction_range and (prediction_range[0][i], prediction_range[1][i]),
                rounded[i],
            )
            for i in range(len(encodings))
        )

    def trial(self, values: Values, outputs: tuple[Array, ...]) -> Trial:
        """The outputs are in the operator's order: they get their roles through the graph, never by their shape."""
        declared = tuple(tensor.shape or () for tensor in self.op.outputs)
        scenes, precision = self.scenes(values), precision_in_use()
        if precision.is_reduced:  # a runtime that kept the scores in float32 shows that in its answer
            rounds_scores = _are_rounded(self._valid_scores(outputs), precision)
            scenes = tuple(as_held(scene, precision, rounds_scores) for scene in scenes)
        return Trial(self.options, scenes, outputs, self.positions, declared, self.stray)

    def _valid_scores(self, outputs: tuple[Array, ...]) -> list[Array]:
        """Return the first score of each of an answer's detections, image by image, if it has the right form."""
        if [each.ndim for each in outputs[2:]] != [2, 1]:
            return []
        counts = np.nan_to_num(outputs[3]).clip(0, outputs[2].shape[1]).astype(int)
        return [scores[:: self.options.stride or 1][:count] for scores, count in zip(outputs[2], counts, strict=False)]

    def properties(self, inputs: Sequence[Values]) -> dict[str, Property]:
        """What known deviations can put conditions on. A malformed model lacks some."""
        written = decode(self.op.custom_options)
        found: dict[str, Property] = {name: getattr(self.options, name) for name in OPTION_NAMES}
        found["absent_options"] = [name for name in OPTION_NAMES if name not in written]
        found["unusual_options"] = unusual_traits(self.op.custom_options)
        if (
            len(self.inputs) != 3
            or len(self.op.outputs) != 4
            or [len(t.shape or ()) for t in self.inputs[:2]] != [3, 3]
        ):
            return found
        boxes, scores, anchors = self.inputs
        (batch, count, columns), (*_, score_columns) = boxes.shape or (), scores.shape or ()
        declared = tuple(tensor.shape for tensor in self.op.outputs)
        source = self._constant_behind(anchors)
        behind_dequantize = source.dtype if source and source is not anchors else ""
        groups = self.options.num_classes if self.options.use_regular_nms else 1
        given = [arrays[scores.index] for arrays in inputs if scores.index in arrays]
        sides = self._box_sides(inputs)
        return found | {
            "batch": batch,
            "num_anchors": count,
            "keypoint_columns": columns - 4,
            "background": score_columns > self.options.num_classes,
            "boxes_dtype": boxes.dtype,
            "scores_dtype": scores.dtype,
            "stray_quantisation": bool(self.stray),
            "negative_scale": min(self.options.scales) < 0,
            "anchors_from": behind_dequantize or ("constant" if source else "input"),
            "output_order": "operator" if list(self.positions) == sorted(self.positions) else "permuted",
            "declared_dtype": self.op.outputs[1].dtype,
            "declared_shapes": how_declared(declared, output_shapes(batch, self.options.slots)),
            "more_slots_than_candidates": self.options.max_detections > count * groups,
            "nan_scores": any(bool(np.isnan(value).any()) for value in given),
            "infinite_scores": any(bool(np.isinf(value).any()) for value in given),
            "flat_boxes": bool((sides == 0).any()),
            "nan_boxes": bool(np.isnan(sides).any()),
        }

    @np.errstate(all="ignore")
    def _box_sides(self, inputs: Sequence[Values]) -> Array:
        """The height and width of every decoded box, unless a backbone computes them or the tensors don't fit."""
        boxes, scores, anchors = (tensor.shape or () for tensor in self.inputs)
        if self.computed or boxes[2] < 4 or anchors != (boxes[1], 4) or scores[0] != boxes[0]:
            return np.empty(0)
        corners = np.vstack([reference.decode(s, self.options) for arrays in inputs for s in self.scenes(arrays)])
        return np.asarray(corners[:, 2:] - corners[:, :2])

    def _constant_behind(self, tensor: Tensor) -> Tensor | None:
        """The tensor if it is a constant, or the constant that a DEQUANTIZE makes it from."""
        producer = self.graph.producer(tensor)
        source = producer.inputs[0] if producer and producer.name == "DEQUANTIZE" else tensor
        return source if source and source.data is not None else None

    def stored(self, tensor: Tensor, values: Values) -> tuple[Tensor, Array]:
        source = self._constant_behind(tensor)
        return (source, source.constant()) if source else (tensor, values[tensor.index])


def _range(tensor: Tensor, value: Array) -> tuple[Array, Array] | None:
    return dequantised_range(value, tensor.quantisation) if tensor.quantisation and value.itemsize == 1 else None


def _are_rounded(arrays: Sequence[Array], precision: Precision) -> bool:
    return all(np.array_equal(precision.rounded(x), x, equal_nan=True) for x in arrays if x.dtype.kind == "f")
