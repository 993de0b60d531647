"""Runs a model's operators apart from it, to find all that a runtime fails on where one run shows only a part."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace

from liteconform.errors import InputError
from liteconform.judging.evidence import Evidence
from liteconform.judging.faults import Fault, by_cause, judge_alone
from liteconform.judging.reference import KernelSets, ending_in, example_inputs
from liteconform.judging.runtime import Runtime
from liteconform.judging.steps import Judge
from liteconform.judging.symptoms import symptom
from liteconform.judging.units import Unit, alike, neighbours, units
from liteconform.model.case import Case
from liteconform.model.cut import cut
from liteconform.results import Judgement, Verdict
from liteconform.support import activity

NO_ANSWER = (Verdict.REFUSED, Verdict.CRASH, Verdict.TIMEOUT)


def surveyed(evidence: Evidence, target: Runtime) -> Evidence:
    """Return the evidence on a whole model, with the further faults that its operators show alone."""
    case, failure = evidence.case, evidence.failure
    index = min((failure.input or 0) if failure else next((f.input for f in evidence.faults), 0), len(case.inputs) - 1)
    judge = target.judge(case.only([index]))
    if failure and failure.verdict in NO_ANSWER and units(case.graph):
        more = _all_that_fail(judge, target, failure)
    else:
        more = [*tried_alone(judge, target, _hidden(evidence))]
    more = [replace(fault, input=index, known=target.known(case, fault)) for fault in more]
    return replace(evidence, faults=by_cause([*evidence.faults, *more])) if more else evidence


def tried_alone(judge: Judge, target: Runtime, wanted: Iterable[Unit]) -> Iterator[Fault]:
    """Run one operator of each form alone, and yield the faults."""
    groups = alike(wanted)
    values = example_inputs(judge.case, [group[0] for group in groups], judge.kernel_sets)
    for done, group in enumerate(groups):
        activity.counting(f"Trying each kind of operator alone on {target.spec.name}", done, len(groups))
        runs = [{tensor.index: values[tensor.index] for tensor in group[0].inputs}]
        alone = group[0].alone(judge.case, runs)
        try:
            found = judge_alone(judge, group[0], alone, target.probe(alone), target.suspects(alone))
        except InputError:  # LiteRT doesn't run it alone either
            continue
        if found.verdict not in (Verdict.PASS, Verdict.INCONCLUSIVE, Verdict.ERROR):
            # A refusal goes by an operator's form, but a wrong answer may go by its values.
            members = group[:1] if found.verdict == Verdict.WRONG else group
            yield Fault(group[0], tuple(members), found, 0, runs, alone, found.verdict)


def with_neighbours(case: Case, unit: Unit, kernel_sets: KernelSets) -> Iterator[Case]:
    """Yield ever larger parts of the model around an operator, with all their tensors exposed."""
    makers, readers = neighbours(unit, units(unit.graph))
    values = example_inputs(case, [*makers, unit, *readers], kernel_sets)
    for part in [unit, *readers], [*makers, unit], [*makers, unit, *readers]:
        outputs = [tensor for each in part for tensor in each.outputs]
        inputs = [*dict.fromkeys(tensor for each in part for tensor in each.inputs if tensor not in outputs)]
        if len(part) > 1:
            yield case.part(cut(case.graph, inputs, outputs, values), [[values[t.index] for t in inputs]])


def _all_that_fail(judge: Judge, target: Runtime, failed: Judgement) -> list[Fault]:
    """Return the faults of a model that gets no answer."""
    case, every = judge.case, units(judge.case.graph)
    faults = [*tried_alone(judge, target, every)]
    if any(fault.judgement.verdict == failed.verdict for fault in faults):
        return faults

    # It takes other operators too, or one with other sizes. So find the shortest start of the model that fails so.
    def fails_up_to(end: int) -> bool:
        start = every[: end + 1]
        read = {tensor for unit in start for tensor in unit.inputs}
        failure = target.probe(ending_in(case, [t for unit in start for t in unit.outputs if t not in read])).failure
        return bool(failure) and symptom(Judgement(verdict=failed.verdict, failure=failure)) == symptom(failed)

    unit = every[bisect_left(range(len(every) - 1), True, key=fails_up_to)]
    runs = [example_inputs(case, [unit], judge.kernel_sets)]
    alone = unit.alone(case, runs)
    verdict = judge_alone(judge, unit, alone, target.probe(alone), ()).verdict
    return [*faults, Fault(unit, (unit,), failed, 0, runs, alone, verdict)]


def _hidden(evidence: Evidence) -> list[Unit]:
    """Return the operators whose faults the trace may have missed.

    What they were given was too broken to judge them on, or they are the neighbours of one that is right alone, and so
    may be the true cause.
    """
    faults = [fault for fault in evidence.faults if fault.shown == "trace"]
    if not faults:
        return []
    every = units(evidence.case.graph)
    wanted = {row.index for row in evidence.operators if row.verdict == Verdict.INCONCLUSIVE}
    for fault in faults:
        if fault.alone == Verdict.PASS:
            wanted |= {unit.op.index for side in neighbours(fault.unit, every) for unit in side}
    wanted -= {unit.op.index for fault in faults for unit in fault.members}
    return [unit for unit in every if unit.op.index in wanted]
