"""Ratios of signal to noise, in decibels. Every 20 dB stand for an error that is ten times smaller."""

import numpy as np

from liteconform.judging.baseline import Baseline
from liteconform.judging.units import chosen
from liteconform.model.case import Case
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array

_LEAST, _MOST = -99.0, 120.0


@np.errstate(all="ignore")
def power(values: Array) -> float:
    """Return the mean square, which is infinite if any value isn't finite."""
    return float(np.nan_to_num(np.mean(np.square(values, dtype=np.float64)), nan=np.inf, posinf=np.inf))


@np.errstate(all="ignore")
def decibels(signal: Array, noise: float) -> float | None:
    """Return the ratio of a tensor's variance to the power of some noise. A constant tensor has no signal to lose."""
    variance = power(signal - signal.mean(dtype=np.float64)) if signal.size else 0
    if not 0 < variance < np.inf:
        return None
    return round(float(np.clip(10 * np.log10(np.divide(variance, noise)), _LEAST, _MOST)), 1)


@np.errstate(all="ignore")
def ratio(right: Array, other: Array) -> float | None:
    return decibels(right, power(other - right)) if right.shape == other.shape else None


def flat(tensor: Tensor, runs: list[Array]) -> Array:
    """Return a tensor's real values on all the inputs, in one row."""
    return np.concatenate([np.ravel(tensor.real(each)).astype(np.float32) for each in runs])


def is_real(tensor: Tensor) -> bool:
    return "float" in tensor.dtype or bool(tensor.steps)


def ends_of(case: Case) -> list[Tensor]:
    """Return the outputs, or where detections are chosen inside the model, the tensors that they are chosen from."""
    later, graph = chosen(case.graph), case.graph
    return [t for t in Baseline(case, {}).ends if is_real(t) and t in graph.variable and t not in later]
