"""What a night runs, and how the results of its jobs become one run."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from liteconform.errors import InputError
from liteconform.reports.columns import is_suite
from liteconform.reports.merge import merge
from liteconform.reports.stored import read_run, results_file
from liteconform.results import Failure, Result, Run, RuntimeInfo, Status, Verdict
from liteconform.runtimes.spec import RuntimeSpec, parse_runtimes

_SILENT = Failure(Verdict.UNAVAILABLE, None, "its job left no results")


def newest(names: Sequence[str]) -> list[RuntimeSpec]:
    """Every runtime, unless some are named. One that has a version or a place of its own keeps it."""
    specs = (
        dataclasses.replace(spec, version="latest")
        if spec.adapter.packages and not (spec.version or spec.python or spec.ssh)
        else spec
        for spec in parse_runtimes(names or ["all"])
    )
    return list(dict.fromkeys(specs))


def collect(paths: Sequence[Path], specs: Sequence[RuntimeSpec], warn: Callable[[str], None]) -> Run:
    """A job that died costs its own runtime, which reads as unavailable, and no other."""
    files = {}
    for path in map(results_file, paths):
        try:
            files[path] = read_run(path)
        except InputError as error:
            warn(f"Passing over {error}")
    if not files:
        raise InputError("none of the results files can be read")
    run = merge(files, warn)
    if not is_suite(run):
        raise InputError(f"these results are from `{run.command}`, and not from a run of a suite")
    runtimes, results = list(run.runtimes), list(run.results)
    for spec in specs:
        if not any(_is(spec, runtime) for runtime in runtimes):
            runtimes.append(
                RuntimeInfo(name=spec.name, version="", settings=spec.settings, converter=spec.adapter.converter)
            )
            results += (_missing(case.id, spec) for case in run.cases)
    runtimes.sort(key=lambda runtime: next((i for i, spec in enumerate(specs) if _is(spec, runtime)), len(specs)))
    ordered = (result for runtime in runtimes for result in results if runtime.made(result))
    return replace(run, runtimes=tuple(runtimes), results=tuple(ordered))


def _is(spec: RuntimeSpec, runtime: RuntimeInfo) -> bool:
    return (spec.name, spec.settings) == (runtime.name, runtime.settings)


def _missing(case: str, spec: RuntimeSpec) -> Result:
    return Result(
        verdict=Verdict.UNAVAILABLE,
        failure=_SILENT,
        case=case,
        runtime=spec.name,
        version="",
        settings=spec.settings,
        status=Status.NOT_JUDGED,
    )
