"""The end-to-end check, for where there is no trace to go by. It says `pass` only where it could have failed.

Legal differences compound in a quantised network, so the allowance follows the spread among LiteRT's kernel sets. It is
then cut to a fraction of the distance to each decoy: an output that is constant, shuffled or another input's.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from liteconform.judging.litert import Baseline
from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor, Values, form_problems
from liteconform.numerics.arrays import Array
from liteconform.operators.calls import Main, other_outputs
from liteconform.operators.common.entry import OnlyThese
from liteconform.operators.registry import entry_for
from liteconform.results import Drift, Judgement, Problem, Verdict

_MARGIN = 3.0
"""Times the widest spread among the kernel sets on the same input. A floor is added, since they may all agree."""
_FLOAT_FLOOR = 1e-3
"""Of the tensor's largest magnitude."""
_FLOOR_STEPS = 4.0
_RMS_SHARE = 0.25
"""The floor for the root mean square, as a share of that for the largest difference."""
_OF_A_DECOY = 0.2
_PLAINLY = 0.5
"""An output is plainly broken from this share of its own size, if that is past all that the spread can excuse."""
_HUGE = float(np.finfo(np.float32).max)
_WORSE = (Verdict.PASS, Verdict.INCONCLUSIVE, Verdict.WRONG)


class Distance(NamedTuple):
    max: float
    rms: float


@np.errstate(all="ignore")
def distance(a: Array, b: Array) -> Distance:
    a, b = a.astype(np.float64), b.astype(np.float64)
    same = (a == b) | (np.isnan(a) & np.isnan(b))
    gaps = np.where(same, 0, np.nan_to_num(np.abs(a - b), nan=_HUGE, posinf=_HUGE))
    return Distance(float(gaps.max(initial=0)), float(np.sqrt(np.square(gaps).sum() / max(gaps.size, 1))))


def magnitude(values: Array) -> float:
    """The largest that is finite."""
    return float(np.abs(np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)).max(initial=0))


def share(drift: Drift) -> float:
    """How much of its allowance a drift uses up."""
    return drift.value / drift.allowance if drift.allowance else np.inf if drift.value else 0.0


def judge_ends(
    baseline: Baseline,
    outputs: Sequence[Sequence[Array]],
    reason: str,
    suspects: Collection[str] = (),
    own: Sequence[Values] = (),
) -> Judgement:
    """`own` are the runtime's tensors for each input, from a traced run that was right but isn't this one."""
    case, main = baseline.case, baseline.main
    rivals = [(*own[index : index + 1], *baseline.all[index]) for index in range(len(outputs))]
    found = [
        _judge_tensor(baseline, tensor, index, arrays[case.graph.outputs.index(tensor)], rivals[index])
        for tensor in other_outputs(case)
        for index, arrays in enumerate(outputs)
    ]
    if main:
        found.append(_judge_leader(baseline, main, outputs, rivals, suspects))
    worst = max(found, key=lambda each: (_WORSE.index(each.verdict), max(map(share, each.drift), default=np.inf)))
    return replace(worst, notes=(f"Only the final outputs were checked, since {reason}.", *worst.notes))


def _judge_tensor(baseline: Baseline, tensor: Tensor, index: int, actual: Array, rivals: Sequence[Values]) -> Judgement:
    if problems := form_problems(tensor.label, actual, baseline.all[index][0][tensor.index]):
        return Judgement(verdict=Verdict.WRONG, problems=tuple(problems), input=index)
    got, reals = tensor.real(actual), [tensor.real(values[tensor.index]) for values in rivals]
    nearest = min((distance(got, real) for real in reals), key=lambda each: each.rms)
    spread, right = _spread(baseline, tensor, index), reals[-1].astype(np.float64)
    away = [each for decoy in _decoys(baseline, tensor, right) if (each := distance(decoy, right)).max]
    allowed = Distance(*(min(spread[i], _OF_A_DECOY * min((each[i] for each in away), default=0)) for i in (0, 1)))
    drift = Drift(tensor.label, "max", nearest.max, allowed.max), Drift(tensor.label, "rms", nearest.rms, allowed.rms)
    if all(share(each) <= 1 for each in drift):
        return Judgement(verdict=Verdict.PASS, drift=drift)
    worst, least = max(drift, key=share), floor(baseline.case.graph, tensor, right)
    detail = f"{tensor.label} lies {worst.value:.3g} ({worst.measure}) from LiteRT's"
    size = distance(right, np.zeros_like(right)).rms
    if got.size > 1 and (got == got.flat[0]).all() and all(np.ptp(real * 1.0) > 4 * least for real in reals):
        detail = f"{tensor.label} is {got.flat[0]:.3g} throughout, where LiteRT's spans {np.ptp(right):.3g}"
    elif got.dtype.kind == "f" and nearest.rms > max(_PLAINLY * size, spread.rms) and nearest.max > 8 * least:
        detail += f", whose own size is {size:.3g} (rms)"
    else:
        problem = Problem.of("drift", "drift", detail=f"{detail}, and the allowance is {worst.allowance:.3g}")
        return Judgement(verdict=Verdict.INCONCLUSIVE, problems=(problem,), input=index, drift=drift)
    problem = Problem.of("values", "broken", detail=detail)
    return Judgement(verdict=Verdict.WRONG, problems=(problem,), input=index, drift=drift)


def _decoys(baseline: Baseline, tensor: Tensor, right: Array) -> Iterator[Array]:
    yield from (np.zeros_like(right), np.full_like(right, np.nan_to_num(right).mean() if right.size else 0))
    yield from (np.random.RandomState(0).permutation(right.ravel()).reshape(right.shape), np.flip(right))
    if (other := baseline.other.get(tensor.index)) is not None and other.shape == right.shape:
        yield tensor.real(other)


def _judge_leader(
    baseline: Baseline,
    main: Main,
    outputs: Sequence[Sequence[Array]],
    rivals: Sequence[Sequence[Values]],
    suspects: Collection[str],
) -> Judgement:
    runs = range(len(outputs))
    allowances = {tensor.index: max(_spread(baseline, tensor, i).max for i in runs) for tensor in main.computed}

    def judge(index: int, answer: Sequence[Array]) -> Judgement:
        calls = [[main.call(index, values, answer) for values in rivals[index]]]
        return main.entry.judge_nearby(calls, allowances, OnlyThese())

    calls = [[main.call(i, values, outputs[i]) for values in rivals[i]] for i in runs]
    judgement = main.entry.judge_nearby(calls, allowances, suspects)
    for index in runs if judgement.verdict == Verdict.PASS else ():
        if any(main.entry.used(call) <= 1 for call in calls[index]):
            continue
        decoys = [[np.zeros_like(array) for array in outputs[index]]]
        if baseline.other:
            legal = dict(zip(main.outputs, main.entry.legal(main.call(0, baseline.other)), strict=True))
            decoys.append(
                [
                    legal[t].value if t in legal else a
                    for t, a in zip(main.case.graph.outputs, outputs[index], strict=True)
                ]
            )
        if any(judge(index, decoy).verdict == Verdict.PASS for decoy in decoys):
            detail = "so little stands out in this input that an empty answer, or another input's, would pass too"
            return replace(
                judgement,
                verdict=Verdict.INCONCLUSIVE,
                input=index,
                problems=(Problem.of("drift", "cannot-fail", detail=detail),),
            )
    return judgement


def _spread(baseline: Baseline, tensor: Tensor, index: int) -> Distance:
    reals = [tensor.real(values[tensor.index]) for values in baseline.all[index]]
    spreads = [distance(a, b) for a, b in combinations(reals, 2)] or [Distance(0, 0)]
    least = floor(baseline.case.graph, tensor, reals[0])
    return Distance(
        _MARGIN * max(each.max for each in spreads) + least,
        _MARGIN * max(each.rms for each in spreads) + least * _RMS_SHARE,
    )


def floor(graph: Graph, tensor: Tensor, real: Array) -> float:
    return max(_FLOOR_STEPS * _step(graph, tensor), _FLOAT_FLOOR * magnitude(real) * ("float" in tensor.dtype))


def _step(graph: Graph, tensor: Tensor) -> float:
    """The coarsest quantisation step that shows in a tensor, by way of any operators that only move values."""
    if tensor.steps:
        return max(tensor.steps.scales)
    op = graph.producer(tensor)
    entry = entry_for(op) if op else None
    sources = [source for source in op.given if source in graph.variable] if op and entry and entry.exact else []
    return max((_step(graph, source) for source in sources), default=0.0)
