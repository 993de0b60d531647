import shlex
from pathlib import Path

import click

from liteconform.cli import options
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
    from liteconform.cli.evidence import sentences, write_evidence
    from liteconform.cli.own import read_labels, read_own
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
