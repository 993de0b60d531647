"""The commands for a user's own model, and for outputs that were captured elsewhere."""

import shlex
import shutil
import time
from pathlib import Path

import click

from liteconform.cli import options
from liteconform.errors import InputError
from liteconform.files import require_writable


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
    from liteconform.cli import common
    from liteconform.cli.own import read_labels, read_own, sentences, write_evidence
    from liteconform.judging.verdict import needs_backbone
    from liteconform.repair.rewrites import IF_NEEDED, SAFE, rewrite
    from liteconform.reports import terminal
    from liteconform.results import Verdict
    from liteconform.runtimes.spec import parse_runtimes
    from liteconform.suite.shelf import Shelf

    specs, own = parse_runtimes(runtimes), read_own(model, images, inputs, mean, std)
    names = read_labels(own, labels) if out or labels else []
    require_writable(out)
    with common.make_engine(None, no_cache, timeout, memory, own_model=True) as engine:
        if needs_backbone(own.case):
            engine.backbone(own.case)  # a model that LiteRT can't run is turned down before any runtime is set up
        finished = common.judge_all(
            "check", engine, Shelf([lambda: own.case]), specs, jobs, lambda _: [str(model), *own.flags], out=out
        )
        click.echo("\n".join([terminal.own_model(finished), *sentences(own, finished)]))
        failing = [
            str(s)
            for s in specs
            if not finished.partial
            and any(engine.info(s).made(r) and r.verdict != Verdict.PASS for r in finished.results)
        ]
        if failing and (changes := rewrite(own.case.model, SAFE + IF_NEEDED)[1]):
            command = ["liteconform", "fix", str(model), *own.flags, *(f"--runtime={name}" for name in failing)]
            click.echo(f"\n{len(changes)} rewrite(s) apply, which may help:\n  {shlex.join(command)} -o fixed.tflite")
        if out and not finished.partial:
            click.echo("\n".join(["", *write_evidence(own, finished, engine, names, out)]))
        elif own.photos or failing:
            click.echo("With --out DIR, you get pictures of the boxes, and each faulty operator as a model of its own.")
    common.finish(finished, out, lambda result: result.verdict != Verdict.PASS)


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
