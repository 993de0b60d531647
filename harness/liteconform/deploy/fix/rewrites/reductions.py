"""Rewrites of operators that work along an axis."""

import math

import numpy as np

from liteconform.deploy.fix.rewrites.base import Cost, Site, constant, replaces, same_steps
from liteconform.model.graph import Graph, Operator
from liteconform.numerics.arrays import Array
from liteconform.operators.common.sketch import Value

_POOLS = ("AVERAGE_POOL_2D", "RESHAPE", "MUL")
_LONGEST_SUM = 1024
"""Of a CUMSUM that becomes a matrix of that side."""


def _pooled(site: Site, name: str) -> Value:
    x = site.input()
    axes = sorted({axis % len(x.shape) for axis in site.constant(1).ravel().tolist()})
    for axis in axes:
        if axis + 1 in axes:  # neighbouring axes are pooled as one
            x = x.reshape([*x.shape[:axis], 1, x.shape[axis] * x.shape[axis + 1], *x.shape[axis + 2 :]])
        else:
            x = x.pooled(name, axis)
    return x.reshape(site.shape)


@replaces(["MEAN", "SUM"], "MEAN or SUM", "AVERAGE_POOL_2D", _POOLS, Cost.ARITHMETIC, constants=[1], floats=True)
def mean(site: Site) -> Value:
    average = _pooled(site, "AVERAGE_POOL_2D")
    return average * (math.prod(site.input().shape) // math.prod(site.shape)) if site.op.name == "SUM" else average


@replaces(
    ["REDUCE_MAX"],
    "REDUCE_MAX",
    "MAX_POOL_2D",
    ["MAX_POOL_2D", "RESHAPE"],
    constants=[1],
    when=lambda graph, op: op.outputs[0].dtype in ("float32", "int8", "uint8") and same_steps(graph, op),
)
def reduce_max(site: Site) -> Value:
    return _pooled(site, "MAX_POOL_2D")


@replaces(
    ["LOG_SOFTMAX"],
    "LOG_SOFTMAX",
    "EXP, SUM, LOG and SUB",
    ["REDUCE_MAX", "EXP", "SUM", "LOG", "SUB"],
    Cost.ARITHMETIC,
    floats=True,
    fixes_sizes=False,
)
def log_softmax(site: Site) -> Value:
    lowered = site.input() - site.input().reduced("REDUCE_MAX", -1)
    return lowered - lowered.through("EXP").reduced("SUM", -1).through("LOG")


@replaces(
    ["L2_NORMALIZATION"],
    "L2_NORMALIZATION",
    "SUM, RSQRT and MUL",
    ["SUM", "RSQRT", "MUL", "MAXIMUM"],
    Cost.ARITHMETIC,
    when=lambda graph, op: op.options.get("fused_activation_function", "NONE") == "NONE",
    floats=True,
    fixes_sizes=False,
)
def l2_normalization(site: Site) -> Value:
    x = site.input()
    return x * (x * x).reduced("SUM", -1).at_least(1e-12).through("RSQRT")


def _is_short(graph: Graph, op: Operator) -> bool:
    axis = constant(graph, op.given[1])
    return axis is not None and (op.given[0].shape or ())[axis.item()] <= _LONGEST_SUM


@replaces(
    ["CUMSUM"],
    "CUMSUM",
    "CONV_2D with a triangle of ones",
    ["CONV_2D", "RESHAPE", "TRANSPOSE"],
    Cost.ARITHMETIC,
    constants=[1],
    when=_is_short,
    floats=True,
)
def cumsum(site: Site) -> Value:
    def turned(x: Value) -> Value:
        shape = [*x.shape[:2], x.shape[3], x.shape[2]]
        return (
            x.reshape(shape)
            if 1 in shape[2:]
            else site.sketch.op("TRANSPOSE", [x, np.array([0, 1, 3, 2], np.int32)], shape)
        )

    axis = site.constant(1).item() % len(site.shape)
    count = site.shape[axis]
    x = turned(site.input().reshape([1, math.prod(site.shape[:axis]), count, math.prod(site.shape[axis + 1 :])]))
    ones = np.tri(count, k=-site.option("exclusive"), dtype=np.float32)
    weights = (ones.T if site.option("reverse") else ones).reshape(count, 1, 1, count)
    operands: list[Value | Array] = [x, weights, np.zeros(count, np.float32)]
    return turned(site.sketch.op("CONV_2D", operands, x.shape, padding="VALID", stride_h=1, stride_w=1)).reshape(
        site.shape
    )
