"""Runs a model's operators apart from it, on what LiteRT gives them: all that a runtime fails on, in one go."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence

from liteconform.errors import InputError
from liteconform.judging.faults import Fault, Suspects, alike, judge_alone
from liteconform.judging.litert import Probe, answers
from liteconform.judging.steps import Judge, Unit, neighbours, units
from liteconform.judging.symptoms import symptom
from liteconform.model.case import Case
from liteconform.model.cut import cut
from liteconform.model.tensors import Values, by_index
from liteconform.results import Judgement, Verdict


def survey(
    case: Case, failed: Judgement, probe: Probe, kernel_sets: Sequence[Probe], suspects: Suspects
) -> list[Fault]:
    """For a model that gets no answer. `case` has one input."""
    every, judge = units(case.graph), Judge(case, kernel_sets)
    faults = [*tried_alone(case, every, probe, kernel_sets, suspects)]
    if any(fault.judgement.verdict == failed.verdict for fault in faults):
        return faults

    # It takes other operators too, or one with other sizes. So find the shortest start of the model that fails so.
    def fails_up_to(end: int) -> bool:
        start = every[: end + 1]
        read = {tensor for unit in start for tensor in unit.inputs}
        outputs = [tensor for unit in start for tensor in unit.outputs if tensor not in read]
        failure = probe(Case(case.id, cut(case.graph, case.graph.inputs, outputs), case.inputs)).failure
        return bool(failure) and symptom(Judgement(verdict=failed.verdict, failure=failure)) == symptom(failed)

    unit = every[bisect_left(range(len(every) - 1), True, key=fails_up_to)]
    runs = [litert_inputs(case, [unit], kernel_sets)]
    alone = unit.alone(case, runs)
    verdict = judge_alone(unit, alone, judge, probe, ()).verdict
    return [*faults, Fault(unit, (unit,), failed, 0, runs, alone, verdict)]


def tried_alone(
    case: Case, wanted: Iterable[Unit], probe: Probe, kernel_sets: Sequence[Probe], suspects: Suspects
) -> Iterator[Fault]:
    """One operator of each form is run."""
    groups, judge = alike(wanted), Judge(case, kernel_sets)
    values = litert_inputs(case, [group[0] for group in groups], kernel_sets)
    for group in groups:
        runs = [{tensor.index: values[tensor.index] for tensor in group[0].inputs}]
        alone = group[0].alone(case, runs)
        try:
            found = judge_alone(group[0], alone, judge, probe, suspects(alone))
        except InputError:  # LiteRT doesn't run it alone either
            continue
        if found.verdict not in (Verdict.PASS, Verdict.INCONCLUSIVE, Verdict.ERROR):
            # A refusal goes by an operator's form, but a wrong answer may go by its values.
            members = group[:1] if found.verdict == Verdict.WRONG else group
            yield Fault(group[0], tuple(members), found, 0, runs, alone, found.verdict)


def with_neighbours(case: Case, unit: Unit, kernel_sets: Sequence[Probe]) -> Iterator[Case]:
    """Ever larger parts of the model around an operator, with all their tensors exposed."""
    makers, readers = neighbours(unit, units(unit.graph))
    values = litert_inputs(case, [*makers, unit, *readers], kernel_sets)
    for part in [unit, *readers], [*makers, unit], [*makers, unit, *readers]:
        outputs = [tensor for each in part for tensor in each.outputs]
        inputs = [*dict.fromkeys(tensor for each in part for tensor in each.inputs if tensor not in outputs)]
        if len(part) > 1:
            yield case.part(cut(case.graph, inputs, outputs, values), [[values[t.index] for t in inputs]])


def litert_inputs(case: Case, wanted: Sequence[Unit], kernel_sets: Sequence[Probe]) -> Values:
    """What LiteRT gives these operators, on the case's first input."""
    graph = case.graph
    inner = [*dict.fromkeys(tensor for unit in wanted for tensor in unit.inputs if tensor not in graph.inputs)]
    if not inner:
        return case.values(0)
    outcome = next(answers(Case(case.id, cut(graph, graph.inputs, inner), case.inputs), kernel_sets))
    return case.values(0) | by_index(inner, outcome.outputs[0])
