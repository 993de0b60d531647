from pathlib import Path

import click

from liteconform.cli import options
from liteconform.errors import InputError
from liteconform.support.files import require_writable, write_atomically


@click.command()
@click.argument("model", type=options.PATH)
@click.option(
    "-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The copy to write."
)
@click.option(
    "-r", "--runtime", "runtimes", multiple=True, metavar="RUNTIME", help="A runtime that the copy is for. Repeatable."
)
@options.own_inputs
@click.option("--cut-postprocessing", is_flag=True, help="End at the backbone, for a runtime without the operator.")
@options.jobs
@options.timeout
@options.memory
def fix(
    model: Path,
    output: Path,
    runtimes: tuple[str, ...],
    images: tuple[Path, ...],
    inputs: tuple[Path, ...],
    mean: str,
    std: str,
    cut_postprocessing: bool,
    jobs: int | None,
    timeout: float | None,
    memory: int | None,
) -> None:
    """Write a copy of your detector that means the same and runs in more places."""
    from dataclasses import replace

    from liteconform.check.inputs import read_own
    from liteconform.check.judge import check_model
    from liteconform.cli import common, show
    from liteconform.fix.repair import repair
    from liteconform.reports import terminal
    from liteconform.reports.text import printable
    from liteconform.results import Verdict
    from liteconform.runtimes.spec import parse_runtimes
    from liteconform.suite.store import CaseStore

    specs, own = parse_runtimes(runtimes) if runtimes else [], read_own(model, images, inputs, mean, std)
    if output.exists() and output.samefile(model):
        raise InputError(f"{output} is the original, which is never touched; name another file")
    require_writable(output.parent)
    with common.make_engine(None, True, timeout, memory) as engine:
        done = repair(engine, own.case, specs, cut_postprocessing, show.say)
        write_atomically(output, done.case.model)
        lines = [*(f"- {change}" for change in done.changes), done.verified, own.case.why, f"Wrote {output}"]
        if done.postprocessing:
            write_atomically(saved := output.with_suffix(".postprocess.json"), done.postprocessing)
            lines.append(f"Wrote the anchors and options to {saved}")
        click.echo(printable("\n".join(["No rewrite applies, so this is a plain copy."] * (not done.changes) + lines)))
        if not specs:
            return
        before = [engine.verdict(own.case, spec) for spec in specs]
        copy = replace(done.case, id=output.name)
        after = common.judge_all(
            "check",
            engine,
            CaseStore([lambda: copy]),
            specs,
            lambda _: [str(output), *own.flags],
            judge=check_model,
            jobs=jobs,
        )
        verdicts = [(engine.info(spec), verdict) for spec, verdict in zip(specs, before, strict=True)]
    click.echo("\n" + terminal.before_and_after(verdicts, after))
    common.finish(after, None, lambda result: result.verdict != Verdict.PASS)
