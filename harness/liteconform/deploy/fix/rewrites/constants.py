"""Rewrites that work out beforehand what doesn't depend on the inputs."""

from collections.abc import Iterable, Sequence

import numpy as np

from liteconform.deploy.fix.rewrites.base import Cost, Rewrite
from liteconform.judging.reference import KernelSets, constant, is_foldable
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor
from liteconform.operators.common.sketch import Sketch, Value
from liteconform.operators.registry import entry_for

_RANDOM = ("RANDOM_", "MULTINOMIAL", "STABLEHLO_RNG")
"""How the names begin of operators that give another result on each run."""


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
    return [tensor for tensor in made if is_foldable(graph, tensor) and not _is_passed_on(graph, tensor)]


def _set(graph: Graph, editor: Editor, tensors: Iterable[Tensor], kernel_sets: KernelSets | None = None) -> None:
    """Store these tensors as plain constants, with whatever else the same operators make."""
    folded = dict.fromkeys(tensors)
    makers = dict.fromkeys(maker for tensor in folded if (maker := graph.producer(tensor)))
    for tensor in folded | dict.fromkeys(output for maker in makers for output in maker.outputs):
        editor.set_constant(tensor.index, constant(graph, tensor, kernel_sets), tensor.steps)
    for maker in makers:
        editor.remove(maker)


def _fold(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> str:
    tensors = {tensor: None for op in ops for tensor in _unfolded(graph, op)}
    _set(graph, editor, tensors)
    return f"worked out {len(tensors)} constant(s) that were sparse, float16 or made by other operators"


constant_subgraphs = Rewrite(
    "constant-subgraphs",
    "operator whose constants are sparse, float16 or made by other operators",
    "one with plain constants",
    (),
    Cost.SIZE,
    _unfolded,
    _fold,
    everywhere=True,
)


def _is_passed_on(graph: Graph, tensor: Tensor) -> bool:
    """Tell whether a constant is in the form that `passed-constants` gives it, which is not to be folded again."""
    maker = graph.producer(tensor)
    is_plain = maker and all(each.data is not None and each.dtype != "bool" for each in maker.given)
    return bool(maker and is_plain and tensor.name.startswith("fix_") and maker.name in ("NOT_EQUAL", "MAXIMUM"))


def _awkward(graph: Graph, op: Operator) -> list[Tensor]:
    """Return the constants that some converters lose or refuse: those of bool, and those that are joined to others."""
    joined = ("float32", "int32") if op.name in ("CONCATENATION", "PACK") else ()
    given = (t for t in op.given if t.dtype in ("bool", *joined) and graph.variable.intersection(op.outputs))
    return [tensor for tensor in given if is_foldable(graph, tensor) and not _is_passed_on(graph, tensor)]


def _pass_on(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> str:
    sketch, made = Sketch(editor), dict[Tensor, Value]()
    for op in ops:
        with editor.replacing(op):
            for tensor in (tensor for tensor in _awkward(graph, op) if tensor not in made):
                is_bool = tensor.dtype == "bool"
                plain = sketch.constant(constant(graph, tensor).astype("int32" if is_bool else tensor.dtype))
                made[tensor] = plain.compared("NOT_EQUAL", 0) if is_bool else plain.at_least(plain)
            operands = {place: made[tensor] for place, tensor in enumerate(op.inputs) if tensor in made}
            sketch.again(op, operands, *map(sketch.of, op.outputs))
    return f"passed {len(made)} constant(s) through an operator that changes nothing, so that a converter keeps them"


passed_constants = Rewrite(
    "passed-constants",
    "bool constant, or one that is joined to other tensors",
    "one that passes through NOT_EQUAL or MAXIMUM first",
    ("NOT_EQUAL", "MAXIMUM"),
    Cost.SIZE,
    _awkward,
    _pass_on,
)


def _is_unknown_constant(graph: Graph, op: Operator) -> bool:
    is_fixed = op.outputs and graph.variable.isdisjoint(op.outputs) and not op.name.startswith(_RANDOM)
    return bool(is_fixed and not entry_for(op) and all(t.dtype.in_numpy and t not in graph.outputs for t in op.outputs))


def unknown_constants(kernel_sets: KernelSets) -> Rewrite:
    """Return the rewrite that has LiteRT's kernels fold the operators on constants for which we have no reference."""

    def edit(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> str:
        _set(graph, editor, (tensor for op in ops for tensor in op.outputs), kernel_sets)
        return f"had LiteRT work out the constants that {', '.join(dict.fromkeys(op.name for op in ops))} makes"

    removes = "operator on constants that has no reference"
    return Rewrite("unknown-constants", removes, "what LiteRT computes", (), Cost.SIZE, _is_unknown_constant, edit)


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
