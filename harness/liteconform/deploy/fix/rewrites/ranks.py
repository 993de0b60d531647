"""Takes out tensors of more than four axes, which exporters leave where they enlarge a picture by stacking it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from liteconform.deploy.fix.rewrites.base import Cost, Rewrite
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor
from liteconform.operators.common.sketch import Sketch, Value

_MOST_AXES = 4


def _takes_any_shape(graph: Graph, op: Operator) -> bool:
    """Whether it only lines up its operands' bytes, at sizes that are settled."""
    tensors = op.tensors
    joins = (
        op.name in ("PACK", "CONCATENATION")
        and op.options.get("fused_activation_function", "NONE") == "NONE"
        and len({tensor.steps for tensor in tensors}) == 1
    )
    open_sizes = any(t.resizable or t in graph.sized_by_values or 0 in (t.shape or ()) for t in tensors)
    return (joins or op.name == "RESHAPE") and not (open_sizes or op.parts)


def _foldable(graph: Graph, op: Operator) -> list[Tensor]:
    """Its tensors of too many axes, whose shape matters to nothing else."""
    inner = (t for t in op.tensors if len(t.shape or ()) > _MOST_AXES and t in graph.variable)
    return [
        tensor
        for tensor in inner
        if tensor not in (*graph.inputs, *graph.outputs)
        and all(_takes_any_shape(graph, each) for each in graph.operators if tensor in each.tensors)
    ]


def _fold(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> str:
    sketch, folded = Sketch(editor), dict[Tensor, Value]()
    for tensor in (tensor for op in ops for tensor in _foldable(graph, op)):
        old, raw = sketch.of(tensor), editor.raw(tensor)
        raw.shape, raw.shapeSignature = [math.prod(old.shape[: 1 - _MOST_AXES]), *old.shape[1 - _MOST_AXES :]], None
        folded[tensor] = replace(old, shape=(*raw.shape,))
    for op in ops:
        output, *parts = (folded.get(tensor) or sketch.of(tensor) for tensor in (op.outputs[0], *op.given))
        with editor.replacing(op):
            if op.name != "RESHAPE":
                rows = math.prod((op.outputs[0].shape or ())[: op.options.get("axis", 0)])
                flat = {p.index: p for p in parts}
                flat = {index: p.reshape([rows, math.prod(p.shape) // rows]) for index, p in flat.items()}
                parts = [sketch.join([flat[part.index] for part in parts], 1)]
            sketch.store(sketch.reshape(parts[0], output.shape), output)
    return f"gave four axes to {len(folded)} tensors that had more"


four_axes = Rewrite(
    "four-axes",
    "tensor of over four axes, between RESHAPE, PACK and CONCATENATION",
    "the same values in four",
    ("RESHAPE", "CONCATENATION"),
    Cost.NOTHING,
    _foldable,
    _fold,
    everywhere=True,
)
