"""Judges a model's answers to all its inputs against the operator's inputs."""

from collections.abc import Collection, Sequence

from liteconform.detection import compare
from liteconform.detection.answer import Trial
from liteconform.detection.diagnose import diagnose, rule_out
from liteconform.detection.replay import replay
from liteconform.results import Judgement, Verdict

TIE_NOTE = "A legal answer, though it settles a tie or a doubtful threshold otherwise than TFLite does."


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
