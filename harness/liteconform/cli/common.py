"""What the commands that judge have in common."""

import contextlib
import dataclasses
import shlex
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import click
from msgspec.structs import replace

from liteconform.case import Case
from liteconform.cli import progress
from liteconform.cli.options import Exit
from liteconform.cli.show import say, write
from liteconform.engine import Engine
from liteconform.gather import gather, in_force
from liteconform.judging.describe import describe
from liteconform.matrix import default_jobs, run_matrix
from liteconform.reports.encoding import encode
from liteconform.reports.journal import Journal, Line
from liteconform.results import Result, Run, RuntimeInfo, Status
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.shelf import Shelf


def make_engine(
    known: Path | None = None,
    no_cache: bool = False,
    timeout: float | None = None,
    memory: int | None = None,
    own_model: bool = False,
) -> Engine:
    return Engine(known, not no_cache, Limits(timeout or Limits.seconds, memory or Limits.memory_mib), say, own_model)


def judge_all(
    command: str,
    engine: Engine,
    cases: Shelf,
    specs: Sequence[RuntimeSpec],
    jobs: int | None,
    rerun: Callable[[Case], list[str]],
    selection: str = "",
    whole_suite: bool = False,
    out: Path | None = None,
) -> Run:
    """Run with a progress bar. After Ctrl-C, what has finished is returned as a partial run.

    Until the reports are written, the results are also kept in a journal in `out`.
    """
    started, results = time.time(), list[Result]()
    runtimes: dict[RuntimeSpec, RuntimeInfo] = {}
    for spec in specs:
        engine.deviations(spec.name)  # a mistake in these should stop us before the run, not in it
    journal = Journal(out, gather(command, started, [], cases.infos, [], selection=selection))
    with contextlib.suppress(KeyboardInterrupt), progress.bar(len(cases) * len(specs)) as advance:

        def done(case: Case, spec: RuntimeSpec, result: Result) -> None:
            runtime = runtimes[spec] = engine.info(spec)
            if spec.version == "latest":  # which will mean another release one day
                spec = dataclasses.replace(spec, version=result.version)
            results.append(replace(result, rerun=shlex.join(["liteconform", command, *rerun(case), "-r", str(spec)])))
            journal.add(encode(Line(runtime, describe(case), engine.known(result), results[-1])))
            advance()

        run_matrix(engine, cases, specs, jobs or default_jobs(), done)
    columns = [
        (runtimes[spec], in_force(engine.deviations(spec.name), runtimes[spec])) for spec in specs if spec in runtimes
    ]
    partial = len(results) < len(cases) * len(specs)
    return gather(
        command, started, columns, cases.infos, results, partial=partial, selection=selection, whole_suite=whole_suite
    )


def finish(run: Run, out: Path | None, is_finding: Callable[[Result], bool], missing_is_ours: bool = True) -> None:
    """Write the reports and exit."""
    if out:
        write(run, out)
    status = Exit.FINDINGS if any(map(is_finding, run.results)) else Exit.FINE
    if missing_is_ours and any(result.status == Status.NOT_JUDGED for result in run.results):
        status = Exit.HARNESS_FAILED
    click.get_current_context().exit(Exit.INTERRUPTED if run.partial else status)
