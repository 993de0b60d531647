"""What a repair did, and what it costs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from tabulate import tabulate

from liteconform.deploy.fix.repair import Repair, uncollapsed
from liteconform.deploy.fix.wishes import Wishes
from liteconform.deploy.gate.compare import Gate
from liteconform.deploy.timing import inference_seconds
from liteconform.judging.decide import decide
from liteconform.judging.engine import Engine
from liteconform.judging.reference import Probe
from liteconform.judging.runtime import Runtime
from liteconform.judging.survey import NO_ANSWER
from liteconform.model.case import Case
from liteconform.model.cut import other_signatures
from liteconform.reports import agreement
from liteconform.reports.answer import choices, other_costs, why
from liteconform.reports.quantising import choices_table, megabytes, milliseconds
from liteconform.reports.text import label, printable
from liteconform.results import Agreement, Result, Verdict
from liteconform.runtimes.spec import RuntimeSpec


def with_cure(gate: Gate, wishes: Wishes) -> Wishes:
    """Return wishes that cure a collapsed head, if there is one. The gate then expects the cured model's detections."""
    wishes = replace(wishes, collapsed=tuple(flaw.index for flaw in gate.flaws(gate.original) if flaw.is_joined))
    if (plan := uncollapsed(gate.original, wishes)).steps:
        gate.cured = plan.case
    return wishes


def effect(gate: Gate, done: Repair) -> Agreement | None:
    """Return what the rewrites alone do to the detections, with both files on LiteRT."""
    found = gate.compare(Runtime(gate.engine, RuntimeSpec.parse("litert")), done.case, done.postprocessing)
    return found if isinstance(found, Agreement) else None


def on_targets(gate: Gate, done: Repair) -> list[Result]:
    """Return each target's result with the copy, held to the gates that were asked for."""
    results = []
    for each in done.targets:
        if gate.above or gate.truth:
            evidence = gate.applied(each.evidence, Runtime(gate.engine, each.spec), done.case, done.postprocessing)
        else:
            evidence = replace(each.evidence, flaws=gate.flaws(done.case, done.postprocessing))
        results.append(decide(evidence))
    return results


def lines(engine: Engine, original: Case, done: Repair, moved: Agreement | None, shown: list[Result]) -> Iterator[str]:
    yield from (f"- {change}" for change in done.changes)
    needless = done.targets and all(result.verdict == Verdict.PASS for result in shown)
    yield (
        done.verified
        if done.changes
        else f"No rewrite {'is needed' if needless else 'applies'}, so this is a plain copy."
    )
    if done.changes and other_signatures(original.model):
        yield "Only the first signature's graph was rewritten. The others are as they were."
    if moved and done.changes:
        how = "in our reference run" if moved.by_reference else "both on LiteRT"
        yield f"Against {moved.against or 'the original'}, {how}: {agreement.headline(moved)}."
        yield from (f"  {change}" for change in agreement.changes(moved))
    yield original.why
    default = RuntimeSpec.parse("litert")
    litert = [time_on(default, partial(engine.run, default), case) for case in (original, done.case)]
    rows = [
        ["size", *(megabytes(len(case.model)) for case in (original, done.case))],
        ["time on LiteRT", *litert],
    ]
    for target in done.targets:
        sides = (original, target.before), (done.case, target.after)
        times = (time_on(target.spec, partial(engine.run, target.spec), *side) for side in sides)
        rows.append([f"time on {_name(target.after)}", *times])
    rows += ([_name(target.after), target.before.verdict, target.after.verdict] for target in done.targets)
    yield ""
    for target, result in zip(done.targets, shown, strict=True):
        found = result.agreement
        said = [
            *target.remarks,
            *([why(result)] if result.verdict == Verdict.PASS else []),
            *([agreement.headline(found)] if found else []),
            *other_costs(result),
        ]
        yield from (f"{_name(target.after)}: {each}" for each in said)
        yield from (f"  {change}" for change in (agreement.changes(found, ("missing", "extra")) if found else ()))
    yield tabulate([[*map(printable, row)] for row in rows], ["", "before", "after"], disable_numparse=True)
    if table := choices_table(choices(shown)):
        yield f"\n{table}"


def _name(result: Result) -> str:
    return label(result.runtime, result.version, result.settings)


def time_on(spec: RuntimeSpec, run: Probe, case: Case, result: Result | None = None) -> str:
    """Return the time of one inference on a runtime, unless that says nothing of any device."""
    if spec.is_emulated:
        return "unknown, since it is emulated"
    has_no_answer = result and result.verdict in (*NO_ANSWER, Verdict.ERROR)
    return milliseconds(None if has_no_answer else inference_seconds(run, case))
