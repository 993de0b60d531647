"""Repairs, converts, and judges the very file that is to be written."""

import os
from collections.abc import Callable
from dataclasses import replace

from liteconform.adapters.base import converts
from liteconform.deploy.check.inputs import Own
from liteconform.deploy.check.review import on_runtime
from liteconform.deploy.convert.record import record, record_path
from liteconform.deploy.fix.repair import repair
from liteconform.deploy.gate.compare import Gate
from liteconform.errors import HarnessError, InputError
from liteconform.judging.converted.files import require_format
from liteconform.judging.converted.model import Converted
from liteconform.judging.decide import decide
from liteconform.judging.verdict import unanswered
from liteconform.model.cut import other_signatures
from liteconform.results import Result, Verdict
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.support.files import output_file, replace_together


def convert_for(
    gate: Gate,
    own: Own,
    spec: RuntimeSpec,
    output: str | os.PathLike[str],
    max_detections: int | None,
    progress: Callable[[str], None],
) -> tuple[Result, tuple[str, ...]]:
    """The file's result, and what was rewritten. The file and its record are written only if that is safe."""
    engine, path = gate.engine, output_file(output)
    output_file(record_path(path))
    require_format(path, spec)
    if converts(spec.adapter) and (others := other_signatures(own.case.model)):
        raise InputError(
            f"{own.path} has further signatures ({', '.join(others)}), and a {spec.adapter.suffix} file holds one. "
            "`liteconform export MODEL DIR` writes a model.tflite for each: convert those"
        )
    engine.require(spec)
    repaired = repair(engine, own.case, [spec], False, progress, max_detections)
    copy, (target,) = repaired.case, repaired.targets
    said = (*repaired.changes, *([repaired.verified] if repaired.changes else []), *target.remarks)
    if target.after.verdict != Verdict.PASS:
        return target.after, said
    content = copy.model
    if converts(spec.adapter):
        progress(f"Converting for {spec.name}")
        outcome, conversion = engine.converted(spec, copy)
        if conversion is None and outcome.failure:
            return decide(replace(target.evidence, failure=unanswered(copy, outcome))), said
        if conversion is None:
            raise HarnessError(f"{spec.name} ran the model but saved no file, as TVM does where there is no C++ linker")
        content = conversion.content
    progress(f"Judging the file on {spec.name}")
    file = Converted(engine, spec, copy, content, {})
    result = on_runtime(gate, spec, file=file)
    if result.safe:
        described = record(gate, own, spec, path, content, file, repaired, result)
        replace_together({path: content, record_path(path): described})
    return result, said
