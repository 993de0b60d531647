"""Rewrites of how quantised weights are stored."""

from collections.abc import Iterator, Sequence

import numpy as np

from liteconform.deploy.fix.rewrites.base import Cost, Rewrite
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor
from liteconform.operators.common.sketch import Sketch, Value

NARROW_WEIGHTS = "narrow-weights"
_PLACES = {
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"), (1,)),
    **{"BATCH_MATMUL": (0, 1), "EMBEDDING_LOOKUP": (1,)},
}
"""Where an operator may have weights."""


def weights_of(op: Operator) -> list[Tensor]:
    """Return the operator's weights that the file holds as plain constants."""
    given = (op.inputs[place] for place in _PLACES.get(op.name, ()) if place < len(op.inputs))
    return [tensor for tensor in given if tensor and tensor.data is not None]


def _dynamic_range(graph: Graph, op: Operator) -> list[Tensor]:
    """Return the weights that are quantised although the operator computes floats."""
    quantised = [tensor for tensor in weights_of(op) if tensor.steps and tensor.dtype.is_narrow]
    return quantised if quantised and op.outputs[0].dtype == "float32" else []


def _float_weights(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> str:
    sketch = Sketch(editor)
    for op in ops:
        raw = editor.raw(op)
        real = {t.index: sketch.constant(t.real(t.constant()).astype(np.float32)) for t in _dynamic_range(graph, op)}
        raw.inputs = [real[index].index if index in real else index for index in raw.inputs]
        dilated = any(op.options.get(f"dilation_{side}_factor", 1) != 1 for side in "hw")
        if op.name == "DEPTHWISE_CONV_2D":
            raw.opcodeIndex = editor.code(op.name, 2 if dilated else 1)
        elif op.name == "CONV_2D" and (op.given[1].shape or ())[3:] == (op.given[0].shape or ())[3:]:
            raw.opcodeIndex = editor.code(op.name, 1)
    return f"turned the quantised weights of {len(ops)} operators into float32, which changes arithmetic and size"


def _packed(graph: Graph, op: Operator) -> list[Tensor]:
    return [t for t in op.given if t.dtype in ("int2", "int4") and t.data is not None and t.steps and not t.steps.block]


def _widen(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> None:
    for tensor in {tensor for op in ops for tensor in _packed(graph, op)}:
        editor.set_constant(tensor.index, tensor.constant(), tensor.steps)


int8_weights = Rewrite(
    "int8-weights", "int4 or int2 weights", "the same numbers in int8", (), Cost.SIZE, _packed, _widen
)
float_weights = Rewrite(
    "float-weights",
    "operator with dynamic-range weights",
    "one with float32 weights",
    (),
    Cost.ARITHMETIC,
    _dynamic_range,
    _float_weights,
)


def quantised_weights(graph: Graph) -> Iterator[Tensor]:
    """Yield the weights that a model stores in 8 bits or fewer, whether or not a DEQUANTIZE reads them first."""
    for op in graph.operators:
        for tensor in op.given if op.name == "DEQUANTIZE" else weights_of(op):
            if tensor.data is not None and tensor.steps and tensor.dtype.is_narrow and tensor.dtype != "int16":
                yield tensor


def narrow_weights(original: Graph) -> Rewrite:
    """Return the rewrite that stores a copy's float32 weights as the original did, where they are the very same."""
    known = {t.real(t.constant()).astype(np.float32).tobytes(): t for t in quantised_weights(original)}

    def source(tensor: Tensor) -> Tensor | None:
        found = known.get(tensor.constant().tobytes()) if tensor.dtype == "float32" else None
        if not (found and found.steps and found.shape and tensor.shape) or found.steps.block:
            return None
        has_the_same_rows = found.steps.axis == 0 and found.shape[0] == tensor.shape[0]
        return found if has_the_same_rows or found.shape == tensor.shape else None

    def edit(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> str:
        sketch, made = Sketch(editor), dict[Tensor, Value]()
        for op in ops:
            with editor.replacing(op):
                for tensor in weights_of(op):
                    if tensor not in made and (found := source(tensor)):
                        stored = sketch.constant(found.constant().reshape(tensor.shape or ()), found.steps)
                        made[tensor] = stored.dequantised()
                operands = {place: made[tensor] for place, tensor in enumerate(op.inputs) if tensor in made}
                sketch.again(op, operands, *map(sketch.of, op.outputs))
        return f"kept the weights of {len(ops)} operators in 8 bits, to be widened once as the file loads"

    return Rewrite(
        NARROW_WEIGHTS,
        "float32 weights that were quantised",
        "quantised ones and DEQUANTIZE",
        ("DEQUANTIZE",),
        Cost.NOTHING,
        lambda graph, op: any(map(source, weights_of(op))),
        edit,
    )
