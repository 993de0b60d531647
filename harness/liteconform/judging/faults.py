"""Turns the operators that a trace shows to be wrong into one fault for each cause."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

from liteconform.judging.reference import Probe
from liteconform.judging.steps import Judge
from liteconform.judging.symptoms import symptom
from liteconform.judging.trace import Traced
from liteconform.judging.units import Unit, alike
from liteconform.model.case import Case, Outcome
from liteconform.model.tensors import Values, by_index
from liteconform.operators.common.entry import OnlyThese
from liteconform.operators.describe import describe
from liteconform.results import Culprit, Judgement, Problem, Shown, Verdict

Suspects: TypeAlias = Callable[[Case], Collection[str]]
"""Gives the quirks that the runtime is known to have on a case."""


@dataclass(frozen=True)
class Fault:
    """Operators that go wrong for one cause."""

    unit: Unit
    """The worst of them, which stands for the others."""
    members: tuple[Unit, ...]
    judgement: Judgement
    input: int
    runs: Sequence[Values]
    """The unit's tensors."""
    case: Case
    """The unit alone on those inputs or, for a fusion or an overflow, as much of the model as it takes."""
    alone: Verdict | None
    """What the unit does by itself, if that was tried."""
    shown: Shown = "trace"
    measured: Judgement | None = None
    """Of a fusion: the judgement on `case`, if that is wrong by itself too."""
    known: tuple[str, ...] = ()
    """The known deviations that account for it."""
    details: Culprit | None = None
    """Its culprit, once its cost, its cure and its reproducer have been added."""

    @property
    def culprit(self) -> Culprit:
        unit, found = self.unit, self.judgement
        makers = (unit.graph.producer(tensor) for tensor in unit.op.given if tensor not in unit.graph.variable)
        types = describe(self.case).properties.get("types") or next((tensor.dtype for tensor in unit.inputs), "")
        said = [problem.in_words for problem in found.problems] or [found.failure.message if found.failure else ""]
        return self.details or Culprit(
            part="post-processing" if unit.leads else "backbone",
            operator=unit.op.name,
            index=unit.op.index,
            tensor=unit.outputs[0].label,
            alone=self.alone,
            feeders=tuple(sorted({maker.name for maker in makers if maker})),
            message="; ".join(said),
            verdict=found.verdict,
            types=str(types),
            indices=tuple(sorted(member.op.index for member in self.members)),
            diagnosis=found.diagnosis,
            known=self.known,
            shown=self.shown,
            fused_with=tuple(
                dict.fromkeys(each.op.name for each in self.members if self.shown == "fusion" and each is not unit)
            ),
        )

    def joined(self, other: Self) -> Self:
        return replace(self, members=(*self.members, *other.members))


def faults_of(traced: Traced, probe: Probe | None, suspects: Suspects) -> list[Fault]:
    """Diagnose the worst operator of each form, and run it alone if there is a `probe`."""
    judge, case, found = traced.judge, traced.judge.case, []
    for group in alike(traced.faults):
        unit = max(group, key=lambda each: traced.marks[each].used)
        index, runs = traced.faults[unit]
        alone = unit.alone(case, runs)
        judgement = judge.judge(unit, runs, {*suspects(alone), *(suspects(case) if unit.leads else ())})
        verdict = judge_alone(judge, unit, alone, probe(alone), OnlyThese()).verdict if probe else None
        found.append(Fault(unit, tuple(group), judgement, index, runs, alone, verdict))
    return found


def judge_alone(judge: Judge, unit: Unit, alone: Case, outcome: Outcome, suspects: Collection[str]) -> Judgement:
    """Judge what came of running the model of a unit alone."""
    if outcome.failure:
        return Judgement(verdict=outcome.failure.verdict, failure=outcome.failure)
    if any(len(arrays) != len(unit.outputs) for arrays in outcome.outputs):
        problem = Problem.of("shape", "outputs", detail="it gives another number of outputs")
        return Judgement(verdict=Verdict.WRONG, problems=(problem,))
    given = [by_index(unit.inputs, [*arrays.values()]) for arrays in alone.inputs]
    runs = [values | unit.outputs_of(arrays) for values, arrays in zip(given, outcome.outputs, strict=True)]
    return judge.judge(unit, runs, suspects)


def by_cause(faults: Iterable[Fault]) -> list[Fault]:
    """Join the faults that look alike, in the order in which they first show."""
    merged: dict[object, Fault] = {}
    for fault in sorted(faults, key=lambda each: each.members[0].op.index):
        key = fault.unit.op.name, symptom(fault.judgement), fault.alone, fault.shown, fault.known
        merged[key] = merged[key].joined(fault) if key in merged else fault
    return list(merged.values())
