"""The commands for a user's own model, and for outputs that were captured elsewhere."""

import shutil
import time
from pathlib import Path

import click

from liteconform.cli import options
from liteconform.errors import InputError
from liteconform.files import require_writable

_inputs = click.option(
    "--input",
    "inputs",
    multiple=True,
    type=options.PATH,
    metavar="FILE.npz",
    help="Arrays by the model's tensor names. Repeatable.",
)


@click.command()
@click.argument("model", type=options.PATH)
@options.runtimes
@click.option("--image", "images", multiple=True, type=options.PATH, metavar="FILE", help="A photo. Repeatable.")
@_inputs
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
    no_cache: bool,
    out: Path | None,
    jobs: int | None,
    timeout: float | None,
    memory: int | None,
) -> None:
    """Judge your own detector on real runtimes."""
    from liteconform.cli import common
    from liteconform.judging.verdict import needs_backbone
    from liteconform.reports import terminal
    from liteconform.results import Verdict
    from liteconform.runtimes.spec import parse_runtimes
    from liteconform.suite.own import own_case

    specs, case = parse_runtimes(runtimes), own_case(model, images, inputs)
    require_writable(out)
    given = [
        str(part)
        for flag, paths in (("--image", images), ("--input", inputs))
        for path in paths
        for part in (flag, path)
    ]
    with common.make_engine(None, no_cache, timeout, memory, strict=False) as engine:
        if needs_backbone(case):
            engine.backbone(case)  # a model that LiteRT can't run is turned down before any runtime is set up
        finished = common.judge_all("check", engine, [case], specs, jobs, lambda _: [str(model), *given])
    click.echo(terminal.own_model(finished))
    common.finish(finished, out, lambda result: result.verdict != Verdict.PASS)


@click.command()
@click.argument("target", metavar="MODEL|DIR", type=options.PATH)
@_inputs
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
    from liteconform.case import Outcome
    from liteconform.cli import common
    from liteconform.engine import CAPTURED
    from liteconform.judging.describe import describe
    from liteconform.matrix import gather
    from liteconform.reports import matrix, terminal
    from liteconform.results import RuntimeInfo, Verdict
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
        captured = [(case, Outcome(tuple(read_outputs(path, case.graph) for path in outputs)), True)]
    require_writable(out)
    with common.make_engine() as engine:
        results = [engine.judge_captured(*each) for each in captured]
    runtime = RuntimeInfo(name=CAPTURED, version="", settings={})
    finished = gather("judge", started, [(runtime, [])], [describe(each[0]) for each in captured], results)
    if exported:
        table = matrix.for_terminal(finished, shutil.get_terminal_size().columns)
        click.echo("\n\n".join([*terminal.news(finished, everything=False), table, *terminal.closing_lines(finished)]))
    else:
        click.echo(terminal.own_model(finished))
    common.finish(finished, out, lambda r: not r.ok if exported else r.verdict != Verdict.PASS, missing_is_ours=False)
