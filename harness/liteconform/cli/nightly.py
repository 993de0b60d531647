from pathlib import Path

import click

from liteconform.cli import options
from liteconform.errors import InputError
from liteconform.support.files import require_writable


@click.command()
@click.argument("results", nargs=-1, metavar="[RESULTS.json]...", type=options.PATH)
@click.option("-r", "--runtime", "runtimes", multiple=True, metavar="RUNTIME", help="Repeatable. Default: all.")
@options.keyword
@options.history
@click.option("--out", type=options.FOLDER, default="site", help="Build the site here. Default: site.")
@options.jobs
def nightly(
    results: tuple[Path, ...],
    runtimes: tuple[str, ...],
    keyword: str,
    history: Path | None,
    out: Path,
    jobs: int | None,
) -> None:
    """Judge each runtime's newest release, build the site, and say what changed.

    Given results files from jobs that have done the judging, it merges those instead. Exits 1 on a regression.
    """
    from liteconform.cli import again, common, show
    from liteconform.reports import terminal
    from liteconform.reports.diff import Kind
    from liteconform.reports.folder import claim_out
    from liteconform.results import Status
    from liteconform.suite.load import selected
    from liteconform.suite.nightly import collect, newest
    from liteconform.suite.store import CaseStore

    if results and keyword:
        raise InputError("-k chooses cases to run, and with results files nothing is run")
    specs, cases = newest(runtimes), CaseStore(entry.build for entry in ([] if results else selected(None, keyword)))
    claim_out(out, site=True)
    require_writable(history)
    if results:
        run = collect(results, specs, show.say)
    else:
        flags = again.flags("run")
        with common.make_engine() as engine:
            run = common.judge_all(
                "run",
                engine,
                cases,
                specs,
                lambda c: [*flags, "-k", c.id],
                jobs=jobs,
                selection=keyword,
                whole_suite=not keyword,
                out=out,
            )
    for paragraph in terminal.news(run, everything=False):
        click.echo(paragraph + "\n")
    show.overview(run)
    diff = show.publish(run, history, out)

    status = options.Exit.FINE
    if run.partial and not results:
        status = options.Exit.INTERRUPTED
    elif diff and diff.counts[Kind.REGRESSION]:  # before the next, so that a missing runtime can't mask it
        status = options.Exit.FINDINGS
    elif run.partial or any(result.status == Status.NOT_JUDGED for result in run.results):
        status = options.Exit.HARNESS_FAILED
    click.get_current_context().exit(status)
