"""Tries a model's operators on harder inputs than the user's, for the faults that those happen not to show."""

import copy
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from liteconform.errors import InputError, UndecidedError
from liteconform.judging.evidence import PASS, Row, doubted
from liteconform.judging.faults import Fault, judge_alone
from liteconform.judging.made_up import made_up_inputs
from liteconform.judging.reference import KernelSets, example_inputs
from liteconform.judging.steps import Judge
from liteconform.judging.targets import Target
from liteconform.judging.units import Unit, alike, units
from liteconform.model.case import Case, Outcome
from liteconform.model.tensors import Values
from liteconform.operators.common.entry import OnlyThese
from liteconform.results import Judgement, Verdict


def trials(judge: Judge, target: Target, blamed: Collection[int]) -> tuple[list[Row], list[str], list[Fault]]:
    """Try each operator that selects, and one of each form that a known deviation fits, but for those `blamed` already.

    Return a row for each trial, the names of the operators that the target has no way to try, and the faults.
    """
    case, recorded = judge.case, copy.copy(target)
    if target.spec:  # a user's own list of deviations says what they accept, and takes nothing off the record
        recorded.entries = [*target.entries, *target.lab.on_record(target.spec)]
    every = [unit for unit in units(case.graph) if unit.entry and unit.op.index not in blamed]
    groups = [[unit] for unit in every if unit.is_always_tried] + alike(
        unit for unit in every if not unit.is_always_tried
    )
    calm = example_inputs(case, [group[0] for group in groups], judge.kernel_sets)
    wild = cache(partial(_wild_inputs, judge, [group[0] for group in groups]))
    rows, untried, faults = [], [], []
    for unit, *others in groups:
        if not (unit.is_always_tried or recorded.expectation(unit.alone(case, [calm])).silent_faults()):
            continue
        tried = _trial(judge, unit, recorded, _runs(judge, unit, calm))
        if tried is None:
            untried += [unit.op.name] * unit.is_always_tried
            continue
        # These inputs may never be negative, or reach a clamp, where those for a wilder input of the model are or do.
        if tried[1] is PASS and not unit.is_always_tried and not all(tensor.steps for tensor in unit.inputs) and wild():
            tried = _trial(judge, unit, recorded, [calm, *_runs(judge, unit, wild())]) or tried
        alone, found = tried
        fault = Fault(unit, (unit, *others), found, 0, (), alone, found.verdict, "trial")
        # Other operators were tried only for what is on record. Their hard inputs may be none that a model gives.
        if unit.is_always_tried or found is PASS or recorded.known(case, fault):
            rows.append(Row(unit.op.name, unit.op.index, "reference", found))
            if found.verdict not in (Verdict.PASS, Verdict.INCONCLUSIVE):
                faults.append(replace(fault, known=target.known(case, fault)))
    return rows, untried, faults


def _wild_inputs(judge: Judge, wanted: Sequence[Unit]) -> Values:
    """Return what these operators are given on the wildest made-up input, or nothing if that overflows the model."""
    *_, wildest = made_up_inputs(judge.case)
    try:
        values = example_inputs(replace(judge.case, inputs=(wildest,)), wanted, judge.kernel_sets)
    except InputError:
        return {}
    return values if all(np.isfinite(each).all() for each in values.values()) else {}


def hard_cases(case: Case, kernel_sets: KernelSets) -> Iterator[tuple[Unit, Case]]:
    """Yield each operator that selects, with the case that tries it."""
    selecting = [unit for unit in units(case.graph) if unit.is_always_tried]
    calm = example_inputs(case, selecting, kernel_sets)
    return ((unit, unit.alone(case, _runs(Judge(case, kernel_sets), unit, calm))) for unit in selecting)


def _runs(judge: Judge, unit: Unit, calm: Values) -> list[Values]:
    """Return a unit's inputs for a trial: first what it gets in the model, and then the hard ones."""
    assert unit.entry
    own = {tensor.index: calm[tensor.index] for tensor in unit.inputs}
    hard = unit.entry.hard_inputs(judge.call(unit, own))
    return [own, *({index: values.get(index, value) for index, value in own.items()} for values in hard)]


def _trial(judge: Judge, unit: Unit, target: Target, runs: Sequence[Values]) -> tuple[Case, Judgement] | None:
    """Try an operator on these inputs, if there is a way. That tells nothing unless it is right on the first."""
    if (tried := target.try_operator(judge, unit, runs)) is None:
        return None
    alone, outcome = tried
    first, lacking = Outcome(outcome.outputs[:1], None if outcome.outputs else outcome.failure), ""
    if outcome.failure and outcome.failure.verdict == Verdict.UNAVAILABLE:  # the answers that there are still count
        alone, lacking = alone.only(range(len(outcome.outputs) or 1)), outcome.failure.message
        outcome = Outcome(outcome.outputs)
    found = PASS
    try:
        if outcome.outputs or not lacking:
            calm = judge_alone(judge, unit, alone.only([0]), first, OnlyThese()).verdict
            if calm in (Verdict.PASS, Verdict.INCONCLUSIVE):
                found = judge_alone(judge, unit, alone, outcome, target.suspects(alone))
            else:
                lacking = f"its verdict alone is {calm}"
    except (InputError, UndecidedError) as error:
        lacking = str(error)
    if found.verdict != Verdict.PASS:
        return alone, found
    detail = f"{unit.op.name} couldn't be tried on harder inputs, since {lacking}"
    return alone, doubted("untried", detail) if lacking else PASS
