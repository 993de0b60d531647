"""Collects the evidence on one signature of a model from a target."""

import dataclasses
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np
from msgspec.structs import replace

from liteconform.judging.baseline import visible_differences
from liteconform.judging.causes import chain_fusion, fusion_fault, overflow_fault, unusable
from liteconform.judging.evidence import PASS, Evidence, Row, blank_rows, doubted
from liteconform.judging.faults import Fault, by_cause
from liteconform.judging.lively import dull_outputs, livelier, repeated_slots
from liteconform.judging.made_up import runs_needed, stirred
from liteconform.judging.ranges import notes_on
from liteconform.judging.reference import example_inputs, quick_run, runs_on_litert
from liteconform.judging.rows import end_check, operator_rows, output_rows
from liteconform.judging.screen import MOST_TRACED, screen
from liteconform.judging.targets import Target
from liteconform.judging.trace import Traced, link
from liteconform.judging.trials import trials
from liteconform.judging.units import alike, all_units, landmarks, units
from liteconform.judging.verdict import judge, unanswered
from liteconform.model.case import Case, Outcome
from liteconform.model.tensors import Values, by_index
from liteconform.numerics.arrays import Array
from liteconform.operators.describe import is_whole_model
from liteconform.results import Judgement, Status, Verdict


def blank(case: Case, target: Target, is_own: bool) -> Evidence:
    """Return evidence in which nothing has been judged."""
    operators, outputs = blank_rows(case)
    return Evidence(
        case=case,
        runtime=target.info,
        precision=target.precision,
        expectation=target.expectation(case),
        operators=operators,
        outputs=outputs,
        inputs=range(len(case.inputs)),
        is_own=is_own,
        notes=tuple(notes_on(case.graph)) if is_own else (),
    )


@np.errstate(all="ignore")  # stale memory can hold signalling NaNs
def collect(case: Case, target: Target, is_own: bool) -> Evidence:
    """Run a model and judge it. A user's own model is also tried on livelier and harder inputs than it came with."""
    evidence, count, is_whole = blank(case, target, is_own), len(case.inputs), is_whole_model(case)
    outcome = None
    if is_whole and case.graph.has_state and count > (needed := max(runs_needed(case.graph), MOST_TRACED)):
        # Each answer follows from those before it, so no input can be judged out of its turn.
        note = f"The first {needed} of the {count} inputs were judged, which is enough to fill the model's state."
        evidence = dataclasses.replace(evidence, case=case.only(range(needed)), inputs=range(needed)).noting(note)
        target = target.only(range(needed))
    elif is_whole and count > MOST_TRACED and not case.graph.has_state:
        chosen, marks, outcome = screen(case, target)
        note = f"All {count} inputs were run. The {len(chosen)} that differ most from LiteRT's were judged in full."
        evidence = dataclasses.replace(evidence, case=case.only(chosen), inputs=chosen, marks=marks).noting(note)
        target = target.only(chosen)
    given = evidence.case
    if is_whole:
        _ = target.lab.baseline(given).first  # which turns down a model that nothing here can compute
    if is_own and target.takes_new_inputs and not outcome:
        evidence = _with_inputs(evidence, *livelier(given, target.lab.kernel_sets), count)
    outcome = outcome or target.run(evidence.case, range(len(evidence.case.inputs)))
    if is_own and target.takes_new_inputs and not unanswered(evidence.case, outcome):
        evidence, outcome = _run_again(evidence, target, outcome, count)
    evidence = dataclasses.replace(evidence, outcome=outcome)
    evidence = _traced(evidence, target, len(given.inputs)) if is_whole else _directly(evidence, target)
    if evidence.failure:
        return evidence if is_own else _with_known_parts(evidence, target)
    if (is_whole or is_own) and not evidence.marks:
        shown = Outcome(outcome.outputs[: len(given.inputs)])
        evidence = dataclasses.replace(evidence, marks=visible_differences(target.lab.baseline(given), shown))
    return _tried(evidence, target) if is_own else evidence


def _with_inputs(evidence: Evidence, case: Case, reasons: Sequence[str], count: int) -> Evidence:
    """Return the evidence for a case that has made-up inputs. `count` is how many the user gave."""
    start = max(count, evidence.inputs[-1] + 1)
    added = range(start, start + len(case.inputs) - len(evidence.inputs))
    groups = (
        [index for index, _ in each] + [reason]
        for reason, each in groupby(zip(added, reasons, strict=False), itemgetter(1))
    )
    notes = [
        f"Inputs {first} to {rest[-1]} were made up, because {reason}."
        if rest
        else f"Input {first} was made up, because {reason}."
        for first, *rest, reason in groups
    ]
    return dataclasses.replace(evidence, case=case, inputs=[*evidence.inputs, *added], notes=(*evidence.notes, *notes))


def _run_again(evidence: Evidence, target: Target, outcome: Outcome, count: int) -> tuple[Evidence, Outcome]:
    """Run a lone input again after another one. Both runs are added to be judged if either of them is suspect."""
    case = evidence.case
    if len(case.inputs) > 1 or case.graph.has_state:
        return evidence, outcome
    pair = dataclasses.replace(case, inputs=(stirred(case), case.inputs[0]))
    again = target.run(pair, range(2))
    if again.failure and not runs_on_litert(pair, target.lab.kernel_sets):  # the model takes no such input
        return evidence, outcome

    def agrees(values: Values, answer: Sequence[Array]) -> bool:
        return link(case.graph, values, answer, target.precision) != "none"

    first = case.values(0) | by_index(case.graph.outputs, outcome.outputs[0])
    reason = "the first input didn't get the same answer when it was run again"
    if not unanswered(pair, again) and agrees(first, again.outputs[1]):
        # A runtime that answers both alike may ignore its input, and someone's file may hold any fault at all.
        if target.probe and not agrees(first, again.outputs[0]):
            return evidence, outcome
        if agrees(quick_run(pair.only([0]), case.graph.outputs, target.lab.kernel_sets)[0], again.outputs[0]):
            return evidence, outcome
        reason, pair, again = "one input isn't enough to tell", pair.only([0]), Outcome(again.outputs[:1])
    longer = dataclasses.replace(case, inputs=(*case.inputs, *pair.inputs))
    both = dataclasses.replace(outcome, outputs=(*outcome.outputs, *again.outputs), failure=again.failure)
    return _with_inputs(evidence, longer, [reason], count), both


def _directly(evidence: Evidence, target: Target) -> Evidence:
    """Judge a model that the references can follow from its inputs to its outputs, so that it needs no trace."""
    case, outcome = evidence.case, evidence.outcome
    found = judge(case, outcome, target.suspects(case), precision=target.precision)
    if found.failure or unanswered(case, outcome):
        return dataclasses.replace(evidence, failure=found)
    operators, outputs = (
        [dataclasses.replace(row, by="reference", judgement=found) for row in rows]
        for rows in (evidence.operators, evidence.outputs)
    )
    if evidence.is_own and found.verdict == Verdict.PASS:
        traced = Traced(target.judge(case), outcome.outputs)
        if lost := unusable(target.lab.baseline(case), traced, _runs(evidence, traced)):
            return _traced(evidence, target, len(case.inputs), lost)
    evidence = dataclasses.replace(evidence, operators=operators, outputs=outputs)
    is_news = evidence.is_own or evidence.expectation.status(found)[0] == Status.NEW
    if found.verdict == Verdict.WRONG and is_news and target.probe and len(units(case.graph)) > 1:
        return _with_cause(evidence, target, found)
    return evidence


def _with_cause(evidence: Evidence, target: Target, failed: Judgement) -> Evidence:
    """Trace a few operators in a row that give a wrong answer, to tell which is at fault, or if it is their fusion."""
    case = evidence.case
    traced, faults = target.trace(target.judge(case), evidence.outcome.outputs)
    outputs = evidence.outputs
    if faults and traced.is_linked:
        outputs = [dataclasses.replace(row, by="trace", judgement=PASS) for row in outputs]
    elif not (faults := [*filter(None, [chain_fusion(traced, failed)])]):
        return evidence
    operators = operator_rows(blank_rows(case)[0], traced, outputs)
    known = [dataclasses.replace(fault, known=target.known(case, fault)) for fault in faults]
    return dataclasses.replace(evidence, operators=operators, outputs=outputs, faults=known, link=traced.link)


def _with_known_parts(evidence: Evidence, target: Target) -> Evidence:
    """Let a model get no answer for a reason that is on record for one of its operators alone."""
    case, failure = evidence.case, evidence.failure
    if not (failure and failure.failure and target.entries) or case.twin or len(case.graph.operators) < 2:
        return evidence
    if evidence.expectation.status(failure)[0] != Status.NEW:
        return evidence
    parts = [group[0] for group in alike(all_units(case.graph))]
    values = example_inputs(case, parts, target.lab.kernel_sets)
    known = (target.expectation(unit.alone(case, [values])) for unit in parts)
    return dataclasses.replace(evidence, expectation=evidence.expectation.including(known))


def _traced(evidence: Evidence, target: Target, count: int, lost: Judgement | None = None) -> Evidence:
    """Judge a model by its trace. Only its first `count` inputs are the user's, for which it must be usable."""
    case, outcome, baseline = evidence.case, evidence.outcome, target.lab.baseline(evidence.case)
    if failure := unanswered(case, outcome):
        return dataclasses.replace(evidence, failure=failure)
    traced, faults = target.trace(target.judge(case), outcome.outputs)
    outputs, notes = output_rows(evidence.outputs, baseline, traced, target), list[str]()
    operators = operator_rows(evidence.operators, traced, outputs)
    if traced.missing or traced.link == "none":
        reason = traced.missing or "the model gives other outputs once its inner tensors are exposed"
        notes.append(f"Only the final outputs were checked, since {reason}.")
    if evidence.is_own or not faults:
        lost = lost or unusable(baseline, traced, _runs(evidence, traced)[:count])
    if lost:
        outputs = [
            dataclasses.replace(row, by="reference", judgement=lost) if row.verdict != Verdict.WRONG else row
            for row in outputs
        ]
    broken = next((row.judgement for row in outputs if row.verdict == Verdict.WRONG), None)
    if broken and not faults:
        faults = [*filter(None, [_cause_of(broken, traced, target, is_lost=bool(lost))])]
    return dataclasses.replace(
        evidence,
        operators=operators,
        outputs=outputs,
        faults=by_cause(dataclasses.replace(fault, known=target.known(case, fault)) for fault in faults),
        link=traced.link if traced.marks else None,
        notes=(*evidence.notes, *notes, *traced.notes),
    )


def _cause_of(broken: Judgement, traced: Traced, target: Target, is_lost: bool) -> Fault | None:
    """Return the cause of outputs that are wrong, although no operator is."""
    if traced.is_linked:
        return overflow_fault(traced, broken) if is_lost else None
    check = end_check(target.lab.baseline(traced.judge.case), traced)
    return fusion_fault(traced.judge, check, target.probe, broken) if target.probe and traced.marks else None


def _runs(evidence: Evidence, traced: Traced) -> list[Values]:
    """Return the outputs of the model as it ships, with what a linked trace has of the operators that select."""
    case = evidence.case
    return [
        (traced.ends.get(index, {}) if traced.is_linked else {})
        | case.values(index)
        | by_index(case.graph.outputs, each)
        for index, each in enumerate(evidence.outcome.outputs)
    ]


def _tried(evidence: Evidence, target: Target) -> Evidence:
    """Add the trials on hard inputs, and doubt each output whose check couldn't have failed."""
    case, graph = evidence.case, evidence.case.graph
    blamed = {row.index for row in evidence.operators if row.verdict == Verdict.WRONG}
    rows, untried, faults = trials(target.judge(case), target, blamed)
    dull = dull_outputs(graph, quick_run(case, landmarks(graph), target.lab.kernel_sets))
    if dull:  # which LiteRT's word isn't enough for
        dull = dull_outputs(graph, target.lab.baseline(case).reference)
    repeated = repeated_slots(case)

    def checked(row: Row) -> Row:
        if row.verdict == Verdict.PASS and graph.outputs[row.index] in dull:
            detail = f"a dead model would have given the same {row.name} on these inputs"
        elif row.verdict == Verdict.PASS and repeated:
            detail = f"every slot of {repeated[0].label} is the same, so answering one twice would pass too"
        else:
            return row
        return dataclasses.replace(row, judgement=replace(doubted("dull", detail), drift=row.judgement.drift))

    return dataclasses.replace(
        evidence,
        outputs=[*map(checked, evidence.outputs)],
        trials=rows,
        untried=untried,
        faults=[*evidence.faults, *by_cause(faults)],
    )
