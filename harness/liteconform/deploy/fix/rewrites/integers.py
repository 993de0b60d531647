"""Rewrites of division with rounding, of SIGN, and of int64."""

from collections.abc import Sequence

import numpy as np

from liteconform.deploy.fix.rewrites.base import Cost, Rewrite, Site, constant, replaces
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph, Operator
from liteconform.model.options import options_table
from liteconform.model.tensors import Tensor
from liteconform.operators.common.sketch import Value
from liteconform.operators.registry import entry_for

_CLAMPS = ("MAXIMUM", "MINIMUM")
_TYPE_OPTIONS = ("output_type", "out_type", "in_data_type", "out_data_type")
_HUGE = 2.0**75
"""Its square takes the least float32 past 1."""


def _is_plain(graph: Graph, op: Operator) -> bool:
    return op.outputs[0].dtype in ("float32", "int32")


def _sign(x: Value) -> Value:
    return ((x.clip(-1, 1) * _HUGE).clip(-1, 1) * _HUGE if x.dtype == "float32" else x).clip(-1, 1)


@replaces(["SIGN"], "SIGN", "MAXIMUM and MINIMUM", [*_CLAMPS, "MUL"], when=_is_plain, fixes_sizes=False)
def sign(site: Site) -> Value:
    return _sign(site.input())


@replaces(
    ["FLOOR_DIV"],
    "FLOOR_DIV",
    "DIV, rounded down",
    ["DIV", "FLOOR", "MUL", "SUB", "ADD", *_CLAMPS],
    when=_is_plain,
    fixes_sizes=False,
)
def floor_div(site: Site) -> Value:
    """DIV cuts integers towards zero, which is one too many where the remainder and the divisor differ in sign."""
    x, y = site.input(), site.input(1)
    quotient = site.sketch.binary("DIV", x, y)
    if x.dtype == "float32":
        return quotient.through("FLOOR")
    return quotient + (_sign(x - quotient * y) * _sign(y)).at_most(0)


@replaces(
    ["FLOOR_MOD"], "FLOOR_MOD", "FLOOR_DIV, MUL and SUB", ["FLOOR_DIV", "MUL", "SUB"], when=_is_plain, fixes_sizes=False
)
def floor_mod(site: Site) -> Value:
    x, y = site.input(), site.input(1)
    return x - site.sketch.binary("FLOOR_DIV", x, y) * y


@replaces(
    ["DIV"],
    "DIV of integers",
    "FLOOR_DIV of their magnitudes",
    ["FLOOR_DIV", "MUL", *_CLAMPS],
    when=lambda graph, op: (
        op.outputs[0].dtype == "int32" and op.options.get("fused_activation_function", "NONE") == "NONE"
    ),
    fixes_sizes=False,
)
def integer_div(site: Site) -> Value:
    x, y = site.input(), site.input(1)
    first, second = _sign(x), _sign(y)
    return site.sketch.binary("FLOOR_DIV", x * first, y * second) * (first * second)


def _wide(graph: Graph) -> list[Tensor]:
    """Return the int64 tensors, if all of them can be narrowed. An operator's operands have to be of one type."""
    wide = [tensor for tensor in graph.tensors if tensor.dtype == "int64" and not tensor.steps]
    ops = [op for op in graph.operators if not {*op.tensors}.isdisjoint(wide)]
    fits = all((abs(value) < 2**31).all() for tensor in wide if (value := constant(graph, tensor)) is not None)
    is_known = all(entry_for(op) and not (op.bodies or op.parts or op.name == "BITCAST") for op in ops)
    return wide if fits and is_known and not graph.has_state else []


def _computes_in_int64(graph: Graph, op: Operator) -> bool:
    inner = (t for t in op.tensors if t.dtype == "int64" and t in graph.variable)
    is_at_an_edge = op.name == "CAST" and all(
        t in (*graph.inputs, *graph.outputs) for t in op.tensors if t.dtype == "int64"
    )
    return any(inner) and not is_at_an_edge and bool(_wide(graph))


def _narrow(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> str:
    """An input or an output keeps its type, with a CAST beside it."""
    wide, edges = _wide(graph), (*graph.inputs, *graph.outputs)
    twins = {t.index: editor.tensor_like(t.index, "int32", t.shape or ()) for t in wide if t in edges}
    for tensor in wide:
        if tensor.data is not None:
            editor.set_constant(twins.get(tensor.index, tensor.index), tensor.constant().astype(np.int32))
        editor.retype(twins.get(tensor.index, tensor.index), "int32")
    for op in graph.operators:
        if op.parts:
            continue
        raw = editor.raw(op)
        raw.inputs, raw.outputs = ([twins.get(index, index) for index in side] for side in (raw.inputs, raw.outputs))
        if types := {name: "int32" for name in _TYPE_OPTIONS if op.options.get(name) == "int64"}:
            raw.builtinOptions = options_table(type(raw.builtinOptions).__name__[:-1], op.options | types)
        with editor.replacing(op):
            for tensor in graph.inputs if op is graph.operators[0] else ():
                if tensor.index in twins:
                    editor.builtin("CAST", [tensor.index], [twins[tensor.index]])
            editor.append(raw)
            for tensor in (tensor for tensor in op.outputs if tensor.index in twins):
                editor.builtin("CAST", [twins[tensor.index]], [tensor.index])
    return f"turned {len(wide)} int64 tensors into int32, which is right while their values stay under 2^31"


to_int32 = Rewrite(
    "int32",
    "operator that computes in int64",
    "the same in int32",
    ("CAST",),
    Cost.ARITHMETIC,
    _computes_in_int64,
    _narrow,
    everywhere=True,
)
