"""A small runtime in NumPy, in which the setting `fault` plants one mistake. It shares no code with the reference."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liteconform.adapters import Adapter, Interface, Setting

Array = NDArray[Any]

DIAGNOSABLE = (
    *("score-threshold-exclusive", "iou-threshold-inclusive", "fast-nms-by-class", "first-image-only"),
    *("one-class-a-box", "boxes-clipped", "keypoints-not-skipped", "class-cap-ignored", "suppressed-suppress"),
    *("scales-swapped", "outputs-in-operator-order", "reshape-prefers-attribute"),
)
"""Those for which liteconform has a named quirk."""
UNNAMED = (
    *("areas-plus-one", "iou-over-smaller-area", "overlap-not-clamped", "no-area-suppresses", "growth-capped"),
    *("score-zero-point-ignored", "scores-in-float16", "best-class-starts-at-zero", "later-classes-thresholded"),
    *("classes-not-merged", "labels-in-6-bits", "last-odd-anchor-skipped", "count-never-falls"),
    *("crash-on-nothing-found", "spare-slots-refused", "reshape-infers-first-size-only"),
)
FAULTS = (*DIAGNOSABLE, *UNNAMED)


class PlantedRuntime(Adapter):
    name = "planted-runtime"
    modules = ("ai_edge_litert",)
    valid_settings = {"fault": Setting("none", ("none", *FAULTS))}  # noqa: RUF012

    @classmethod
    def start(cls) -> dict[str, str]:
        import ai_edge_litert.schema_py_generated  # noqa: F401
        import flatbuffers.flexbuffers  # noqa: F401

        return {"planted-runtime": "1.0"}

    def has(self, fault: str) -> bool:
        assert fault in FAULTS
        return bool(self.settings["fault"] == fault)

    def load(self, path: Path, interface: Interface) -> None:
        from ai_edge_litert import schema_py_generated as schema

        self.model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
        self.graph, self.most_found = self.model.subgraphs[0], 0
        self.types = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}

    def run(self, inputs: Sequence[Array]) -> Sequence[Array]:
        """The last operator is the one under test. Any before it is a DEQUANTIZE of the anchors."""
        self.values = dict(zip(self.graph.inputs, inputs, strict=True))
        *before, op = self.graph.operators
        self.values |= {each.outputs[0]: self.real(each.inputs[0]) for each in before}
        if op.customOptions is None:
            return [self.reshape(op)]
        with np.errstate(all="ignore"):
            outputs = dict(zip(op.outputs, self.postprocess(op), strict=True))
        return [outputs[i] for i in (op.outputs if self.has("outputs-in-operator-order") else self.graph.outputs)]

    def stored(self, index: int) -> Array:
        if index in self.values:
            return self.values[index]
        tensor = self.graph.tensors[index]
        data = self.model.buffers[tensor.buffer].data
        flat = np.frombuffer(b"" if data is None else bytes(data), self.types[tensor.type])
        return flat.reshape(() if tensor.shape is None else tensor.shape)

    def real(self, index: int, with_zero_point: bool = True) -> Array:
        stored, steps = self.stored(index), self.graph.tensors[index].quantization
        if stored.itemsize == 1:
            stored = (stored.astype(float) - steps.zeroPoint[0] * with_zero_point) * float(steps.scale[0])
        return stored.astype(np.float32)

    def reshape(self, op: Any) -> Array:
        data, *given = map(self.stored, op.inputs)
        attribute = [] if op.builtinOptions is None else [*op.builtinOptions.newShape]
        shape = [] if attribute == [0] else attribute
        usable = given and given[0].ndim == 1 and given[0].dtype == np.int32
        if usable and not (attribute and self.has("reshape-prefers-attribute")):
            shape = given[0].tolist()
        if -1 in shape[1:] and self.has("reshape-infers-first-size-only"):
            raise ValueError(f"size {shape.index(-1)} is negative")
        rest = np.prod([size for size in data.shape if size]) // np.prod([size for size in shape if size > 0])
        return data.reshape([int(rest) * (data.size > 0 or 0 in shape) if size == -1 else size for size in shape])

    def postprocess(self, op: Any) -> list[Array]:
        from flatbuffers import flexbuffers

        defaults = {"detections_per_class": 100, "use_regular_nms": False, "nms_score_threshold": 0}
        self.options = options = defaults | flexbuffers.Loads(bytes(op.customOptions))
        encodings, anchors = self.real(op.inputs[0]), self.real(op.inputs[2])
        scores = self.real(op.inputs[1], not self.has("score-zero-point-ignored"))[..., -options["num_classes"] :]
        self.most = int(options["max_detections"])
        self.stride = 1 if self.has("one-class-a-box") else options["max_classes_per_detection"]
        if self.most > len(anchors) and self.has("spare-slots-refused"):
            raise ValueError(f"can't take the top {self.most} of {len(anchors)}")
        table, counts = np.zeros((len(scores), self.most * self.stride, 6), np.float32), np.zeros(len(scores))
        for image in range(1 if self.has("first-image-only") else len(scores)):
            boxes = self.decode(encodings[image], anchors)
            by_class = options["use_regular_nms"] or (self.has("fast-nms-by-class") and self.stride == 1)
            found = self.regular(boxes, scores[image]) if by_class else self.fast(boxes, scores[image])
            for slot, (anchor, label) in found.items():
                table[image, slot] = *boxes[anchor], label, scores[image, anchor, label]
            counts[image] = len(found) if by_class else sum(slot % self.stride == 0 for slot in found)
        return self.spoil(table[..., :4], table[..., 4], table[..., 5], counts.astype(np.float32))

    def spoil(self, boxes: Array, labels: Array, scores: Array, counts: Array) -> list[Array]:
        if self.has("crash-on-nothing-found") and not counts.all():
            os.abort()
        self.most_found = max(self.most_found, int(counts[0]))
        return [
            boxes.clip(0, 1) if self.has("boxes-clipped") else boxes,
            labels % 64 if self.has("labels-in-6-bits") else labels,
            scores.astype(np.float16).astype(np.float32) if self.has("scores-in-float16") else scores,
            np.maximum(counts, self.most_found) if self.has("count-never-falls") else counts,
        ]

    def decode(self, encodings: Array, anchors: Array) -> Array:
        if self.has("keypoints-not-skipped"):
            encodings = encodings.ravel()[: 4 * len(anchors)].reshape(-1, 4)
        axes = "xywh" if self.has("scales-swapped") else "yxhw"
        moves = encodings[:, :4].astype(float) / [self.options[f"{axis}_scale"] for axis in axes]
        growth = np.minimum(moves[:, 2:], np.log(1000 / 16)) if self.has("growth-capped") else moves[:, 2:]
        centres = (anchors[:, :2] + moves[:, :2] * anchors[:, 2:]).astype(np.float32)
        halves = (np.exp(growth) * anchors[:, 2:] / 2).astype(np.float32)
        return np.hstack([centres - halves, centres + halves])

    def fast(self, boxes: Array, scores: Array) -> dict[int, tuple[int, int]]:
        """The anchor and the class for each slot."""
        found: dict[int, tuple[int, int]] = {}
        for place, anchor in enumerate(self.nms(boxes, np.fmax.reduce(scores, axis=1), self.most)):
            labels = np.argsort(-scores[anchor], kind="stable")[: self.stride].tolist()
            if self.has("best-class-starts-at-zero") and len(labels) == 1 and scores[anchor, labels[0]] < 0:
                labels = [0]
            if self.has("later-classes-thresholded"):
                labels = [label for label in labels if scores[anchor, label] >= self.options["nms_score_threshold"]]
            found |= {place * self.stride + rank: (anchor, label) for rank, label in enumerate(labels)}
        return found

    def regular(self, boxes: Array, scores: Array) -> dict[int, tuple[int, int]]:
        capped = self.options["use_regular_nms"] and not self.has("class-cap-ignored")
        most = min(self.options["detections_per_class"], self.most) if capped else self.most
        pairs = [(anchor, c) for c in range(scores.shape[1]) for anchor in self.nms(boxes, scores[:, c], most)]
        if not self.has("classes-not-merged"):
            pairs.sort(key=lambda pair: -scores[pair])
        return dict(enumerate(pairs[: self.most]))

    def nms(self, boxes: Array, scores: Array, most: int) -> list[int]:
        passes = np.greater if self.has("score-threshold-exclusive") else np.greater_equal
        exceeds = np.greater_equal if self.has("iou-threshold-inclusive") else np.greater
        candidates = passes(scores, self.options["nms_score_threshold"])
        if len(scores) % 2 and len(scores) > 1 and self.has("last-odd-anchor-skipped"):
            candidates[-1] = False
        kept, suppressed = list[int](), np.zeros(len(scores), bool)
        for anchor in sorted(np.flatnonzero(candidates).tolist(), key=lambda anchor: -scores[anchor]):
            if len(kept) == most:
                break
            alive = not suppressed[anchor]
            kept += [anchor] * alive
            if alive or self.has("suppressed-suppress"):
                suppressed |= exceeds(self.iou(boxes[anchor], boxes), self.options["nms_iou_threshold"])
        return kept

    def iou(self, box: Array, boxes: Array) -> Array:
        extra = np.float32(self.has("areas-plus-one"))
        area, areas = (np.prod(each[..., 2:] - each[..., :2] + extra, axis=-1) for each in (box, boxes))
        sides = np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2]) + extra
        shared = np.prod(sides if self.has("overlap-not-clamped") else sides.clip(0), axis=1)
        whole = np.minimum(area, areas) if self.has("iou-over-smaller-area") else area + areas - shared
        flat = self.has("no-area-suppresses") * (whole == 0)
        return np.asarray(np.where((area <= 0) | (areas <= 0), flat, shared / whole))
