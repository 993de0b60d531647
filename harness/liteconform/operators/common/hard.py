"""Hard inputs for any operator of a user's model: the whole range of its data, its two ends, and ties."""

import numpy as np

from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor, Values
from liteconform.numerics.arrays import Array

_LEVELS = (0, 5, 2)
"""For each input, how many different values it holds, or 0 for any number."""


def stressed(graph: Graph, op: Operator, calm: Values) -> list[Values]:
    """Return other values for the operator's floats and quantised inputs. Sizes and indices stay as they are."""
    random = np.random.RandomState(0)
    numbers = (t for t in op.given if t in graph.variable and (t.steps or t.dtype.startswith("float")))
    data = [tensor for tensor in numbers if calm[tensor.index].size > 1]
    return [{t.index: _drawn(graph, t, calm[t.index], levels, random) for t in data} for levels in _LEVELS if data]


def _drawn(graph: Graph, tensor: Tensor, calm: Array, levels: int, random: np.random.RandomState) -> Array:
    shares = random.randint(levels, size=calm.shape) / (levels - 1) if levels else random.uniform(size=calm.shape)
    if tensor.steps:
        ends = np.iinfo(tensor.dtype)
        return np.asarray(np.rint(ends.min + shares * (ends.max - ends.min)), tensor.dtype)
    finite = calm[np.isfinite(calm)]
    high = float(np.abs(finite).max(initial=0)) or 1.0
    # What the model has computed and is never negative here, such as a probability, is taken to be never negative.
    low = 0 if tensor not in graph.inputs and (finite >= 0).all() else -high
    return np.asarray(low + shares * (high - low), tensor.dtype)
