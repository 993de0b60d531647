import shutil
import time
from pathlib import Path

import click

from liteconform.cli import options
from liteconform.errors import InputError
from liteconform.support.files import require_writable


@click.command()
@click.argument("target", metavar="MODEL|DIR", type=options.PATH)
@options.inputs
@click.option(
    "--output",
    "outputs",
    multiple=True,
    type=options.PATH,
    metavar="FILE.npz",
    help="What the model gave. One for each --input.",
)
@options.out
def judge(target: Path, inputs: tuple[Path, ...], outputs: tuple[Path, ...], out: Path | None) -> None:
    """Judge outputs that were captured elsewhere.

    Give a MODEL with --input and --output, or a DIR from `export` to which your runner has added its outputs.
    """
    from liteconform.cli import common
    from liteconform.judging.describe import describe
    from liteconform.model.case import Outcome
    from liteconform.reports import table, terminal
    from liteconform.reports.columns import is_own_model
    from liteconform.results import RuntimeInfo, Verdict
    from liteconform.running.engine import CAPTURED
    from liteconform.running.gather import gather
    from liteconform.suite.arrays import read_outputs
    from liteconform.suite.exchange import read_exported
    from liteconform.suite.own import own_case

    started, exported = time.time(), target.is_dir()
    if exported:
        if inputs or outputs:
            raise InputError(f"{target} is a folder, which holds its own inputs and outputs; drop --input and --output")
        captured = read_exported(target)
    else:
        case = own_case(target, arrays=inputs)
        if not inputs or len(inputs) != len(outputs):
            raise InputError("a model needs an --input, and one --output for each")
        captured = [(case, Outcome(tuple(read_outputs(path, case.graph) for path in outputs)), True, None)]
    require_writable(out)
    with common.make_engine() as engine:
        results = [engine.judge_captured(*each) for each in captured]
    runtime = RuntimeInfo(name=CAPTURED, version="", settings={})
    finished = gather("judge", started, [(runtime, [])], [describe(each[0]) for each in captured], results)
    exported = exported and not is_own_model(finished)
    if exported:
        matrix = table.for_terminal(finished, shutil.get_terminal_size().columns)
        click.echo("\n\n".join([*terminal.news(finished, everything=False), matrix, *terminal.closing_lines(finished)]))
    else:
        click.echo(terminal.own_model(finished))
    answer = "" if exported else terminal.verdicts(finished)
    common.finish(finished, out, lambda r: not r.ok if exported else r.verdict != Verdict.PASS, False, answer)
