"""What `explore` does: a search with its progress, and then an account of each finding."""

import hashlib
import re
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs
from tabulate import tabulate

from liteconform.errors import HarnessError, InputError
from liteconform.judging.engine import Engine
from liteconform.model.case import Case
from liteconform.operators.common.builtin import Builtin
from liteconform.operators.describe import describe
from liteconform.operators.registry import builder_of, builders
from liteconform.reports.terminal import unattributed
from liteconform.reports.text import explain, printable
from liteconform.results import Explored, Result, Run, RuntimeInfo, Sighting
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.explore.observe import Candidate, Observer
from liteconform.suite.explore.search import Discovery, Explorer
from liteconform.suite.gather import gather
from liteconform.suite.reproduce.folder import scene_file, write_reproducer
from liteconform.suite.select import matcher
from liteconform.support import guard

_LONGEST_SCENE = 2000


@dataclass(frozen=True)
class Reportable:
    """A discovery, with the case and the result that stand for it in the reports."""

    finding: Discovery
    case: Case
    result: Result


def rows(
    findings: list[Discovery], runtime: RuntimeInfo, seed: int, out: Path | None, options: Sequence[str]
) -> Iterator[Reportable]:
    """New faults first. `options` name the runtime and the known deviations, for the command that shows one again."""
    for finding in sorted(findings, key=lambda finding: bool(finding.first.fault.known)):
        hit, name = finding.smallest, _name(finding)
        folder = f"findings/{name}"
        rerun = ["run", "--suite", str(out / folder), "-k", f"scene/{name}"] if out else ["explore", f"--seed={seed}"]
        notes = {
            "Flaky: it didn't show again in a fresh process.": finding.flaky,
            "The search ended before it was confirmed.": not finding.confirmed,
            "There wasn't time to shrink it fully.": finding.confirmed and not (finding.shrunk or finding.flaky),
        }
        judgement = structs.replace(hit.judgement, notes=tuple(note for note, holds in notes.items() if holds))
        result = Result(
            **structs.asdict(judgement),
            case=f"explore/{name}",
            runtime=runtime.name,
            version=runtime.version,
            settings=runtime.settings,
            status=hit.status,
            known=hit.known,
            rerun=shlex.join(["liteconform", *rerun, *options]),
            sighting=Sighting(finding.models, finding.flaky, folder if out else ""),
        )
        yield Reportable(finding, replace(hit.candidate.case, id=result.case, tags=("explore",)), result)


def _name(finding: Discovery) -> str:
    """The same from run to run, as far as the fault is."""
    fault, judgement = finding.first.fault, finding.smallest.judgement
    if fault.known:
        return re.sub(r"[^\w-]+", "-", fault.known)
    if fault.quirk:
        entry = builder_of(finding.smallest.candidate.keys)
        kind = f"{entry.kinds[0]}-" if isinstance(entry, Builtin) else ""  # these share the names of their quirks
        return re.sub(r"[^\w=-]+", "-", f"new-{kind}{fault.quirk}")
    needs = sorted(finding.smallest.candidate.traits)
    return f"new-{judgement.verdict}-{hashlib.sha256(repr((fault.symptom, needs)).encode()).hexdigest()[:6]}"


def explore(
    spec: RuntimeSpec,
    known: Path | None,
    limits: Limits,
    seed: int,
    budget: float,
    models: int | None,
    out: Path | None,
    keyword: str,
    say: Callable[[str], None],
    update: Callable[[str], None],
    flags: Sequence[str] = (),
) -> tuple[Run, str, HarnessError | None]:
    """Returns the run, an account of it, and the failure that ended it early, if one did.

    `say` is for a line that stays, and `update` for one that the next replaces. `flags` go in printed commands.
    """
    matches = matcher(keyword, {kind for each in builders().values() for kind in each.kinds})
    chosen = [
        each for each in builders().values() if each.kinds and matches(each.kinds[0], f"{each.kinds[0]} {each.name}")
    ]
    if not chosen:
        raise InputError(f"no operator matches -k {keyword!r}")
    started, partial, failure = time.time(), False, None
    # Thousands of conversions that nobody will want again stay out of the user's cache.
    with tempfile.TemporaryDirectory() as scratch, Engine(known, Path(scratch), limits, say) as engine:
        observer = Observer(engine, spec)
        search = Explorer(observer, seed, chosen)
        try:
            _search(search, budget, models, say, update)
        except KeyboardInterrupt:
            partial = True
        except HarnessError as error:
            if not search.models:
                raise
            partial, failure = True, error
        if observer.undecided:
            say(f"{observer.undecided} run(s) couldn't be called right or wrong, and were passed over.")
        options = ["-r", str(spec), *flags]
        options += ["-k", keyword] if keyword and not out else []
        found = [*rows(search.findings, observer.runtime, seed, out, options)]
        results = [_with_reproducer(row, engine, spec, out) if out else row.result for row in found]
    cases = [describe(row.case) for row in found]
    run = gather("explore", started, [(observer.runtime, observer.entries)], cases, results, partial=partial)
    totals = Explored(
        runtime=spec.name,
        seed=seed,
        budget=budget,
        models=search.models,
        inputs=search.inputs,
        answered=search.answered,
        unattributed=search.unattributed,
    )
    run = structs.replace(run, explored=(totals,))
    return run, printable("\n\n".join(_account(found, run, search, bool(out)))), failure


def _with_reproducer(row: Reportable, engine: Engine, spec: RuntimeSpec, out: Path) -> Result:
    hit, seen = row.finding.smallest, row.result.sighting
    assert seen
    write_reproducer(out / seen.reproducer, engine, spec, row.case, hit.candidate.keys, hit.outcome, row.result)
    return structs.replace(
        row.result, sighting=structs.replace(seen, files=guard.names_written_in(out / seen.reproducer))
    )


def _search(
    search: Explorer, budget: float, models: int | None, say: Callable[[str], None], update: Callable[[str], None]
) -> None:
    started = time.monotonic()

    def announce(finding: Discovery) -> None:
        fault = finding.first.fault
        new = f"NEW: {_operators(finding.smallest.candidate)}: {fault.quirk or fault.symptom[:150]}"
        say(f"Known: {fault.known}" if fault.known else new)

    def show() -> None:
        update(f"{time.monotonic() - started:.0f} of {budget:g} s, {_totals(search)}")

    search.run(budget, lambda: search.models == models, announce, show)


def _operators(candidate: Candidate) -> str:
    """Return a case's operator or, for a graph, all its operators in order."""
    names = [op.name for op in candidate.case.graph.operators]
    return " + ".join(names) if candidate.is_graph else str(candidate.info.properties["operator"])


def _totals(search: Explorer) -> str:
    new = sum(not finding.first.fault.known for finding in search.findings)
    return (
        f"{search.models:,} models and {search.inputs:,} inputs, {search.answered:,} answered: "
        f"{new} new finding(s), {len(search.findings) - new} known"
    )


def _account(found: list[Reportable], run: Run, search: Explorer, saved: bool) -> Iterator[str]:
    for row in found:
        if not row.result.ok:
            yield f"{row.result.case}\n{explain(row.result)}"
            scene = scene_file(row.case.id.rpartition("/")[2], "", row.finding.smallest.candidate.keys)
            if not saved and len(scene) < _LONGEST_SCENE:
                yield scene.strip()
    table = [
        [
            r.case.id,
            r.result.verdict,
            r.result.status + ", flaky" * r.finding.flaky,
            _operators(r.finding.smallest.candidate),
            r.finding.models,
        ]
        for r in found
    ]
    if table:
        yield tabulate(table, ["finding", "verdict", "status", "operator", "seen on models"])
    yield from filter(None, map(unattributed, run.explored))
    ending = " PARTIAL: it was stopped early." * run.partial
    hint = " With --out DIR, each gets a reproducer." * bool(found and not saved)
    yield f"In {run.seconds:.0f} s, {_totals(search)}.{ending}{hint}"
