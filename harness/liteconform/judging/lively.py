"""Tells whether a check could have failed on its inputs, and makes up livelier inputs where it couldn't."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from liteconform.errors import InputError
from liteconform.judging.distance import is_flat, magnitude
from liteconform.judging.reference import KernelSets, quick_run
from liteconform.judging.trace import counted
from liteconform.judging.units import after, has_state, landmarks, units
from liteconform.model.case import Case
from liteconform.model.graph import Graph
from liteconform.model.tensors import Arrays, Tensor, Values
from liteconform.numerics.arrays import Array

_PATCHES = 4
"""Along each axis of a patchy input."""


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
    batched = (t for t in _data(case.graph) if len(t.shape or ()) > 1 and (t.shape or ())[0] > 1)
    filled = (t for t in batched if not all(is_flat(values[t.index]) for values in runs))
    return [t for t in filled if all((values[t.index] == values[t.index][:1]).all() for values in runs)]


def livelier(case: Case, kernel_sets: KernelSets) -> tuple[Case, list[str]]:
    """Return a case with made-up inputs after its own, where those leave something unseen, and the reason for each."""
    graph, reasons = case.graph, list[str]()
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


def stirred(case: Case) -> Arrays:
    """Return the first input, shifted along its inner axes by another amount in each slot of its batch."""

    def stir(value: Array) -> Array:
        if value.ndim < 2:
            return np.flip(value).copy()
        return np.stack([np.roll(np.flip(slot), place * (slot.size // 3 + 1)) for place, slot in enumerate(value)])

    data, values = _data(case.graph), case.values(0)
    pairs = zip(case.graph.input_keys, case.graph.inputs, strict=True)
    return {key: stir(values[t.index]) if t in data else values[t.index] for key, t in pairs}


def _gaps(case: Case, runs: Sequence[Values]) -> list[str]:
    """Return what these inputs leave unseen, in words."""
    blank = (t for t in _data(case.graph) if all(is_flat(values[t.index]) for values in runs))
    return [
        *(["a model with state must be run more than once"] if has_state(case.graph) and len(runs) == 1 else []),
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


def _data(graph: Graph) -> list[Tensor]:
    """Return the inputs that may hold any numbers, as opposed to sizes, indices and single settings."""
    numbers = (t for t in graph.inputs if t.dtype in ("float16", "float32", "float64", "int8", "uint8", "int16"))
    return [tensor for tensor in numbers if np.prod(tensor.shape or (), dtype=int) > 1]


def made_up_inputs(case: Case) -> Iterator[Arrays]:
    """Yield made-up inputs, from the nearest to the user's own to the wildest."""
    yield stirred(case)
    random, data, values = np.random.RandomState(0), _data(case.graph), case.values(0)
    for is_patchy, reach in (False, 0), (True, 0), (False, 1), (True, 1), (False, 1 / 16), (True, 4), (False, 16):
        drawn = {t.index: _noise(values[t.index], random, is_patchy, reach) for t in data}
        yield dict(zip(case.graph.input_keys, (values | drawn).values(), strict=True))


def _noise(example: Array, random: np.random.RandomState, is_patchy: bool, reach: float) -> Array:
    """Return noise in the example's own range or, with a `reach`, that many times as wide on both sides of zero."""
    if example.dtype.kind != "f":
        low, high = np.iinfo(example.dtype).min, np.iinfo(example.dtype).max
    elif reach:
        low, high = np.array([-reach, reach]) * max(magnitude(example), 1)
    else:
        low, high = (0, 1) if is_flat(example) else (np.nan_to_num(example).min(), np.nan_to_num(example).max())
    if not is_patchy:
        return np.asarray(random.uniform(low, high, example.shape), example.dtype)
    patches = random.choice([low, high], [min(size, _PATCHES) for size in example.shape])
    places = (np.arange(size) * min(size, _PATCHES) // size for size in example.shape)
    return np.asarray(patches[np.ix_(*places)], example.dtype)
