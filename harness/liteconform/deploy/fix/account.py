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

_ENOUGH = 0.5
"""Seconds of running, to take a mean over."""
_MOST_RUNS = 20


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
        yield f"Against the original, both on LiteRT: {agreement.headline(moved)}."
        yield from (f"  {change}" for change in agreement.changes(moved))
    yield original.why
    litert = [_milliseconds(partial(engine.run, RuntimeSpec.parse("litert")), case) for case in (original, done.case)]
    rows = [
        ["size", *(f"{len(case.model) / 1e6:.2f} MB" for case in (original, done.case))],
        ["time on LiteRT", *litert],
    ]
    for target in done.targets:
        sides = (original, target.before), (done.case, target.after)
        times = (_milliseconds(partial(engine.run, target.spec), *side) for side in sides)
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


def _milliseconds(run: Probe, case: Case, result: Result | None = None) -> str:
    """Of one inference. A slow runtime isn't run again for it."""
    if result and result.verdict in (*NO_ANSWER, Verdict.ERROR):
        return "-"
    first = case.only([0])
    known = result.seconds.get("run", 0) / len(case.inputs) if result else 0
    seconds = known or run(first).seconds.get("run", 0)
    if 0 < seconds < _ENOUGH / 2:
        count = min(int(_ENOUGH / seconds), _MOST_RUNS)
        seconds = run(case.only([0] * count)).seconds.get("run", 0) / count
    return f"{seconds * 1000:,.{1 if seconds < 0.1 else 0}f} ms" if seconds else "-"
