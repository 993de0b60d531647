"""Tells whether a check could have failed on its inputs, and adds livelier inputs where it couldn't."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from liteconform.errors import InputError
from liteconform.judging.distance import is_flat
from liteconform.judging.made_up import data_inputs, further_runs, made_up_inputs, other_whole_numbers
from liteconform.judging.reference import KernelSets, quick_run
from liteconform.judging.trace import counted
from liteconform.judging.units import after, landmarks, units
from liteconform.model.case import Case
from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor, Values

_FLAT = "its whole numbers or booleans hardly varied"
_FILLING = "a model with state must be run until it has read all of that"


def dull_outputs(graph: Graph, runs: Sequence[Values]) -> list[Tensor]:
    """Return the outputs that a dead model could have given too. `runs` hold right values of the model's landmarks."""
    outputs = [tensor for tensor in graph.outputs if tensor in graph.variable]
    dull = {tensor for tensor in outputs if _is_dull(graph, tensor, runs)}
    # Detections are lively together: one class throughout is no sign of death, and a padded list is no sign of life.
    for unit in (unit for unit in units(graph) if unit.selects):
        later = after(graph, [unit]).intersection(outputs)
        if not any(np.any(counted(graph, unit.outputs[0], values)) for values in runs):
            return [tensor for tensor in outputs if tensor in dull | later]
        dull -= later if later - dull else set()
    return [tensor for tensor in outputs if tensor in dull]


def repeated_slots(case: Case) -> list[Tensor]:
    """Return the inputs whose batch holds the same thing in every slot, on every run."""
    runs = [*map(case.values, range(len(case.inputs)))]
    batched = (t for t in data_inputs(case.graph) if len(t.shape or ()) > 1 and (t.shape or ())[0] > 1)
    filled = (t for t in batched if not all(is_flat(values[t.index]) for values in runs))
    return [t for t in filled if all((values[t.index] == values[t.index][:1]).all() for values in runs)]


def livelier(case: Case, kernel_sets: KernelSets) -> tuple[Case, list[str]]:
    """Return a case with made-up inputs after its own, where those leave something unseen, and the reason for each."""
    graph, reasons = case.graph, list[str]()
    for make, reason in ((partial(other_whole_numbers, kernel_sets=kernel_sets), _FLAT), (further_runs, _FILLING)):
        if added := make(case):
            case, reasons = replace(case, inputs=(*case.inputs, *added)), reasons + [reason] * len(added)
    runs = quick_run(case, landmarks(graph), kernel_sets)
    for arrays in made_up_inputs(case):
        if not (before := _gaps(case, runs)):
            break
        try:
            more = quick_run(replace(case, inputs=(arrays,)), landmarks(graph), kernel_sets)
        except InputError:  # it is no input that the model takes
            continue
        extended = replace(case, inputs=(*case.inputs, arrays))
        is_finite = all(
            np.isfinite(np.where(counted(graph, t, more[0]), more[0][t.index], 0)).all() for t in graph.outputs
        )
        after_it = _gaps(extended, [*runs, *more])
        if is_finite and (closed := [gap for gap in before if gap not in after_it]):
            case, runs = extended, [*runs, *more]
            reasons.append(closed[0])
    return case, reasons


def _gaps(case: Case, runs: Sequence[Values]) -> list[str]:
    """Return what these inputs leave unseen, in words."""
    blank = (t for t in data_inputs(case.graph) if all(is_flat(values[t.index]) for values in runs))
    return [
        *(f"every slot of {tensor.label} was the same" for tensor in repeated_slots(case)),
        *(f"{tensor.label} held one value throughout" for tensor in blank),
        *(f"a dead model would have given the same {tensor.label}" for tensor in dull_outputs(case.graph, runs)),
    ]


def _is_dull(graph: Graph, tensor: Tensor, runs: Sequence[Values]) -> bool:
    valid = [
        values[tensor.index][np.broadcast_to(counted(graph, tensor, values), values[tensor.index].shape)]
        for values in runs
    ]
    stored = np.concatenate(valid)
    finite = np.isfinite(stored)
    reals = np.concatenate([tensor.real(values[tensor.index]).ravel() for values in runs])
    if not (stored[finite].any() and reals.any()):
        return True
    is_data = bool(tensor.steps) or stored.dtype.kind == "f"
    return is_data and max(map(len, valid)) > 1 and is_flat(stored[finite])
