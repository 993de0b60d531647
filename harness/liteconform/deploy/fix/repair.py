"""A verified copy of a model, with the rewrites that its targets need."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from liteconform.deploy.fix.cures import candidates, suits
from liteconform.deploy.fix.findings import Examiner, Findings, Trouble, is_right
from liteconform.deploy.fix.plan import Plan, Planner
from liteconform.deploy.fix.rewrites import SAFE, floats, postprocessing, structure
from liteconform.deploy.fix.rewrites.base import Applied, Cost
from liteconform.deploy.fix.verify import require_same, verify
from liteconform.deploy.fix.wishes import Wishes
from liteconform.judging.decide import decide
from liteconform.judging.engine import Engine
from liteconform.judging.evidence import Evidence
from liteconform.judging.reference import runs_on_litert
from liteconform.model.case import Case
from liteconform.operators.detection.lowering.unrolled import MANY_DETECTIONS
from liteconform.operators.detection.postprocess import cut_off
from liteconform.reports.text import cause
from liteconform.results import Judgement, Result, Verdict
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.matrix import default_jobs

_MOST_VERIFIED = 3
"""Inputs, on which every operator is held to the original's."""
_CUT = (
    "THE POST-PROCESSING IS CUT OFF: the outputs are now the box encodings and the scores, and the signatures "
    "and metadata that described the old ones are gone (liteconform.postprocess finishes the job)"
)
_CHECKED = "Checked {}: each rewritten operator still computes what the original did."
_LONGEST = 200


@dataclass(frozen=True)
class OnRuntime:
    spec: RuntimeSpec
    before: Result
    evidence: Evidence
    """On the copy."""
    remarks: tuple[str, ...]
    """Why it needed rewrites though it was right on the user's inputs, or why it still fails."""
    left: Result | None = None
    """If it still fails: its result after all the rewrites that help, whether or not the copy has those."""

    @property
    def after(self) -> Result:
        return decide(self.evidence)


@dataclass(frozen=True)
class Repair:
    case: Case
    """The copy, with the original's inputs."""
    changes: tuple[str, ...]
    verified: str
    postprocessing: bytes | None
    rewrites: tuple[str, ...]
    """Their names."""
    targets: tuple[OnRuntime, ...] = ()
    max_detections: int | None = None


def repair(
    engine: Engine,
    case: Case,
    specs: Sequence[RuntimeSpec],
    cut: bool,
    progress: Callable[[str], None] = lambda line: None,
    max_detections: int | None = None,
    jobs: int | None = None,
    wishes: Wishes | None = None,
) -> Repair:
    """With no `specs`, the copy gets the rewrites that are safe anywhere. Raises HarnessError if it isn't verified."""
    wishes = wishes or Wishes()
    joined = uncollapsed(case, wishes)
    for before, applied in joined.steps:
        verify(before.only(range(min(len(case.inputs), _MOST_VERIFIED))), applied, engine.kernel_sets)
    asked = replace(joined, wishes=Wishes()).then(postprocessing.at_most(max_detections)) if max_detections else joined
    safe = Plan(asked.case, wishes=wishes)
    for rewrite in () if specs else SAFE:
        safe = safe.then(rewrite)
    backbone, saved = cut_off(safe.case.graph) if cut else (None, None)
    start = replace(safe.case, model=backbone) if backbone else safe.case
    if cut or not specs:
        require_same(engine, asked.case, start, saved)
    changes = [*_sentences(asked), *(f"{_sentence([a])} ({SAFE[a.rewrite]})" for _, a in safe.steps), *[_CUT] * cut]
    names = [*(applied.rewrite.name for _, applied in (*asked.steps, *safe.steps)), *["cut-postprocessing"] * cut]
    same = (
        "the copy and liteconform.postprocess give the original's detections"
        if cut
        else "the copy's valid outputs are identical to the original's"
    )
    verified = f"On LiteRT, {same}{', up to that number' if asked is not joined else ''}."
    if joined.steps:
        verified = _CHECKED.format("on LiteRT")
    if not specs:
        return Repair(start, (*changes,), verified, saved, (*names,))

    examine = Examiner(engine, wishes)
    plan, apart = Planner(examine, progress, jobs or default_jobs()).for_all(start, specs)
    for before, applied in plan.steps:
        verify(before.only(range(min(len(case.inputs), _MOST_VERIFIED))), applied, engine.kernel_sets)
    if plan.steps:
        how = "on LiteRT" if runs_on_litert(case.only([0]), engine.kernel_sets) else "by our reference run"
        verified = _CHECKED.format(how)
    if any(applied.rewrite.cost >= Cost.ARITHMETIC for _, applied in plan.steps):
        verified = f"Results may now differ by rounding. {verified}"
    targets = [_target(examine, case, spec, plan, apart) for spec in plan.findings]
    names += (applied.rewrite.name for _, applied in plan.steps)
    return Repair(
        plan.case, (*changes, *_sentences(plan)), verified, saved, (*dict.fromkeys(names),), (*targets,), max_detections
    )


def uncollapsed(case: Case, wishes: Wishes) -> Plan:
    """Return the plan that cures a collapsed head. It has no steps if there is none, or that was declined."""
    return Plan(case, wishes=wishes).then(floats.float_head(wishes.collapsed))


def _target(examine: Examiner, case: Case, spec: RuntimeSpec, plan: Plan, apart: Sequence[RuntimeSpec]) -> OnRuntime:
    """A plan is for the first signature alone, but a file is right only if all of them are."""
    before, after = examine(case, spec), plan.findings[spec]
    remarks, whole = [*reasons(spec, before, plan, apart, examine.wishes)], decide(after.evidence)
    if after.right and not is_right(whole):
        remarks.append(f"{said(whole)}. Only the first signature's graph can be rewritten")
    left = plan.incurable[spec].result if spec in plan.incurable else None
    return OnRuntime(spec, decide(before.evidence), after.evidence, (*remarks,), left)


def _sentences(plan: Plan) -> Iterator[str]:
    steps = [applied for _, applied in plan.steps]
    for rewrite in dict.fromkeys(applied.rewrite for applied in steps):
        yield _sentence([applied for applied in steps if applied.rewrite is rewrite])


def _sentence(passes: Sequence[Applied]) -> str:
    """For all the times that one rewrite was applied."""
    rewrite, count = passes[0].rewrite, sum(applied.places for applied in passes)
    own = "; ".join(applied.sentence for applied in passes if applied.sentence)
    return own or f"turned {rewrite.removes} into {rewrite.gives}, {'once' if count == 1 else f'{count} times'}"


def reasons(
    spec: RuntimeSpec, before: Findings, plan: Plan, apart: Sequence[RuntimeSpec], wishes: Wishes
) -> Iterator[str]:
    if all(trouble.made_up for trouble in before.troubles):
        for trouble in before.troubles:
            name = trouble.units[0].op.name
            yield f"it passed these inputs, but its {name} fails on harder ones: {said(trouble.judgement)}"
    if spec in apart:
        sharing = ", ".join(str(other) for other, found in plan.findings.items() if found.right)
        yield f"it can't share a file with {sharing}, but passes with one of its own"
    elif spec in plan.failing:
        troubles = plan.incurable.get(spec, plan.findings[spec]).troubles or plan.findings[spec].troubles
        yield from dict.fromkeys(_why_not(trouble, spec, wishes) for trouble in troubles)
        if plan.findings[spec].result.verdict == Verdict.INCONCLUSIVE:
            yield said(plan.findings[spec].result)
        elif not troubles:
            yield f"{said(plan.findings[spec].result)}. No one operator is at fault, and no rewrite of them all helps"


def _why_not(trouble: Trouble, spec: RuntimeSpec, wishes: Wishes) -> str:
    graph, op = trouble.units[0].graph, trouble.units[0].op
    fitting = [
        *(each for each in candidates(graph, op) if suits(each, [spec])),
        *[structure.keep_apart] * trouble.fused,
    ]
    names, declined = (", ".join(each.name for each in fitting if wishes.allow(each) == side) for side in (True, False))
    why = f"No rewrite helps; tried: {names}" if names else f"No {'other ' * bool(declined)}rewrite applies to it"
    why += f". You declined {declined}" * bool(declined)
    if obstacle := postprocessing.obstacle(graph, op):
        why = f"It can't be lowered, since {obstacle}"
    elif (count := postprocessing.detections(op, graph)) > MANY_DETECTIONS:
        why += f". Its {count} detections are a lot to unroll: choose fewer with --max-detections, and try again"
    where = " on made-up inputs" if trouble.made_up else "" if trouble.alone else " among its neighbours"
    return f"{op.name}{where}: {said(trouble.judgement)}. {why}"


def said(judgement: Judgement) -> str:
    texts = [problem.in_words for problem in judgement.problems] or [
        cause(judgement.failure.message) if judgement.failure else ""
    ]
    text = " ".join(texts[0].split())
    return f"{judgement.verdict} ({text if len(text) <= _LONGEST else f'{text[:_LONGEST]}...'})"
