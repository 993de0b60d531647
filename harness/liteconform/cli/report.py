"""The commands that work from results files alone."""

from pathlib import Path

import click

from liteconform.cli import options
from liteconform.errors import InputError
from liteconform.support.files import require_writable


@click.command()
@click.argument("results", nargs=-1, required=True, metavar="RESULTS.json...", type=options.PATH)
@options.out
@options.history
def report(results: tuple[Path, ...], out: Path | None, history: Path | None) -> None:
    """Make the reports again from results files, merging runtimes, versions and shards."""
    from liteconform.cli import show
    from liteconform.reports import answer
    from liteconform.reports.columns import is_own_model, is_suite
    from liteconform.reports.folder import claim_out
    from liteconform.reports.merge import merge, moved
    from liteconform.reports.stored import read_run, results_file

    paths = {path.resolve(): path for path in map(results_file, results)}.values()
    run = merge({path: moved(read_run(path), path.parent, out or Path()) for path in paths}, show.say)
    if history and not is_suite(run):
        raise InputError(f"--history is for runs of a suite, and these results are from `{run.command}`")
    claim_out(out, site=bool(history))
    require_writable(history)
    if is_own_model(run):
        click.echo(answer.recap(run, out or Path()))
    else:
        show.overview(run)
    if history:
        show.publish(run, history, out)
    elif out:
        show.write(run, out)
    if is_own_model(run):
        click.echo(f"\n{answer.answer_on(run)}")


@click.command()
@click.argument("old", metavar="OLD.json", type=options.PATH)
@click.argument("new", metavar="NEW.json", type=options.PATH)
@click.option("--format", "form", type=click.Choice(["text", "markdown"]), default="text", help="Default: text.")
@click.option("-v", "--verbose", is_flag=True, help="List every case, not only the first few of each fault.")
def diff(old: Path, new: Path, form: str, verbose: bool) -> None:
    """List regressions, fixes and changed failures between two runs. Exits 1 on a regression."""
    from liteconform.reports import diff_text
    from liteconform.reports.columns import columns, is_search
    from liteconform.reports.diff import Kind, compare
    from liteconform.reports.stored import read_run, results_file

    before, after = read_run(results_file(old)), read_run(results_file(new))
    for path, run in ((old, before), (new, after)):
        if is_search(run):
            raise InputError(f"{path} is from `explore`, which records no passes, so there is nothing to compare")
    in_common = {column.series for column in columns(before)} & {column.series for column in columns(after)}
    found = compare([before], after)
    assert found
    if not (found.comparisons or found.alerts or in_common):
        raise InputError(f"{old} and {new} have no runtime with the same settings in common. {' '.join(found.remarks)}")
    render = diff_text.as_markdown if form == "markdown" else diff_text.for_terminal
    click.echo(render(found, verbose).rstrip())
    click.get_current_context().exit(options.Exit.FINDINGS if found.counts[Kind.REGRESSION] else options.Exit.FINE)
