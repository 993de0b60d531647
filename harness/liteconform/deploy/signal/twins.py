"""Matches the tensors of a quantised model with those of the float model that it was made from.

Quantisers rename tensors, add operators and fold others away. So each operator is computed on the float model's
tensors, and its twin is the nearest of those that the same operator makes from them there, or else the nearest of all.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from liteconform.deploy.signal.ratios import power
from liteconform.errors import InputError, UndecidedError
from liteconform.judging.reference import KernelSets, with_constants
from liteconform.judging.units import Unit, units
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor, Unrounded
from liteconform.numerics.arrays import Array
from liteconform.operators.common.entry import NO_ANSWER, Call

_CONVERTING = ("QUANTIZE", "DEQUANTIZE")
_FOLDED = ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "MINIMUM", "MAXIMUM")
"""A quantiser may leave the work of these to the range of the tensor before them."""
_ALIKE = 0.25
"""The most noise, as a share of its power, with which a tensor elsewhere in the graph is taken for the twin."""


class Twin(NamedTuple):
    unit: Unit
    tensor: Tensor
    """An output of the unit, in the quantised model."""
    original: Tensor | None
    """The same in the float model, if that has it."""
    computed: Array | None
    """What the operator makes of the float model's inputs with its own weights, within its range but not rounded."""


def twins(quantised: Graph, floating: Graph, values: Mapping[Tensor, Array], kernel_sets: KernelSets) -> Iterator[Twin]:
    """Yield one for each output of each operator. `values` are the float model's tensors on one input."""
    readers: dict[Tensor, list[Operator]] = defaultdict(list)
    for op in floating.operators:
        for tensor in op.given:
            readers[tensor].append(op)

    def in_float(tensor: Tensor) -> Tensor:
        """A float model may take integers, and convert them first."""
        converted = [op.outputs[0] for op in readers[tensor] if tensor.steps and op.name in _CONVERTING]
        return in_float(converted[0]) if converted else tensor

    found = dict(zip(quantised.inputs, map(in_float, floating.inputs), strict=True))
    fed = {ours: values[theirs] for ours, theirs in found.items()}
    for unit in (each for each in units(quantised) if not each.leads and each.can_be_exposed):
        ops = dict.fromkeys(
            op for t in unit.inputs if t in found for op in readers[found[t]] if op.name == unit.op.name
        )
        results = _computed(unit, fed, kernel_sets)
        for place, (tensor, result) in enumerate(zip(unit.outputs, results, strict=True)):
            near = [
                op.outputs[place] for op in ops if len(op.outputs) == len(unit.outputs) and op.outputs[place] in values
            ]
            near += (after.outputs[0] for each in [*near] for after in readers[each] if after.name in _FOLDED)
            twin = found.get(unit.inputs[0]) if unit.op.name in _CONVERTING else _nearest(tensor, result, near, values)
            if twin:
                found[tensor], fed[tensor] = (
                    twin,
                    values[twin].reshape((values[twin] if result is None else result).shape),
                )
            elif result is not None:
                fed[tensor] = result
            yield Twin(unit, tensor, twin, result)


def within_range(tensor: Tensor, real: Array) -> Array:
    """Return real values, clipped to the range that a tensor can hold."""
    if not tensor.steps:
        return real
    return np.asarray(tensor.steps.real(tensor.steps.steps(real).clip(*tensor.dtype.limits)))


@np.errstate(all="ignore")
def _computed(unit: Unit, fed: Mapping[Tensor, Array], kernel_sets: KernelSets) -> list[Array | None]:
    nothing: list[Array | None] = [None] * len(unit.outputs)
    if not unit.entry or unit.remembers or not all(tensor in fed for tensor in unit.inputs):
        return nothing
    # The inputs aren't rounded or clipped, or an operator would be blamed for the range of the one before it.
    given = {t.index: t.steps.steps(fed[t]).view(Unrounded) if t.steps else fed[t] for t in unit.inputs}
    try:
        legal = unit.entry.legal(Call(unit.graph, unit.op, with_constants(unit, given, kernel_sets)))
    except (*NO_ANSWER, InputError, UndecidedError):
        return nothing
    steps = (each.value if each.unrounded is None else each.unrounded for each in legal)
    return [t.steps.real(each) if t.steps else each for t, each in zip(unit.outputs, steps, strict=True)]


@np.errstate(all="ignore")
def _nearest(tensor: Tensor, result: Array | None, near: list[Tensor], values: Mapping[Tensor, Array]) -> Tensor | None:
    if result is None:
        return next((each for each in near if each.shape == tensor.shape), None)

    def gap(other: Tensor) -> tuple[float, float, bool]:
        """Those that are as near once they are clipped differ by an activation."""
        real = values[other].reshape(result.shape).astype(np.float64)
        return (
            float(f"{power(within_range(tensor, real) - result):.2g}"),
            power(real - result),
            other.name != tensor.name,
        )

    if near := [each for each in near if values[each].size == result.size]:
        return near[0] if len(near) == 1 else min(near, key=gap)
    best = min((each for each, value in values.items() if value.size == result.size), key=gap, default=None)
    return best if best and gap(best)[0] <= _ALIKE * power(result) else None
