"""The verdict on a case that the references can follow from its inputs to its outputs."""

from collections.abc import Collection

import numpy as np
from msgspec.structs import replace

from liteconform.judging.misshapen import judge_calls
from liteconform.model.case import Case, Outcome
from liteconform.numerics.precision import precision
from liteconform.operators.calls import Main
from liteconform.results import Judgement, Problem, Verdict


@np.errstate(all="ignore")  # stale memory can hold signalling NaNs
def judge(case: Case, outcome: Outcome, suspects: Collection[str] = (), *, half: bool) -> Judgement:
    """Judge what a runtime made of a case, in half precision if it was asked to compute in that.

    `suspects` are the quirks that the runtime is known to have.
    """
    judgement, main = _of_form(case, outcome), Main.of(case)
    if judgement is None and outcome.outputs and main:
        with precision(half=half):
            judgement = judge_calls(main.entry, main.calls(outcome.outputs), suspects)
    if judgement and (not outcome.failure or judgement.verdict == Verdict.WRONG):
        return replace(judgement, failure=outcome.failure)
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
