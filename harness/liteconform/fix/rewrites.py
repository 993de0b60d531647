"""Each rewrite edits a model and says what it changed, or returns None where it doesn't apply."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from liteconform.model.dynamic_range import real_weights
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor
from liteconform.operators.detection import rewrites as detection
from liteconform.operators.reshape.reference import Question, target


@dataclass(frozen=True)
class Rewrite:
    edit: Callable[[Graph, Editor], str | None]
    why: str
    exact: bool = True
    """Whether the outputs stay identical."""


def _fold_dequantize(graph: Graph, editor: Editor) -> str | None:
    folded = 0
    for op in graph.operators:
        source = op.inputs[0] if op.name == "DEQUANTIZE" and op.outputs[0] not in graph.outputs else None
        if source and source.data is not None and (source.dtype == "float16" or source.quantisation):
            editor.set_constant(op.outputs[0].index, source.real(source.constant()).astype(np.float32))
            editor.remove(op)
            folded += 1
    return f"folded {folded} DEQUANTIZE of constants, which makes the file larger" if folded else None


def _reshape(editor: Editor, source: int, output: int, shape: Sequence[int]) -> None:
    """A RESHAPE in both encodings."""
    editor.set_constant(sizes := editor.tensor_like(output, "shape", [len(shape)]), np.array(shape, np.int32))
    editor.builtin("RESHAPE", [source, sizes], [output], schema.ReshapeOptionsT(newShape=[*shape]))


def _sizes(editor: Editor, tensor: Tensor) -> list[int] | None:
    """The shape with -1 for a dynamic size, if that is enough to pin it down."""
    signature = editor.raw(tensor).shapeSignature
    sizes = [*map(int, signature)] if signature is not None and len(signature) else list(tensor.shape or ())
    return sizes if sizes and sizes.count(-1) <= 1 and 0 not in sizes else None


def _shape_only_to_reshape(graph: Graph, editor: Editor) -> str | None:
    names = []
    for op in graph.operators:
        shape_only = op.name in ("SQUEEZE", "EXPAND_DIMS") or (op.name == "PACK" and len(op.inputs) == 1)
        if shape_only and op.inputs[0] and (sizes := _sizes(editor, op.outputs[0])):
            with editor.replacing(op):
                _reshape(editor, op.inputs[0].index, op.outputs[0].index, sizes)
            names.append(op.name)
    return f"turned {len(names)} {' and '.join(sorted(set(names)))} into RESHAPE" if names else None


def _pack_to_concatenation(graph: Graph, editor: Editor) -> str | None:
    count = 0
    for op in graph.operators:
        output, parts = op.outputs[0], [tensor for tensor in op.inputs if tensor]
        sizes = _sizes(editor, output) if op.name == "PACK" and len(parts) > 1 else None
        if not sizes or -1 in sizes or any(part.quantisation != output.quantisation for part in parts):
            continue
        axis = op.options.get("axis", 0) % len(sizes)
        before, after = math.prod(sizes[:axis]), math.prod(sizes[axis + 1 :])
        slices = {part: editor.tensor_like(part.index, "slice", [before, 1, after]) for part in parts}
        joined = editor.tensor_like(output.index, "joined", [before, len(parts), after])
        options, version = schema.ConcatenationOptionsT(axis=1), 2 if output.dtype == "int8" else 1
        with editor.replacing(op):
            for part, index in slices.items():
                _reshape(editor, part.index, index, [before, 1, after])
            editor.builtin("CONCATENATION", [slices[part] for part in parts], [joined], options, version)
            _reshape(editor, joined, output.index, sizes)
        count += 1
    return f"turned {count} PACK into RESHAPE and CONCATENATION" if count else None


def _both_reshape_encodings(graph: Graph, editor: Editor) -> str | None:
    count = 0
    for op in graph.operators:
        given = op.inputs[1] if op.name == "RESHAPE" and len(op.inputs) > 1 else None
        if op.name != "RESHAPE" or not op.inputs[0] or (given and given.data is None):
            continue
        question = Question.of(op, np.empty(0), given.constant() if given else None)
        shape = target(question)
        if 0 < len(shape) <= 8 and shape != (0,) and not (question.uses_tensor and question.attribute == shape):
            with editor.replacing(op):
                _reshape(editor, op.inputs[0].index, op.outputs[0].index, shape)
            count += 1
    return f"gave {count} RESHAPE both encodings" if count else None


def _float_weights(graph: Graph, editor: Editor) -> str | None:
    count = 0
    for op in graph.operators:
        if (weights := real_weights(op)) is not None:
            raw = editor.raw(op)
            raw.inputs = [raw.inputs[0], editor.tensor_like(raw.inputs[1], "float", weights.shape), *raw.inputs[2:]]
            editor.set_constant(raw.inputs[1], weights)
            depthwise = op.name == "DEPTHWISE_CONV_2D"
            dilated = depthwise and any(op.options.get(f"dilation_{side}_factor", 1) != 1 for side in "hw")
            if op.name != "FULLY_CONNECTED":
                raw.opcodeIndex = editor.code(op.name, 2 if dilated else 1)
            count += 1
    return (
        f"turned the int8 weights of {count} operators into float32, which changes arithmetic and size"
        if count
        else None
    )


SAFE = (
    Rewrite(detection.write_out_options, "some runtimes require them, or have other defaults"),
    Rewrite(detection.declare_shapes, "some runtimes size their outputs from the file"),
    Rewrite(_fold_dequantize, "some runtimes need weights and anchors to be plain constants"),
    Rewrite(_shape_only_to_reshape, "more runtimes have RESHAPE"),
    Rewrite(_pack_to_concatenation, "some runtimes lack a quantised PACK"),
    Rewrite(_both_reshape_encodings, "runtimes differ in where they look for the new shape"),
)
"""These keep the outputs identical and the interface unchanged."""
IF_NEEDED = (
    Rewrite(detection.operator_order, "some runtimes take the outputs to be in the operator's order"),
    Rewrite(_float_weights, "some runtimes have no dynamic-range kernels", exact=False),
)


def rewrite(model: bytes, rewrites: Iterable[Rewrite]) -> tuple[bytes, dict[Rewrite, str]]:
    """The new file, and what each rewrite that applied did."""
    graph, changes = Graph(model), {}
    for each in rewrites:
        editor = Editor(graph)
        if change := each.edit(graph, editor):
            graph, changes[each] = Graph(editor.finish()), change
    return graph.content, changes
