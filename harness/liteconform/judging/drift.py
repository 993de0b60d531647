"""How far a tensor may lie from LiteRT's. No fixed tolerance fits a quantised network, so its own spread does."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array
from liteconform.results import Drift

MARGIN = 3.0
"""Times the widest spread among LiteRT's kernel sets on the same input. A floor is added, since they may all agree."""
_FLOAT_FLOOR = 1e-4
"""Of the tensor's largest magnitude."""
_FLOOR_STEPS = 4.0
_RMS_SHARE = 0.25
"""The floor for the root mean square, as a share of that for the largest difference."""
_PASS_THROUGH = {"DEQUANTIZE": 1.0, "QUANTIZE": 1.0, "RESHAPE": 1.0, "CONCATENATION": 1.0, "LOGISTIC": 0.25}
"""Operators that hand their input's rounding on, and their steepest slope."""
_HUGE = float(np.finfo(np.float32).max)


class Distance(NamedTuple):
    max: float
    rms: float


def allowance(graph: Graph, tensor: Tensor, baselines: Sequence[Array]) -> Distance:
    reals = [tensor.real(value) for value in baselines]
    spreads = [_distance(a, b) for a, b in combinations(reals, 2)] or [Distance(0, 0)]
    floor = max(_FLOOR_STEPS * _step(graph, tensor), _FLOAT_FLOOR * magnitude(reals[0]) * (reals[0].dtype.kind == "f"))
    return Distance(
        MARGIN * max(spread.max for spread in spreads) + floor,
        MARGIN * max(spread.rms for spread in spreads) + floor * _RMS_SHARE,
    )


def measure(graph: Graph, tensor: Tensor, actual: Array, baselines: Sequence[Array]) -> list[Drift]:
    """The distance to the nearest kernel set, by both measures."""
    distances = [_distance(tensor.real(actual), tensor.real(value)) for value in baselines]
    allowed = allowance(graph, tensor, baselines)
    return [
        Drift(tensor.label, "max", min(distance.max for distance in distances), allowed.max),
        Drift(tensor.label, "rms", min(distance.rms for distance in distances), allowed.rms),
    ]


def magnitude(values: Array) -> float:
    """The largest that is finite."""
    return float(np.abs(np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)).max(initial=0))


def share(drift: Drift) -> float:
    """How much of its allowance a drift uses up."""
    return drift.value / drift.allowance if drift.allowance else np.inf if drift.value else 0.0


@np.errstate(all="ignore")
def _distance(a: Array, b: Array) -> Distance:
    a, b = a.astype(np.float64), b.astype(np.float64)
    same = (a == b) | (np.isnan(a) & np.isnan(b))
    gaps = np.where(same, 0, np.nan_to_num(np.abs(a - b), nan=_HUGE, posinf=_HUGE))
    return Distance(float(gaps.max(initial=0)), float(np.sqrt(np.square(gaps).sum() / max(gaps.size, 1))))


def _step(graph: Graph, tensor: Tensor) -> float:
    """The coarsest quantisation step that shows in a tensor."""
    own = max(tensor.steps.scales) if tensor.steps else 0.0
    op = graph.producer(tensor)
    if op is None or op.name not in _PASS_THROUGH:
        return own
    return max(own, *(_PASS_THROUGH[op.name] * _step(graph, source) for source in op.inputs if source))
