"""The command line. Each command imports what it needs when it runs, so that --help is quick and loads no runtime."""

import io
import os
import sys
from typing import Any

import click

from liteconform.cli.bisect import bisect
from liteconform.cli.check import check
from liteconform.cli.convert import convert
from liteconform.cli.explore import explore
from liteconform.cli.export import export
from liteconform.cli.fix import fix
from liteconform.cli.judge import judge
from liteconform.cli.nightly import nightly
from liteconform.cli.options import Exit
from liteconform.cli.ranges import ranges
from liteconform.cli.report import diff, report
from liteconform.cli.run import run
from liteconform.cli.runtimes import runtimes
from liteconform.cli.scope import command_scope
from liteconform.errors import HarnessError, InputError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        # Before NumPy is imported. Its idle threads spin, which starves the workers and makes the references crawl.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # as on stderr, for a locale that lacks a character
        try:
            with command_scope():
                return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            ctx.exit(Exit.INTERRUPTED)
        except Exception as error:
            import traceback

            from liteconform.reports.text import printable
            from liteconform.support.exhaustion import exhausted
            from liteconform.support.files import cache_root

            foreseen = isinstance(error, InputError | HarnessError | OSError)
            said = exhausted(error, [cache_root()]) or (str(error) if foreseen else "")
            click.echo(printable(f"Error: {said}" if said else traceback.format_exc()), err=True)
            ctx.exit(Exit.BAD_INPUT if isinstance(error, InputError) else Exit.HARNESS_FAILED)


@click.group(
    cls=_Commands,
    commands=[run, check, fix, convert, judge, export, explore, bisect, ranges, report, diff, nightly, runtimes],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="liteconform")
def main() -> None:
    """Does a .tflite detector give the right answer on this runtime, and if not, why?

    Exit status: 0 fine, 1 findings, 2 bad usage or input, 3 the harness or an environment failed.
    """
