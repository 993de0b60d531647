"""Rewrites of the builtin NMS, and of the other operators that choose."""

import math

import numpy as np

from liteconform.deploy.fix.rewrites.base import Cost, Site, constant, replaces, same_steps
from liteconform.model.graph import Graph, Operator
from liteconform.operators.common.sketch import Value
from liteconform.operators.detection.lowering import unrolled

_V4, _V5 = "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"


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
