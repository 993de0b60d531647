"""What a runtime fails on in a model: the evidence that a plan is made from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from liteconform.deploy.fix.coarse import RepairedOn
from liteconform.deploy.fix.wishes import Wishes
from liteconform.errors import HarnessError, UnavailableError
from liteconform.judging.decide import decide
from liteconform.judging.engine import Engine
from liteconform.judging.evidence import Evidence
from liteconform.judging.faults import Fault
from liteconform.judging.runtime import Runtime
from liteconform.judging.survey import surveyed, tried_alone
from liteconform.judging.units import Unit, after, units
from liteconform.model.case import Case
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
    fused: bool = False
    """Whether each of them is right, and only their fusion is wrong."""


class Findings(NamedTuple):
    evidence: Evidence
    result: Result
    """Of the first signature, which is the only one that is rewritten."""
    troubles: Sequence[Trouble]

    @property
    def right(self) -> bool:
        return is_right(self.result)


def is_right(result: Result) -> bool:
    return result.verdict == Verdict.PASS or result.accepted


def accepting(evidence: Evidence, wishes: Wishes) -> Evidence:
    """Return the evidence with known deviations accepted, if that is wished. A model that gets no answer never is."""
    return replace(evidence, accepts_known=wishes.accepts_known and not evidence.failure)


class Examiner:
    """Examines each model once on each runtime."""

    def __init__(self, engine: Engine, wishes: Wishes) -> None:
        self.engine, self.wishes = engine, wishes
        self._found: dict[tuple[str, int, RuntimeSpec], Findings] = {}

    def __call__(self, case: Case, spec: RuntimeSpec) -> Findings:
        key = case.only([0]).hash, len(case.inputs), spec
        if key not in self._found:
            target = RepairedOn(self.engine, spec, self.engine.possible(spec), original=self.wishes.original)
            self._found[key] = self._examine(case, target)
        return self._found[key]

    def _examine(self, case: Case, target: Runtime) -> Findings:
        evidence = self.engine.examine(case, target, is_own=True, confirm=False)
        evidence = accepting(evidence, self.wishes)
        result, every = decide(replace(evidence, signatures={})), units(case.graph)
        if result.verdict in (Verdict.UNAVAILABLE, Verdict.ERROR):
            error = UnavailableError if result.verdict == Verdict.UNAVAILABLE else HarnessError
            message = result.failure and result.failure.message
            raise error(f"{target.spec} couldn't be tried, so nothing was written: {message}")
        if is_right(result):
            return Findings(evidence, result, [])
        if len(every) == 1 and not evidence.faults:
            return Findings(evidence, result, [Trouble(every, result, evidence.case)])
        faults = (evidence := surveyed(evidence, target)).faults
        if not faults and not result.trace:  # a short chain is judged as a whole
            index = evidence.inputs.index(result.input) if result.input in evidence.inputs else 0
            faults = [*tried_alone(target.judge(evidence.case.only([index])), target, every)]
        if self.wishes.accepts_known:
            faults = [fault for fault in faults if not (fault.known and fault.judgement.verdict == Verdict.WRONG)]
        return Findings(evidence, decide(replace(evidence, signatures={})), [*_troubles(faults, every)])


def _troubles(faults: Sequence[Fault], every: Sequence[Unit]) -> Iterator[Trouble]:
    for fault in faults:
        if all(
            any(member.op is unit.op and member.inputs == unit.inputs for unit in every) for member in fault.members
        ):
            alone = fault.case if fault.alone not in (Verdict.PASS, None) else None
            yield Trouble(fault.members, fault.judgement, alone, fault.shown == "trial", fault.shown == "fusion")
            continue
        # It lies among the operators that compute constants. Rewrites fold those at the operators that read them.
        made, ops = after(fault.unit.graph, fault.members), [member.op for member in fault.members]
        if readers := [unit for unit in every if unit.op in ops or made.intersection(unit.derived)]:
            yield Trouble(readers, fault.judgement, None)
