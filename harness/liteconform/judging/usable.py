"""Tells whether a model's outputs can be used, where each step was legal but the values were lost on the way."""

from collections.abc import Sequence

import numpy as np

from liteconform.judging.baseline import Baseline
from liteconform.judging.distance import distance, is_flat, magnitude
from liteconform.judging.ends import EndCheck
from liteconform.judging.faults import Fault
from liteconform.judging.trace import Traced, counted
from liteconform.judging.units import before_choice, chosen
from liteconform.model.tensors import Tensor, Values
from liteconform.numerics.arrays import Array
from liteconform.results import Judgement, Problem, Verdict

_FAR = 4
"""Times the allowance for half precision: so far off, an output has lost its meaning even without an overflow."""
_VARIED = 0.01
"""An output that spans more than this share of its largest magnitude isn't flat by rounding alone."""
_VARIED_STEPS = 16


def unusable(baseline: Baseline, traced: Traced, runs: Sequence[Values]) -> Judgement | None:
    """Return what makes the target's values unusable where the reference's are not, if anything does.

    `runs` hold its outputs and, as far as they were traced, the inputs of the operators that select. The reference is
    run only if those look suspect, or are in half precision.
    """
    graph, half = baseline.case.graph, traced.judge.half
    later, starts = chosen(graph), before_choice(graph)
    for index, values in enumerate(runs):
        for tensor in dict.fromkeys((*graph.outputs, *starts)):
            if tensor not in graph.variable or tensor in graph.inputs or tensor.index not in values:
                continue
            if values[tensor.index].dtype != tensor.dtype and not tensor.steps:  # which is wrong already
                continue
            got = tensor.real(values[tensor.index])
            got = np.where(counted(graph, tensor, values), got, 0)
            is_suspect = not np.isfinite(got).all() or (tensor not in later and (half or is_flat(got)))
            if got.dtype.kind != "f" or not is_suspect:
                continue
            right = tensor.real(baseline.reference[index][tensor.index])
            detail = _lost(tensor, got, right) if got.shape == right.shape else ""
            if half and not detail and tensor not in later and got.shape == right.shape:
                allowed = EndCheck(baseline, traced.judge).spread(tensor, index).max
                if (off := distance(got, right).max) > allowed * (1 if traced.overflowed else _FAR):
                    detail = f"{tensor.label} is off by {off:.3g}, and the reference's reaches {magnitude(right):.3g}"
            if detail:
                problem = Problem.of("values", "unusable", detail=detail)
                return Judgement(verdict=Verdict.WRONG, problems=(problem,), input=index)
    return None


def overflow_fault(traced: Traced, judgement: Judgement) -> Fault | None:
    """Return the fault of the first operator that lost the values, if the trace shows one."""
    unit = next(iter((*traced.overflowed, *traced.flattened)), None)
    if unit is None:
        return None
    index = judgement.input or 0
    return Fault(unit, (unit,), judgement, index, (), traced.judge.case.only([index]), None, "overflow")


def _lost(tensor: Tensor, got: Array, right: Array) -> str:
    lost = ~np.isfinite(got) & np.isfinite(right)
    if lost.any():
        kinds = " or ".join(word for word, test in (("infinite", np.isinf), ("NaN", np.isnan)) if test(got[lost]).any())
        return f"{lost.sum()} of the {lost.size} values of {tensor.label} are {kinds}, and the reference's are finite"
    least = _VARIED_STEPS * max(tensor.steps.scales) if tensor.steps else _VARIED * magnitude(right)
    if got.size > 1 and is_flat(got) and np.ptp(np.nan_to_num(right)) > least:
        return f"{tensor.label} is {got.flat[0]:.3g} throughout, and the reference's spans {np.ptp(right):.3g}"
    return ""
