"""What a runtime fails on in a model: the evidence that a plan is made from."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from liteconform.errors import HarnessError, UnavailableError
from liteconform.judging.all_faults import with_all_faults
from liteconform.judging.engine import Engine
from liteconform.judging.steps import Unit, units
from liteconform.judging.survey import tried_alone
from liteconform.model.case import Case
from liteconform.numerics.precision import precision
from liteconform.results import Judgement, Result, Verdict
from liteconform.runtimes.spec import RuntimeSpec


class Trouble(NamedTuple):
    units: Sequence[Unit]
    """Operators that fail for one cause."""
    judgement: Judgement
    alone: Case | None
    """A model of one of them that fails too. None if it takes their neighbours."""
    made_up: bool = False
    """Whether it took harder inputs than the user's to show."""


class Findings(NamedTuple):
    result: Result
    troubles: Sequence[Trouble]

    @property
    def right(self) -> bool:
        return self.result.verdict == Verdict.PASS and not self.troubles


class Examiner:
    """Each model is run once on each runtime."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._found: dict[tuple[str, int, RuntimeSpec], Findings] = {}

    def __call__(self, case: Case, spec: RuntimeSpec) -> Findings:
        key = case.only([0]).hash, len(case.inputs), spec
        if key not in self._found:
            with precision(half=spec.half):
                result, troubles = self._examine(case, spec)
            self._found[key] = Findings(result, [*troubles, *self._on_hard_inputs(case, spec, troubles)])
        return self._found[key]

    def _examine(self, case: Case, spec: RuntimeSpec) -> tuple[Result, list[Trouble]]:
        entries, every = [entry.as_possible() for entry in self.engine.in_force(spec)], units(case.graph)
        result, _, faults = self.engine.attempt(case, spec, entries)
        if result.verdict in (Verdict.UNAVAILABLE, Verdict.ERROR):
            error = UnavailableError if result.verdict == Verdict.UNAVAILABLE else HarnessError
            raise error(
                f"{spec} couldn't be tried, so nothing was written: {result.failure and result.failure.message}"
            )
        if result.verdict == Verdict.PASS:
            return result, []
        if len(every) == 1:
            return result, [Trouble(every, result, case)]
        result, faults = with_all_faults(self.engine, case, spec, entries, result, faults)
        if not faults and not result.trace:  # a short chain is judged as a whole
            first = case.only([min(result.input or 0, len(case.inputs) - 1)])
            faults = [
                *tried_alone(first, every, partial(self.engine.run, spec), self.engine.kernel_sets, lambda part: ())
            ]
        return result, [Trouble(f.members, f.judgement, None if f.alone == Verdict.PASS else f.case) for f in faults]

    def _on_hard_inputs(self, case: Case, spec: RuntimeSpec, troubles: Sequence[Trouble]) -> list[Trouble]:
        """A repaired file has to be right on other photos too."""
        found = []
        for unit in units(case.graph)[-1:]:
            hard = unit.entry.hard_inputs(unit.graph, unit.op) if unit.entry else []
            runs = [values for values in hard if all(tensor.index in values for tensor in unit.inputs)]
            if runs and not any(unit.op.index == each.op.index for trouble in troubles for each in trouble.units):
                alone = unit.alone(case, runs)
                result = self.engine.attempt(alone, spec).result
                if result.verdict == Verdict.REFUSED and spec.fallback:  # as it is run within the whole model
                    result = self.engine.attempt(alone, spec.fallback).result
                if result.verdict != Verdict.PASS:
                    found.append(Trouble([unit], result, alone, made_up=True))
        return found
