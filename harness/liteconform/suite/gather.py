"""Puts results together as a run, in the same way for the command line and for pytest."""

import importlib.metadata
import platform
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace
from packaging.version import Version

from liteconform.judging.known.entries import Deviation
from liteconform.results import CaseInfo, KnownInfo, Result, Run, RuntimeInfo, Shard, Status, Unmatched, Verdict


def gather(
    command: str,
    started: float,
    runtimes: Sequence[tuple[RuntimeInfo, Sequence[Deviation]]],
    cases: Sequence[CaseInfo],
    results: Sequence[Result],
    *,
    partial: bool = False,
    selection: str = "",
    core: bool = False,
    whole_suite: bool = False,
) -> Run:
    """`whole_suite` says that these are all the cases for which the known deviations were written."""
    position = {case.id: index for index, case in enumerate(cases)}
    ordered, unmatched = list[Result](), list[Unmatched]()
    deviations: dict[tuple[str, str], KnownInfo] = {}
    # Two names, such as tvm and tvm==latest, may turn out to be one runtime. It gets one column, and its worse results.
    runtimes = list({(r.name, r.version, *r.settings.items()): (r, entries) for r, entries in runtimes}.values())
    results = sorted(results, key=lambda result: not result.ok)
    for runtime, entries in runtimes:
        by_case = {result.case: result for result in results if runtime.made(result)}
        own = sorted(by_case.values(), key=lambda result: position[result.case])
        unsafe = [entry for entry in entries if entry.memory_unsafe]
        own = [_with_range(result, entries) for result in own]
        ordered += (replace(r, unsteady=_is_unsteady(r, cases[position[r.case]], unsafe)) for r in own)
        named = {name for result in own for name in result.known}
        deviations |= {(runtime.name, e.id): e.info(runtime.name) for e in entries if e.id in named}
        if whole_suite and not (partial or core) and all(result.status != Status.NOT_JUDGED for result in own):
            matched = {name for result in own if result.status == Status.KNOWN for name in result.known}
            unmatched += [
                Unmatched(runtime.name, runtime.version, runtime.settings, e.id)
                for e in entries
                if e.id not in matched and e.is_sure_on(runtime)
            ]
    return Run(
        command=command,
        started=datetime.fromtimestamp(started, UTC).isoformat(timespec="seconds"),
        seconds=round(time.time() - started, 1),
        partial=partial,
        selection=selection,
        core=core,
        environment={
            **{name: importlib.metadata.version(name) for name in ("liteconform", "numpy", "ai-edge-litert")},
            "python": platform.python_version(),
            "platform": f"{platform.system()} {platform.machine()}",
        },
        runtimes=tuple(runtime for runtime, _ in runtimes),
        cases=tuple(cases),
        deviations=tuple(deviations[key] for key in sorted(deviations)),
        unmatched=tuple(unmatched),
        results=tuple(ordered),
    )


def _with_range(result: Result, entries: Sequence[Deviation]) -> Result:
    outside = [e for e in entries if e.id in result.known and not e.was_measured_on(result.version)]
    notes = (
        f"It matches {e.id} outside its measured range, which begins at {e.since or min(e.versions, key=Version)}."
        for e in outside
    )
    return replace(result, unmeasured=tuple(entry.id for entry in outside), notes=(*result.notes, *notes))


def _is_unsteady(result: Result, case: CaseInfo, unsafe: Sequence[Deviation]) -> bool:
    """A refusal is no accident, unless the entry says that it can be."""
    refused = result.verdict == Verdict.REFUSED
    return any(e.covers_case(case.properties) and (not refused or "refused" in e.verdicts) for e in unsafe)


def as_shard(run: Run, index: int, count: int, selected: Callable[[RuntimeInfo], Sequence[str]]) -> Run:
    """A deviation that matched nothing in one shard may match in another, so that is left for the merge to say."""
    shards = tuple(
        Shard(
            runtime=runtime.name,
            version=runtime.version,
            settings=runtime.settings,
            index=index,
            count=count,
            selected=tuple(selected(runtime)),
            unmatched=tuple(entry.id for entry in run.unmatched if runtime.made(entry)),
        )
        for runtime in run.runtimes
    )
    return replace(run, shards=shards, unmatched=())
