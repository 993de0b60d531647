"""The verdict on one case."""

from collections.abc import Callable, Collection

import numpy as np
from msgspec.structs import replace

from liteconform.case import Case, Outcome
from liteconform.judging.backbone import Backbone, Probe, other_outputs
from liteconform.judging.subjects import subject_of
from liteconform.judging.whole import judge_whole
from liteconform.results import Judgement, Problem, Verdict


def needs_backbone(case: Case) -> bool:
    """Whether part of the model has no NumPy reference, and is compared with LiteRT."""
    subject = subject_of(case.graph)
    return not case.twin and bool(other_outputs(case) or (subject and subject.computed))


@np.errstate(all="ignore")  # stale memory can hold signalling NaNs
def judge(
    case: Case,
    outcome: Outcome,
    backbone_of: Callable[[Case], Backbone],
    probe: Probe | None = None,
    suspects: Collection[str] = (),
) -> Judgement:
    """`probe` runs parts of the model on the same runtime, and `suspects` are the quirks that it is known to have."""
    judgement = _judge_answers(case, outcome, backbone_of, probe, suspects) if outcome.outputs else None
    failure = outcome.failure
    if judgement and (not failure or judgement.verdict == Verdict.WRONG):
        return replace(judgement, failure=failure)
    assert failure
    unanswered = failure.stage == "run" and len(outcome.outputs) < len(case.inputs)
    return Judgement(verdict=failure.verdict, failure=failure, input=len(outcome.outputs) if unanswered else None)


def _judge_answers(
    case: Case,
    outcome: Outcome,
    backbone_of: Callable[[Case], Backbone],
    probe: Probe | None,
    suspects: Collection[str],
) -> Judgement:
    if case.twin:
        return Judgement(
            verdict=Verdict.WRONG, problems=(Problem("accepted", "it answered a malformed model"),), input=0
        )
    for index, arrays in enumerate(outcome.outputs):
        if len(arrays) != len(case.graph.outputs):
            problem = Problem("shape", f"there are {len(arrays)} outputs, expected {len(case.graph.outputs)}")
            return Judgement(verdict=Verdict.WRONG, problems=(problem,), input=index)
    if needs_backbone(case):
        return judge_whole(backbone_of(case), outcome.outputs, probe, suspects)
    subject = subject_of(case.graph)
    assert subject
    return subject.judge(list(zip(case.inputs, outcome.outputs, strict=False)), suspects)
