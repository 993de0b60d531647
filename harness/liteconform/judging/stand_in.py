"""Judges an operator that has no reference of ours against LiteRT's kernels, which can't vouch for themselves."""

import math
from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from liteconform.judging.distance import distance, magnitude, zoom
from liteconform.model.tensors import Tensor, form_problems
from liteconform.numerics.arrays import Array
from liteconform.numerics.precision import precision_in_use
from liteconform.results import Judgement, Problem, Verdict

CANNOT_VOUCH = "it has no reference, and LiteRT's kernels can't vouch for themselves"
_FLOAT_ROUNDING, _HALF_ROUNDING = 2.0**-14, 2.0**-8
"""What rounding explains, as a share of the output's largest magnitude. So are the figures below."""
_GROSS = 0.02
"""A miss must be this much larger to be called wrong: more than half precision or bfloat16 can explain."""
_CONFIRMED, _CREDIBLE, _ABSURD = 0.01, 0.05, 0.25
"""How far a quantised answer may lie from the same operator in real numbers, beside two steps."""


class Compared(NamedTuple):
    used: float
    """The share of its allowance that the answer takes."""
    judgement: Judgement


def against(tensor: Tensor, actual: Array, right: Array, source: str, spread: float = 0) -> Compared:
    """Compare an answer with a right one whose rounding errors have no known bound. `source` names that one."""
    if problems := form_problems(tensor.label, actual, right):
        return Compared(math.inf, Judgement(verdict=Verdict.WRONG, problems=tuple(problems)))
    got, real = tensor.real(actual), tensor.real(right)
    off, size = _gap(tensor, actual, right), magnitude(real)
    rounding = precision_in_use().share(_FLOAT_ROUNDING, _HALF_ROUNDING) * size * (got.dtype.kind == "f")
    allowed = min(3 * spread, _GROSS * size) + rounding + (1.001 * max(tensor.steps.scales) if tensor.steps else 0)
    if off <= allowed:
        return Compared(off and off / allowed, Judgement(verdict=Verdict.PASS))
    gross = got.dtype.kind != "f" or off > 2 * allowed + _GROSS * size
    detail = f"{tensor.label} is off by {distance(got, real).max:.3g} from {source}, which rounding doesn't explain"
    return _missed(off / allowed if allowed else math.inf, detail, gross)


def by_litert(tensor: Tensor, actual: Array, samples: Mapping[str, Array], own: str, rough: Array | None) -> Compared:
    """Compare an answer with the `samples` of LiteRT's kernel sets, of which the plainest comes first.

    `own` names the kernel set that is itself being judged, if one is. `rough` is our reference's answer, where the
    operator has one that hasn't been tested in this quantised type. It only settles gross disagreements.
    """
    confirmed = False
    if rough is not None and tensor.steps and rough.shape == actual.shape:
        off = _share_off(tensor, actual, rough)
        samples = {name: each for name, each in samples.items() if _share_off(tensor, each, rough) <= _CREDIBLE}
        if off > _CREDIBLE or (off > _CONFIRMED and not samples):
            gap = distance(actual, rough).max
            detail = f"{tensor.label} is {gap:.0f} steps from what the operator gives in real numbers"
            return _missed(off / _CONFIRMED, detail, off > _ABSURD)
        confirmed, samples = off <= _CONFIRMED, samples or {"our reference": actual}
    plainest, *others = samples
    spread = max((_gap(tensor, a, b) for a, b in combinations(samples.values(), 2) if a.shape == b.shape), default=0)
    found = {name: against(tensor, actual, each, f"LiteRT's {name} kernels", spread) for name, each in samples.items()}
    agreeing = [name for name in samples if found[name].used <= 1]
    if plainest in agreeing and (confirmed or not own or (own != plainest and len(agreeing) == len(samples))):
        return found[plainest]
    if len(agreeing) == len(samples):
        return _missed(0, CANNOT_VOUCH, False)
    witnesses = [samples[name] for name in others if name != own]
    if set(agreeing) <= {own} - {plainest} and all(
        against(tensor, w, samples[plainest], "").used <= 1 for w in witnesses
    ):
        return found[plainest]
    return _missed(0, "it has no reference, and LiteRT's kernel sets disagree about it", False)


def _gap(tensor: Tensor, actual: Array, right: Array) -> float:
    """Return the largest difference, with each kind of float brought up to the size of the largest."""
    factors = zoom(right, precision_in_use()) if right.dtype.kind == "f" and not tensor.steps else 1
    return distance(tensor.real(actual) * factors, tensor.real(right) * factors).max


def _share_off(tensor: Tensor, value: Array, rough: Array) -> float:
    """Return how far a quantised value lies from the rough one, past two steps, as a share of that one's size."""
    assert tensor.steps
    step, real = max(tensor.steps.scales), tensor.real(rough)
    off = distance(tensor.real(value), real).max if value.shape == rough.shape else np.inf
    return max(off - 2 * step, 0) / max(magnitude(real), 100 * step)


def _missed(used: float, detail: str, is_wrong: bool) -> Compared:
    problem = Problem.of("values" if is_wrong else "drift", "litert", detail=detail)
    return Compared(used, Judgement(verdict=Verdict.WRONG if is_wrong else Verdict.INCONCLUSIVE, problems=(problem,)))
