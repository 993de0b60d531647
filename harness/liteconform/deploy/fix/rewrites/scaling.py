"""Keeps tensors within the range of half precision, by powers of two, which change no digit of a number.

An operator whose result would overflow gets smaller inputs. The factor is carried through the operators that follow,
and is taken out again at the first tensor that fits.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from liteconform.deploy.fix.rewrites.base import Cost, Rewrite, constant
from liteconform.judging.distance import magnitude
from liteconform.judging.reference import KernelSets
from liteconform.judging.trace import every_tensor
from liteconform.model.case import Case
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor
from liteconform.operators.common.sketch import Sketch, Value

NAME = "rescale"
_TOO_LARGE, _AIM = 2.0**14, 2.0**12
"""Half precision ends just under 2**16. The room that is left is for inputs that weren't tried."""
_LARGEST_FACTOR = 14
_INPUTS = 3
_AVERAGING = ("MEAN", "AVERAGE_POOL_2D")
_PROPORTIONAL = (
    *("SUM", "CUMSUM", "REDUCE_MAX", "REDUCE_MIN", "MAX_POOL_2D", *_AVERAGING, "ABS", "NEG", "RELU"),
    *("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "SLICE", "STRIDED_SLICE"),
)
_RULES: dict[str, tuple[tuple[int, ...], float]] = {
    **dict.fromkeys(_PROPORTIONAL, ((0,), 1)),
    **dict.fromkeys(("ADD", "SUB", "MAXIMUM", "MINIMUM"), ((0, 1), 1)),
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"), ((0, 2), 1)),
    **{"SQUARE": ((0,), 2), "SQUARED_DIFFERENCE": ((0, 1), 2), "SQRT": ((0,), 0.5), "RSQRT": ((0,), -0.5)},
    **{"L2_NORMALIZATION": ((0,), 0)},
}
"""The operands that must be scaled alike, and the power of their factor by which the result is then scaled."""
_PRODUCTS = {"MUL": 1, "BATCH_MATMUL": 1, "DIV": -1}
"""Their operands may each have a factor of their own. This is the power of the second one's."""


class _Step(NamedTuple):
    inputs: dict[int, int]
    """By an operand's place: the power of two by which the operator is to be given it."""
    output: int


def rescaling(case: Case, kernel_sets: KernelSets) -> Rewrite:
    """Return the rewrite for the tensors that come near to overflowing on a case's first inputs."""
    graph, steps, held = case.graph, dict[Operator, _Step](), dict[Tensor, int]()
    some = case.only(range(min(len(case.inputs), _INPUTS)))
    peaks = {tensor: max(map(magnitude, runs)) for tensor, runs in every_tensor(some, kernel_sets)}
    for op in graph.operators:
        if step := _step(graph, op, peaks, held):
            steps[op], result = step, op.outputs[0]
            readers = [other for other in graph.operators if result in other.given]
            if peaks[result] > _TOO_LARGE and result not in graph.outputs and all(_rule(graph, r) for r in readers):
                held[result] = step.output

    def edit(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> str:
        sketch = Sketch(editor)
        for op in ops:
            step, result = steps[op], op.outputs[0]
            with editor.replacing(op):
                given = {
                    i: _operand(sketch, graph, op.given[i], n - held.get(op.given[i], 0))
                    for i, n in step.inputs.items()
                }
                made = sketch.again(op, given, sketch.new(result.shape or (), "float32"))
                sketch.store(_times(made, held.get(result, 0) - step.output), result)
        names = ", ".join(dict.fromkeys(op.name for op in ops))
        return f"scaled what goes through {len(ops)} operators ({names}) by powers of two, to fit half precision"

    scales = {tensor.index: 2.0**power for tensor, power in held.items()}
    gives = "one that is smaller by a power of two"
    removes = "tensor too large for half precision"
    return Rewrite(NAME, removes, gives, ("MUL",), Cost.SIZE, lambda _, op: op in steps, edit, scales=scales)


def _rule(graph: Graph, op: Operator) -> tuple[tuple[int, ...], float] | None:
    """Return an operator's row of `_RULES`, or an empty one for a product, or None if no factor passes through it."""
    is_plain = op.options.get("fused_activation_function", "NONE") in ("NONE", "RELU")
    if not (is_plain and op.outputs and op.outputs[0].dtype == "float32" and op.outputs[0] in graph.variable):
        return None
    is_squared = op.name == "POW" and (power := constant(graph, op.inputs[1])) is not None and (power == 2).all()
    if is_squared or (op.name == "MUL" and op.given[0] is op.given[1]):
        return (0,) if is_squared else (0, 1), 2
    return ((), 1) if op.name in _PRODUCTS else _RULES.get(op.name)


def _step(graph: Graph, op: Operator, peaks: dict[Tensor, float], held: dict[Tensor, int]) -> _Step | None:
    """Choose the factors of an operator that would overflow, or that is given a scaled tensor."""
    if not (rule := _rule(graph, op)) or op.outputs[0] not in peaks:
        return None
    (places, power), peak = rule, peaks[op.outputs[0]]
    if op.name in _AVERAGING:  # whose sum may overflow before it is divided
        peak *= math.prod(op.given[0].shape or ()) / max(math.prod(op.outputs[0].shape or ()), 1)
    powers = [held.get(tensor, 0) for tensor in op.given]
    if op.name == "L2_NORMALIZATION":  # which squares its input, and whose result no factor changes
        peak, power = peaks.get(op.given[0], 0) ** 2 * (op.given[0].shape or (1,))[-1], 2
    if peak <= _TOO_LARGE and not any(powers):
        return None
    needed = min(math.floor(math.log2(_AIM / peak)), 0) if peak else 0
    if not places:
        second = _PRODUCTS[op.name] * powers[1]
        first = min(powers[0], needed - second)
        return _Step({0: first, 1: powers[1]}, first + second)
    places = tuple(place for place in places if place < len(op.given))
    common = min(*(powers[place] for place in places), math.floor(needed / power) if power > 0 else 0)
    common -= common % 2 * (abs(power) < 1)  # so that its root is a power of two
    return _Step(dict.fromkeys(range(len(powers)), 0) | dict.fromkeys(places, common), int(common * rule[1]))


def _operand(sketch: Sketch, graph: Graph, tensor: Tensor, power: int) -> Value:
    fixed = constant(graph, tensor) if power else None
    return _times(sketch.of(tensor), power) if fixed is None else sketch.constant(np.ldexp(fixed, power))


def _times(value: Value, power: int) -> Value:
    """Multiply by a power of two, in factors that half precision can hold."""
    part = max(min(power, _LARGEST_FACTOR), -_LARGEST_FACTOR)
    return _times(value * 2.0**part, power - part) if power else value
