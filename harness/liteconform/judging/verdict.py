"""The verdict on one case."""

from collections.abc import Callable, Collection

import numpy as np
from msgspec.structs import replace

from liteconform.judging.backbone import Backbone, Probe
from liteconform.judging.calls import Main, needs_backbone
from liteconform.judging.whole import judge_whole
from liteconform.model.case import Case, Outcome
from liteconform.results import Judgement, Problem, Verdict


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
            verdict=Verdict.WRONG,
            problems=(Problem.of("accepted", "accepted", detail="it answered a malformed model"),),
            input=0,
        )
    for index, arrays in enumerate(outcome.outputs):
        if len(arrays) != len(case.graph.outputs):
            detail = f"there are {len(arrays)} outputs, expected {len(case.graph.outputs)}"
            problem = Problem.of("shape", "outputs", detail=detail)
            return Judgement(verdict=Verdict.WRONG, problems=(problem,), input=index)
    if needs_backbone(case):
        return judge_whole(backbone_of(case), outcome.outputs, probe, suspects)
    main = Main.of(case)
    assert main
    return main.entry.judge(main.calls(outcome.outputs), suspects)
