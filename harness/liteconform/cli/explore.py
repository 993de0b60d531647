import math
from pathlib import Path

import click

from liteconform.cli import options
from liteconform.errors import InputError


@click.command()
@click.option("-r", "--runtime", required=True, metavar="RUNTIME", help="name[==version][:key=value,...].")
@click.option(
    "-k",
    "keyword",
    default="",
    metavar="EXPR",
    help="Only operators whose name matches, as in 'add or detection'. 'graph' is for models of several operators.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="The same seed gives the same models. Default: 0.")
@click.option(
    "--budget",
    type=click.FloatRange(0, 1e7, min_open=True),
    default=60,
    metavar="SECONDS",
    help="How long to search and shrink, once the runtime has started. Default: 60.",
)
@click.option("--models", type=click.IntRange(1), help="Stop after this many models, if that comes first.")
@options.known
@click.option("--out", type=options.FOLDER, help="Write the reports, and a reproducer for each finding, here.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=30,
    metavar="SECONDS",
    help="The time limit for converting, loading and the first input, and for each further one. Default: 30.",
)
@options.memory
def explore(
    runtime: str,
    keyword: str,
    seed: int,
    budget: float,
    models: int | None,
    known: Path | None,
    out: Path | None,
    timeout: float,
    memory: int | None,
) -> None:
    """Search for faults with random valid models, and shrink each one."""
    from liteconform.cli import again, common, progress, show
    from liteconform.reports.folder import claim_out
    from liteconform.runtimes.pool import Limits
    from liteconform.runtimes.spec import RuntimeSpec
    from liteconform.suite.explore.run import explore

    if math.isnan(budget):
        raise InputError("--budget must be a number of seconds")
    spec = RuntimeSpec.parse(runtime)
    claim_out(out)
    limits = Limits(timeout, memory or Limits.memory_mib)
    flags = [*again.flags("run", "--timeout"), "--timeout", f"{timeout:g}"] if out else again.flags("explore", "--seed")
    with progress.status("Exploring") as update:
        finished, account, failure = explore(
            spec, known, limits, seed, budget, models, out, keyword, show.say, update, flags
        )
    click.echo(account)
    if failure:
        if out:
            show.write(finished, out)
        raise failure
    common.finish(finished, out, lambda result: not result.ok)
