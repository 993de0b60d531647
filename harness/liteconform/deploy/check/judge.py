"""The verdict on a user's own model, which says more than that on a case of the suite."""

import dataclasses
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from liteconform.deploy.check.cost import cost
from liteconform.deploy.check.shrink import shrunk
from liteconform.errors import HarnessError, InputError
from liteconform.inputs.arrays import write_arrays
from liteconform.judging.all_faults import with_all_faults
from liteconform.judging.engine import Attempt, Engine, Via
from liteconform.judging.expected import visible_differences
from liteconform.judging.faults import Fault
from liteconform.judging.known.entries import Deviation
from liteconform.judging.signatures import on_every_signature
from liteconform.judging.survey import with_neighbours
from liteconform.model.case import Case
from liteconform.operators.calls import is_whole_model
from liteconform.reports.text import label, show_settings
from liteconform.results import Culprit, Result, Settings, Status, Verdict
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.reproduce.folder import write_reproducer
from liteconform.support import guard
from liteconform.support.files import folder_name, write_atomically


def check_model(engine: Engine, case: Case, spec: RuntimeSpec, out: Path | None = None) -> Result:
    return examined(engine, case, spec, out).result


def possible(engine: Engine, spec: RuntimeSpec) -> list[Deviation]:
    """On a user's model, a deviation that doesn't show is no news."""
    return [entry.as_possible() for entry in engine.in_force(spec)]


def examined(engine: Engine, case: Case, spec: RuntimeSpec, out: Path | None, via: Via | None = None) -> Attempt:
    """The result of the worst signature, with the outcome of the first."""
    first = _examined(engine, case, spec, out, via)
    worst = on_every_signature(
        case, lambda each: (first if each is case else _examined(engine, each, spec, out)).result
    )
    return first._replace(result=worst)


def _examined(engine: Engine, case: Case, spec: RuntimeSpec, out: Path | None, via: Via | None = None) -> Attempt:
    """Each fault gets its cost, its cure and, in `out`, its reproducer."""
    entries = possible(engine, spec)
    result, outcome, faults = engine.confirmed(case, spec, entries, via)
    if result.status == Status.NOT_JUDGED:
        return Attempt(result, outcome)
    if not is_whole_model(case):
        cure = _cure(engine, case, spec) if result.verdict != Verdict.PASS else {}
        notes = [f"It passes with {show_settings(cure)}."] if cure else []
        marks = visible_differences(engine.baseline(case), outcome)
        return Attempt(replace(result, notes=(*result.notes, *notes), marks=marks), outcome)
    judged = case.only(result.trace.inputs) if result.trace else case
    try:
        result, faults = with_all_faults(engine, case, spec, entries, result, faults)
        explain = partial(_explained, engine, judged, spec, result, out)
        culprits = tuple(map(explain, faults, result.culprits))
    except (HarnessError, InputError) as error:
        return Attempt(replace(result, notes=(*result.notes, f"Its faults couldn't be looked into: {error}")), outcome)
    return Attempt(replace(result, culprits=culprits, culprit=next(iter(culprits), None)), outcome, faults)


def home_of(result: Result) -> str:
    """The folder for a runtime's pictures and reproducers."""
    return folder_name(label(result.runtime, result.version, result.settings))


def _explained(
    engine: Engine, case: Case, spec: RuntimeSpec, result: Result, out: Path | None, fault: Fault, culprit: Culprit
) -> Culprit:
    culprit = replace(culprit, cost=cost(case, fault, engine.kernel_sets))
    if fault.alone == Verdict.PASS:
        parts = with_neighbours(case.only([fault.input]), fault.unit, engine.kernel_sets)
        small = next((part for part in parts if engine.verdict(part, spec) == fault.judgement.verdict), None)
    else:
        small = shrunk(fault.case, fault.judgement, partial(engine.run, spec), half=spec.half) if out else fault.case
    if small is None:
        return culprit
    if out:
        folder = Path(home_of(result), folder_name(f"{culprit.index}-{culprit.operator}"))
        again, outcome, _ = engine.confirmed(small, spec)
        write_reproducer(out / folder, engine, spec, dataclasses.replace(small, why=""), None, outcome, again)
        culprit = replace(culprit, reproducer=folder.as_posix(), files=guard.names_written_in(out / folder))
        if culprit.index == result.culprits[0].index:
            write_atomically(out / folder.with_name("operator.tflite"), small.model)
            write_arrays(out / folder.with_name("operator.npz"), small.inputs[again.input or 0])
    return replace(culprit, cure=_cure(engine, small, spec))


def _cure(engine: Engine, case: Case, spec: RuntimeSpec) -> Settings:
    """One setting of the runtime's own under which the case passes."""
    return next((each for each in _others(spec) if engine.verdict(case, spec.with_settings(each)) == Verdict.PASS), {})


def _others(spec: RuntimeSpec) -> Iterator[Settings]:
    """Those nearest to what was asked for come first, where the choices are listed from the least to the most."""
    for key, setting in spec.adapter.valid_settings.items():
        if key == "accelerator" or (key == "precision" and not spec.half):  # which would be another target
            continue
        choices, now = [*dict.fromkeys([*setting.choices, setting.default])], spec.effective[key]
        place = choices.index(now) if now in choices else 0
        yield from ({key: each} for each in sorted(choices, key=lambda c: abs(choices.index(c) - place)) if each != now)
