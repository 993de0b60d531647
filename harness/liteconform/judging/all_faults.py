"""All that a runtime fails on in a whole model, of which one run may show only a part."""

import dataclasses
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from liteconform.judging.engine import Engine
from liteconform.judging.faults import Fault, by_cause
from liteconform.judging.known.entries import Deviation
from liteconform.judging.known.status import status_of_culprits, with_known
from liteconform.judging.steps import Unit, neighbours, units
from liteconform.judging.survey import survey, tried_alone
from liteconform.judging.whole import with_culprits
from liteconform.model.case import Case
from liteconform.results import Result, Verdict
from liteconform.runtimes.spec import RuntimeSpec

NO_ANSWER = (Verdict.REFUSED, Verdict.CRASH, Verdict.TIMEOUT)


def with_all_faults(
    engine: Engine, case: Case, spec: RuntimeSpec, entries: Sequence[Deviation], result: Result, faults: Sequence[Fault]
) -> tuple[Result, Sequence[Fault]]:
    """`result` and `faults` are those of the model as it is. The result gets a culprit for each fault."""
    expect = partial(engine.expectation, spec, entries)
    index = min(result.input or 0, len(case.inputs) - 1)
    first = case.only([index])
    bench = partial(engine.run, spec), engine.kernel_sets, lambda part: expect(part).quirks
    if result.verdict in NO_ANSWER and units(case.graph):
        more = survey(first, result, *bench)
    else:
        more = [*tried_alone(first, _hidden(faults, result), *bench)]
    if not more:
        return result, faults
    faults = by_cause([*faults, *(dataclasses.replace(fault, input=index) for fault in more)])
    found = with_known(with_culprits(result, faults), faults, expect(case), expect)
    status, known = status_of_culprits(found)
    known = tuple(dict.fromkeys((*result.known, *known)))
    return replace(result, culprits=found.culprits, status=status, known=known), faults


def _hidden(faults: Sequence[Fault], result: Result) -> list[Unit]:
    """Operators whose faults the trace may have missed: what they were given was too broken to judge them on, or
    they are the neighbours of one that is right alone, and so may be the true cause.
    """
    if not (faults and result.trace):
        return []
    every = units(faults[0].unit.graph)
    unjudged = {step.index for step in result.trace.steps if step.used is None}
    near = (
        u for fault in faults if fault.alone == Verdict.PASS for side in neighbours(fault.unit, every) for u in side
    )
    wanted = {*unjudged, *(u.op.index for u in near)} - {u.op.index for fault in faults for u in fault.members}
    return [unit for unit in every if unit.op.index in wanted]
