"""Why a target needed rewrites though it passed, or why it still fails."""

from collections.abc import Iterator, Sequence

from liteconform.deploy.fix.cures import candidates
from liteconform.deploy.fix.findings import Findings, Trouble
from liteconform.deploy.fix.plan import Plan
from liteconform.deploy.fix.rewrites import postprocessing
from liteconform.results import Judgement, Verdict
from liteconform.runtimes.spec import RuntimeSpec

_MANY_DETECTIONS = 100
_LONGEST = 200


def reasons(spec: RuntimeSpec, before: Findings, plan: Plan, apart: Sequence[RuntimeSpec]) -> Iterator[str]:
    if all(trouble.made_up for trouble in before.troubles):
        for trouble in before.troubles:
            name = trouble.units[0].op.name
            yield f"it passed these inputs, but its {name} fails on harder ones: {said(trouble.judgement)}"
    if spec in apart:
        sharing = ", ".join(str(other) for other, found in plan.findings.items() if found.right)
        yield f"it can't share a file with {sharing}, but passes with one of its own"
    elif spec in plan.failing:
        troubles = plan.incurable.get(spec) or plan.findings[spec].troubles
        yield from dict.fromkeys(map(_why_not, troubles))
        if plan.findings[spec].result.verdict == Verdict.INCONCLUSIVE:
            yield said(plan.findings[spec].result)
        elif not troubles:
            yield f"{said(plan.findings[spec].result)}. No one operator is at fault, and no rewrite of them all helps"


def _why_not(trouble: Trouble) -> str:
    graph, op = trouble.units[0].graph, trouble.units[0].op
    names = ", ".join(rewrite.name for rewrite in candidates(graph, op))
    why = f"No rewrite helps; tried: {names}" if names else "No rewrite applies to it"
    if obstacle := postprocessing.obstacle(graph, op):
        why = f"It can't be lowered, since {obstacle}"
    elif (count := postprocessing.detections(op, graph)) > _MANY_DETECTIONS:
        why += f". Its {count} detections are a lot to unroll: choose fewer with --max-detections, and try again"
    where = " on made-up inputs" if trouble.made_up else "" if trouble.alone else " among its neighbours"
    return f"{op.name}{where}: {said(trouble.judgement)}. {why}"


def said(judgement: Judgement) -> str:
    texts = [problem.in_words for problem in judgement.problems] or [
        judgement.failure.message if judgement.failure else ""
    ]
    text = " ".join(texts[0].split())
    return f"{judgement.verdict} ({text if len(text) <= _LONGEST else f'{text[:_LONGEST]}...'})"
