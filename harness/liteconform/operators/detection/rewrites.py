"""The rewrites of `fix` that are particular to this operator."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from liteconform.model import metadata
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph
from liteconform.operators.detection.detector import Detector
from liteconform.operators.detection.options import OPTION_NAMES, decode, encode, output_shapes


def write_out_options(graph: Graph, editor: Editor) -> str | None:
    detector = Detector.find(graph)
    written = decode(detector.op.custom_options) if detector else {}
    if not detector or not (absent := {n: getattr(detector.options, n) for n in OPTION_NAMES if n not in written}):
        return None
    editor.raw(detector.op).customOptions = np.frombuffer(encode({**written, **absent}), np.uint8)
    return "wrote out " + ", ".join(f"{name}={value}".lower() for name, value in absent.items())


def declare_shapes(graph: Graph, editor: Editor) -> str | None:
    detector = Detector.find(graph)
    if not detector:
        return None
    shapes = output_shapes((detector.inputs[0].shape or (1,))[0], detector.options.slots)
    wrong = [
        (t, shape)
        for t, shape in zip(detector.op.outputs, shapes, strict=True)
        if (t.shape, t.dtype) != (shape, "float32")
    ]
    for tensor, shape in wrong:
        raw = editor.raw(tensor)
        raw.shape, raw.shapeSignature, raw.type = list(shape), None, schema.TensorType.FLOAT32
    return f"declared the shapes of {len(wrong)} outputs" if wrong else None


def operator_order(graph: Graph, editor: Editor) -> str | None:
    detector = Detector.find(graph)
    if not detector or list(detector.positions) == sorted(detector.positions):
        return None
    moves = dict(zip(sorted(detector.positions), detector.positions, strict=True))
    sources = [moves.get(position, position) for position in range(len(graph.outputs))]
    editor.main.outputs = [graph.outputs[source].index for source in sources]
    metadata.reorder_outputs(editor.model, sources)
    return (
        f"THE OUTPUTS HAVE MOVED: boxes, classes, scores and count were at {list(detector.positions)}, and are now at "
        f"{sorted(detector.positions)}. Code that reads them by position must change; "
        "names and signatures are as they were"
    )
