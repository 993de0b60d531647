"""The rewrites of `fix` that are particular to this operator."""

from collections.abc import Mapping

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from liteconform.model import metadata
from liteconform.model.editor import Editor
from liteconform.model.tensors import Tensor
from liteconform.operators.detection.detector import Detector
from liteconform.operators.detection.options import OPTION_NAMES, decode, encode, output_shapes


def absent_options(detector: Detector) -> dict[str, bool | int | float]:
    written = decode(detector.op.custom_options)
    return {name: getattr(detector.options, name) for name in OPTION_NAMES if name not in written}


def write_out_options(detector: Detector, editor: Editor) -> str:
    absent = absent_options(detector)
    _write(detector, editor, absent)
    return "wrote out " + ", ".join(f"{name}={value}".lower() for name, value in absent.items())


def _write(detector: Detector, editor: Editor, options: Mapping[str, bool | int | float]) -> None:
    editor.raw(detector.op).customOptions = np.frombuffer(
        encode({**decode(detector.op.custom_options), **options}), np.uint8
    )


def misdeclared(detector: Detector, slots: int | None = None) -> list[tuple[Tensor, tuple[int, ...]]]:
    """The outputs whose shape or type the file has wrong, with the right shape."""
    shapes = output_shapes((detector.inputs[0].shape or (1,))[0], slots or detector.options.slots)
    pairs = zip(detector.op.outputs, shapes, strict=True)
    return [(tensor, shape) for tensor, shape in pairs if (tensor.shape, tensor.dtype) != (shape, "float32")]


def declare_shapes(detector: Detector, editor: Editor, slots: int | None = None) -> str:
    wrong = misdeclared(detector, slots)
    for tensor, shape in wrong:
        raw = editor.raw(tensor)
        raw.shape, raw.shapeSignature, raw.type = list(shape), None, schema.TensorType.FLOAT32
    return f"declared the shapes of {len(wrong)} outputs"


def limit_detections(detector: Detector, editor: Editor, most: int) -> str:
    _write(detector, editor, {"max_detections": most})
    declare_shapes(detector, editor, most * detector.options.max_classes_per_detection)
    return f"THE OUTPUTS ARE SHORTER: max_detections was {detector.options.max_detections}, and is {most} as you asked"


def is_permuted(detector: Detector) -> bool:
    return list(detector.positions) != sorted(detector.positions)


def operator_order(detector: Detector, editor: Editor) -> str:
    graph = detector.graph
    moves = dict(zip(sorted(detector.positions), detector.positions, strict=True))
    sources = [moves.get(position, position) for position in range(len(graph.outputs))]
    editor.main.outputs = [graph.outputs[source].index for source in sources]
    metadata.reorder_outputs(editor.model, sources)
    return (
        f"THE OUTPUTS HAVE MOVED: boxes, classes, scores and count were at {list(detector.positions)}, and are now at "
        f"{sorted(detector.positions)}. Code that reads them by position must change; "
        "names and signatures are as they were"
    )
