"""uint8 as int8, which more runtimes have kernels for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from liteconform.deploy.fix.rewrites.base import Cost, Rewrite, constant
from liteconform.deploy.fix.rewrites.convolutions import bias_of, data_of, operand
from liteconform.deploy.fix.rewrites.floats import WEIGHTED, can_be_retyped
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.common.schemes import bias_steps, symmetric_steps
from liteconform.operators.common.sketch import Sketch, Value
from liteconform.operators.registry import entry_for

_COMPARISONS = ("GREATER", "LESS", "GREATER_EQUAL", "LESS_EQUAL", "EQUAL", "NOT_EQUAL")
_LEFT = ("QUANTIZE", "DEQUANTIZE", "RESIZE_BILINEAR", "DIV", *_COMPARISONS)
"""The first two take either type. LiteRT's int8 kernels of the others are too coarse to verify a copy on."""


def _is_unsigned(tensor: Tensor) -> bool:
    return tensor.dtype == "uint8" and bool(tensor.steps)


def _applies(graph: Graph, op: Operator) -> bool:
    entry = entry_for(op)
    unsigned = any(t in graph.variable and _is_unsigned(t) for t in op.tensors)
    has_int8 = op.name not in _LEFT and (op.name == "RESHAPE" or "int8" in getattr(entry, "types", ()))
    fixed = all(constant(graph, t) is not None for t in (operand(op, "weights"), bias_of(op)) if t)
    return unsigned and has_int8 and fixed and can_be_retyped(graph, op)


def _shifted(tensor: Tensor) -> Quantisation:
    assert tensor.steps
    return replace(tensor.steps, zero_points=tuple(point - 128 for point in tensor.steps.zero_points))


def _symmetric(sketch: Sketch, graph: Graph, op: Operator) -> dict[int, Value]:
    """int8 weights have no zero point. A channel whose steps fit in 127 of it keeps them, and any other is rounded."""
    tensor, data, bias = op.given[1], data_of(op).steps, bias_of(op)
    stored = constant(graph, tensor)
    axis = {"DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": None}.get(op.name, 0)  # few runtimes take more for the second
    assert data
    assert tensor.steps
    assert stored is not None
    real = tensor.real(stored)
    steps = symmetric_steps(real, axis, tensor.steps.scale)
    operands = {1: sketch.constant(steps.quantise(real, "int8"), steps)}
    if bias and (sums := constant(graph, bias)) is not None:
        rescaled = np.rint(sums * (tensor.steps.scale / np.array(steps.scales))).astype(np.int32)
        operands[op.inputs.index(bias)] = sketch.constant(rescaled, bias_steps(data, steps))
    return operands


def _to_int8(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> None:
    sketch, others = Sketch(editor), [op for op in graph.operators if op not in ops]
    kept = {*graph.inputs, *graph.outputs, *(tensor for op in others for tensor in op.tensors)}
    signed: dict[Tensor, Value] = {}

    def as_int8(tensor: Tensor) -> Value:
        if (stored := constant(graph, tensor)) is not None:
            return sketch.constant((stored.astype(np.int16) - 128).astype(np.int8), _shifted(tensor))
        if tensor not in signed:
            signed[tensor] = sketch.new(tensor.shape or (), "int8", _shifted(tensor))
            sketch.write("QUANTIZE", [sketch.of(tensor)], [signed[tensor]])
        return signed[tensor]

    for op in ops:
        with editor.replacing(op):
            weights = _symmetric(sketch, graph, op) if op.name in WEIGHTED else {}
            inputs = {i: as_int8(t) for i, t in enumerate(op.inputs) if t and i not in weights and _is_unsigned(t)}
            for tensor in filter(_is_unsigned, op.outputs):
                if tensor in kept:
                    signed[tensor] = sketch.new(tensor.shape or (), "int8", _shifted(tensor))
                else:
                    editor.retype(tensor.index, "int8", _shifted(tensor))
                    signed[tensor] = replace(sketch.of(tensor), dtype="int8", steps=_shifted(tensor))
            if op.name == "CONCATENATION":  # whose int8 kernel doesn't rescale
                inputs = {i: _rescaled(value, signed[op.outputs[0]]) for i, value in inputs.items()}
            _raise_version(editor, op)
            sketch.again(op, inputs | weights, *(signed.get(t) or sketch.of(t) for t in op.outputs))
            for tensor in (t for t in op.outputs if t in kept and _is_unsigned(t)):
                sketch.write("QUANTIZE", [signed[tensor]], [sketch.of(tensor)])


def _rescaled(value: Value, like: Value) -> Value:
    if value.steps == like.steps:
        return value
    output = value.sketch.new(value.shape, "int8", like.steps)
    value.sketch.write("QUANTIZE", [value], [output])
    return output


def _raise_version(editor: Editor, op: Operator) -> None:
    raw, least = editor.raw(op), getattr(entry_for(op), "int8_version", 1)
    raw.opcodeIndex = editor.code(op.name, max(least, editor.model.operatorCodes[raw.opcodeIndex].version))


to_int8 = Rewrite(
    "int8", "uint8 operator", "the same in int8", ("QUANTIZE",), Cost.ARITHMETIC, _applies, _to_int8, everywhere=True
)
