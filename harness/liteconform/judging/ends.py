"""The end-to-end check, for where there is no linked trace. It says `pass` only where it could have failed.

Outputs are compared with our reference run. Legal differences compound in a quantised network, so the allowance
follows the spread among the runs that can be trusted. It is then cut to a fraction of the distance to each decoy: an
output that is constant, shuffled or another input's.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import combinations

import numpy as np
from msgspec.structs import replace

from liteconform.judging.baseline import Baseline
from liteconform.judging.distance import Distance, distance, is_flat, magnitude, rms, zoom
from liteconform.judging.steps import WORSE, Judge
from liteconform.judging.trace import Outputs, counted
from liteconform.judging.units import chosen
from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor, Values, form_problems
from liteconform.numerics.arrays import Array
from liteconform.numerics.precision import Precision
from liteconform.operators.common.entry import OnlyThese
from liteconform.operators.describe import Main
from liteconform.operators.registry import entry_for
from liteconform.results import Drift, Judgement, Problem, Verdict

_MARGIN = 3.0
"""Times the widest spread among the trusted runs on the same input. A floor is added, since they may all agree."""
_FLOAT_FLOOR, _HALF_FLOOR = 1e-3, 2.0**-6
"""As a share of the tensor's largest magnitude."""
_FLOOR_STEPS = 4.0
_RMS_SHARE = 0.25
"""The floor for the root mean square, as a share of that for the largest difference."""
_OF_A_DECOY = 0.2
_PLAINLY = 0.5
"""An output is plainly broken from this share of its own size, if that is past all that the spread can excuse."""
_FAR = 8
"""Times the spread: so far from its own right trace, a runtime's output is wrong."""


class EndCheck:
    """Compares a target's tensors at a model's end with those of the runs that can be trusted."""

    def __init__(self, baseline: Baseline, judge: Judge, own: Sequence[Values] = ()) -> None:
        """`own` are the target's tensors for each input, from a traced run that was right but isn't this one."""
        self.baseline, self.graph, self._precision, self._own = baseline, baseline.case.graph, judge.precision, own
        self._chosen = chosen(self.graph)
        trusted = [runs for name, runs in baseline.litert.items() if name != judge.own_kernels and self._trusts(runs)]
        self.rivals = [*zip(*filter(None, [own, *trusted, baseline.reference]), strict=True)]
        """For each input, the runs that an answer may lie near. The reference run comes last."""

    def tensor(self, tensor: Tensor, given: Sequence[Array]) -> Judgement:
        """Judge what the target gave for a tensor on each input."""
        found = [self._one(tensor, index, actual) for index, actual in enumerate(given)]
        return max(found, key=lambda each: (WORSE.index(each.verdict), max(map(_share, each.drift), default=np.inf)))

    def detections(self, main: Main, outputs: Outputs, suspects: Collection[str]) -> Judgement:
        """Judge the detection operator's outputs, whose own inputs can't be had."""
        runs = range(len(outputs))
        allowances = {tensor.index: max(self.spread(tensor, i).max for i in runs) for tensor in main.computed}
        calls = [[main.call(i, values, outputs[i]) for values in self.rivals[i]] for i in runs]
        judgement = main.entry.judge_nearby(calls, allowances, suspects)
        if judgement.verdict != Verdict.PASS:
            return judgement

        def would_pass(index: int, answer: Sequence[Array]) -> bool:
            rivals = [[main.call(index, values, answer) for values in self.rivals[index]]]
            return main.entry.judge_nearby(rivals, allowances, OnlyThese()).verdict == Verdict.PASS

        for index in runs:
            is_exact = any(main.entry.used(call) <= 1 for call in calls[index])
            if not is_exact and any(would_pass(index, decoy) for decoy in self._wrong_answers(main, outputs[index])):
                detail = "so little stands out in this input that an empty answer, or another input's, would pass too"
                problem = Problem.of("drift", "cannot-fail", detail=detail)
                return replace(judgement, verdict=Verdict.INCONCLUSIVE, input=index, problems=(problem,))
        return judgement

    def spread(self, tensor: Tensor, index: int) -> Distance:
        """Return how far a right run may lie from the trusted ones, before any decoy is considered."""
        reals = self._reals(tensor, index, [values[tensor.index] for values in self.rivals[index]])
        spreads = [distance(a, b) for a, b in combinations(reals, 2)] or [Distance(0, 0)]
        least = self._floor(tensor, reals[-1], self._precision)
        return Distance(
            _MARGIN * max(each.max for each in spreads) + least,
            _MARGIN * max(each.rms for each in spreads) + least * _RMS_SHARE,
        )

    def _one(self, tensor: Tensor, index: int, actual: Array) -> Judgement:
        if problems := form_problems(tensor.label, actual, self.baseline.reference[index][tensor.index]):
            return Judgement(verdict=Verdict.WRONG, problems=tuple(problems), input=index)
        got, *reals = self._reals(tensor, index, [actual, *(values[tensor.index] for values in self.rivals[index])])
        nearest = min((distance(got, real) for real in reals), key=lambda each: each.rms)
        spread, right = self.spread(tensor, index), reals[-1]
        away = [each for decoy in self._decoys(tensor, index, right) if (each := distance(decoy, right)).max]
        allowed = [min(spread[i], _OF_A_DECOY * min((each[i] for each in away), default=0)) for i in (0, 1)]
        drift = Drift(tensor.label, "max", nearest.max, allowed[0]), Drift(tensor.label, "rms", nearest.rms, allowed[1])
        if all(_share(each) <= 1 for each in drift):
            return Judgement(verdict=Verdict.PASS, drift=drift)
        off = distance(tensor.real(actual), tensor.real(self.baseline.reference[index][tensor.index])).max
        detail, least = (
            f"{tensor.label} lies up to {off:.3g} from the reference's",
            self._floor(tensor, right, Precision.SINGLE),
        )
        is_plain = nearest.rms > max(_PLAINLY * rms(right), spread.rms) and nearest.max > 8 * least
        is_far = bool(self._own) and nearest.max > _FAR * spread.max
        if got.size > 1 and is_flat(got) and all(np.ptp(real) > 4 * least for real in reals):
            detail = f"{tensor.label} is {tensor.real(actual).flat[0]:.3g} throughout, and the reference's is not"
        # After a choice among near ties, legal answers may differ by any amount.
        elif not (is_plain or is_far) or tensor in self._chosen or tensor.real(actual).dtype.kind != "f":
            problem = Problem.of("drift", "drift", detail=f"{detail}, which is more than rounding is known to explain")
            return Judgement(verdict=Verdict.INCONCLUSIVE, problems=(problem,), input=index, drift=drift)
        problem = Problem.of("values", "broken", detail=detail)
        return Judgement(verdict=Verdict.WRONG, problems=(problem,), input=index, drift=drift)

    def _reals(self, tensor: Tensor, index: int, arrays: Sequence[Array]) -> list[Array]:
        """Return a tensor's values as real numbers, with no invalid slots, and with small channels magnified."""
        reference = self.baseline.reference[index]
        right, valid = reference[tensor.index], counted(self.graph, tensor, reference)
        is_fine = right.dtype.kind == "f" and not _step(self.graph, tensor)
        factors = zoom(right, self._precision) if is_fine and tensor in self.graph.outputs else 1.0
        return [np.where(valid, tensor.real(each), 0) * factors for each in arrays if each.shape == right.shape]

    def _floor(self, tensor: Tensor, real: Array, precision: Precision) -> float:
        share = precision.share(_FLOAT_FLOOR, _HALF_FLOOR) * bool("float" in tensor.dtype or tensor.steps)
        return max(_FLOOR_STEPS * _step(self.graph, tensor), share * magnitude(real))

    def _trusts(self, runs: Sequence[Values]) -> bool:
        """Tell whether a kernel set of LiteRT lies as near to the reference run as rounding explains."""
        rounds = any(tensor.steps for op in self.graph.operators for tensor in op.given)
        references, every = self.baseline.reference, [runs, *self.baseline.litert.values()]
        for tensor in (each for each in self.baseline.ends if each not in self._chosen):
            own, *others = arrays = [[values[tensor.index] for values in each] for each in every]
            rights = [values[tensor.index] for values in references]
            if any(a.shape != b.shape for each in arrays for a, b in zip(each, rights, strict=True)):
                return False
            gaps = [[*map(partial(_rms_gap, tensor), each, rights)] for each in (own, *others)]
            usual = _MARGIN * np.median(gaps[1:], axis=0).max() if rounds else 0
            for gap, right in zip(gaps[0], map(tensor.real, rights), strict=True):
                if gap > min(usual, _PLAINLY * rms(right)) + _RMS_SHARE * self._floor(tensor, right, Precision.SINGLE):
                    return False
        return True

    def _decoys(self, tensor: Tensor, index: int, right: Array) -> Iterator[Array]:
        yield from (np.zeros_like(right), np.full_like(right, np.nan_to_num(right).mean() if right.size else 0))
        yield from (np.random.RandomState(0).permutation(right.ravel()).reshape(right.shape), np.flip(right))
        if tensor.index in self.baseline.other:
            yield from self._reals(tensor, index, [self.baseline.other[tensor.index]])

    def _wrong_answers(self, main: Main, answer: Sequence[Array]) -> Iterator[Sequence[Array]]:
        yield [np.zeros_like(array) for array in answer]
        if self.baseline.other:
            legal = dict(zip(main.outputs, main.entry.legal(main.call(0, self.baseline.other)), strict=True))
            yield [legal[t].value if t in legal else array for t, array in zip(self.graph.outputs, answer, strict=True)]


def _rms_gap(tensor: Tensor, a: Array, b: Array) -> float:
    return distance(tensor.real(a), tensor.real(b)).rms


def _share(drift: Drift) -> float:
    """Return how much of its allowance a drift uses up."""
    return drift.value / drift.allowance if drift.allowance else np.inf if drift.value else 0.0


def _step(graph: Graph, tensor: Tensor) -> float:
    """Return the coarsest quantisation step that shows in a tensor, by way of any operators that only move values."""
    if tensor.steps:
        return max(tensor.steps.scales)
    op = graph.producer(tensor)
    entry = entry_for(op) if op else None
    sources = [source for source in op.given if source in graph.variable] if op and entry and entry.exact else []
    return max((_step(graph, source) for source in sources), default=0.0)
