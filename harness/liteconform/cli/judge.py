import shutil
import time
from pathlib import Path
from typing import Any

import click

from liteconform.cli import again, options
from liteconform.deploy.gate.heads import Decoding
from liteconform.errors import InputError


@click.command()
@click.argument("target", metavar="MODEL|DIR", type=options.PATH)
@options.own_inputs
@click.option(
    "--captured",
    multiple=True,
    type=options.PATH,
    metavar="FILE",
    help="What the model gave, for each input in turn: an .npz, or an .npy or raw file for each output, or a folder "
    "of those.",
)
@options.mapping
@options.labels
@options.agree_above
@options.decoding
@options.out
@options.verbose
def judge(
    target: Path,
    feeding: dict[str, Any],
    captured: tuple[Path, ...],
    mapping: tuple[str, ...],
    labels: Path | None,
    agree_above: float | None,
    decoding: Decoding,
    out: Path | None,
    verbose: bool,
) -> None:
    """Judge outputs that were captured elsewhere, as on a phone.

    Give a MODEL with --image or --input, and --captured; or a DIR from `export`, with your runner's outputs added.
    """
    from msgspec.structs import replace

    from liteconform.cli import common
    from liteconform.deploy.check import review
    from liteconform.deploy.check.advice import after_judge
    from liteconform.deploy.check.inputs import read_own
    from liteconform.inputs.names import parse_map
    from liteconform.judging.converted.files import require_tflite
    from liteconform.judging.targets import CAPTURED
    from liteconform.operators.describe import describe
    from liteconform.reports import table, terminal
    from liteconform.reports.columns import is_own_model
    from liteconform.reports.folder import claim_out
    from liteconform.results import RuntimeInfo
    from liteconform.suite.exchange import read_exported
    from liteconform.suite.gather import gather

    started, photos = time.time(), list[Path]()
    with common.make_engine() as engine:
        if target.is_dir():
            if feeding["images"] or feeding["inputs"] or captured or mapping:
                raise InputError(f"{target} is a folder, which holds its own inputs and outputs; give only the folder")
            exported = read_exported(engine, target)
            claim_out(out)
            cases = [case for case, *_ in exported]
            results = [review.of_exported(engine, target, *each, agree_above, labels, decoding) for each in exported]
        else:
            require_tflite(target)
            own = read_own(target, **feeding)
            claim_out(out)
            cases, photos = [own.case], [*own.photos]
            results = [review.of_captured(engine, own, captured, parse_map(mapping), agree_above, labels, decoding)]
    runtime = RuntimeInfo(name=CAPTURED, version="", settings={})
    run = gather("judge", started, [(runtime, [])], [*map(describe, cases)], results)
    if is_own_model(run):
        step = after_judge(results, lambda name, *more: again.command_line(name, target, *more), target.is_dir(), out)
        run = replace(run, advice=step)
        common.finish_model(run, photos, out, verbose, missing_is_ours=False)
    matrix = table.for_terminal(run, shutil.get_terminal_size().columns)
    click.echo("\n\n".join([*terminal.news(run, everything=verbose), matrix, *terminal.closing_lines(run)]))
    common.finish(run, out, lambda result: not result.ok or bool(result.agreement and result.agreement.fails), False)
