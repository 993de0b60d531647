"""Printing a run, and writing its reports."""

import shutil
from pathlib import Path

import click
from rich.console import Console

from liteconform.reports import diff_text, history, table, terminal
from liteconform.reports.columns import is_search
from liteconform.reports.diff import Diff
from liteconform.reports.text import printable
from liteconform.results import Run

console = Console(stderr=True)


def say(line: str) -> None:
    console.print(printable(line), markup=False, highlight=False, emoji=False, soft_wrap=True)


def overview(run: Run, with_matrix: bool = True) -> None:
    if is_search(run):
        click.echo("\n\n".join([*terminal.news(run, everything=True), "\n".join(terminal.searched(run))]))
    else:
        if with_matrix:
            click.echo(table.for_terminal(run, shutil.get_terminal_size((160, 24)).columns) + "\n")
        click.echo("\n".join(terminal.closing_lines(run)))


def write(run: Run, out: Path) -> None:
    from liteconform.reports import files  # with its templates, slow to import for a run that writes nothing

    files.write_reports(run, out)
    click.echo(printable(f"Wrote {files.names(run)} in {out}"))


def publish(run: Run, folder: Path | None, out: Path | None) -> Diff | None:
    """Add a run to the history in `folder`, print what changed, and build the site."""
    from liteconform.reports import files

    past = history.look_back(folder, run, say) if folder else history.without_history(run)
    if past.diff:
        click.echo(f"\n{diff_text.for_terminal(past.diff)}\n")
    elif folder:
        click.echo("There is no earlier run to compare with.")
    try:
        if folder and run.results and not past.has_run:
            click.echo(printable(f"Added {history.add(folder, run)}"))
    finally:  # either one holds the results, so a failure of the first is no reason to go without the second
        if out:
            files.write_site(run, past, out)
            click.echo(printable(f"Wrote {files.names(run)}, with diff.md and badges/, in {out}"))
    return past.diff
