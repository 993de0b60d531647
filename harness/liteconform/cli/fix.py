from pathlib import Path
from typing import Any, NoReturn

import click

from liteconform.cli import options
from liteconform.deploy.gate.heads import Decoding, Standards
from liteconform.errors import InputError
from liteconform.support.files import output_file, replace_together


@click.command()
@click.argument("model", type=options.PATH)
@click.option("-o", "--output", "wanted", required=True, type=click.Path(), metavar="FILE", help="The copy to write.")
@options.runtime_option("runtimes", "A runtime to make it right on. Repeatable.", multiple=True)
@options.own_inputs
@click.option("--cut-postprocessing", is_flag=True, help="Leave the post-processing to your own code.")
@click.option(
    "--max-detections",
    type=click.IntRange(1),
    metavar="N",
    help="Keep at most this many detections, to make the copy smaller.",
)
@options.without
@options.agree_above
@options.decoding
@options.standards
@options.labels
@options.jobs
@options.timeout
@options.memory
def fix(
    model: Path,
    wanted: str,
    runtimes: tuple[str, ...],
    feeding: dict[str, Any],
    cut_postprocessing: bool,
    max_detections: int | None,
    without: tuple[str, ...],
    agree_above: float | None,
    decoding: Decoding,
    standards: Standards,
    labels: Path | None,
    jobs: int | None,
    timeout: float | None,
    memory: int | None,
) -> None:
    """Write a copy of your detector that means the same, and runs right on the runtimes that you name."""
    from liteconform.adapters.base import converts
    from liteconform.cli import again, common, show
    from liteconform.deploy.check.inputs import read_own
    from liteconform.deploy.check.review import gate_for
    from liteconform.deploy.fix import account
    from liteconform.deploy.fix.repair import repair
    from liteconform.deploy.fix.wishes import Wishes
    from liteconform.judging.converted.files import require_tflite
    from liteconform.model.cut import other_signatures
    from liteconform.reports.quantising import drop_in_words, flaw_in_words, signal_lines
    from liteconform.reports.text import printable
    from liteconform.results import Verdict
    from liteconform.runtimes.spec import parse_runtimes

    require_tflite(model)
    specs, own = parse_runtimes(runtimes) if runtimes else [], read_own(model, **feeding)
    output, wishes = output_file(wanted), Wishes(without)
    saved = output_file(output.with_suffix(".postprocess.json")) if cut_postprocessing else None

    def stop(reason: str) -> NoReturn:
        stale = f" {output} is still the one from before." if output.exists() else ""
        click.echo(printable(f"\nNothing was written: {reason}.{stale}"))
        raise click.exceptions.Exit(options.Exit.FINDINGS)

    with common.make_engine(None, True, timeout, memory) as engine:
        gate = gate_for(engine, own, agree_above, labels, decoding, standards)
        specs = [*dict.fromkeys(map(engine.as_it_comes, specs))]
        if gate.truth and not specs:
            raise InputError("--truth measures the copy on a runtime; name one with -r, such as -r litert")
        wishes = account.with_cure(gate, wishes)
        done = repair(engine, own.case, specs, cut_postprocessing, show.say, max_detections, jobs, wishes)
        moved, shown = account.effect(gate, done), account.on_targets(gate, done)
        flaws = gate.flaws(done.case, done.postprocessing)
        click.echo(
            printable(
                "\n".join(
                    [
                        *(signal_lines(gate.signal) if gate.signal else ()),
                        *account.lines(engine, own.case, done, moved, shown),
                    ]
                )
            )
        )
    gates = [result.agreement for result in shown] if specs else [moved]
    failing = [str(spec) for spec, result in zip(specs, shown, strict=True) if result.verdict != Verdict.PASS]
    if flaws:
        stop(f"the model itself is still at fault: {flaw_in_words(flaws[0])}. Quantise it again")
    if dropped := [result.accuracy for result in shown if result.accuracy and result.accuracy.fails]:
        stop(f"on {dropped[0].own.name}, {drop_in_words(dropped[0])}")
    if agree_above is not None and not failing and not all(found and found.matches for found in gates):
        stop(f"the gate had no detection at or above {agree_above:g} to compare. Give a lower --agree-above")
    if any(found and found.fails and found.matches for found in gates):
        stop(f"the copy changes what is detected at or above {agree_above:g}")
    if failing and output.exists():
        stop(f"no copy is right on {', '.join(failing)}")
    replace_together(
        {output: done.case.model} | ({saved: done.postprocessing} if saved and done.postprocessing else {})
    )
    written = f"{output}, with its anchors and options in {saved}" if saved else output
    if not failing:
        right = f" It is right on {', '.join(map(str, specs))}." if specs else ""
        native = next((spec for spec in specs if converts(spec.adapter)), None)
        if native and not other_signatures(own.case.model):
            flags = "-r", str(native), "-o", again.argument(output.with_suffix(native.adapter.suffix))
            command = again.command_line("convert", output if cut_postprocessing else model, *flags)
            right += f" To get a verified file for {native.name}:\n  {command}"
        click.echo(printable(f"\nWrote {written}.{right}"))
        return
    command = again.command_line(
        "check", output, *(word for name in failing for word in ("-r", name)), "--out", "faults"
    )
    click.echo(
        printable(f"\nWrote {written}. It is still not right on {', '.join(failing)}. For a bug report:\n  {command}")
    )
    raise click.exceptions.Exit(options.Exit.FINDINGS)
