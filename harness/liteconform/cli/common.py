"""What the commands that judge have in common."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from liteconform.cli import progress
from liteconform.cli.options import Exit
from liteconform.cli.show import say, write
from liteconform.deploy.check.kept import with_photos, without_absolute_paths
from liteconform.deploy.convert.engine import WritingEngine
from liteconform.judging.engine import Engine
from liteconform.model.case import Case
from liteconform.reports.answer import answer_on, details, evidence
from liteconform.results import Result, Run, Status
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.matrix import run_matrix
from liteconform.suite.store import CaseStore


def make_engine(
    known: Path | None = None, cache: bool | Path = True, timeout: float | None = None, memory: int | None = None
) -> Engine:
    return WritingEngine(known, cache, Limits(timeout or Limits.seconds, memory or Limits.memory_mib), say)


def judge_all(
    command: str,
    engine: Engine,
    cases: CaseStore,
    specs: Sequence[RuntimeSpec],
    rerun: Callable[[Case], list[str]],
    **options: Any,
) -> Run:
    """`run_matrix`, with a progress bar."""
    with progress.bar(len(cases) * len(specs)) as advance:
        return run_matrix(command, engine, cases, specs, rerun, advance=advance, **options)


def finish_model(
    run: Run, photos: Sequence[Path], out: Path | None, verbose: bool, missing_is_ours: bool = True
) -> None:
    """`finish`, for a user's own model."""
    if above := details(run, verbose):
        click.echo(above)
    answer = answer_on(run)
    if out:
        run = without_absolute_paths(with_photos(run, photos, out))
        for line in evidence(run, out):
            click.echo(f"Wrote {line}")
    finish(run, out, lambda result: not result.safe, missing_is_ours, answer)


def finish(
    run: Run, out: Path | None, is_finding: Callable[[Result], bool], missing_is_ours: bool = True, answer: str = ""
) -> None:
    """Write the reports, end with the `answer`, and exit."""
    if out:
        write(run, out)
    if answer:
        click.echo(f"\n{answer}")
    status = Exit.FINDINGS if any(map(is_finding, run.results)) else Exit.FINE
    if missing_is_ours and any(result.status == Status.NOT_JUDGED for result in run.results):
        status = Exit.HARNESS_FAILED
    click.get_current_context().exit(Exit.INTERRUPTED if run.partial else status)
