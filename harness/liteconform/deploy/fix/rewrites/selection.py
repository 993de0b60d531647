"""Rewrites of the builtin NMS, and of the other operators that choose."""

import math

import numpy as np

from liteconform.deploy.fix.rewrites.base import Cost, Site, constant, replaces, same_steps
from liteconform.model.graph import Graph, Operator
from liteconform.operators.common.sketch import Value
from liteconform.operators.detection.lowering import unrolled

_V4, _V5 = "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"
_MOST_ROUNDS, _LARGEST_MATRIX = 1000, 1 << 22
_LOWEST = float(np.finfo(np.float32).min)


def _number(graph: Graph, op: Operator, place: int) -> float:
    value = constant(graph, op.inputs[place])
    return math.nan if value is None else float(value.item())


@replaces(
    [_V5],
    f"{_V5} with a sigma of 0",
    f"{_V4} and GATHER",
    [_V4, "GATHER", "RESHAPE"],
    constants=[2],
    when=lambda graph, op: _number(graph, op, 5) == 0,
)
def hard_nms(site: Site) -> list[Value]:
    indices, count = site.sketch.new(site.shape, "int32"), site.sketch.new([], "int32")
    site.sketch.write(_V4, [*map(site.input, range(5))], [indices, count])
    return [indices, site.input(1).rows(indices), count]


def _can_be_unrolled(graph: Graph, op: Operator) -> bool:
    return 0 < _number(graph, op, 2) <= unrolled.MOST_DETECTIONS and 0 < _number(graph, op, 3) < 1


@replaces(
    [_V4],
    _V4,
    "plain arithmetic, one round for each box kept",
    [*unrolled.NEEDS, "CAST"],
    Cost.ARITHMETIC,
    constants=[2, 3, 4],
    when=_can_be_unrolled,
)
def unrolled_builtin_nms(site: Site) -> list[Value]:
    limits = (site.constant(place).item() for place in (2, 3, 4))
    indices, count = unrolled.kept_indices(site.input(), site.input(1), *limits)
    return [indices.cast("int32"), count.cast("int32").reshape([])]


@replaces(
    ["ARG_MAX"],
    "ARG_MAX to int32",
    "ARG_MAX to int64, and CAST",
    ["CAST"],
    when=lambda graph, op: op.outputs[0].dtype == "int32",
    fixes_sizes=False,
)
def arg_max_type(site: Site) -> Value:
    return site.sketch.again(site.op, {}, site.sketch.new(site.shape, "int64"), output_type="int64").cast("int32")


@replaces(
    ["GATHER_ND"],
    "GATHER_ND",
    "GATHER along its indexed axes as one",
    ["GATHER", "RESHAPE", "SLICE", "MUL", "ADD", "CAST"],
    when=lambda graph, op: same_steps(graph, op) or op.outputs[0].dtype == "int32",
)
def gather_nd(site: Site) -> Value:
    x, points = site.input(), site.input(1)
    depth, flat = points.shape[-1], list[Value]()
    strides = [math.prod(x.shape[axis + 1 : depth]) for axis in range(depth)]
    if (known := constant(site.graph, site.op.given[1])) is not None:
        flat.append(site.sketch.constant(np.asarray(known @ strides, np.int32).ravel()))
    else:
        rows = (points if points.dtype == "int32" else points.cast("int32")).reshape(
            [math.prod(points.shape[:-1]), depth]
        )
        flat += (rows.part(1, axis, axis + 1) * stride for axis, stride in enumerate(strides))
    indices = sum(flat[1:], flat[0]).reshape(flat[0].shape[:1])
    shape = [math.prod(x.shape[:depth]), *x.shape[depth:]]
    stored = constant(site.graph, site.op.given[0])
    table = x.reshape(shape) if stored is None else site.sketch.constant(stored.reshape(shape), x.steps)
    return table.rows(indices).reshape(site.shape)


@replaces(
    ["ARG_MAX", "ARG_MIN"],
    "ARG_MAX or ARG_MIN",
    "TOPK_V2",
    ["TOPK_V2", "TRANSPOSE", "RESHAPE", "MUL", "CAST"],
    constants=[1],
    when=lambda graph, op: op.given[0].dtype == "float32",
)
def arg_max(site: Site) -> Value:
    x, sketch = site.input() if site.op.name == "ARG_MAX" else site.input() * -1, site.sketch
    axis = site.constant(1).item() % len(x.shape)
    before, count, after = math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])
    if after > 1:
        x = sketch.op(
            "TRANSPOSE", [x.reshape([before, count, after]), np.array([0, 2, 1], np.int32)], [before, after, count]
        )
    values, indices = (sketch.new([before * after, 1], dtype) for dtype in ("float32", "int32"))
    sketch.write("TOPK_V2", [x.reshape([before * after, count]), np.array(1, np.int32)], [values, indices])
    found = sketch.reshape(indices, site.shape)
    return found if site.op.outputs[0].dtype == "int32" else found.cast(site.op.outputs[0].dtype)


@replaces(
    ["TOPK_V2"],
    "TOPK_V2",
    "plain arithmetic, one round for each value kept",
    ["ARG_MAX", "EQUAL", "CAST", "MUL", "ADD", "MINIMUM", "MAXIMUM", "GATHER", "CONCATENATION", "RESHAPE"],
    Cost.ARITHMETIC,
    constants=[1],
    when=lambda graph, op: _number(graph, op, 1) <= _MOST_ROUNDS and op.outputs[1].dtype == "int32",
    floats=True,
)
def unrolled_top_k(site: Site) -> list[Value]:
    """Each round takes the greatest key, and lowers it to minus infinity, which no key is to begin with."""
    sketch, (*batch, count) = site.sketch, site.input().shape
    rows, picks = math.prod(batch), list[Value]()
    keys = site.input().reshape([rows, count]).at_least(_LOWEST)
    for _ in range(site.shape[-1]):
        if picks:
            taken = picks[-1].compared("EQUAL", np.arange(count)).cast("float32")
            keys = keys.at_most((taken * -4 + 2) * -_LOWEST)
        best = sketch.op("ARG_MAX", [keys, np.array(1, np.int32)], [rows], "int32", output_type="int32")
        picks.append(best.reshape([rows, 1]))
    indices = sketch.join(picks, 1)
    places = (indices + np.arange(rows)[:, None] * count).reshape([math.prod(site.shape)])
    return [site.input().reshape([rows * count]).rows(places).reshape(site.shape), sketch.reshape(indices, site.shape)]


def _is_small_gather(graph: Graph, op: Operator) -> bool:
    shape = op.given[0].shape or (1,)
    axis, picks = op.options.get("axis", 0) % len(shape), math.prod(op.given[1].shape or ())
    return not op.options.get("batch_dims") and math.prod(shape[:axis]) == 1 and picks * shape[axis] <= _LARGEST_MATRIX


@replaces(
    ["GATHER"],
    "GATHER along the first axis",
    "BATCH_MATMUL with rows of zeros and a one",
    ["BATCH_MATMUL", "CAST", "SUB", "MUL", "MAXIMUM", "RESHAPE"],
    Cost.ARITHMETIC,
    when=lambda graph, op: op.given[1] in graph.variable and _is_small_gather(graph, op),
    floats=True,
)
def gather_as_product(site: Site) -> Value:
    """An infinity or a NaN anywhere in a column spoils that column of the result."""
    x, indices = site.input(), site.input(1)
    count, picks = x.shape[site.option("axis")], math.prod(indices.shape)
    gaps, width = indices.cast("float32").reshape([1, picks, 1]) - np.arange(count), math.prod(x.shape) // count
    operands = [(1 - gaps * gaps).at_least(0), x.reshape([1, count, width])]
    return site.sketch.op("BATCH_MATMUL", operands, [1, picks, width]).reshape(site.shape)
