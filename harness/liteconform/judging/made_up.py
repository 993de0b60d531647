"""Makes up inputs for a model, from those that it was given."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from liteconform.errors import InputError
from liteconform.judging.distance import is_flat, magnitude
from liteconform.judging.reference import KernelSets, reference_run, runs_on_litert
from liteconform.judging.units import units
from liteconform.model.case import Case
from liteconform.model.graph import Graph
from liteconform.model.tensors import Arrays, Tensor
from liteconform.numerics.arrays import Array

_PATCHES = 4
"""Along each axis of a patchy input."""
_MOST_RUNS = 128
_WHOLE_RANGES = ((1, 100), (1, 10), (0, 4), (0, 2))


def data_inputs(graph: Graph) -> list[Tensor]:
    """Return the inputs that may hold any numbers, as opposed to sizes, indices and single settings."""
    numbers = (t for t in graph.inputs if t.dtype in ("float16", "float32", "float64", "int8", "uint8", "int16"))
    return [tensor for tensor in numbers if np.prod(tensor.shape or (), dtype=int) > 1]


def stirred(case: Case) -> Arrays:
    """Return the first input, shifted along its inner axes by another amount in each slot of its batch."""

    def stir(value: Array) -> Array:
        if value.ndim < 2:
            return np.flip(value).copy()
        return np.stack([np.roll(np.flip(slot), place * (slot.size // 3 + 1)) for place, slot in enumerate(value)])

    data, values = data_inputs(case.graph), case.values(0)
    pairs = zip(case.graph.input_keys, case.graph.inputs, strict=True)
    return {key: stir(values[t.index]) if t in data else values[t.index] for key, t in pairs}


def made_up_inputs(case: Case) -> Iterator[Arrays]:
    """Yield made-up inputs, from the nearest to the user's own to the wildest."""
    yield stirred(case)
    random, data, values = np.random.RandomState(0), data_inputs(case.graph), case.values(0)
    for is_patchy, reach in (False, 0), (True, 0), (False, 1), (True, 1), (False, 1 / 16), (True, 4), (False, 16):
        drawn = {t.index: _noise(values[t.index], random, is_patchy, reach) for t in data}
        yield dict(zip(case.graph.input_keys, (values | drawn).values(), strict=True))


def runs_needed(graph: Graph) -> int:
    """Return how many runs it takes for a model to read all its state, up to a limit."""
    depths = (unit.entry.depth(unit.op) for unit in units(graph) if unit.entry)
    return min(max([1, *depths]) + 1, _MOST_RUNS) if graph.has_state else 1


def further_runs(case: Case) -> list[Arrays]:
    """Return inputs that fill the state of a model that has too few."""
    random, data, values = np.random.RandomState(1), data_inputs(case.graph), case.values(0)
    drawn = (
        {t.index: _noise(values[t.index], random, is_patchy=bool(run % 2), reach=0) for t in data}
        for run in range(len(case.inputs), runs_needed(case.graph))
    )
    return [dict(zip(case.graph.input_keys, (values | each).values(), strict=True)) for each in drawn]


def other_whole_numbers(case: Case, kernel_sets: KernelSets) -> list[Arrays]:
    """Return an input with the widest range of whole numbers that the model takes, if its own hardly vary.

    They may be indices or divisors, so the references must have an answer. Those that may be sizes are left alone.
    """
    graph, runs, random = case.graph, [*map(case.values, range(len(case.inputs)))], np.random.RandomState(0)
    wholes = (t for t in graph.inputs if t.dtype in ("int32", "int64", "uint32") and not graph.sized_by_values)
    plain = [*wholes, *(t for t in graph.inputs if t.dtype == "bool")]
    if not (dull := [t for t in plain if all(is_flat(values[t.index]) for values in runs)]):
        return []
    for low, high in _WHOLE_RANGES:
        drawn = {t.index: _wholes(runs[0][t.index], low, high, random) for t in dull}
        arrays = dict(zip(graph.input_keys, (runs[0] | drawn).values(), strict=True))
        with contextlib.suppress(InputError):
            (values,) = reference_run(replace(case, inputs=(arrays,)), graph.outputs, kernel_sets)
            if all(np.isfinite(values[tensor.index]).all() for tensor in graph.outputs):
                return [arrays] if runs_on_litert(replace(case, inputs=(arrays,)), kernel_sets) else []
    return []


def _wholes(example: Array, low: int, high: int, random: np.random.RandomState) -> Array:
    if example.dtype == bool:  # a few are turned, so that ALL and ANY give both answers
        return np.asarray(example ^ (random.uniform(size=example.shape) < 2 / example.size**0.5))
    return np.asarray(random.randint(low, high, example.shape), example.dtype)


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
