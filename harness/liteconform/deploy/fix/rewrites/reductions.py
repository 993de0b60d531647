"""Reductions as pooling."""

import math

from liteconform.deploy.fix.rewrites.base import Cost, Site, replaces, same_steps
from liteconform.operators.common.sketch import Value

_POOLS = ("AVERAGE_POOL_2D", "RESHAPE", "MUL")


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
