"""Rewrites of how operators are listed and grouped, whatever they compute."""

import copy
from collections.abc import Sequence
from typing import Any

from liteconform.deploy.fix.rewrites.base import Cost, Rewrite, Site, replaces
from liteconform.model.cut import other_signatures
from liteconform.model.editor import Editor
from liteconform.model.graph import BUILTINS, Graph, Operator
from liteconform.operators.common.sketch import Value
from liteconform.operators.registry import entries

_BODY = "decomposition_subgraph_index"
_LAST_OLD_CODE = 127


def operator_codes(graph: Graph) -> Rewrite:
    """Return the rewrite that writes each operator's code in both of the file's fields, for this graph alone.

    ai-edge-quantizer leaves 0 in the older field of the operators that it adds, so OpenVINO takes them for ADD.
    """

    def old_code(code: Any) -> int:
        return int(min(max(code.builtinCode, code.deprecatedBuiltinCode), _LAST_OLD_CODE))

    codes = graph.unpack(()).operatorCodes
    names = {BUILTINS.get(code.builtinCode) for code in codes if code.deprecatedBuiltinCode != old_code(code)}

    def edit(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> str:
        for code in editor.model.operatorCodes:
            code.deprecatedBuiltinCode = old_code(code)
        return f"wrote the code of {', '.join(sorted({op.name for op in ops}))} in the file's older field too"

    removes = "operator whose code is in one field"
    return Rewrite("operator-codes", removes, "both", (), Cost.NOTHING, lambda graph, op: op.name in names, edit)


def _is_a_barrier(op: Operator) -> bool:
    return op.name == "MAXIMUM" and op.given[0] is op.given[1]


def _can_be_fused(graph: Graph, op: Operator) -> bool:
    output = op.outputs[0]
    is_plain = len(op.outputs) == 1 and output.dtype in ("float32", "int32", "int8", "uint8", "int16")
    readers = (each for each in graph.operators if output in each.given)
    return is_plain and not (_is_a_barrier(op) or op in graph.stateful or all(map(_is_a_barrier, readers)))


@replaces(
    entries(),
    "operator that a runtime wrongly fuses with the next",
    "one with a MAXIMUM after it that changes nothing",
    ["MAXIMUM"],
    when=_can_be_fused,
    fixes_sizes=False,
    sparing=True,
)
def keep_apart(site: Site) -> Value:
    """Optimisers drop a RESHAPE or a sum with zero, but not the greater of a tensor and itself."""
    result = site.again({})
    return result.at_least(result)


def _is_a_composite(graph: Graph, op: Operator) -> bool:
    body = op.bodies.get(_BODY)
    if not body or body.has_state or any(t.steps and t.steps.block for t in body.tensors):
        return False
    pairs = zip((*op.given, *op.outputs), (*body.inputs, *body.outputs), strict=False)
    is_made = len({*body.outputs}) == len(op.outputs) and all(map(body.producer, body.outputs))
    return is_made and all((ours.dtype, ours.steps) == (theirs.dtype, theirs.steps) for ours, theirs in pairs)


def _inline(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> None:
    for op in ops:
        body, raw = op.bodies[_BODY], editor.model.subgraphs[op.options[_BODY]]
        pairs = zip((*body.inputs, *body.outputs), (*op.given, *op.outputs), strict=True)
        places = {theirs.index: ours.index for theirs, ours in pairs} | {-1: -1}
        for tensor in (tensor for tensor in body.tensors if tensor.index not in places):
            places[tensor.index] = len(editor.main.tensors)
            editor.main.tensors.append(copy.copy(raw.tensors[tensor.index]))
            editor.main.tensors[-1].name = f"{editor.mark}/body{places[tensor.index]}"
        with editor.replacing(op):
            for part in map(copy.copy, raw.operators):
                part.inputs, part.outputs = ([places[index] for index in side] for side in (part.inputs, part.outputs))
                editor.append(part)
    left = [each for op in graph.operators for each in (op.bodies[_BODY].operators if op in ops else [op])]
    if not (any(op.bodies for op in left) or other_signatures(graph.content)):
        editor.model.subgraphs = [editor.main]  # a runtime may refuse a file for a subgraph that is never run


composite = Rewrite(
    "composite",
    "STABLEHLO_COMPOSITE",
    "the operators of its body",
    (),
    Cost.NOTHING,
    _is_a_composite,
    _inline,
    everywhere=True,
)
