"""Repairs, converts, and judges the very file that is to be written."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from tabulate import tabulate

from liteconform.adapters.base import converts
from liteconform.deploy.check.explain import explained
from liteconform.deploy.check.inputs import Own
from liteconform.deploy.convert.engine import WritingEngine
from liteconform.deploy.convert.record import record, record_path
from liteconform.deploy.convert.routes import narrowed, with_our_writer
from liteconform.deploy.fix.account import time_on, with_cure
from liteconform.deploy.fix.coarse import RepairedOn
from liteconform.deploy.fix.findings import accepting, is_right
from liteconform.deploy.fix.repair import OnRuntime, repair
from liteconform.deploy.fix.rewrites.weights import NARROW_WEIGHTS
from liteconform.deploy.fix.wishes import Wishes
from liteconform.deploy.gate.compare import Gate
from liteconform.errors import HarnessError, InputError
from liteconform.judging.collect import blank
from liteconform.judging.converted.files import require_format
from liteconform.judging.converted.model import Converted
from liteconform.judging.decide import decide
from liteconform.judging.made_up import stirred
from liteconform.judging.runtime import Runtime
from liteconform.judging.verdict import unanswered
from liteconform.model.case import Case
from liteconform.model.cut import other_signatures
from liteconform.reports.quantising import megabytes
from liteconform.results import Result
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.support.files import output_file, replace_together


class Made(NamedTuple):
    result: Result
    said: tuple[str, ...]
    """What was rewritten, and why anything still fails."""
    file: Converted | None = None
    """The file, if it was written."""


def convert_for(
    gate: Gate,
    own: Own,
    spec: RuntimeSpec,
    output: str | os.PathLike[str],
    max_detections: int | None,
    progress: Callable[[str], None],
    wishes: Wishes | None = None,
) -> Made:
    """Make a runtime's file of a model. The file and its record are written only if its result is safe."""
    engine, path = gate.engine, output_file(output)
    output_file(record_path(path))
    require_format(path, spec)
    if converts(spec.adapter) and (others := other_signatures(own.case.model)):
        raise InputError(
            f"{own.path} has further signatures ({', '.join(others)}), and a {spec.adapter.suffix} file holds one. "
            "`liteconform export MODEL DIR` writes a model.tflite for each: convert those"
        )
    wishes = with_cure(gate, replace(wishes or Wishes(), original=own.case.graph))
    spec, route = with_our_writer(spec, own.case.graph) if isinstance(engine, WritingEngine) else (spec, "")
    engine.require(spec)
    spec = engine.as_it_comes(spec)
    repaired = repair(engine, own.case, [spec], False, progress, max_detections, wishes=wishes)
    (target,), file = repaired.targets, None
    result = target.left or target.after
    if is_right(result):
        narrow = None if NARROW_WEIGHTS in wishes.without else narrowed(spec, own.case.graph, repaired.case)
        if narrow:
            result, file = _judged(gate, narrow.spec, narrow.case, target, wishes, progress)
        if narrow and result.safe:
            changes, names = (*repaired.changes, narrow.sentence), (*repaired.rewrites, NARROW_WEIGHTS)
            repaired = replace(repaired, changes=changes, rewrites=names)
        else:
            result, file = _judged(gate, spec, repaired.case, target, wishes, progress)
    said = (*repaired.changes, *[repaired.verified] * bool(repaired.changes), *filter(None, [route]), *target.remarks)
    if not (file and result.safe):
        return Made(result, said)
    replace_together({path: file.content, record_path(path): record(gate, own, path, file, repaired, result, wishes)})
    return Made(result, said, file)


def _judged(
    gate: Gate, spec: RuntimeSpec, copy: Case, planned: OnRuntime, wishes: Wishes, progress: Callable[[str], None]
) -> tuple[Result, Converted | None]:
    """Convert a repaired copy, and judge that very file. `planned` has the evidence that the repair ended with."""
    engine, content = gate.engine, copy.model
    target = RepairedOn(engine, spec, engine.possible(spec), original=wishes.original)
    if converts(spec.adapter):
        progress(f"Converting for {spec.name}")
        outcome, conversion = engine.converted(spec, copy)
        if conversion is None and outcome.failure:
            return decide(replace(blank(copy, target, is_own=True), failure=unanswered(copy, outcome))), None
        if conversion is None:
            raise HarnessError(f"{spec.name} ran the model but saved no file, as TVM does where there is no C++ linker")
        content = conversion.content
    progress(f"Judging the file on {spec.name}")
    target.file = Converted(engine, spec, copy, content, {})
    is_known = _answers_alike(planned, target, len(copy.inputs))
    evidence = planned.evidence if is_known else explained(engine, engine.examine(copy, target, True), target, None)
    return decide(accepting(gate.applied(evidence, target, copy), wishes)), target.file


def _answers_alike(planned: OnRuntime, target: Runtime, count: int) -> bool:
    """Tell whether the file gives, bit for bit, every output that the evidence rests on, which then holds for it.

    A lone input isn't enough to tell, so a made-up one is run before it, as it was when the evidence was collected.
    """
    evidence, case = planned.evidence, planned.evidence.case
    if [*evidence.inputs[:count]] != [*range(count)]:
        return False
    wanted = evidence.outcome
    if len(case.inputs) == 1:
        case = replace(case, inputs=(stirred(case), *case.inputs))
        wanted = target.lab.run(planned.spec, case)
    given = target.run(case, range(len(case.inputs)))
    arrays = [[(a.dtype, a.shape, a.tobytes()) for run in each.outputs for a in run] for each in (wanted, given)]
    return not (wanted.failure or given.failure) and arrays[0] == arrays[1]


def costs(original: Case, file: Converted) -> str:
    """Return a table of the size and the time of the original on LiteRT, and of the file on its runtime."""
    litert = RuntimeSpec.parse("litert")
    before = time_on(litert, partial(file.lab.run, litert), original)
    after = time_on(file.spec, lambda case: file.run(case, range(len(case.inputs))), file.case)
    rows = [["size", megabytes(len(original.model)), megabytes(len(file.content))], ["time", before, after]]
    return tabulate(rows, ["", "before, on LiteRT", f"after, on {file.spec.name}"], disable_numparse=True)
