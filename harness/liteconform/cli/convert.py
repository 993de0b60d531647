from pathlib import Path
from typing import Any

import click

from liteconform.cli import again, options
from liteconform.deploy.gate.heads import Decoding, Standards


@click.command()
@click.argument("model", type=options.PATH)
@options.runtime_option("runtime", "The runtime to convert for. By default, the ending of -o chooses it.")
@click.option(
    "-o", "--output", required=True, metavar="FILE", help="The file to write. Its record goes beside it, in FILE.json."
)
@options.own_inputs
@options.labels
@options.agree_above
@options.decoding
@options.standards
@click.option(
    "--max-detections",
    type=click.IntRange(1),
    metavar="N",
    help="Keep only so many detections, for a runtime that can't take all of the model's.",
)
@options.without
@click.option("--known", type=options.FOLDER, help="A folder of known deviations whose wrong answers you accept.")
@options.timeout
@options.memory
@options.verbose
def convert(
    model: Path,
    runtime: str | None,
    output: str,
    feeding: dict[str, Any],
    labels: Path | None,
    agree_above: float | None,
    decoding: Decoding,
    standards: Standards,
    max_detections: int | None,
    without: tuple[str, ...],
    known: Path | None,
    timeout: float | None,
    memory: int | None,
    verbose: bool,
) -> None:
    """Write a verified file for one runtime, such as an .onnx or .mnn, from your .tflite MODEL.

    It repairs only what that runtime needs, converts, and then loads and judges that very file. Unless the file passes,
    nothing is written.
    """
    from liteconform.cli import common, show
    from liteconform.deploy.check.inputs import read_own
    from liteconform.deploy.check.review import gate_for
    from liteconform.deploy.convert.make import convert_for, costs
    from liteconform.deploy.convert.record import record_path
    from liteconform.deploy.fix.wishes import Wishes
    from liteconform.judging.converted.files import require_tflite, runtime_for
    from liteconform.reports.answer import advice_lines, cost_of_quantising, verdict_lines
    from liteconform.reports.text import explain, printable
    from liteconform.results import Advice, Status
    from liteconform.runtimes.spec import RuntimeSpec

    require_tflite(model)
    wishes, own = Wishes(without, known is not None), read_own(model, **feeding)
    spec = RuntimeSpec.parse(runtime or runtime_for(Path(output)))
    with common.make_engine(known, True, timeout, memory) as engine:
        gate = gate_for(engine, own, agree_above, labels, decoding, standards)
        result, changes, file = convert_for(gate, own, spec, output, max_detections, show.say, wishes)
        above = [explain(result, engine.known(result))] if verbose else []
        above += [own.case.why, "\n".join(f"- {change}" for change in changes), cost_of_quantising([result])]
        above += [costs(own.case, file)] if file and not result.accuracy else []
    if result.safe:
        last = Advice(f"Wrote {output}. {record_path(Path(output))} says how to feed and read it.")
    else:
        stale = f", so {output} is still the one from before" if Path(output).exists() else ""
        last = Advice(f"Nothing was written{stale}.")
        if not verbose:
            command = again.command_line("convert", model, "-r", str(spec), "-o", again.argument(output), "-v")
            last = Advice(f"{last.text} To see the details:", command)
    click.echo("\n\n".join(filter(None, [*map(printable, above), verdict_lines([result]), advice_lines(last)])))
    failed = options.Exit.HARNESS_FAILED if result.status == Status.NOT_JUDGED else options.Exit.FINDINGS
    click.get_current_context().exit(options.Exit.FINE if result.safe else failed)
