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

TIE_NOTE = "The answer is right, though it settles a tie or a close call differently from TFLite."
_MOST_LEEWAY = 0.15
"""However far LiteRT's kernel sets spread, the end-to-end check passes nothing that lies further off than this."""
_GROSS = 0.25
"""How far past the allowance the end-to-end check must miss before it calls an answer wrong."""
_SHARES = (0, 1 / 256, 1 / 64, 1 / 16, 1 / 8, 1 / 4)
_MARGIN = 3
_MOST_OVERLAP = 0.05
_ENOUGH = 3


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
        note = "The detections follow exactly from the boxes and scores that our reference or LiteRT computes."
        return replace(judgement, notes=(*judgement.notes, note))

    widest = Leeway(min(leeway.score, _MOST_LEEWAY), min(leeway.box, _MOST_LEEWAY))
    needed = max(_share_needed(trials, widest) for trials in rivals)
    fitted = _scaled(widest, min(_MARGIN * needed, 1))
    close = partial(mismatch, leeway=fitted)
    gross = partial(mismatch, leeway=Leeway(leeway.score + _GROSS, leeway.box + _GROSS))
    nearest = [min(trials, key=lambda t: _misfit(t, (close, gross))) for trials in rivals]
    judgement = judge_trials(nearest, suspects, close)
    if judgement.verdict == Verdict.WRONG:
        # Report the fault that is certain, which need not be the first. Where many detections are the very ones that
        # a rival's backbone gives, that backbone is the runtime's, and any fault is certain.
        is_same_backbone = not needed and sum(trial.outputs[3].sum() for trial in nearest) >= _ENOUGH
        checks = (contradiction, close if is_same_backbone else gross)
        certain = ((i, compare.compare(trial, check)) for check in checks for i, trial in enumerate(nearest))
        index, finding = next(((i, f) for i, f in certain if f), (0, None))
        if finding:
            excerpt = compare.excerpt(nearest[index], finding)
            judgement = replace(judgement, problems=finding.problems, input=index, excerpt=excerpt)
        else:
            judgement = replace(judgement, verdict=Verdict.INCONCLUSIVE, diagnosis=None)
    note = (
        f"Detections were matched with the reference's by class and overlap, and scores to within {fitted.score:.2g}."
    )
    return replace(judgement, notes=(*judgement.notes, note))


def _scaled(leeway: Leeway, share: float) -> Leeway:
    return Leeway(leeway.score * share, leeway.box * share, _MOST_OVERLAP)


def _misfit(trial: Trial, checks: Sequence[compare.Check]) -> list[int]:
    """Return, for each check, 0 if the answer passes, 2 if a detection in it has no anchor, and 1 otherwise."""
    findings = (compare.compare(trial, check) for check in checks)
    return [0 if each is None else 2 if each.problems[0].rule == "no-anchor" else 1 for each in findings]


def _share_needed(trials: Sequence[Trial], widest: Leeway) -> float:
    """Return the least share of the leeway within which every detection of an answer has an anchor in some rival.

    That shows how far the runtime's backbone really lies off. No more than a few times that may excuse a missing
    detection. An answer with no detections shows nothing.
    """
    if compare.form_problems(trials[0]) or not trials[0].outputs[3].any():
        return 1
    for share in _SHARES:
        if any(_misfit(trial, [partial(mismatch, leeway=_scaled(widest, share))]) < [2] for trial in trials):
            return share
    return 1
