"""What a repair did, and what it costs."""

from collections.abc import Iterator
from functools import partial

from tabulate import tabulate

from liteconform.deploy.fix.repair import Repair
from liteconform.deploy.gate.compare import Gate
from liteconform.judging.all_faults import NO_ANSWER
from liteconform.judging.engine import Engine
from liteconform.judging.litert import Probe
from liteconform.model.case import Case
from liteconform.model.signatures import other_signatures
from liteconform.reports import agreement
from liteconform.reports.text import label, printable
from liteconform.results import Agreement, Result, Verdict

_ENOUGH = 0.5
"""Seconds of running, to take a mean over."""
_MOST_RUNS = 20


def effect(gate: Gate, done: Repair) -> Agreement | None:
    """Of the rewrites alone: both files run on LiteRT."""
    return gate.compare(gate.engine.kernel_sets[0], done.case, done.postprocessing)


def on_targets(gate: Gate, done: Repair) -> list[Agreement | None]:
    """What each target shows with the copy, if there is a gate to pass."""
    runs = (partial(gate.engine.run, target.spec) for target in done.targets)
    return [gate.compare(run, done.case, done.postprocessing) if gate.above else None for run in runs]


def lines(
    engine: Engine, original: Case, done: Repair, moved: Agreement | None, shown: list[Agreement | None]
) -> Iterator[str]:
    yield from (f"- {change}" for change in done.changes)
    needless = done.targets and all(target.right for target in done.targets)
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
    litert = [_milliseconds(engine.kernel_sets[0], case) for case in (original, done.case)]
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
    for target, found in zip(done.targets, shown, strict=True):
        said = [*target.remarks, *([agreement.headline(found)] if found else [])]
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
