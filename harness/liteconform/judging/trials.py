"""Tries a model's operators on harder inputs than the user's, for the faults that those happen not to show."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from liteconform.errors import InputError, UndecidedError
from liteconform.judging.evidence import PASS, Row, doubted
from liteconform.judging.faults import Fault, judge_alone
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
    every = [unit for unit in units(judge.case.graph) if unit.entry and unit.op.index not in blamed]
    groups = [[unit] for unit in every if unit.selects] + alike(unit for unit in every if not unit.selects)
    calm = example_inputs(judge.case, [group[0] for group in groups], judge.kernel_sets)
    rows, untried, faults = [], [], []
    for unit, *others in groups:
        fits = unit.selects or (target.entries and target.expectation(unit.alone(judge.case, [calm])).silent_faults())
        if not fits:
            continue
        tried = target.try_operator(judge, unit, _runs(judge, unit, calm))
        if tried is None:
            untried += [unit.op.name] * unit.selects
            continue
        alone, outcome = tried
        found = _judged(judge, unit, alone, outcome, target)
        fault = Fault(unit, (unit, *others), found, 0, (), alone, found.verdict, "trial")
        fault = replace(fault, known=target.known(judge.case, fault))
        # Other operators were tried only for what is on record. Their hard inputs may be none that a model gives.
        if not unit.selects and (
            found.verdict == Verdict.INCONCLUSIVE or not (found.verdict == Verdict.PASS or fault.known)
        ):
            continue
        rows.append(Row(unit.op.name, unit.op.index, "reference", found))
        faults += [fault] * (found.verdict not in (Verdict.PASS, Verdict.INCONCLUSIVE))
    return rows, untried, faults


def hard_cases(case: Case, kernel_sets: KernelSets) -> Iterator[tuple[Unit, Case]]:
    """Yield each operator that selects, with the case that tries it."""
    selecting = [unit for unit in units(case.graph) if unit.selects]
    calm = example_inputs(case, selecting, kernel_sets)
    return ((unit, unit.alone(case, _runs(Judge(case, kernel_sets), unit, calm))) for unit in selecting)


def _runs(judge: Judge, unit: Unit, calm: Values) -> list[Values]:
    """Return a unit's inputs for a trial: first what it gets in the model, and then the hard ones."""
    assert unit.entry
    own = {tensor.index: calm[tensor.index] for tensor in unit.inputs}
    hard = unit.entry.hard_inputs(judge.call(unit, own))
    return [own, *({index: values.get(index, value) for index, value in own.items()} for values in hard)]


def _judged(judge: Judge, unit: Unit, alone: Case, outcome: Outcome, target: Target) -> Judgement:
    """Judge a trial. It tells nothing unless the operator is right on its first input, as it was within the model."""
    first = Outcome(outcome.outputs[:1], None if outcome.outputs else outcome.failure)
    try:
        calm = judge_alone(judge, unit, alone.only([0]), first, OnlyThese())
        if calm.verdict not in (Verdict.PASS, Verdict.INCONCLUSIVE):
            detail = f"{unit.op.name} couldn't be tried on harder inputs, since its verdict alone is {calm.verdict}"
            return doubted("untried", detail)
        found = judge_alone(judge, unit, alone, outcome, target.suspects(alone))
    except (InputError, UndecidedError) as error:
        return doubted("untried", f"{unit.op.name} couldn't be judged on harder inputs: {error}")
    return PASS if found.verdict == Verdict.PASS else found
