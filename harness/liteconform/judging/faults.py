"""From the operators that a trace shows to be wrong, to one fault for each cause."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from liteconform.judging.litert import Probe
from liteconform.judging.steps import Judge, Unit
from liteconform.judging.symptoms import symptom
from liteconform.judging.trace import Traced
from liteconform.model.case import Case
from liteconform.model.tensors import Values, by_index
from liteconform.operators.common.entry import OnlyThese
from liteconform.operators.describe import describe
from liteconform.results import Culprit, Judgement, Problem, Verdict

Suspects: TypeAlias = Callable[[Case], Collection[str]]
"""The quirks that the runtime is known to have on a case."""


@dataclass(frozen=True)
class Fault:
    unit: Unit
    """The worst of them, which stands for the others."""
    members: tuple[Unit, ...]
    judgement: Judgement
    input: int
    runs: Sequence[Values]
    """The unit's tensors."""
    case: Case
    """The unit alone, on those inputs."""
    alone: Verdict | None

    @property
    def culprit(self) -> Culprit:
        unit, found = self.unit, self.judgement
        makers = (unit.graph.producer(tensor) for tensor in unit.op.given if tensor not in unit.graph.variable)
        facts = describe(self.case).properties
        said = [problem.in_words for problem in found.problems] or [found.failure.message if found.failure else ""]
        return Culprit(
            "post-processing" if unit.entry and unit.entry.leads else "backbone",
            unit.op.name,
            unit.op.index,
            unit.outputs[0].label,
            self.alone,
            tuple(sorted({maker.name for maker in makers if maker})),
            "; ".join(said),
            found.verdict,
            str(facts.get("types") or next((tensor.dtype for tensor in unit.inputs), "")),
            tuple(sorted(member.op.index for member in self.members)),
            found.diagnosis,
        )


def alike(units: Iterable[Unit]) -> list[list[Unit]]:
    groups = defaultdict(list)
    for unit in units:
        groups[unit.form].append(unit)
    return list(groups.values())


def faults_of(case: Case, traced: Traced, judge: Judge, probe: Probe | None, suspects: Suspects) -> list[Fault]:
    """Of each set of operators that are alike, the worst is diagnosed and then run alone."""
    found = []
    for group in alike(traced.faults):
        unit = max(group, key=lambda each: traced.used[each] or 0)
        index, runs = traced.faults[unit]
        alone = unit.alone(case, runs)
        judgement = judge.judge(
            unit, runs, {*suspects(alone), *(suspects(case) if unit.entry and unit.entry.leads else ())}
        )
        verdict = judge_alone(unit, alone, judge, probe, OnlyThese()).verdict if probe else None
        found.append(Fault(unit, tuple(group), judgement, index, runs, alone, verdict))
    return found


def judge_alone(unit: Unit, alone: Case, judge: Judge, probe: Probe, suspects: Collection[str]) -> Judgement:
    """Run the model of a unit alone."""
    outcome = probe(alone)
    if outcome.failure:
        return Judgement(verdict=outcome.failure.verdict, failure=outcome.failure)
    if any(len(arrays) != len(unit.outputs) for arrays in outcome.outputs):
        return Judgement(
            verdict=Verdict.WRONG,
            problems=(Problem.of("shape", "outputs", detail="it gives another number of outputs"),),
        )
    given = [by_index(unit.inputs, [*arrays.values()]) for arrays in alone.inputs]
    return judge.judge(
        unit, [v | unit.outputs_of(out) for v, out in zip(given, outcome.outputs, strict=True)], suspects
    )


def by_cause(faults: Iterable[Fault]) -> list[Fault]:
    """In the order in which they first show."""
    merged: dict[object, Fault] = {}
    for fault in sorted(faults, key=lambda each: each.members[0].op.index):
        first = merged.setdefault(key := (fault.unit.op.name, symptom(fault.judgement), fault.alone), fault)
        merged[key] = first if first is fault else replace(first, members=(*first.members, *fault.members))
    return list(merged.values())
