"""A target is the thing under test: a runtime, a converted file, or outputs that were captured elsewhere."""

import abc
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from liteconform.judging.faults import Fault, faults_of
from liteconform.judging.known.entries import Deviation
from liteconform.judging.known.status import Expectation
from liteconform.judging.lab import Lab
from liteconform.judging.reference import Probe
from liteconform.judging.steps import Judge
from liteconform.judging.trace import Outputs, Traced, trace_at_once
from liteconform.judging.units import Unit, units
from liteconform.model.case import Case, Outcome
from liteconform.model.tensors import Values
from liteconform.numerics.precision import Precision
from liteconform.operators.describe import describe
from liteconform.results import Failure, RuntimeInfo, Status, Verdict
from liteconform.runtimes.spec import RuntimeSpec

CAPTURED = "captured"
"""The runtime's name in results for outputs that were made elsewhere."""
UNTRACED = Outcome((), Failure(Verdict.UNAVAILABLE, None, "its inner tensors can't be read"))


class Target(abc.ABC):
    lab: Lab
    spec: RuntimeSpec | None = None
    entries: Sequence[Deviation] = ()
    """The known deviations that may account for its faults."""
    probe: Probe | None = None
    """Runs any model, such as a part of the one under test. Only a runtime can."""
    takes_new_inputs = True

    @abc.abstractmethod
    def run(self, case: Case, indices: Sequence[int]) -> Outcome:
        """Run the model as it ships, on these of the case's inputs."""

    @abc.abstractmethod
    def trace(self, judge: Judge, outputs: Outputs) -> tuple[Traced, list[Fault]]:
        """Judge each operator on the target's own tensors. Return the trace, and the faults that are certain."""

    @abc.abstractmethod
    def try_operator(self, judge: Judge, unit: Unit, runs: Sequence[Values]) -> tuple[Case, Outcome] | None:
        """Give one operator these inputs. Return its model alone and what came of that, or None if there is no way."""

    def only(self, indices: Sequence[int]) -> "Target":
        """Return the target for a case that has only these of the inputs."""
        return self

    @property
    def info(self) -> RuntimeInfo:
        return self.lab.info(self.spec) if self.spec else RuntimeInfo(name=CAPTURED, version="", settings={})

    @property
    def precision(self) -> Precision:
        return self.spec.precision if self.spec else Precision.SINGLE

    def judge(self, case: Case) -> Judge:
        """Return the judge of a model's operators on this target."""
        return Judge(case, self.lab.kernel_sets, self.precision, self.lab.kernel_set_of(self.spec))

    def expectation(self, case: Case) -> Expectation:
        return Expectation(self.entries, describe(case), self.info.version, self.spec.effective if self.spec else {})

    def suspects(self, case: Case) -> Collection[str]:
        return self.expectation(case).quirks

    def known(self, case: Case, fault: Fault) -> tuple[str, ...]:
        """Return the known deviations that account for a fault: its operator's, or else the whole model's."""
        # An overflow depends on a model's own numbers, so only that of a generated case can be on record.
        if (fault.shown == "overflow" and case.seed is None) or fault.judgement.verdict == Verdict.PASS:
            return ()
        judgement, cases = fault.measured or fault.judgement, [fault.case, *[case] * fault.unit.leads]
        found = (self.expectation(each).status(judgement) for each in cases)
        return next((names for status, names in found if status == Status.KNOWN), ())


@dataclass
class Captured(Target):
    """Outputs that were made elsewhere."""

    lab: Lab
    outcome: Outcome
    traced: Outcome | None = None
    """What the model gave with all its tensors exposed, if that was captured too."""
    tried: Mapping[int, tuple[Case, Outcome]] = field(default_factory=dict)
    """By an operator's index: its model on hard inputs, and what that gave."""
    twin_runs: bool = True
    made_up: int = 0
    """How many of the last inputs aren't the user's."""
    takes_new_inputs = False

    def run(self, case: Case, indices: Sequence[int]) -> Outcome:
        return _some(self.outcome, indices)

    def trace(self, judge: Judge, outputs: Outputs) -> tuple[Traced, list[Fault]]:
        given = self.traced or UNTRACED
        traced = trace_at_once(judge, units(judge.case.graph), lambda index: _some(given, [index]), outputs)
        if not traced.marks:
            traced.missing = "no others were captured; use `export MODEL DIR --trace` to have every operator judged"
        return traced, faults_of(traced, None, self.suspects)

    def try_operator(self, judge: Judge, unit: Unit, runs: Sequence[Values]) -> tuple[Case, Outcome] | None:
        return self.tried.get(unit.op.index)

    def only(self, indices: Sequence[int]) -> "Captured":
        return replace(self, outcome=_some(self.outcome, indices), traced=self.traced and _some(self.traced, indices))


def _some(outcome: Outcome, indices: Sequence[int]) -> Outcome:
    return Outcome(tuple(outcome.outputs[i] for i in indices if i < len(outcome.outputs)), outcome.failure)
