"""Finds the operator at which a runtime loses most of a model's signal to half precision or bfloat16."""

from liteconform.deploy.signal.ratios import ends_of, flat, is_real, ratio
from liteconform.judging.reference import KernelSets, Probe, ending_in, quick_run
from liteconform.judging.trace import slices
from liteconform.judging.units import Unit, chosen, units
from liteconform.model.case import Case
from liteconform.model.tensors import Tensor
from liteconform.results import Layer, Signal, Suspect

_CLEAN = 60.0
"""In decibels: what is left of a tensor that was only rounded to half precision."""
_LOST = 20.0
"""Under this, the error is over a tenth of the signal."""


def in_reduced_precision(case: Case, probe: Probe, kernel_sets: KernelSets) -> Signal | None:
    """Compare each tensor on a runtime with LiteRT's in single precision. None if the runtime won't give them."""
    later, kept = chosen(case.graph), dict[Tensor, float]()
    every = [u for u in units(case.graph) if u.can_be_exposed and u.outputs[0] not in later and is_real(u.outputs[0])]
    for part in slices(every):
        wanted = [unit.outputs[0] for unit in part]
        outcome, rights = probe(ending_in(case, wanted)), quick_run(case, wanted, kernel_sets)
        if outcome.failure or any(len(arrays) != len(wanted) for arrays in outcome.outputs):
            return None
        for tensor, given in zip(wanted, zip(*outcome.outputs, strict=True), strict=True):
            found = ratio(flat(tensor, [values[tensor.index] for values in rights]), flat(tensor, [*given]))
            kept |= {} if found is None else {tensor: found}
    ends = [tensor for tensor in ends_of(case) if tensor in kept]
    if not ends:
        return None
    worst = min(ends, key=kept.__getitem__)
    layers = tuple(Layer(unit.op.index, unit.op.name, kept.get(unit.outputs[0]), None) for unit in every)
    return Signal(against="single", layers=layers, outputs=kept[worst], suspects=(_loser(every, kept, worst),))


def _loser(every: list[Unit], kept: dict[Tensor, float], end: Tensor) -> Suspect:
    """Follow the noisiest tensors back from an output. Name the first at which the signal is lost, or it falls most."""
    makers, path = {unit.outputs[0]: unit for unit in every}, list[tuple[Unit, float]]()
    tensor: Tensor | None = end
    while tensor:
        unit = makers[tensor]
        tensor = min((t for t in unit.inputs if t in kept), key=kept.__getitem__, default=None)
        path.append((unit, min(kept[tensor], _CLEAN) if tensor else _CLEAN))
    lost = [(unit, given) for unit, given in path if kept[unit.outputs[0]] < _LOST <= given and kept[end] < _LOST]
    unit, given = lost[-1] if lost else max(path, key=lambda step: step[1] - kept[step[0].outputs[0]])
    made = unit.outputs[0]
    detail = f"the ratio falls from {given:.0f} to {kept[made]:.0f} dB"
    return Suspect(
        index=unit.op.index, operator=unit.op.name, tensor=made.label, cause="precision", detail=detail, own=kept[made]
    )
