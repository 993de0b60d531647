"""The one thing to do after `check` or `judge`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from liteconform.adapters.base import converts
from liteconform.deploy.check.inputs import Own
from liteconform.deploy.fix.plan import offers
from liteconform.model.cut import other_signatures
from liteconform.numerics.precision import Precision
from liteconform.results import Advice, Result, Status, Verdict
from liteconform.runtimes.spec import RuntimeSpec

_UNPROVEN = (Verdict.PASS, Verdict.INCONCLUSIVE)


def after_check(
    own: Own,
    again: Callable[..., str],
    results: Sequence[tuple[RuntimeSpec, Result]],
    converted: bool,
    out: Path | None,
) -> Advice:
    """`again` makes a command from its name and further words, with the model and the options that the user gave."""

    def command(name: str, specs: Sequence[RuntimeSpec], *more: str) -> str:
        return again(name, *(part for spec in specs for part in ("-r", str(spec))), *more)

    def convert(text: str, spec: RuntimeSpec) -> Advice:
        return Advice(text, command("convert", [spec], "-o", _unused(own.path.stem, spec.adapter.suffix)))

    def with_cure(spec: RuntimeSpec, result: Result) -> Advice:
        cured = spec.with_settings({key: value for each in result.culprits for key, value in each.cure.items()})
        overflows = spec.precision == Precision.HALF and any(each.shown == "overflow" for each in result.culprits)
        rescale = "`liteconform fix` may be able to rescale the model for half precision. " * overflows
        return Advice(f"{rescale}To try the setting under which those operators pass:", command("check", [cured]))

    unsafe = [(spec, result) for spec, result in results if not result.safe]
    if not unsafe and (accepted := [result for _, result in results if result.accepted]):
        return _after_accepting(accepted)
    if not unsafe and (step := _against_float(results, command)):
        return step
    if not unsafe:
        target = next((spec for spec, r in results if converts(spec.adapter) and r.verdict == Verdict.PASS), None)
        if target and not converted and not other_signatures(own.case.model):
            return convert(f"To get a verified file for {target.name}:", target)
        return Advice(f"{'The file' if converted else 'The model'} can be used as it is.")
    if all(result.status == Status.NOT_JUDGED for _, result in unsafe):
        return Advice("To see which runtimes are here, and how to get the others:", "liteconform runtimes")
    if flawed := [spec for spec, result in unsafe if result.flaws]:
        if any(flaw.is_joined for _, result in unsafe for flaw in result.flaws):
            return Advice(
                "To move the last step of the model to float, which keeps its scores:",
                command("fix", flawed, "-o", _unused("fixed", ".tflite")),
            )
        return Advice("Quantise the model again, and leave the operator that makes that tensor in float.")
    if all(result.verdict == Verdict.PASS and result.accuracy and result.accuracy.fails for _, result in unsafe):
        if any(signal.suspects for _, result in unsafe for signal in result.signals if signal.against == "float"):
            return Advice("Quantise the model again with the operators above left in float, and run this again.")
        return Advice("Choose a row of the table that keeps enough of the mAP, or allow a larger --max-map-drop.")
    if step := _for_other_inputs([result for _, result in unsafe]):
        return step
    for spec, result in unsafe:  # no rewrite helps with these, but a setting may
        is_lost = any(problem.rule == "unusable" for problem in result.problems)
        if result.culprits and all(each.cure and (is_lost or each.shown == "fusion") for each in result.culprits):
            return with_cure(spec, result)
    mendable = [spec for spec, result in unsafe if result.verdict not in _UNPROVEN and offers(own.case, result)]
    if converted and unsafe[0][1].verdict != Verdict.PASS:
        return convert("To repair the model, convert it again and verify the new file:", unsafe[0][0])
    if mendable:
        *others, last = dict.fromkeys(spec.name for spec in mendable)
        text = f"To rewrite what {', '.join(others)}{' and ' * bool(others)}{last} can't run right:"
        return Advice(text, command("fix", mendable, "-o", _unused("fixed", ".tflite")))
    for spec, result in unsafe:
        if result.culprits and all(culprit.cure for culprit in result.culprits):
            return with_cure(spec, result)
    for spec, result in unsafe:
        if spec.precision.is_reduced and result.verdict == Verdict.INCONCLUSIVE:
            single = spec.with_settings({"precision": "single"})
            return Advice("To check it in single precision, which leaves less in doubt:", command("check", [single]))
    return _for_detail(partial(command, "check", [spec for spec, _ in unsafe]), out)


def after_judge(results: Sequence[Result], again: Callable[..., str], exported: bool, out: Path | None) -> Advice:
    if all(result.safe for result in results):
        return Advice("The outputs are right.")
    if step := _for_other_inputs([result for result in results if not result.safe]):
        return step
    if not exported and any(result.verdict == Verdict.INCONCLUSIVE for result in results):
        text = "To have every operator judged, export these models, run them on your runtime, and judge that folder:"
        return Advice(text, again("export", _unused("phone", ""), "--trace"))
    return _for_detail(partial(again, "judge"), out)


def _after_accepting(results: Sequence[Result]) -> Advice:
    fates = (
        f"{'gives wrong answers' if r.verdict == Verdict.WRONG else 'gets no answer'} on {r.runtime}" for r in results
    )
    return Advice(
        f"There is no new fault, but the model still {' and '.join(dict.fromkeys(fates))}, as you have accepted."
    )


def _against_float(results: Sequence[tuple[RuntimeSpec, Result]], command: Callable[..., str]) -> Advice | None:
    """Return the advice for a model that runs right, but that no gate held to the float model's detections."""
    found = [result.agreement for _, result in results if result.agreement and result.agreement.against]
    if not (most := max((len(each.differences) for each in found), default=0)):
        return None
    return Advice(
        f"The model runs right, but quantising changed {most} of its detections. To have that count as a failure:",
        command("check", [spec for spec, _ in results], "--agree-above", f"{found[0].above:g}"),
    )


def _for_other_inputs(unsafe: Sequence[Result]) -> Advice | None:
    """Return the advice for results that are unsafe only because their inputs showed too little."""
    if all(result.verdict == Verdict.PASS and result.agreement and not result.agreement.matches for result in unsafe):
        return Advice("Give photos in which the model finds something, or a lower --agree-above, and run this again.")
    if all(any(problem.rule == "dull" for problem in result.problems) for result in unsafe):
        return Advice(
            "Give inputs that differ from each other and in which the model finds something, and run this again."
        )
    return None


def _for_detail(command: Callable[..., str], out: Path | None) -> Advice:
    if out:
        return Advice(f"The details are in {out / 'index.html'}.", to_page=True)
    return Advice("To see the details on a page:", command("--out", _unused("report", "")))


def _unused(stem: str, suffix: str) -> str:
    """A name in the working folder that no file has yet, and that can't be taken for an option."""
    names = (f"{stem.lstrip('-') or 'model'}{f'-{count}' if count > 1 else ''}{suffix}" for count in range(1, 1000))
    return next(name for name in names if not Path(name).exists())
