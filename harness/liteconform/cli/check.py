from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from liteconform.cli import again, options
from liteconform.deploy.gate.heads import Decoding, Standards
from liteconform.errors import InputError


@click.command()
@click.argument("model", type=options.PATH)
@options.runtimes
@options.own_inputs
@options.labels
@options.agree_above
@options.decoding
@options.standards
@click.option(
    "--converted",
    type=options.PATH,
    metavar="FILE",
    help="Judge this conversion of the model, such as an .onnx or .mnn, instead of making one.",
)
@options.mapping
@click.option(
    "--known",
    type=options.FOLDER,
    metavar="DIR",
    help="A folder of known deviations that you accept. Faults that they account for don't fail.",
)
@options.no_cache
@options.out
@options.jobs
@options.timeout
@options.memory
@options.verbose
def check(
    model: Path,
    runtimes: tuple[str, ...],
    feeding: dict[str, Any],
    labels: Path | None,
    agree_above: float | None,
    decoding: Decoding,
    standards: Standards,
    converted: Path | None,
    mapping: tuple[str, ...],
    known: Path | None,
    no_cache: bool,
    out: Path | None,
    jobs: int | None,
    timeout: float | None,
    memory: int | None,
    verbose: bool,
) -> None:
    """Tell whether your .tflite MODEL is safe on real runtimes."""
    from msgspec.structs import replace

    from liteconform.cli import common
    from liteconform.deploy.check import review
    from liteconform.deploy.check.advice import after_check
    from liteconform.deploy.check.inputs import read_own
    from liteconform.deploy.check.review import as_converted
    from liteconform.inputs.names import parse_map
    from liteconform.judging.converted.files import require_tflite, runtime_for
    from liteconform.reports.folder import claim_out
    from liteconform.results import Result
    from liteconform.runtimes.spec import RuntimeSpec, parse_runtimes
    from liteconform.suite.store import CaseStore

    require_tflite(model)
    specs = parse_runtimes(runtimes or ([runtime_for(converted)] if converted else []))
    if converted and len(specs) > 1:
        raise InputError("--converted takes one -r, the runtime that loads that file")
    if mapping and not converted:
        raise InputError("--map goes with --converted")
    own, names = read_own(model, **feeding), parse_map(mapping)
    claim_out(out)
    rerun = [again.argument(model), *again.flags("check")]
    # A model is run several times, so even with --no-cache its conversion is kept for as long as this takes.
    with (
        TemporaryDirectory() as scratch,
        common.make_engine(known, Path(scratch) if no_cache else True, timeout, memory) as engine,
    ):
        gate = review.gate_for(engine, own, agree_above, labels, decoding, standards)
        specs = [*dict.fromkeys(map(engine.as_it_comes, specs))]

        def judge(_engine: object, _case: object, spec: RuntimeSpec) -> Result:
            if converted:
                return as_converted(gate, spec, converted, names, accept_known=bool(known))
            return review.on_runtime(gate, spec, out, accept_known=bool(known))

        cases = CaseStore([lambda: own.case])
        run = common.judge_all("check", engine, cases, specs, lambda _: rerun, judge=judge, jobs=jobs, out=out)
        if not run.partial:
            results = [(spec, result) for spec in specs for result in run.results if engine.info(spec).made(result)]
            step = after_check(
                own, lambda name, *more: again.command_line(name, model, *more), results, bool(converted), out
            )
            run = replace(run, advice=step)
    common.finish_model(run, own.photos, out, verbose)
