import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import click

from liteconform.cli import options
from liteconform.errors import InputError


@click.command()
@click.argument("target", metavar="MODEL|CASE")
@click.option("-r", "--runtime", required=True, metavar="NAME", help="name[:key=value,...].")
@click.option(
    "--from",
    "oldest",
    default="",
    metavar="VERSION",
    help="By default, it goes back to the first change.",
)
@click.option("--to", "newest", default="", metavar="VERSION", help="Default: the newest release.")
@click.option("--converter", is_flag=True, help="Vary the converter instead, such as ONNX Runtime's tf2onnx.")
@options.own_inputs
@options.suite
@options.timeout
@options.memory
def bisect(
    target: str,
    runtime: str,
    oldest: str,
    newest: str,
    converter: bool,
    feeding: dict[str, Any],
    suite: Path | None,
    timeout: float | None,
    memory: int | None,
) -> None:
    """Find the release of a runtime at which the verdict on a case or a model changed."""
    from liteconform.cli import common, show
    from liteconform.deploy.check.inputs import names_a_model, read_own
    from liteconform.runtimes.spec import RuntimeSpec
    from liteconform.suite.bisection.search import bisect
    from liteconform.suite.load import load_cases

    spec = RuntimeSpec.parse(runtime)
    if names_a_model(target):
        case = read_own(Path(target), **feeding).case
        if case.why:
            show.say(case.why)
    elif feeding["images"] or feeding["inputs"]:
        raise InputError(f"{target} is no file, and a case has its own inputs; drop --input and --image")
    else:
        (case,) = load_cases(suite, [target])
    # Known deviations would lead the diagnosis on the versions that they cover, and so feign a change.
    with tempfile.TemporaryDirectory() as nothing_known:
        make_engine = partial(common.make_engine, Path(nothing_known), True, timeout, memory)
        changes = bisect(case, spec, oldest, newest, converter, make_engine, click.echo)
    status = options.Exit.FINE if changes else options.Exit.HARNESS_FAILED if changes is None else options.Exit.FINDINGS
    click.get_current_context().exit(status)
