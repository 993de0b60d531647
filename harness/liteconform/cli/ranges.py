from functools import partial
from pathlib import Path

import click

from liteconform.cli import options
from liteconform.errors import InputError
from liteconform.support.files import require_writable


@click.command()
@click.option("-r", "--runtime", required=True, metavar="NAME", help="A runtime that pip installs.")
@click.option("--from", "oldest", default="", metavar="VERSION", help="Default: three years back.")
@options.known
@options.suite
@options.timeout
@options.memory
def ranges(
    runtime: str, oldest: str, known: Path | None, suite: Path | None, timeout: float | None, memory: int | None
) -> None:
    """Measure in which release each known deviation came and went, and record that in its entry."""
    from msgspec.structs import replace

    from liteconform.cli import common, show
    from liteconform.judging.known.entries import read_known
    from liteconform.runtimes.spec import RuntimeSpec
    from liteconform.suite.bisection.ranges import measure
    from liteconform.suite.load import load_suite
    from liteconform.suite.update_known import record_ranges
    from liteconform.support import files

    spec, folder = RuntimeSpec.parse(runtime), known or files.BUNDLED_KNOWN
    if not known and (suite or not files.IS_CHECKOUT):
        raise InputError("this needs --known DIR, a folder of your own to keep the ranges in")
    if not (entries := read_known(folder, spec.name)):
        raise InputError(f"{folder} has no known deviations of {spec.name}")
    require_writable(folder)
    make_engine = partial(common.make_engine, folder, True, timeout, memory)
    found = [*measure(spec, entries, load_suite(suite), oldest, make_engine, show.say)]
    record_ranges(folder, spec.name, {entry.id: keys for entry, keys in found})
    for entry, keys in found:
        said = replace(entry, **keys).info(spec.name).releases if keys else "Not measured: no case showed it."
        click.echo(f"{entry.id}: {said}")
    measured = sum(bool(keys) for _, keys in found)
    click.echo(f"\n{measured} of {len(found)} ranges are measured, and recorded in {folder / spec.name}.toml.")
    click.get_current_context().exit(options.Exit.FINE if measured else options.Exit.HARNESS_FAILED)
