"""What a repair did, and what it costs."""

from collections.abc import Iterator
from functools import partial

from tabulate import tabulate

from liteconform.deploy.fix.repair import Repair
from liteconform.deploy.gate.compare import Gate
from liteconform.judging.decide import decide
from liteconform.judging.engine import Engine
from liteconform.judging.reference import Probe
from liteconform.judging.runtime import Runtime
from liteconform.judging.survey import NO_ANSWER
from liteconform.model.case import Case
from liteconform.model.cut import other_signatures
from liteconform.reports import agreement
from liteconform.reports.answer import why
from liteconform.reports.text import label, printable
from liteconform.results import Agreement, Result, Verdict
from liteconform.runtimes.spec import RuntimeSpec

_ENOUGH = 1.0
"""Seconds of running, beyond which no more runs are made to take a mean over."""
_RUNS = (3, 30)


def effect(gate: Gate, done: Repair) -> Agreement | None:
    """Return what the rewrites alone do to the detections, with both files on LiteRT."""
    found = gate.compare(Runtime(gate.engine, RuntimeSpec.parse("litert")), done.case, done.postprocessing)
    return found if isinstance(found, Agreement) else None


def on_targets(gate: Gate, done: Repair) -> list[Result]:
    """Return each target's result with the copy, held to the gate if there is one."""
    results = []
    for each in done.targets:
        target = Runtime(gate.engine, each.spec)
        results.append(
            decide(gate.applied(each.evidence, target, done.case, done.postprocessing)) if gate.above else each.after
        )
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
        yield f"Against the original, {how}: {agreement.headline(moved)}."
        yield from (f"  {change}" for change in agreement.changes(moved))
    yield original.why
    litert = [milliseconds(partial(engine.run, RuntimeSpec.parse("litert")), case) for case in (original, done.case)]
    rows = [
        ["size", *(megabytes(case.model) for case in (original, done.case))],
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
        ]
        yield from (f"{_name(target.after)}: {each}" for each in said)
        yield from (f"  {change}" for change in (agreement.changes(found, ("missing", "extra")) if found else ()))
    yield tabulate([[*map(printable, row)] for row in rows], ["", "before", "after"], disable_numparse=True)


def _name(result: Result) -> str:
    return label(result.runtime, result.version, result.settings)


def megabytes(content: bytes) -> str:
    return f"{len(content) / 1e6:.2f} MB"


def time_on(spec: RuntimeSpec, run: Probe, case: Case, result: Result | None = None) -> str:
    """Return the time of one inference on a runtime, unless that says nothing of any device."""
    return "unknown, since it is emulated" if spec.is_emulated else milliseconds(run, case, result)


def milliseconds(run: Probe, case: Case, result: Result | None = None) -> str:
    """Return the time of one inference. The first after loading is left out, unless the runtime is slow."""
    if result and result.verdict in (*NO_ANSWER, Verdict.ERROR):
        return "-"

    def total(count: int) -> float:
        outcome = run(case.only([0] * count))
        return 0 if outcome.failure else outcome.seconds.get("run", 0)

    known = result.seconds.get("run", 0) / len(case.inputs) if result else 0
    seconds = first = known if known > _ENOUGH else total(1)
    for count in _RUNS if 0 < first <= _ENOUGH else ():
        if count < _RUNS[-1] and first * _RUNS[-1] < _ENOUGH:
            continue
        taken = total(count + 1)
        seconds = (taken - first) / count if taken > first else taken / (count + 1)
        if seconds * _RUNS[-1] > _ENOUGH:
            break
    return f"{seconds * 1000:,.{1 if seconds < 0.1 else 0}f} ms" if seconds else "-"
