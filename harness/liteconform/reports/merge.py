"""Several results files as one run: runtimes and versions side by side, and shards put together again."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from liteconform.errors import InputError
from liteconform.reports.columns import Key, columns, is_search, is_suite, key_of
from liteconform.reports.stored import time_of
from liteconform.reports.text import label
from liteconform.results import CaseInfo, Result, Run, RuntimeInfo, Shard, Status, Unmatched, not_repeatable

Warn = Callable[[str], None]


def merge(files: Mapping[Path, Run], warn: Warn) -> Run:
    """Columns and cases come in the order of the files. Where two files disagree, the later run has the say."""
    runs = list(files.values())
    if len({(is_search(run), is_suite(run)) for run in runs}) > 1:
        kinds = {run.command: path for path, run in files.items()}
        listed = ", ".join(f"{path} is from `{command}`" for command, path in kinds.items())
        raise InputError(f"runs of a suite, of your own model and of `explore` can't share a report: {listed}")
    by_age = sorted(runs, key=time_of)
    runtimes = _runtimes(files)
    cases, results = _results(by_age, warn)
    had = {key: {case.partition(" @")[0] for case in results[key]} for key in runtimes}
    shards = [shard for run in runs for shard in run.shards]
    short = {key_of(shard) for shard in shards if not had.get(key_of(shard), set()).issuperset(shard.selected)}
    order = [*(c for shard in shards for c in shard.selected), *(c.id for run in runs for c in run.cases), *cases]
    ids = [case for case in dict.fromkeys(order) if case in cases]
    merged = tuple(results[key][case] for key in runtimes for case in ids if case in results[key])
    named = {(result.runtime, name) for result in merged for name in result.known}
    deviations = {(known.runtime, known.id): known for run in by_age for known in run.deviations}
    return replace(
        runs[0],
        started=by_age[0].started,
        seconds=round(sum(run.seconds for run in runs), 1),
        partial=bool(short) or any(run.partial and not _made_good(run, had) for run in runs),
        selection=_selection([run.selection for run in runs]),
        core=all(run.core for run in runs),
        environment=by_age[-1].environment,
        runtimes=tuple(runtimes.values()),
        cases=tuple(cases[case] for case in ids),
        deviations=tuple(deviations[key] for key in sorted(deviations) if key in named),
        unmatched=_unmatched(runs, [shard for shard in shards if key_of(shard) not in short], merged),
        explored=tuple(each for run in runs for each in run.explored),
        shards=tuple({(key_of(s), s.index, s.count): s for s in shards if key_of(s) in short}.values()),
        advice=runs[0].advice if len(runs) == 1 else None,
        results=merged,
    )


def moved(run: Run, source: Path, target: Path) -> Run:
    """The run as it should read in another folder, since its evidence is named relative to results.json."""

    def path(folder: str) -> str:
        return folder and os.path.relpath(source / folder, target)

    def paths(files: Sequence[str]) -> tuple[str, ...]:
        return tuple(map(path, files))

    results = tuple(
        replace(
            r,
            sighting=r.sighting and replace(r.sighting, reproducer=path(r.sighting.reproducer)),
            agreement=r.agreement
            and replace(r.agreement, photos=paths(r.agreement.photos), pictures=paths(r.agreement.pictures)),
            culprits=tuple(replace(culprit, reproducer=path(culprit.reproducer)) for culprit in r.culprits),
        )
        for r in run.results
    )
    return replace(run, results=results)


def _runtimes(files: Mapping[Path, Run]) -> dict[Key, RuntimeInfo]:
    found: dict[Key, tuple[Path, RuntimeInfo]] = {}
    for path, run in files.items():
        for runtime in run.runtimes:
            first, other = found.setdefault(key_of(runtime), (path, runtime))
            if not other.packages:  # it was unavailable there
                found[key_of(runtime)] = path, runtime
            elif runtime.packages and _build(runtime) != _build(other):
                raise InputError(
                    f"{label(runtime.name, runtime.version, runtime.settings)} is {_build(other)} in {first}, but "
                    f"{_build(runtime)} in {path}. They can't share a column; compare them with `liteconform diff`"
                )
    return {key: runtime for key, (_, runtime) in found.items()}


def _build(runtime: RuntimeInfo) -> str:
    return f"{', '.join(map(' '.join, sorted(runtime.packages.items())))} on {runtime.platform}"


def _results(by_age: Sequence[Run], warn: Warn) -> tuple[dict[str, CaseInfo], dict[Key, dict[str, Result]]]:
    """A case's earlier form gets its hash after its id, so that no result stands under a model that it didn't run."""
    cases: dict[str, CaseInfo] = {}
    results: dict[Key, dict[str, Result]] = defaultdict(dict)
    for run in reversed(by_age):
        latest = {case.id: cases.setdefault(case.id, case) for case in run.cases}
        edited = {c.id: replace(c, id=f"{c.id} @{c.hash[:8]}") for c in run.cases if c.hash != latest[c.id].hash}
        if edited:
            warn(f"{len(edited)} case(s), such as {next(iter(edited))}, differ between the files, and are kept apart")
        for result in run.results:
            column = results[key_of(result)]
            if earlier := edited.get(result.case):
                if is_suite(run) and result.case in column and column[result.case].status != Status.NOT_JUDGED:
                    continue  # this runtime ran the case as it is now too
                result = replace(result, case=cases.setdefault(earlier.id, earlier).id)
            column[result.case] = _either(result, column[result.case], warn) if result.case in column else result
    return cases, results


def _either(earlier: Result, later: Result, warn: Warn) -> Result:
    if later.status == Status.NOT_JUDGED:
        return earlier
    if earlier.status == Status.NOT_JUDGED or earlier.verdict == later.verdict:
        return later
    kept = not_repeatable(later, earlier.verdict, later.verdict)
    where = label(later.runtime, later.version, later.settings)
    warn(f"{later.case} on {where}: {kept.notes[-1]} The later one is kept.")
    return kept


def _made_good(stopped: Run, had: Mapping[Key, set[str]]) -> bool:
    """Whether other files hold the results that it lacks."""
    lacking = [
        (key_of(c.runtime), case.id) for c in columns(stopped) for case in stopped.cases if case.id not in c.results
    ]
    if not lacking:  # it can't say what it lacks, unless it is a shard, whose runtimes are checked by themselves
        return bool(stopped.shards)
    return all(case in had[key] for key, case in lacking)


def _selection(each: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(each))
    return distinct[0] if len(distinct) == 1 else " or ".join(f"({one})" for one in distinct) if all(distinct) else ""


def _unmatched(runs: Sequence[Run], shards: Sequence[Shard], results: Sequence[Result]) -> tuple[Unmatched, ...]:
    found = [entry for run in runs for entry in run.unmatched]
    for shard in shards:
        fellows = [other for other in shards if key_of(other) == key_of(shard)]
        names = [name for name in shard.unmatched if all(name in other.unmatched for other in fellows)]
        found += [Unmatched(shard.runtime, shard.version, shard.settings, name) for name in names]
    matched = {(key_of(r), name) for r in results if r.status == Status.KNOWN for name in r.known}
    return tuple(entry for key, entry in {(key_of(e), e.id): e for e in found}.items() if key not in matched)
