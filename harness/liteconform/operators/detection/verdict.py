"""Judges a model's answers to all its inputs against the operator's inputs."""

from collections.abc import Collection, Sequence
from functools import partial

from msgspec.structs import replace

from liteconform.operators.detection import compare
from liteconform.operators.detection.answer import Trial
from liteconform.operators.detection.diagnose import diagnose, rule_out
from liteconform.operators.detection.matching import Leeway, contradiction, mismatch
from liteconform.operators.detection.replay import replay
from liteconform.results import Judgement, Verdict

TIE_NOTE = "A legal answer, though it settles a tie or a threshold within rounding otherwise than TFLite does."
_MOST_LEEWAY = 0.15
"""However far LiteRT's kernel sets spread, the end-to-end check passes nothing that lies further off than this."""
_GROSS = 0.25
"""How far past the allowance the end-to-end check must miss before it calls an answer wrong."""


def judge_trials(trials: Sequence[Trial], suspects: Collection[str], check: compare.Check = replay) -> Judgement:
    held = {compare.padding(trial) for trial in trials}
    padding = next((kind for kind in ("other", "minus-one", "zeros") if kind in held), None)
    strict, notes = check is replay, tuple[str, ...]()
    for index, trial in enumerate(trials):
        if strict and compare.is_the_references(trial):
            continue
        notes = (TIE_NOTE,) * strict
        if finding := compare.compare(trial, check):
            return Judgement(
                verdict=Verdict.WRONG,
                problems=compare.with_count(finding, trial) if strict else finding.problems,
                input=index,
                diagnosis=diagnose(trials, suspects, check),
                excerpt=compare.excerpt(trial, finding),
                padding=padding,
            )
    return Judgement(
        verdict=Verdict.PASS,
        ruled_out=rule_out(trials, suspects) if strict else (),
        notes=notes,
        excerpt=compare.excerpt(trials[0], None),
        padding=padding,
    )


def judge_nearby(rivals: Sequence[Sequence[Trial]], leeway: Leeway, suspects: Collection[str]) -> Judgement:
    """Match by class and place against each answer's rival trials, whose inputs may be off by the leeway."""
    exact = [next((trial for trial in trials if not compare.compare(trial)), None) for trials in rivals]
    if all(exact):
        judgement = judge_trials([trial for trial in exact if trial], ())
        note = "The answer replays exactly on the backbone tensors of one of LiteRT's kernel sets."
        return replace(judgement, notes=(*judgement.notes, note))

    capped = Leeway(min(leeway.score, _MOST_LEEWAY), min(leeway.box, _MOST_LEEWAY))
    close = partial(mismatch, leeway=capped)
    gross = partial(mismatch, leeway=Leeway(leeway.score + _GROSS, leeway.box + _GROSS))
    nearest = [min(trials, key=lambda t: [bool(compare.compare(t, c)) for c in (close, gross)]) for trials in rivals]
    judgement = judge_trials(nearest, suspects, close)
    if judgement.verdict == Verdict.WRONG:
        # Report the fault that is certain, which need not be the first.
        certain = ((i, compare.compare(t, check)) for check in (contradiction, gross) for i, t in enumerate(nearest))
        index, finding = next(((i, f) for i, f in certain if f), (0, None))
        if finding:
            excerpt = compare.excerpt(nearest[index], finding)
            judgement = replace(judgement, problems=finding.problems, input=index, excerpt=excerpt)
        else:
            judgement = replace(judgement, verdict=Verdict.INCONCLUSIVE, diagnosis=None)
    note = f"Detections were matched with LiteRT's by class and overlap, and scores to within {capped.score:.2g}."
    return replace(judgement, notes=(*judgement.notes, note))
