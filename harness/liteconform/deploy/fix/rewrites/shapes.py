"""Rewrites of operators that only change a shape, and of how sizes and axes are written."""

import math
from collections.abc import Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from liteconform.deploy.fix.rewrites.base import Cost, Rewrite, Site, constant, replaces
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor
from liteconform.operators.common.sketch import Value
from liteconform.operators.reshape.reference import Question, target

_AXIS_OPERANDS = {"MEAN": 1, "SUM": 1, "REDUCE_MAX": 1, "TRANSPOSE": 1, "ARG_MAX": 1, "SPLIT": 0, "SPLIT_V": 2}
_AXIS_OPTIONS = ("CONCATENATION", "PACK", "UNPACK", "GATHER")
_INDEXED = ("PAD", "PADV2", "SLICE", "TILE", "SPLIT_V", "GATHER", "GATHER_ND")


def _reshape(editor: Editor, source: int, output: int, shape: Sequence[int]) -> None:
    """A RESHAPE in both encodings."""
    editor.set_constant(sizes := editor.tensor_like(output, "shape", [len(shape)]), np.array(shape, np.int32))
    editor.builtin("RESHAPE", [source, sizes], [output], schema.ReshapeOptionsT(newShape=[*shape]))


def _sizes(tensor: Tensor) -> list[int] | None:
    """The shape with -1 for a dynamic size, if that is enough to pin it down."""
    sizes = [*(tensor.signature or tensor.shape or ())]
    return sizes if sizes and sizes.count(-1) <= 1 and 0 not in sizes else None


def _is_shape_only(graph: Graph, op: Operator) -> bool:
    shape_only = op.name in ("SQUEEZE", "EXPAND_DIMS") or (op.name == "PACK" and len(op.inputs) == 1)
    return bool(shape_only and op.inputs[0] and _sizes(op.outputs[0]))


def _to_reshape(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> str:
    for op in ops:
        with editor.replacing(op):
            _reshape(editor, op.given[0].index, op.outputs[0].index, _sizes(op.outputs[0]) or ())
    return f"turned {len(ops)} {' and '.join(sorted({op.name for op in ops}))} into RESHAPE"


shape_only = Rewrite(
    "shape-only",
    "SQUEEZE, EXPAND_DIMS, or PACK of one",
    "RESHAPE",
    ("RESHAPE",),
    Cost.NOTHING,
    _is_shape_only,
    _to_reshape,
)


def _packs_several(graph: Graph, op: Operator) -> bool:
    sizes = _sizes(op.outputs[0]) if op.name == "PACK" and len(op.given) > 1 else None
    return bool(sizes and -1 not in sizes and all(part.quantisation == op.outputs[0].quantisation for part in op.given))


@replaces(
    ["PACK"], "PACK", "RESHAPE and CONCATENATION", ["RESHAPE", "CONCATENATION"], when=_packs_several, fixes_sizes=False
)
def pack(site: Site) -> Value:
    axis = site.option("axis") % len(site.shape)
    sizes = math.prod(site.shape[:axis]), 1, math.prod(site.shape[axis + 1 :])
    slices = {part: site.sketch.reshape(site.sketch.of(part), sizes) for part in site.op.given}
    return site.sketch.reshape(site.sketch.join([slices[part] for part in site.op.given], 1), site.shape)


def _one_encoding(graph: Graph, op: Operator) -> tuple[int, ...]:
    """The shape that TFLite reads, unless both encodings say that already."""
    given = op.inputs[1] if op.name == "RESHAPE" and len(op.inputs) > 1 else None
    if op.name != "RESHAPE" or not op.inputs[0] or (given and given.data is None):
        return ()
    question = Question.of(op, np.empty(0), given.constant() if given else None)
    shape = target(question)
    return (
        shape
        if len(shape) <= 8 and shape != (0,) and not (question.uses_tensor and question.attribute == shape)
        else ()
    )


def _both_encodings(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> str:
    for op in ops:
        with editor.replacing(op):
            _reshape(editor, op.given[0].index, op.outputs[0].index, _one_encoding(graph, op))
    return f"gave {len(ops)} RESHAPE both encodings"


reshape_encodings = Rewrite(
    "reshape-encodings",
    "RESHAPE with its shape in one encoding",
    "both",
    (),
    Cost.NOTHING,
    _one_encoding,
    _both_encodings,
)


def _leaves_sizes_open(graph: Graph, op: Operator) -> bool:
    sizes = constant(graph, op.inputs[-1])
    return sizes is not None and op.inputs[-1] is not op.inputs[0] and bool((sizes < 0).any())


@replaces(["RESHAPE", "SLICE"], "RESHAPE or SLICE with a size of -1", "its true sizes", when=_leaves_sizes_open)
def open_sizes(site: Site) -> Value:
    if site.op.name == "RESHAPE":
        return site.sketch.reshape(site.input(), site.shape)
    return site.again({2: np.array(site.shape, site.op.given[2].dtype)})


def _counts_from_the_end(graph: Graph, op: Operator) -> bool:
    axes = constant(graph, op.inputs[_AXIS_OPERANDS[op.name]]) if op.name in _AXIS_OPERANDS else op.options.get("axis")
    return axes is not None and bool(np.any(np.less(axes, 0)) or len(np.unique(axes)) < np.size(axes))


def _others(site: Site) -> list[Value]:
    """The outputs after the first, which `again` leaves where they are."""
    return [*map(site.sketch.of, site.op.outputs[1:])]


@replaces(
    [*_AXIS_OPERANDS, *_AXIS_OPTIONS],
    "operator with a negative or repeated axis",
    "one that counts axes from the start",
    when=_counts_from_the_end,
    fixes_sizes=False,
)
def negative_axes(site: Site) -> list[Value]:
    rank = len(site.shape if site.op.name == "PACK" else site.input(int(site.op.name == "SPLIT")).shape)
    if (place := _AXIS_OPERANDS.get(site.op.name)) is None:
        return [site.again({}, axis=site.option("axis") % rank), *_others(site)]
    axes = site.constant(place) % rank
    plain = np.array([*dict.fromkeys(axes.tolist())] if axes.ndim else axes, axes.dtype)
    return [site.again({place: plain}), *_others(site)]


def _wide(graph: Graph, op: Operator) -> list[int]:
    """The places of its constant int64 operands."""
    values = {place: constant(graph, t) for place, t in enumerate(op.inputs) if place and t and t.dtype == "int64"}
    fits = all(value is not None and (abs(value) < 2**31).all() for value in values.values())
    return [*values] if fits and op.outputs[0].dtype != "int64" else []


@replaces(_INDEXED, "operator with int64 sizes or indices", "one with int32", when=_wide, fixes_sizes=False)
def int64_operands(site: Site) -> list[Value]:
    return [site.again({i: site.constant(i).astype(np.int32) for i in _wide(site.graph, site.op)}), *_others(site)]
