"""Each rewrite edits a model and says what it changed, or returns None where it doesn't apply."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from liteconform.detection.detector import Detector
from liteconform.detection.options import OPTION_NAMES, decode, encode, output_shapes
from liteconform.model import metadata
from liteconform.model.dynamic_range import real_weights
from liteconform.model.tensors import Tensor
from liteconform.repair.editor import Editor
from liteconform.reshape.reference import Question, target


@dataclass(frozen=True)
class Rewrite:
    edit: Callable[[Editor], str | None]
    why: str
    exact: bool = True
    """Whether the outputs stay identical."""


def _write_out_options(editor: Editor) -> str | None:
    detector = Detector.find(editor.graph)
    written = decode(detector.op.custom_options) if detector else {}
    if not detector or not (absent := {n: getattr(detector.options, n) for n in OPTION_NAMES if n not in written}):
        return None
    editor.raw(detector.op).customOptions = np.frombuffer(encode({**written, **absent}), np.uint8)
    return "wrote out " + ", ".join(f"{name}={value}".lower() for name, value in absent.items())


def _declare_shapes(editor: Editor) -> str | None:
    detector = Detector.find(editor.graph)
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


def _fold_dequantize(editor: Editor) -> str | None:
    folded = 0
    for op in editor.graph.operators:
        source = op.inputs[0] if op.name == "DEQUANTIZE" and op.outputs[0] not in editor.graph.outputs else None
        if source and source.data is not None and (source.dtype == "float16" or source.quantisation):
            editor.set_constant(op.outputs[0].index, source.real(source.constant()).astype(np.float32))
            editor.replace(op, [])
            folded += 1
    return f"folded {folded} DEQUANTIZE of constants, which makes the file larger" if folded else None


def _sizes(editor: Editor, tensor: Tensor) -> list[int] | None:
    """The shape with -1 for a dynamic size, if that is enough to pin it down."""
    signature = editor.raw(tensor).shapeSignature
    sizes = [*map(int, signature)] if signature is not None and len(signature) else list(tensor.shape or ())
    return sizes if sizes and sizes.count(-1) <= 1 and 0 not in sizes else None


def _shape_only_to_reshape(editor: Editor) -> str | None:
    names = []
    for op in editor.graph.operators:
        shape_only = op.name in ("SQUEEZE", "EXPAND_DIMS") or (op.name == "PACK" and len(op.inputs) == 1)
        if shape_only and op.inputs[0] and (sizes := _sizes(editor, op.outputs[0])):
            editor.replace(op, [editor.reshape(op.inputs[0].index, op.outputs[0].index, sizes)])
            names.append(op.name)
    return f"turned {len(names)} {' and '.join(sorted(set(names)))} into RESHAPE" if names else None


def _pack_to_concatenation(editor: Editor) -> str | None:
    count = 0
    for op in editor.graph.operators:
        output, parts = op.outputs[0], [tensor for tensor in op.inputs if tensor]
        sizes = _sizes(editor, output) if op.name == "PACK" and len(parts) > 1 else None
        if not sizes or -1 in sizes or any(part.quantisation != output.quantisation for part in parts):
            continue
        axis = op.options.axis % len(sizes)
        before, after = math.prod(sizes[:axis]), math.prod(sizes[axis + 1 :])
        slices = {part: editor.tensor_like(part.index, "slice", [before, 1, after]) for part in parts}
        joined = editor.tensor_like(output.index, "joined", [before, len(parts), after])
        options, version = schema.ConcatenationOptionsT(axis=1), 2 if output.dtype == "int8" else 1
        editor.replace(
            op,
            [
                *(editor.reshape(part.index, index, [before, 1, after]) for part, index in slices.items()),
                editor.operator("CONCATENATION", [slices[part] for part in parts], joined, options, version),
                editor.reshape(joined, output.index, sizes),
            ],
        )
        count += 1
    return f"turned {count} PACK into RESHAPE and CONCATENATION" if count else None


def _both_reshape_encodings(editor: Editor) -> str | None:
    count = 0
    for op in editor.graph.operators:
        given = op.inputs[1] if op.name == "RESHAPE" and len(op.inputs) > 1 else None
        if op.name != "RESHAPE" or not op.inputs[0] or (given and given.data is None):
            continue
        written = getattr(op.options, "newShape", None)
        question = Question(
            np.empty(0),
            None if written is None else tuple(map(int, written)),
            given.constant() if given else None,
            None,
        )
        shape = target(question)
        if 0 < len(shape) <= 8 and shape != (0,) and not (question.uses_tensor and question.attribute == shape):
            editor.replace(op, [editor.reshape(op.inputs[0].index, op.outputs[0].index, shape)])
            count += 1
    return f"gave {count} RESHAPE both encodings" if count else None


def _operator_order(editor: Editor) -> str | None:
    detector = Detector.find(editor.graph)
    if not detector or list(detector.positions) == sorted(detector.positions):
        return None
    moves = dict(zip(sorted(detector.positions), detector.positions, strict=True))
    sources = [moves.get(position, position) for position in range(len(editor.graph.outputs))]
    editor.main.outputs = [editor.graph.outputs[source].index for source in sources]
    metadata.reorder_outputs(editor.model, sources)
    return (
        f"THE OUTPUTS HAVE MOVED: boxes, classes, scores and count were at {list(detector.positions)}, and are now at "
        f"{sorted(detector.positions)}. Code that reads them by position must change; "
        "names and signatures are as they were"
    )


def _float_weights(editor: Editor) -> str | None:
    count = 0
    for op in editor.graph.operators:
        if (weights := real_weights(op, editor.model)) is not None:
            raw = editor.raw(op)
            raw.inputs = [raw.inputs[0], editor.tensor_like(raw.inputs[1], "float", weights.shape), *raw.inputs[2:]]
            editor.set_constant(raw.inputs[1], weights)
            depthwise = op.name == "DEPTHWISE_CONV_2D"
            dilated = depthwise and {op.options.dilationHFactor, op.options.dilationWFactor} != {1}
            if op.name != "FULLY_CONNECTED":
                raw.opcodeIndex = editor.code(op.name, 2 if dilated else 1)
            count += 1
    return (
        f"turned the int8 weights of {count} operators into float32, which changes arithmetic and size"
        if count
        else None
    )


SAFE = (
    Rewrite(_write_out_options, "some runtimes require them, or have other defaults"),
    Rewrite(_declare_shapes, "some runtimes size their outputs from the file"),
    Rewrite(_fold_dequantize, "some runtimes need weights and anchors to be plain constants"),
    Rewrite(_shape_only_to_reshape, "more runtimes have RESHAPE"),
    Rewrite(_pack_to_concatenation, "some runtimes lack a quantised PACK"),
    Rewrite(_both_reshape_encodings, "runtimes differ in where they look for the new shape"),
)
"""These keep the outputs identical and the interface unchanged."""
IF_NEEDED = (
    Rewrite(_operator_order, "some runtimes take the outputs to be in the operator's order"),
    Rewrite(_float_weights, "some runtimes have no dynamic-range kernels", exact=False),
)


def rewrite(model: bytes, rewrites: Iterable[Rewrite]) -> tuple[bytes, dict[Rewrite, str]]:
    """The new file, and what each rewrite that applied did."""
    changes = {}
    for each in rewrites:
        editor = Editor(model)
        if change := each.edit(editor):
            model, changes[each] = editor.finish(), change
    return model, changes
