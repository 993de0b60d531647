"""The one thing to do after `check` or `judge`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from liteconform.adapters.base import converts
from liteconform.deploy.check.inputs import Own
from liteconform.deploy.fix.plan import offers
from liteconform.model.signatures import other_signatures
from liteconform.results import Advice, Result, Status, Verdict
from liteconform.runtimes.spec import RuntimeSpec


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

    unsafe = [(spec, result) for spec, result in results if not result.safe]
    if not unsafe:
        target = next((spec for spec, r in results if converts(spec.adapter) and r.verdict == Verdict.PASS), None)
        if target and not converted and not other_signatures(own.case.model):
            return convert(f"To get a verified file for {target.name}:", target)
        return Advice(f"{'The file' if converted else 'The model'} can be used as it is.")
    if all(result.status == Status.NOT_JUDGED for _, result in unsafe):
        return Advice("To see which runtimes are here, and how to get the others:", "liteconform runtimes")
    mendable = [spec for spec, result in unsafe if result.verdict != Verdict.PASS and offers(own.case, result)]
    if converted and unsafe[0][1].verdict != Verdict.PASS:
        return convert("To have the model converted anew, repaired where need be, and verified:", unsafe[0][0])
    if mendable:
        *others, last = dict.fromkeys(spec.name for spec in mendable)
        text = f"To rewrite what {', '.join(others)}{' and ' * bool(others)}{last} can't run right:"
        return Advice(text, command("fix", mendable, "-o", _unused("fixed", ".tflite")))
    for spec, result in unsafe:
        if result.culprits and all(culprit.cure for culprit in result.culprits):
            cured = spec.with_settings({key: value for each in result.culprits for key, value in each.cure.items()})
            return Advice("To try the setting under which those operators pass:", command("check", [cured]))
    return _for_detail(partial(command, "check", [spec for spec, _ in unsafe]), out)


def after_judge(results: Sequence[Result], again: Callable[..., str], exported: bool, out: Path | None) -> Advice:
    if all(result.safe for result in results):
        return Advice("The outputs are right.")
    if not exported and any(result.verdict == Verdict.INCONCLUSIVE for result in results):
        text = "For a strict verdict, run there the two models that this exports, and judge its folder:"
        return Advice(text, again("export", _unused("phone", ""), "--trace"))
    return _for_detail(partial(again, "judge"), out)


def _for_detail(command: Callable[..., str], out: Path | None) -> Advice:
    if out:
        return Advice(f"The detail is in {out / 'index.html'}.", to_page=True)
    return Advice("For the detail, on a page:", command("--out", _unused("report", "")))


def _unused(stem: str, suffix: str) -> str:
    """A name in the working folder that no file has yet, and that can't be taken for an option."""
    names = (f"{stem.lstrip('-') or 'model'}{f'-{count}' if count > 1 else ''}{suffix}" for count in range(1, 1000))
    return next(name for name in names if not Path(name).exists())
