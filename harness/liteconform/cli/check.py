from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from liteconform.cli import options
from liteconform.support.files import require_writable


@click.command()
@click.argument("model", type=options.PATH)
@options.runtimes
@options.own_inputs
@click.option(
    "--labels", type=options.PATH, metavar="FILE", help="A class name on each line. Default: from the metadata."
)
@options.no_cache
@options.out
@options.jobs
@options.timeout
@options.memory
def check(
    model: Path,
    runtimes: tuple[str, ...],
    images: tuple[Path, ...],
    inputs: tuple[Path, ...],
    mean: str,
    std: str,
    labels: Path | None,
    no_cache: bool,
    out: Path | None,
    jobs: int | None,
    timeout: float | None,
    memory: int | None,
) -> None:
    """Judge your own detector on real runtimes."""
    from liteconform.check.evidence import account, answer
    from liteconform.check.inputs import read_labels, read_own
    from liteconform.check.judge import check_model
    from liteconform.cli import common
    from liteconform.judging.calls import is_whole_model
    from liteconform.results import Verdict
    from liteconform.runtimes.spec import parse_runtimes
    from liteconform.suite.store import CaseStore

    specs, own = parse_runtimes(runtimes), read_own(model, images, inputs, mean, std)
    names = read_labels(own, labels) if out or labels else []
    require_writable(out)
    # A model is run several times, so even with --no-cache its conversion is kept for as long as this takes.
    with (
        TemporaryDirectory() as scratch,
        common.make_engine(None, Path(scratch) if no_cache else True, timeout, memory) as engine,
    ):
        if is_whole_model(own.case):  # one that LiteRT can't run is turned down before any runtime is set up
            _ = engine.baseline(own.case.only([0])).first
        cases, again = CaseStore([lambda: own.case]), [str(model), *own.flags]
        finished = common.judge_all(
            "check", engine, cases, specs, lambda _: again, judge=partial(check_model, out=out), jobs=jobs, out=out
        )
        click.echo("\n".join(account(own, finished, names, out)))
        last = answer(own, again, finished, engine, specs)
    common.finish(finished, out, lambda result: result.verdict != Verdict.PASS, answer=last)
