"""Follows an output back through the graph, which often tells what its shape can't."""

from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor

NMS = ("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
JOINING = ("CONCATENATION", "PACK")
_COPYING = (
    *("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "PACK", "CAST", "QUANTIZE", "DEQUANTIZE", "PAD", "PADV2"),
    *("SLICE", "STRIDED_SLICE", "GATHER", "GATHER_ND"),
)
"""What these give is some or all of their first input."""


def origin(graph: Graph, tensor: Tensor) -> Tensor:
    """Return the tensor that this one is a copy of, in whole or in part."""
    op = graph.producer(tensor)
    return origin(graph, op.given[0]) if op and op.name in _COPYING else tensor


def parts(graph: Graph, tensor: Tensor) -> list[Tensor]:
    """Return the tensors that were joined, moved and scaled to give this one, in the order of joining."""
    found, waiting, seen = [], [tensor], set[Tensor]()
    while waiting:
        if (each := waiting.pop()) in seen:
            continue
        seen.add(each)
        op = graph.producer(each)
        if sources := _passed_on(graph, op) if op else ():
            waiting += reversed(sources)
        else:
            found.append(each)
    return found


def maker(graph: Graph, tensor: Tensor) -> str:
    """Return the name of the operator that computes a tensor, or "" for an input or a constant."""
    return op.name if (op := graph.producer(tensor)) else ""


def step(graph: Graph, tensor: Tensor) -> float:
    """Return the quantisation step of an output, also where it is dequantised at the end. It is 0 for real floats."""
    op = graph.producer(tensor)
    if op and op.name in _COPYING and not tensor.steps:
        return step(graph, op.given[0])
    return tensor.steps.scale if tensor.steps else 0


def carriers(graph: Graph, tensor: Tensor, past_joins: bool = True, scaled: bool = False) -> list[Tensor]:
    """Return a tensor, and those before it that hold some of the very same values, or those `scaled` by a constant."""
    found = [tensor]
    for each in found:  # which grows
        op = graph.producer(each)
        if op and op.name in ("TOPK_V2", "REDUCE_MAX") and each is op.outputs[0]:
            found += op.given[:1]
        elif op and (scaled or op.name not in ("MUL", "DIV")) and (past_joins or op.name not in JOINING):
            found += (source for source in _passed_on(graph, op) if source not in found and source in graph.variable)
    return found


def _passed_on(graph: Graph, op: Operator) -> tuple[Tensor, ...]:
    if op.name in JOINING:
        return op.given
    if op.name in (*_COPYING, "TRANSPOSE", "SPLIT_V", "UNPACK"):
        return op.given[:1]
    if op.name == "SPLIT":
        return op.given[1:]
    variable = tuple(tensor for tensor in op.given if tensor in graph.variable)
    return variable if op.name in ("MUL", "DIV") and len(variable) == 1 else ()
