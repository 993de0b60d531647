"""Rewrites of the shapes that a file declares, which TFLite works out anew and other runtimes believe."""

from collections.abc import Sequence

import numpy as np

from liteconform.deploy.fix.rewrites.base import Cost, Rewrite
from liteconform.judging.reference import KernelSets, quick_run
from liteconform.judging.units import units
from liteconform.model.case import Case
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph, Operator


def inferred_shapes(case: Case, kernel_sets: KernelSets) -> Rewrite:
    """For this case's graph alone. An operator that leads has a rewrite of its own for its outputs."""
    graph = case.graph
    made = (tensor for unit in units(graph) if not unit.leads for tensor in unit.outputs)
    tensors = [t for t in made if t not in graph.sized_by_values and t.dtype in np.sctypeDict]
    (values,) = quick_run(case.only([0]), tensors, kernel_sets)
    wrong = {tensor: values[tensor.index].shape for tensor in tensors if tensor.shape != values[tensor.index].shape}
    scalars = [*graph.inputs, *(tensor for tensor in tensors if tensor not in wrong)]
    wrong |= {tensor: () for tensor in scalars if tensor.shape == () and not tensor.has_rank}

    def edit(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> str:
        for tensor, shape in wrong.items():
            raw, open_sizes = editor.raw(tensor), tensor.signature if len(tensor.signature) == len(shape) else shape
            raw.shape, raw.hasRank = [*shape], True
            raw.shapeSignature = (
                [-1 if old < 0 else new for old, new in zip(open_sizes, shape, strict=True)]
                if tensor.resizable
                else None
            )
        return f"declared the true shapes of {len(wrong)} tensors"

    return Rewrite(
        "inferred-shapes",
        "absent or wrong shapes",
        "the true ones",
        (),
        Cost.NOTHING,
        lambda graph, op: wrong.keys() & {*op.given, *op.outputs},
        edit,
    )


def _is_open(graph: Graph, op: Operator) -> bool:
    return any(tensor.resizable and tensor not in graph.sized_by_values for tensor in op.tensors)


def _pin(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> str:
    for tensor in {*graph.tensors} - graph.sized_by_values:
        editor.raw(tensor).shapeSignature = None
    shapes = ", ".join(f"{tensor.label} {[*(tensor.shape or ())]}" for tensor in graph.inputs if tensor.resizable)
    return (
        f"THE INPUTS CAN NO LONGER BE RESIZED: {shapes}"
        if shapes
        else "declared open sizes as the fixed ones that they are"
    )


fixed_sizes = Rewrite(
    "fixed-sizes", "open sizes", "those that the file declares", (), Cost.INTERFACE, _is_open, _pin, everywhere=True
)
