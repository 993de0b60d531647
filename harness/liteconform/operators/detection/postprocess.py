"""Cuts the post-processing off a detector, and finishes the job in NumPy."""

import dataclasses
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np

from liteconform.errors import InputError
from liteconform.model.cut import cut
from liteconform.model.graph import Graph
from liteconform.model.metadata import appended_files, with_files
from liteconform.model.tensors import Arrays
from liteconform.numerics.arrays import Array
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.detection import reference
from liteconform.operators.detection.answer import ROLES
from liteconform.operators.detection.detector import Detector
from liteconform.operators.detection.options import OPERATOR, Options
from liteconform.support.files import check_format, read_bytes

FORMAT = 1


class _Steps(msgspec.Struct, frozen=True):
    scale: float
    zero_point: int


class _Head(msgspec.Struct, frozen=True):
    name: str
    quantisation: _Steps | None


class _Saved(msgspec.Struct, frozen=True):
    heads: tuple[_Head, _Head]
    options: Options
    anchors: list[tuple[float, float, float, float]]


def cut_off(graph: Graph) -> tuple[bytes, bytes]:
    """The backbone, whose outputs are the box encodings and the scores, and the JSON file that `postprocess` takes."""
    detector = Detector.find(graph)
    if detector is None or detector.computed != detector.inputs[:2]:
        raise InputError(f"only a backbone that feeds {OPERATOR}, with constant anchors, can be cut off from it")
    others = [tensor for tensor in graph.outputs if tensor not in (*detector.op.outputs, *detector.computed)]
    anchors, stored = detector.stored(detector.inputs[2], {})
    backbone = Graph(cut(graph, graph.inputs, [*detector.computed, *others]))
    steps = [_Steps(q.scale, q.zero_point) if (q := t.quantisation) else None for t in detector.computed]
    saved = {
        "format": FORMAT,
        "heads": [*map(_Head, backbone.output_keys, steps)],
        "options": dataclasses.asdict(detector.options),
        "anchors": anchors.real(stored).astype(np.float32).tolist(),
    }
    return with_files(backbone.content, appended_files(graph.content)), msgspec.json.encode(saved)


def postprocess(saved: str | os.PathLike[str] | bytes, outputs: Mapping[str, Array] | Sequence[Array]) -> Arrays:
    """Finish the job of a model from `liteconform fix --cut-postprocessing`, as TFLite's operator would.

    saved: the .postprocess.json file that was written beside the model, or its content.
    outputs: that model's outputs, by tensor name or in order.
    Returns `boxes`, `classes`, `scores` and `num_detections`, with zeros in the invalid slots.
    """
    name = Path("the saved options" if isinstance(saved, bytes) else saved)
    try:
        fields = dict(json.loads(saved if isinstance(saved, bytes) else read_bytes(name)))
        check_format(name, fields.get("format"), FORMAT)
        job = msgspec.convert(fields, _Saved)
    except (json.JSONDecodeError, UnicodeDecodeError, TypeError, msgspec.ValidationError) as error:
        raise InputError(f"{name}: not a .postprocess.json file: {error}") from error
    anchors, real = np.array(job.anchors, np.float32), []
    for index, head in enumerate(job.heads):
        value = np.asarray(outputs.get(head.name) if isinstance(outputs, Mapping) else [*outputs, None, None][index])
        if value.ndim != 3 or value.shape[1] != len(anchors):
            raise InputError(f"output {index}, {head.name}, must be [batch, {len(anchors)}, columns]")
        steps = head.quantisation if value.dtype.kind in "iu" else None
        value = Quantisation.of(steps.scale, steps.zero_point).real(value) if steps else value
        real.append(value.astype(np.float32))
    scenes = tuple(reference.Scene(encodings, scores, anchors) for encodings, scores in zip(*real, strict=True))
    return dict(zip(ROLES, reference.outputs(scenes, job.options), strict=True))
