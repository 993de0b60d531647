"""Rewrites that work out beforehand what doesn't depend on the inputs."""

from collections.abc import Sequence

import numpy as np

from liteconform.deploy.fix.rewrites.base import Cost, Rewrite
from liteconform.deploy.fix.rewrites.convolutions import real_weights
from liteconform.judging.reference import constant, is_foldable
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor


def _dequantises_a_constant(graph: Graph, op: Operator) -> bool:
    source = op.inputs[0] if op.name == "DEQUANTIZE" and op.outputs[0] not in graph.outputs else None
    return bool(source and source.data is not None and (source.dtype == "float16" or source.quantisation))


def _fold_dequantize(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> str:
    for op in ops:
        editor.set_constant(op.outputs[0].index, op.given[0].real(op.given[0].constant()).astype(np.float32))
        editor.remove(op)
    return f"folded {len(ops)} DEQUANTIZE of constants, which makes the file larger"


dequantised_constants = Rewrite(
    "dequantised-constants",
    "DEQUANTIZE of a constant",
    "a constant",
    (),
    Cost.SIZE,
    _dequantises_a_constant,
    _fold_dequantize,
)


def _unfolded(graph: Graph, op: Operator) -> list[Tensor]:
    """Its operands that are sparse, or that other operators make from constants."""
    if not graph.variable.intersection(op.outputs):
        return []
    made = (
        t for t in op.given if t not in graph.variable and t not in graph.outputs and (t.sparsity or graph.producer(t))
    )
    return [tensor for tensor in made if is_foldable(graph, tensor)]


def _fold(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> None:
    tensors = dict.fromkeys(tensor for op in ops for tensor in _unfolded(graph, op))
    makers = dict.fromkeys(maker for tensor in tensors if (maker := graph.producer(tensor)))
    for tensor in tensors | dict.fromkeys(output for maker in makers for output in maker.outputs):
        editor.set_constant(tensor.index, constant(graph, tensor), tensor.steps)
    for maker in makers:
        editor.remove(maker)


constant_subgraphs = Rewrite(
    "constant-subgraphs",
    "operator whose constants are sparse, float16 or made by other operators",
    "one with plain constants",
    (),
    Cost.SIZE,
    _unfolded,
    _fold,
)


def _known_shapes(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> None:
    for op in ops:
        editor.set_constant(op.outputs[0].index, np.array(op.given[0].shape, op.outputs[0].dtype))
        editor.remove(op)


known_shapes = Rewrite(
    "known-shapes",
    "SHAPE",
    "a constant",
    (),
    Cost.NOTHING,
    lambda graph, op: (
        op.name == "SHAPE" and op.given[0].shape and op.outputs[0] not in (*graph.outputs, *graph.sized_by_values)
    ),
    _known_shapes,
    everywhere=True,
    fixes_sizes=True,
)


def _float_weights(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> str:
    for op in ops:
        raw, weights = editor.raw(op), real_weights(op)
        assert weights is not None
        raw.inputs = [raw.inputs[0], editor.tensor_like(raw.inputs[1], "float", weights.shape), *raw.inputs[2:]]
        editor.set_constant(raw.inputs[1], weights)
        dilated = any(op.options.get(f"dilation_{side}_factor", 1) != 1 for side in "hw")
        if op.name == "DEPTHWISE_CONV_2D":
            raw.opcodeIndex = editor.code(op.name, 2 if dilated else 1)
        elif op.name == "CONV_2D" and weights.shape[3:] == (op.given[0].shape or ())[3:]:
            raw.opcodeIndex = editor.code(op.name, 1)
    return f"turned the int8 weights of {len(ops)} operators into float32, which changes arithmetic and size"


float_weights = Rewrite(
    "float-weights",
    "operator with dynamic-range weights",
    "one with float32 weights",
    (),
    Cost.ARITHMETIC,
    lambda graph, op: real_weights(op) is not None,
    _float_weights,
)
