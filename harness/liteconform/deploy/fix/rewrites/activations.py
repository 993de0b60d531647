"""Rewrites that split off or decompose an activation, or other arithmetic on each element."""

import math

import numpy as np

from liteconform.deploy.fix.rewrites.base import Cost, Site, replaces
from liteconform.model.graph import Graph, Operator
from liteconform.operators.common.builtin import FUSED, LIMITS
from liteconform.operators.common.sketch import Value
from liteconform.operators.registry import entries

_CLAMPING = [name for name in LIMITS if name != "NONE"]
_FUSING = [name for name, entry in entries().items() if FUSED in getattr(entry, "options", ())]
_CLAMPS = ("MAXIMUM", "MINIMUM")
_LOGITS = {
    True: (2 * math.sqrt(2 / math.pi), 2 * math.sqrt(2 / math.pi) * 0.044715),
    False: (1.5957394246, 0.0727845723, -1.756529944e-4, -7.338691459e-5, 2.850012949e-6),
}
"""By GELU's option `approximate`: the coefficients of x, x^3 and so on in the logit of the share that it lets through.

The first are exact. The second are a minimax fit to the normal distribution, which is off by at most 1.5e-6.
"""


def _is_fused(graph: Graph, op: Operator) -> bool:
    return op.options.get(FUSED) in _CLAMPING


@replaces(_FUSING, "fused activation", "MAXIMUM and MINIMUM", _CLAMPS, when=_is_fused, fixes_sizes=False)
def fused_activation(site: Site) -> Value:
    return site.again({}, fused_activation_function="NONE").clip(*LIMITS[site.option(FUSED)])


@replaces(
    [*_CLAMPING, "RELU_0_TO_1"],
    "RELU or one of its bounded kinds",
    "MAXIMUM and MINIMUM",
    _CLAMPS,
    floats=True,
    fixes_sizes=False,
)
def relu(site: Site) -> Value:
    return site.input().clip(*LIMITS.get(site.op.name, (0, 1)))


@replaces(["HARD_SWISH"], "HARD_SWISH", "ADD and MUL", ["ADD", "MUL"], Cost.ARITHMETIC, floats=True, fixes_sizes=False)
def hard_swish(site: Site) -> Value:
    return site.input() * (site.sketch.binary("ADD", site.input(), 3, "RELU6") * (1 / 6))


@replaces(
    ["PRELU", "LEAKY_RELU"],
    "PRELU or LEAKY_RELU",
    "MAXIMUM, MINIMUM, MUL and ADD",
    [*_CLAMPS, "MUL", "ADD"],
    floats=True,
    fixes_sizes=False,
)
def prelu(site: Site) -> Value:
    x, leaky = site.input(), site.op.name == "LEAKY_RELU"
    computed = not leaky and site.op.given[1] in site.graph.variable
    slopes = site.option("alpha") if leaky else site.input(1) if computed else site.constant(1)
    return x.at_least(0) + x.at_most(0) * slopes


@replaces(
    ["SOFTMAX"],
    "SOFTMAX with a beta",
    "MUL and SOFTMAX",
    ["MUL"],
    Cost.ARITHMETIC,
    when=lambda graph, op: op.options.get("beta", 1) != 1,
    floats=True,
    fixes_sizes=False,
)
def softmax_beta(site: Site) -> Value:
    return site.again({0: site.input() * site.option("beta")}, beta=1.0)


@replaces(["SQUARED_DIFFERENCE"], "SQUARED_DIFFERENCE", "SUB and MUL", ["SUB", "MUL"], floats=True, fixes_sizes=False)
def squared_difference(site: Site) -> Value:
    difference = site.input() - site.input(1)
    return difference * difference


@replaces(
    ["GELU"],
    "GELU",
    "LOGISTIC, MUL and ADD",
    ["LOGISTIC", "MUL", "ADD", *_CLAMPS],
    Cost.ARITHMETIC,
    floats=True,
    fixes_sizes=False,
)
def gelu(site: Site) -> Value:
    near, (*lower, highest) = site.input().clip(-6, 6), _LOGITS[bool(site.option("approximate"))]
    square = near * near
    logit = square * highest + lower[-1]
    for coefficient in lower[-2::-1]:
        logit = logit * square + coefficient
    return site.input() * (logit * near).through("LOGISTIC")


@replaces(
    ["ELU"], "ELU", "EXP, ADD and SUB", ["EXP", "ADD", "SUB", *_CLAMPS], Cost.ARITHMETIC, floats=True, fixes_sizes=False
)
def elu(site: Site) -> Value:
    return site.input().at_least(0) + (site.input().at_most(0).through("EXP") - 1)


@replaces(["ADD_N"], "ADD_N", "ADD", ["ADD"], when=lambda graph, op: not op.outputs[0].steps, fixes_sizes=False)
def add_n(site: Site) -> Value:
    return sum(map(site.input, range(1, len(site.op.given))), site.input())


def _is_lopsided(graph: Graph, op: Operator) -> bool:
    ranks = {len(tensor.shape or ()) for tensor in op.given}
    return len(ranks) > 1 and all(tensor in graph.variable or tensor.data is not None for tensor in op.given)


@replaces(
    ["ADD", "SUB", "MUL", "DIV", *_CLAMPS],
    "arithmetic on operands of two ranks",
    "the same on one rank",
    ["RESHAPE"],
    when=_is_lopsided,
)
def equal_ranks(site: Site) -> Value:
    def widened(place: int) -> Value:
        x = site.input(place)
        shape = (1,) * (len(site.shape) - len(x.shape)) + x.shape
        if site.op.given[place] in site.graph.variable:
            return x.reshape(shape)
        return site.sketch.constant(np.reshape(site.constant(place), shape), x.steps)

    return site.again({0: widened(0), 1: widened(1)})
