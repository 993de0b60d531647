"""The verdict on a whole model: by its trace where that is linked to it, and otherwise by its final outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from liteconform.judging import ends
from liteconform.judging.expected import visible_differences
from liteconform.judging.faults import Fault, Suspects, by_cause, faults_of
from liteconform.judging.litert import Baseline, Probe
from liteconform.judging.steps import Judge, Unit, neighbours, units
from liteconform.judging.trace import Run, Traced, trace, trace_singly
from liteconform.judging.verdict import unanswered
from liteconform.model.case import Case, Outcome
from liteconform.numerics.arrays import Array
from liteconform.operators.calls import other_outputs
from liteconform.results import Judgement, Match, Problem, Step, Trace, Verdict

MOST_TRACED = 8
"""Inputs. Of any more, the first is traced and those whose outputs differ most from LiteRT's."""
_MOST_USED = 1000.0


class Examined(NamedTuple):
    judgement: Judgement
    outcome: Outcome
    faults: Sequence[Fault] = ()


@dataclass(frozen=True)
class Bench:
    """A runtime, and what it is judged with."""

    run: Run
    probe: Probe | None
    """Runs any model. Outputs that were captured elsewhere come without one."""
    kernel_sets: Sequence[Probe]
    baseline_of: Callable[[Case], Baseline]
    suspects: Suspects
    by_value: bool = False
    """Whether the tensors are found by their values, all at once, so that none can have been misread."""

    @property
    def can_misread(self) -> bool:
        return bool(self.probe) and not self.by_value


@np.errstate(all="ignore")  # stale memory can hold signalling NaNs
def judge_whole(case: Case, bench: Bench) -> Examined:
    chosen, matches = [*range(len(case.inputs))], list[Match]()
    if len(chosen) > MOST_TRACED:
        chosen = _most_different(case, bench, matches)
    few = case.only(chosen)
    judgement, outcome, faults = _judge_few(
        few, bench, lambda model, among: bench.run(model, [chosen[i] for i in among])
    )
    if few is not case:
        note = (
            f"Of {len(case.inputs)} inputs, {len(chosen)} were judged in full: the first, and those whose outputs "
            "differ most from LiteRT's. The others' outputs lie nearer to LiteRT's than those."
        )
        judgement = replace(
            judgement,
            input=None if judgement.input is None else chosen[judgement.input],
            notes=(*judgement.notes, note),
            trace=judgement.trace and replace(judgement.trace, inputs=tuple(chosen)),
            marks=judgement.marks if judgement.marks is None else tuple(matches),
        )
    return Examined(judgement, outcome, faults)


def _most_different(case: Case, bench: Bench, matches: list[Match]) -> list[int]:
    """A few at a time, so that memory doesn't grow. A batch that gets no answer is chosen as it is."""
    gaps: list[tuple[float, ...]] = []
    for start in range(0, len(case.inputs), MOST_TRACED):
        indices = range(start, min(start + MOST_TRACED, len(case.inputs)))
        batch, outcome = case.only(indices), bench.run(case.model, indices)
        if unanswered(batch, outcome):
            return [*indices]
        baseline = Baseline(batch, bench.kernel_sets)
        matches += (replace(m, input=start + m.input) for m in visible_differences(baseline, outcome) or ())
        gaps += (_gap(baseline, index, arrays) for index, arrays in enumerate(outcome.outputs))
    return sorted([0, *sorted(range(1, len(gaps)), key=gaps.__getitem__, reverse=True)[: MOST_TRACED - 1]])


def _gap(baseline: Baseline, index: int, outputs: Sequence[Array]) -> tuple[float, ...]:
    """How many confident detections differ, and then how far the outputs lie from LiteRT's for their size."""
    main, graph, right = baseline.main, baseline.case.graph, baseline.first[index]
    pairs = [(t.real(outputs[graph.outputs.index(t)]), t.real(right[t.index])) for t in other_outputs(baseline.case)]
    differing = 0
    if main:
        call = main.call(index, right, outputs)
        differing = sum(match.kind != "same" for match in main.entry.differences(call, index) or ())
        for got, legal in zip(call.answer, main.entry.legal(call), strict=True):
            pairs.append((np.where(legal.free, 0, got) if got.shape == legal.value.shape else got, legal.value))
    return differing, sum(
        ends.distance(a, b).rms / (ends.magnitude(b) or 1) if a.shape == b.shape else np.inf for a, b in pairs
    )


def _judge_few(case: Case, bench: Bench, run: Run) -> Examined:
    baseline = bench.baseline_of(case)
    _ = baseline.first  # which turns down a model that LiteRT can't run
    outcome = run(case.model, range(len(case.inputs)))
    if judgement := unanswered(case, outcome):
        return Examined(judgement, outcome)
    every, judge = units(case.graph), Judge(case, bench.kernel_sets)
    # What was captured elsewhere can't be had in slices.
    traced = trace(case, every, judge, run, outcome.outputs, sliced=bench.can_misread)
    faults = faults_of(case, traced, judge, bench.probe, bench.suspects)
    if bench.probe and bench.can_misread and (traced.missing or not all(_is_sure(fault, traced) for fault in faults)):
        # Some runtimes let a later operator overwrite an output, which would put the blame in the wrong place.
        singly = trace_singly(case, every, judge, bench.probe, outcome.outputs)
        if singly and singly.link != "none":
            traced, faults = singly, faults_of(case, singly, judge, bench.probe, bench.suspects)
    faults = by_cause(fault for fault in faults if not bench.can_misread or _is_sure(fault, traced))
    unsure = {*traced.faults} - {unit for fault in faults for unit in fault.members}
    shares = [None if unit in unsure else traced.used.get(unit) for unit in every]
    steps = tuple(
        Step(u.op.index, u.op.name, used and round(min(used, _MOST_USED), 3))
        for u, used in zip(every, shares, strict=True)
    )
    by_litert = sum(not judge.has_reference(unit) for unit in every)
    judgement = replace(
        _verdict(baseline, outcome, traced, faults, None in shares, bench),
        trace=Trace(steps, by_litert, traced.link, tuple(range(len(case.inputs)))) if traced.used else None,
        marks=visible_differences(baseline, outcome),
    )
    return Examined(with_culprits(judgement, faults), outcome, faults)


def _is_sure(fault: Fault, traced: Traced) -> bool:
    """A tensor that was misread would make those who read it look wrong as well. So some such must have been right."""

    def is_borne_out(unit: Unit) -> bool:
        readers = neighbours(unit, traced.used)[1]
        return not readers or any(reader not in traced.faults for reader in readers)

    makers = neighbours(fault.unit, traced.faults)[0]
    return fault.alone == Verdict.WRONG or (traced.link != "none" and all(map(is_borne_out, [fault.unit, *makers])))


def _verdict(
    baseline: Baseline, outcome: Outcome, traced: Traced, faults: Sequence[Fault], gaps: bool, bench: Bench
) -> Judgement:
    if traced.link != "none" and faults:
        return _of_faults(faults)
    if traced.link != "none" and not (gaps or traced.faults):
        return _right(baseline, outcome, traced, bench)
    reason = "with its tensors exposed the model gives other outputs" if traced.link == "none" else traced.missing
    if not (traced.used or bench.probe):
        reason = "there are no others; `export MODEL DIR --trace` leads to a strict verdict"
    own = [] if gaps or traced.faults else [traced.ends[index] for index in range(len(outcome.outputs))]
    judgement = ends.judge_ends(
        baseline, outcome.outputs, reason or "not every operator could be judged", bench.suspects(baseline.case), own
    )
    if faults and judgement.verdict != Verdict.PASS:
        return replace(
            _of_faults(faults),
            notes=("The trace isn't linked, but each fault shows alone, and the final outputs are off too.",),
        )
    if judgement.verdict == Verdict.PASS and (traced.faults or any(used is None for used in traced.used.values())):
        detail = (
            "the final outputs are close to LiteRT's, but not every operator of the traced run was shown to be right"
        )
        return replace(
            judgement, verdict=Verdict.INCONCLUSIVE, problems=(Problem.of("drift", "unlinked", detail=detail),)
        )
    return judgement


def _right(baseline: Baseline, outcome: Outcome, traced: Traced, bench: Bench) -> Judgement:
    """With what an operator that leads has to say of a right answer."""
    if not (main := baseline.main):
        return Judgement(verdict=Verdict.PASS)
    runs = [traced.ends[index] for index in range(len(outcome.outputs))]
    calls = [
        main.call(i, v, [v.get(t.index, np.empty(0)) for t in main.case.graph.outputs]) for i, v in enumerate(runs)
    ]
    return main.entry.judge(calls, bench.suspects(baseline.case))


def _of_faults(faults: Sequence[Fault]) -> Judgement:
    first = faults[0]
    problems = first.judgement.problems
    if not (first.unit.entry and first.unit.entry.leads):
        problems = tuple(each.at(f"operator {first.unit.op.index}, {first.unit.op.name}") for each in problems)
    return replace(
        first.judgement, problems=problems, input=first.input if len(first.runs) == 1 else first.judgement.input
    )


def with_culprits(judgement: Judgement, faults: Sequence[Fault]) -> Judgement:
    culprits = tuple(fault.culprit for fault in faults)
    return replace(judgement, culprits=culprits, culprit=next(iter(culprits), None))
