"""The verdict on a case that the references can follow from its inputs to its outputs."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import msgspec
import numpy as np

from liteconform.judging.ranges import with_true_cause
from liteconform.model.case import Case, Outcome
from liteconform.model.tensors import Unrounded
from liteconform.numerics.arrays import Array
from liteconform.numerics.intervals import Interval
from liteconform.numerics.precision import Precision, computing_in
from liteconform.operators.common.entry import Call, Entry
from liteconform.operators.describe import Main
from liteconform.results import UNEXPLAINED, Judgement, Problem, Verdict


@np.errstate(all="ignore")  # stale memory can hold signalling NaNs
def judge(case: Case, outcome: Outcome, suspects: Collection[str] = (), *, precision: Precision) -> Judgement:
    """Judge what a runtime made of a case, in the precision that it was asked to compute in.

    `suspects` are the quirks that the runtime is known to have.
    """
    judgement, main = _of_form(case, outcome), Main.of(case)
    if judgement is None and outcome.outputs and main:
        with computing_in(precision):
            judgement = judge_calls(main.entry, main.calls(outcome.outputs), suspects)
        judgement = judgement if case.seed is not None else with_true_cause(main.op, judgement)
    if judgement and (not outcome.failure or judgement.verdict == Verdict.WRONG):
        return msgspec.structs.replace(judgement, failure=outcome.failure)
    failed = unanswered(case, outcome)
    assert failed
    return failed


def unanswered(case: Case, outcome: Outcome) -> Judgement | None:
    """The verdict, unless each input got as many outputs as it should."""
    if failure := outcome.failure:
        midway = failure.stage == "run" and len(outcome.outputs) < len(case.inputs)
        return Judgement(verdict=failure.verdict, failure=failure, input=len(outcome.outputs) if midway else None)
    return _of_form(case, outcome)


def _of_form(case: Case, outcome: Outcome) -> Judgement | None:
    for index, arrays in enumerate(outcome.outputs):
        if case.twin:
            problem = Problem.of("accepted", "accepted", detail="it answered a malformed model")
        elif len(arrays) != len(case.graph.outputs):
            detail = f"there are {len(arrays)} outputs, expected {len(case.graph.outputs)}"
            problem = Problem.of("shape", "outputs", detail=detail)
        else:
            continue
        return Judgement(verdict=Verdict.WRONG, problems=(problem,), input=index)
    return None


def judge_calls(entry: Entry, calls: Sequence[Call], suspects: Collection[str]) -> Judgement:
    """As `entry.judge`. A diagnosis accounts for the values already, so they are read only where there is none."""
    judgement = entry.judge(calls, suspects)
    if not (judgement.problems and all(map(is_of_form, judgement.problems))) or judgement.diagnosis != UNEXPLAINED:
        return judgement
    answers = [[*map(_readable, call.answer, entry.legal(call))] for call in calls]
    if any(array is None for answer in answers for array in answer):
        return judgement
    read = [
        replace(call, answer=tuple(array for array in answer if array is not None))
        for call, answer in zip(calls, answers, strict=True)
    ]
    values = entry.judge(read, suspects)
    if values.verdict == Verdict.WRONG:
        return msgspec.structs.replace(values, problems=(*judgement.problems, *values.problems))
    if values.verdict != Verdict.PASS:
        return judgement
    note = "Read in the expected shape and type, its values are right."
    return msgspec.structs.replace(judgement, values_right=True, notes=(*judgement.notes, note))


def is_of_form(problem: Problem) -> bool:
    return problem.kind in ("shape", "dtype")


def parts(judgement: Judgement) -> list[Judgement]:
    """Of one that is wrong in its form and in its values, each fault by itself. Of any other, itself."""
    form = tuple(filter(is_of_form, judgement.problems))
    values = tuple(problem for problem in judgement.problems if problem not in form)
    if not (form and values):
        return [judgement]
    return [
        msgspec.structs.replace(judgement, problems=form, diagnosis=UNEXPLAINED),
        msgspec.structs.replace(judgement, problems=values),
    ]


def _readable(actual: Array, legal: Interval) -> Array | None:
    """The same numbers in the legal shape and type, if there is one way to read them so."""
    right = legal.value
    if actual.dtype.kind not in "fiub":
        return None
    if actual.size == right.size:
        actual = actual.reshape(right.shape)
    elif actual.ndim == right.ndim and sum(np.not_equal(actual.shape, right.shape)) == 1:
        # A list with more or fewer slots. One that it lacks reads as 0, which is wrong unless the slot is free.
        shared = tuple(map(slice, np.minimum(actual.shape, right.shape)))
        filled = np.zeros_like(actual, shape=right.shape)
        filled[shared] = actual[shared]
        actual = filled
    else:
        return None
    converted = actual.astype(right.dtype)
    if actual.itemsize == right.itemsize and actual.dtype.kind in "iu" and right.dtype.kind == "f":
        # The right bytes may have been given the declared type's name.
        return max(
            converted,
            np.ascontiguousarray(actual).view(right.dtype).reshape(right.shape),
            key=lambda each: legal.holds(each).sum(),
        )
    if right.dtype.kind == "f" or np.array_equal(converted, actual):
        return converted
    return actual.astype(np.float64).view(Unrounded)  # so that no fraction is lost, nor a number out of range
