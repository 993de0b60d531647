"""Measures what quantising cost each layer of a model, against the float model, and names the layers to blame."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from liteconform.deploy.signal.ratios import decibels, ends_of, flat, is_real, power, ratio
from liteconform.deploy.signal.twins import Twin, twins, within_range
from liteconform.errors import InputError
from liteconform.inputs import sizes
from liteconform.judging.baseline import on_litert
from liteconform.judging.reference import KernelSets, constant, is_foldable
from liteconform.judging.trace import every_tensor
from liteconform.judging.units import chosen
from liteconform.model.case import Case
from liteconform.model.cut import cut
from liteconform.model.graph import Graph
from liteconform.model.tensors import Arrays, Tensor, by_index
from liteconform.numerics.arrays import Array
from liteconform.results import Layer, Signal, Suspect
from liteconform.support import activity

_MOST_INPUTS, _MOST_VALUES = 4, 1 << 27
"""Inputs are measured together, as long as all the float model's tensors on them have no more values than this."""
_TRIED, _NAMED = 8, 3
_CLEAN, _NOISY, _HARMFUL, _HARMLESS = 30.0, 20.0, 25.0, 40.0
"""In decibels. The first two are of a layer's own ratio, and the others of the ratio that it leaves at the outputs."""
_FIXED_RANGE = ("LOGISTIC", "TANH")
"""Their range isn't calibrated, and their rounding is small beside the 0 to 1 that it is read against."""
_WASTED = 4
_CURABLE = ("clipped", "wasted")
_MISCALIBRATED = 15.0
"""In decibels: the lead of a layer whose range doesn't fit, since calibrating again cures that at no cost."""


class _Noise(NamedTuple):
    twin: Twin
    own: float
    cause: Literal["clipped", "wasted", "weights", "steps"]
    detail: str


class _RealInputs(Sequence[Arrays]):
    """A quantised model's inputs as the float model takes them. Each is made when it is asked for."""

    def __init__(self, case: Case, graph: Graph) -> None:
        self._case, self._graph = case, graph

    def __len__(self) -> int:
        return len(self._case.inputs)

    def __getitem__(self, index: Any) -> Any:
        values = self._case.values(index)
        ports = zip(self._graph.input_keys, self._graph.inputs, self._case.graph.inputs, strict=True)
        return {key: theirs.stored(ours.real(values[ours.index])) for key, theirs, ours in ports}


def float_case(case: Case, name: str, graph: Graph) -> Case:
    """Return the float model on the real numbers that the quantised one is given."""
    pairs = zip(graph.inputs, case.graph.inputs, strict=False)
    if shapes := {a: b.shape for a, b in pairs if b.shape and a.shape != b.shape and a.takes(b.shape)}:
        graph = sizes.resized(graph, shapes)
    theirs, ours = ([[*(tensor.shape or ())] for tensor in each.inputs] for each in (graph, case.graph))
    if theirs != ours:
        raise InputError(f"it takes {theirs} and {case.id} takes {ours}, so it isn't that model's float original")
    if sum(bool(tensor.steps) for tensor in graph.variable) > len(graph.variable) / 2:
        raise InputError("it is quantised too. Check the quantised model, and give the float one to --against")
    return replace(case, id=name).with_model(graph, _RealInputs(case, graph))


def against_float(case: Case, floating: Case, kernel_sets: KernelSets) -> Signal:
    """Measure each layer on the first few inputs, with both models on LiteRT."""
    size = sum(math.prod(tensor.shape or ()) for tensor in floating.graph.variable)
    indices = range(max(min(len(case.inputs), _MOST_INPUTS, _MOST_VALUES // max(size, 1)), 1))
    case, floating = case.only(indices), floating.only(indices)
    activity.doing("Comparing each layer with the float model's")
    rights = dict(every_tensor(floating, kernel_sets))
    first = {tensor: runs[0] for tensor, runs in rights.items()}
    found = {
        twin.tensor: twin for twin in twins(case.graph, floating.graph, first, kernel_sets) if is_real(twin.tensor)
    }
    _require_related([*found.values()], first)
    later, built_up, noises = chosen(case.graph), dict[Tensor, float | None](), dict[Tensor, _Noise]()
    for tensor, runs in every_tensor(case, kernel_sets):
        if (twin := found.get(tensor)) and twin.original:
            right = flat(twin.original, rights[twin.original])
            built_up[tensor] = None if tensor in later else ratio(right, flat(tensor, runs))
            noises |= (
                {tensor: noise} if (noise := _own_noise(twin, right, first[twin.original], floating.graph)) else {}
            )
    layers = (
        Layer(twin.unit.op.index, twin.unit.op.name, built_up.get(t), noises[t].own if t in noises else None)
        for t, twin in found.items()
    )
    noisy = (each for each in noises.values() if each.own < _CLEAN and each.twin.unit.op.name not in _FIXED_RANGE)
    worst = sorted(noisy, key=lambda each: each.own)[:_TRIED]
    suspects = [_suspect(each, floating.only([0]), first, kernel_sets) for each in worst]
    return Signal(
        against="float",
        layers=tuple(layers),
        outputs=min((each for tensor in ends_of(case) if (each := built_up.get(tensor)) is not None), default=None),
        suspects=tuple(sorted(filter(_matters, suspects), key=_harm)[:_NAMED]),
        unmatched=sum(twin.original is None for twin in found.values()),
    )


def _matters(suspect: Suspect) -> bool:
    """Tell whether a layer's noise harms the outputs, or is great and either reaches them or has an easy cure."""
    effect = suspect.own if suspect.effect is None else suspect.effect
    return effect < _HARMFUL or (suspect.own < _NOISY and (effect < _HARMLESS or suspect.cause in _CURABLE))


def _harm(suspect: Suspect) -> float:
    """Rank a layer by how noisy it is and by how much of that reaches the outputs, since either alone misleads."""
    lead = _MISCALIBRATED * (suspect.cause in _CURABLE)
    return max(suspect.own, 0) + (suspect.own if suspect.effect is None else suspect.effect) - lead


def _require_related(found: Sequence[Twin], values: Mapping[Tensor, Array]) -> None:
    """Turn down a float model with other layers or other weights, whose differences aren't the quantiser's doing."""

    def is_alike(twin: Twin) -> bool:
        if not twin.original or twin.computed is None:
            return bool(twin.original)
        right = within_range(twin.tensor, values[twin.original].reshape(twin.computed.shape))
        return power(twin.computed - right) <= power(right) / 4

    weighted = [
        twin
        for twin in found
        if len(twin.unit.inputs) < len(twin.unit.op.given) and twin.unit.entry and not twin.unit.entry.exact
    ] or found
    if (count := sum(map(is_alike, weighted))) < len(weighted) / 2:
        raise InputError(f"it isn't this model's float original, since only {count} of {len(weighted)} layers match")


@np.errstate(all="ignore")
def _own_noise(twin: Twin, right: Array, first: Array, floating: Graph) -> _Noise | None:
    """Split what an operator adds into clipping, rounding and its weights' error. The last is of the `first` input."""
    tensor, unit = twin.tensor, twin.unit
    moves = bool(unit.entry and unit.entry.exact) and all(t.steps == tensor.steps for t in unit.inputs if is_real(t))
    if moves or unit.op.name == "DEQUANTIZE" or not right.size:
        return None
    is_plain = tensor.steps and not tensor.steps.per_channel
    held = within_range(tensor, right) if is_plain else right
    clipped, rounded = power(held - right), power(tensor.real(tensor.stored(right)) - held) if is_plain else 0
    weights = 0.0
    if twin.computed is not None and len(unit.inputs) < len(unit.op.given) and not unit.selects:
        weights = power(twin.computed - within_range(tensor, first.reshape(twin.computed.shape)))
    if (own := decibels(right, clipped + rounded + weights)) is None:
        return None
    if weights >= max(clipped, rounded):
        if unit.entry and unit.entry.exact:
            return _Noise(twin, own, "steps", "it copies its input's integers, but its output has another scale")
        return _Noise(twin, own, "weights", _on_weights(twin, floating))
    low, high = tensor.real(np.array(tensor.dtype.limits, tensor.dtype))
    span, seen = f"its range, {low:.3g} to {high:.3g},", f"{right.min():.3g} to {right.max():.3g}"
    if clipped >= rounded:
        share = np.mean(np.abs(held - right) > (high - low) / 255)
        return _Noise(
            twin, own, "clipped", f"{span} is too narrow: {share:.1%} of its values, which span {seen}, are clipped"
        )
    most = np.quantile(right, (0.001, 0.999))
    if high - low < _WASTED * np.ptp([0, *most]):
        return _Noise(twin, own, "steps", f"{span} fits its values, but most of them are only a few steps large")
    waste = "on outliers" if high - low < 2 * np.ptp(right) else "on values that these inputs never reach"
    return _Noise(
        twin, own, "wasted", f"{span} is wasted {waste}: 99.8% of its values lie from {most[0]:.3g} to {most[1]:.3g}"
    )


def _on_weights(twin: Twin, floating: Graph) -> str:
    graph = twin.unit.graph
    given = (t for t in twin.unit.op.given if t not in graph.variable)
    stored = (maker.given[0] if (maker := graph.producer(t)) and maker.given else t for t in given)
    if not (weights := next((t for t in stored if t.steps), None)) or not weights.steps:
        return "its constants differ from the float model's"
    op = floating.producer(twin.original) if twin.original else None
    theirs = [t for t in (op.given if op else ()) if t.shape == weights.shape and is_foldable(floating, t)]
    gaps = (np.abs(t.real(constant(floating, t)) - weights.real(weights.constant())).max() for t in theirs)
    if min(gaps, default=0) > 2 * max(weights.steps.scales):
        return "its weights differ from the float model's by more than rounding, so they were clipped or changed"
    return f"its {weights.dtype} weights are too coarse" + ", with one scale for all channels" * (
        not weights.steps.per_channel
    )


def _suspect(noise: _Noise, floating: Case, values: Mapping[Tensor, Array], kernel_sets: KernelSets) -> Suspect:
    """Run the rest of the float model from this layer's result, to see how much of its noise reaches the outputs."""
    twin, graph = noise.twin, floating.graph
    original, effect = twin.original, None
    assert original
    ends = [tensor for tensor in ends_of(floating) if tensor is not original]
    if ends and original not in (*graph.inputs, *chosen(graph), *ends_of(floating)):
        result = values[original] if twin.computed is None else twin.computed.reshape(values[original].shape)
        noisy = twin.tensor.real(twin.tensor.stored(result)).astype(values[original].dtype)
        given = [*graph.inputs, original]
        rest = cut(graph, given, ends, by_index(given, [values[tensor] for tensor in given]))
        (outputs,) = on_litert(floating.part(rest, [[*floating.values(0).values(), noisy]]), kernel_sets)
        ratios = (ratio(flat(t, [values[t]]), flat(t, [each])) for t, each in zip(ends, outputs, strict=True))
        effect = min((each for each in ratios if each is not None), default=None)
    op = graph.producer(original) or twin.unit.op
    if twin.unit.op.name == "QUANTIZE":  # which is there to give a join's parts one range, so the join must be float
        op = next((each for each in graph.operators if each.name == "CONCATENATION" and original in each.given), op)
    return Suspect(
        index=twin.unit.op.index,
        operator=twin.unit.op.name,
        tensor=twin.tensor.label,
        cause=noise.cause,
        detail=noise.detail,
        own=noise.own,
        effect=effect,
        regex=f"^{re.escape(op.outputs[0].name)};" * bool(op.outputs[0].name),
    )
