"""Rewrites of comparisons, of logic, and of choosing by a condition."""

import numpy as np

from liteconform.deploy.fix.rewrites.base import Cost, Site, replaces, same_steps
from liteconform.deploy.fix.rewrites.moving import broadcast
from liteconform.model.graph import Graph, Operator
from liteconform.operators.common.sketch import Value

_IN_TWO = {
    "LESS": ("LESS_EQUAL", "NOT_EQUAL"),
    "GREATER": ("GREATER_EQUAL", "NOT_EQUAL"),
    "EQUAL": ("GREATER_EQUAL", "LESS_EQUAL"),
}


@replaces(["LESS"], "LESS", "GREATER", ["GREATER"], fixes_sizes=False)
def less(site: Site) -> Value:
    return site.sketch.op("GREATER", [site.input(1), site.input()], site.shape, "bool")


@replaces(
    _IN_TWO,
    "LESS, GREATER or EQUAL",
    "two other comparisons and LOGICAL_AND",
    ["LESS_EQUAL", "GREATER_EQUAL", "NOT_EQUAL", "LOGICAL_AND"],
    when=lambda graph, op: op.given[0].dtype in ("float32", "int32"),
    fixes_sizes=False,
)
def two_comparisons(site: Site) -> Value:
    first, second = (site.input().compared(name, site.input(1)) for name in _IN_TWO[site.op.name])
    return site.sketch.binary("LOGICAL_AND", first, second)


@replaces(
    ["LOGICAL_AND", "LOGICAL_OR", "LOGICAL_NOT", "REDUCE_ANY", "REDUCE_ALL"],
    "logical operator",
    "arithmetic in int32, and a comparison",
    ["CAST", "MINIMUM", "MAXIMUM", "REDUCE_MAX", "REDUCE_MIN", "NOT_EQUAL"],
    fixes_sizes=False,
)
def logic(site: Site) -> Value:
    def number(place: int) -> Value:
        if site.op.given[place] in site.graph.variable or site.graph.producer(site.op.given[place]):
            return site.input(place).cast("int32")
        return site.sketch.constant(site.constant(place).astype(np.int32))

    name, x = site.op.name, number(0)
    if name.startswith("REDUCE"):
        reduction = "REDUCE_MAX" if name == "REDUCE_ANY" else "REDUCE_MIN"
        x = site.sketch.op(reduction, [x, site.input(1)], site.shape, keep_dims=site.option("keep_dims"))
    elif name != "LOGICAL_NOT":
        x = x.at_most(number(1)) if name == "LOGICAL_AND" else x.at_least(number(1))
    return x.compared("NOT_EQUAL", int(name == "LOGICAL_NOT"))


@replaces(
    ["CAST"],
    "CAST to bool",
    "NOT_EQUAL",
    ["NOT_EQUAL"],
    when=lambda graph, op: op.outputs[0].dtype == "bool" and op.given[0].dtype in ("float32", "int32"),
    fixes_sizes=False,
)
def cast_to_bool(site: Site) -> Value:
    return site.input().compared("NOT_EQUAL", 0)


def _is_plain_choice(graph: Graph, op: Operator) -> bool:
    return same_steps(graph, op) and op.outputs[0].dtype in ("float32", "int32", "int8", "uint8", "int16")


@replaces(
    ["SELECT_V2"], "SELECT_V2", "SELECT on operands of one shape", ["SELECT", "TILE", "RESHAPE"], when=_is_plain_choice
)
def select(site: Site) -> Value:
    output = site.sketch.new(site.shape, site.op.outputs[0].dtype, site.op.outputs[0].steps)
    site.sketch.write("SELECT", [broadcast(site, place) for place in range(3)], [output])
    return output


@replaces(
    ["SELECT", "SELECT_V2"],
    "SELECT or SELECT_V2",
    "CAST, MUL, MINIMUM and MAXIMUM",
    ["CAST", "MUL", "SUB", "MINIMUM", "MAXIMUM", "RESHAPE"],
    Cost.ARITHMETIC,
    when=lambda graph, op: op.outputs[0].dtype in ("float32", "int32"),
)
def arithmetic_select(site: Site) -> Value:
    """The operand that isn't chosen is capped at the least number there is. A NaN in it may get through."""
    condition, dtype = site.input(), site.op.outputs[0].dtype
    if site.op.name == "SELECT":
        condition = condition.reshape(condition.shape + (1,) * (len(site.shape) - len(condition.shape)))
    side = condition.cast(dtype) * 2 - 1
    largest = float(np.finfo(dtype).max) if dtype == "float32" else np.iinfo(dtype).max
    caps = [side * (sign * largest) * 2 if dtype == "float32" else side * (sign * largest) for sign in (1, -1)]
    return site.input(1).at_most(caps[0]).at_least(site.input(2).at_most(caps[1]))
