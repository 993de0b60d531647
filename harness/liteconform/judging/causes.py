"""Explains outputs that are wrong although each operator is right: values were lost, or a fusion is wrong."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from liteconform.judging.baseline import Baseline
from liteconform.judging.distance import distance, is_flat, magnitude
from liteconform.judging.ends import EndCheck
from liteconform.judging.faults import Fault
from liteconform.judging.reference import Probe, ending_in, quick_run
from liteconform.judging.steps import Judge
from liteconform.judging.trace import Traced, counted
from liteconform.judging.units import before_choice, chosen, neighbours, units
from liteconform.model.cut import cut
from liteconform.model.tensors import Tensor, Values
from liteconform.numerics.arrays import Array
from liteconform.numerics.precision import computing_in
from liteconform.operators.control import judge_as_one
from liteconform.operators.describe import Main
from liteconform.results import Judgement, Problem, Verdict

_FAR_AFTER_OVERFLOW, _FAR = 4, 16
"""Times the allowance for half precision: so far off, an output has lost its meaning."""
_VARIED = 0.01
"""An output that spans more than this share of its largest magnitude isn't flat by rounding alone."""
_VARIED_STEPS = 16


def unusable(baseline: Baseline, traced: Traced, runs: Sequence[Values]) -> Judgement | None:
    """Return what makes the target's values unusable where the reference's are not, if anything does.

    `runs` hold its outputs and, as far as they were traced, the inputs of the operators that select. The reference is
    run only if those look suspect, or are in half precision.
    """
    graph, half = baseline.case.graph, traced.judge.precision.is_reduced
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
            # What isn't among the ends has been judged directly, as the output of a lone operator is.
            if half and not detail and tensor in baseline.ends and tensor not in later and got.shape == right.shape:
                allowed = EndCheck(baseline, traced.judge).spread(tensor, index).max
                if (off := distance(got, right).max) > allowed * (_FAR_AFTER_OVERFLOW if traced.overflowed else _FAR):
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


def chain_fusion(traced: Traced, failed: Judgement) -> Fault | None:
    """Return the fusion of a few operators in a row, if they are wrong as they ship and each is right in the trace."""
    case, main = traced.judge.case, Main.of(traced.judge.case)
    unit = next((each for each in traced.marks if main and each.op is main.op), None)
    if not unit or traced.link != "none" or traced.missing or not all(mark.right for mark in traced.marks.values()):
        return None
    return Fault(unit, tuple(traced.marks), failed, failed.input or 0, (), case, Verdict.PASS, "fusion")


def fusion_fault(judge: Judge, check: EndCheck, probe: Probe, failed: Judgement) -> Fault | None:
    """Return the fusion at fault in a model that is wrong as it ships, and right with its tensors exposed.

    Exposing a tensor keeps the operators on its two sides apart. So this bisects over how many are exposed, for the one
    that it takes. None if exposing any other tensor does as well, since then that one tells nothing.
    """
    case, graph = judge.case, judge.case.graph
    every = units(graph)
    inner = [t for unit in every if unit.can_be_exposed for t in unit.outputs if t not in graph.outputs]

    def is_cured_by(tensors: Sequence[Tensor]) -> bool:
        outputs = [*dict.fromkeys((*graph.outputs, *check.baseline.ends, *tensors))]
        outcome = probe(ending_in(case, outputs))
        if outcome.failure or any(len(arrays) != len(outputs) for arrays in outcome.outputs):
            return False
        found = (check.tensor(t, [arrays[outputs.index(t)] for arrays in outcome.outputs]) for t in check.baseline.ends)
        return all(each.verdict != Verdict.WRONG for each in found)

    count = bisect_left(range(len(inner) + 1), True, key=lambda count: is_cured_by(inner[:count]))
    if not 0 < count <= len(inner) or (count == 1 < len(inner) and is_cured_by(inner[-1:])):
        return None
    maker = next(unit for unit in every if inner[count - 1] in unit.outputs)
    if not (readers := neighbours(maker, every)[1]):
        return None
    members, index = (maker, *readers), failed.input or 0
    made = [tensor for unit in members for tensor in unit.outputs]
    inputs = [*dict.fromkeys(tensor for unit in members for tensor in unit.inputs if tensor not in made)]
    (values,) = quick_run(case.only([index]), [t for t in inputs if t not in graph.inputs], judge.kernel_sets)
    model = cut(graph, inputs, [tensor for unit in readers for tensor in unit.outputs], values)
    pair = case.part(model, [[values[tensor.index] for tensor in inputs]])
    outcome = probe(pair)
    with computing_in(judge.precision):
        alone = None if outcome.failure else judge_as_one(pair, outcome.outputs)
    # Known deviations go by the size of a fault, which can be measured where the pair shows it by itself.
    measured = alone if alone and alone.verdict == Verdict.WRONG else None
    return Fault(readers[0], members, replace(failed, drift=()), index, (), pair, Verdict.PASS, "fusion", measured)
