import dataclasses
import shlex
from pathlib import Path
from typing import Any

import click

from liteconform.cli import options
from liteconform.errors import InputError
from liteconform.support.files import folder_name, require_writable

_FOR_A_RUNNER = """\
Load each model.tflite{also} once and run it on input_0.npz, input_1.npz and so on.
Beside those, save output_0.npz and so on, keyed by tensor name, or a refusal's message as refused.txt.
Then give the folder to `{judge}`."""


@click.command()
@click.argument("names", nargs=-1, metavar="[CASE|MODEL]")
@click.argument("folder", metavar="DIR", type=options.FOLDER)
@options.keyword
@options.suite
@click.option(
    "-r",
    "--runtime",
    "runtimes",
    multiple=True,
    metavar="RUNTIME",
    help="Also write a reproducer for each case that this runtime fails. Repeatable.",
)
@options.own_inputs
@click.option(
    "--trace", is_flag=True, help="Also write each whole model with its tensors exposed, for a strict verdict."
)
@options.timeout
@options.memory
def export(
    names: tuple[str, ...],
    folder: Path,
    keyword: str,
    suite: Path | None,
    runtimes: tuple[str, ...],
    feeding: dict[str, Any],
    trace: bool,
    timeout: float | None,
    memory: int | None,
) -> None:
    """Write cases, or your model, as plain files for any runner and, with -r, as reproducers."""
    from liteconform.cli import again, common, show
    from liteconform.deploy.check.inputs import names_a_model, read_own
    from liteconform.runtimes.spec import parse_runtimes
    from liteconform.suite import exchange
    from liteconform.suite.built import built
    from liteconform.suite.load import load_cases, selected
    from liteconform.suite.reproduce.folder import reproduce_failures

    specs = parse_runtimes(runtimes) if runtimes else []
    if names and keyword:
        raise InputError("give a CASE or -k, not both")
    if len(names) == 1 and names_a_model(names[0]):
        cases = [
            dataclasses.replace(
                read_own(Path(names[0]), **feeding).case, id=folder_name(Path(names[0]).stem) or "model"
            )
        ]
        if cases[0].why:
            show.say(cases[0].why)
    elif feeding["images"] or feeding["inputs"]:
        raise InputError("--image and --input go with one MODEL; a case has its own inputs")
    elif names:
        cases = load_cases(suite, names)
    else:
        listed = selected(suite, keyword)
        if any(entry.id == folder.as_posix() for entry in listed):
            raise InputError(f"{folder} is a case; give a folder to export it to as well")
        cases = [*map(built, listed)]
    require_writable(folder)
    with common.make_engine(timeout=timeout, memory=memory) as engine:
        exchange.export(engine, cases, folder, trace)
        click.echo(f"Exported {len(cases)} case(s) to {folder}; {exchange.MANIFEST} lists them.")
        if not specs:
            judge = shlex.join(["liteconform", "judge", again.argument(folder)])
            click.echo(_FOR_A_RUNNER.format(also=", those under trace/ too," if trace else "", judge=judge))
        for spec in specs:
            for line in reproduce_failures(engine, spec, cases, suite, folder):
                click.echo(line)
