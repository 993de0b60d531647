"""Runs a candidate, and says which faults its answers show."""

import contextlib
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from liteconform.adapters.base import converts
from liteconform.errors import HarnessError, InputError, UndecidedError
from liteconform.judging.baseline import expected_outputs
from liteconform.judging.decide import decide
from liteconform.judging.engine import Engine
from liteconform.judging.known.status import Expectation
from liteconform.judging.reference import runs_on_litert
from liteconform.judging.runtime import Runtime
from liteconform.judging.symptoms import symptom
from liteconform.judging.verdict import judge
from liteconform.model.case import Case, Outcome
from liteconform.numerics.precision import computing_in
from liteconform.operators.common.entry import OnlyThese
from liteconform.operators.common.space import Keys, Space
from liteconform.operators.control import judge_as_one
from liteconform.operators.describe import describe
from liteconform.operators.registry import GRAPH, builder_of
from liteconform.results import CaseInfo, Judgement, Property, Status, Verdict
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.generate import build_case

_PLAIN: dict[str, Property] = {"operators": [], "dynamic_batch": False, "input_dtype": ["float32"]}
# Several values that are likely to meet one and the same fault.
_ALIKE = {"uint8": "8-bit", "int8": "8-bit", "empty": "absent"}


@dataclass(frozen=True, eq=False)
class Candidate:
    keys: Keys
    case: Case

    @classmethod
    def of(cls, keys: Keys) -> "Candidate | None":
        """None unless the keys give a valid model and inputs."""
        try:
            return cls(keys, build_case("explore/candidate", keys))
        except InputError:
            return None

    @cached_property
    def info(self) -> CaseInfo:
        return describe(self.case)

    @cached_property
    def space(self) -> Space:
        return builder_of(self.keys).space()

    @property
    def is_graph(self) -> bool:
        """Whether it has several operators, any of which may be at fault."""
        return builder_of(self.keys).name == GRAPH or self.info.properties["operator"] == GRAPH

    @property
    def complexity(self) -> tuple[int, ...]:
        return self.space.complexity(self.keys)

    @cached_property
    def traits(self) -> frozenset[str]:
        return traits(self.info, self.space)


@dataclass(frozen=True)
class FaultKey:
    """A known deviation, a named quirk, or failing both a symptom."""

    known: str = ""
    quirk: str = ""
    symptom: str = ""
    operator: str = ""
    """Of one that isn't known."""


@dataclass(frozen=True, eq=False)
class Hit:
    fault: FaultKey
    candidate: Candidate
    outcome: Outcome
    judgement: Judgement
    status: Status
    known: tuple[str, ...]

    @property
    def is_unexplained(self) -> bool:
        """Whether it is a wrong answer that no known deviation or quirk accounts for."""
        return bool(self.fault.symptom and self.judgement.problems)


@dataclass(kw_only=True)
class _Replayed(Runtime):
    """A runtime that has run the model as it ships already."""

    outcome: Outcome

    def run(self, case: Case, indices: Sequence[int]) -> Outcome:
        return self.outcome


class Observer:
    def __init__(self, engine: Engine, spec: RuntimeSpec) -> None:
        engine.deviations(spec.name)  # a mistake in these should stop us before a runtime is set up
        engine.require(spec)
        self._engine, self._spec, self.runtime = engine, spec, engine.info(spec)
        self.entries = engine.in_force(spec)
        self._possible = engine.possible(spec)
        self.converts = converts(spec.adapter)
        self.undecided = 0
        """How many runs had an answer that could be called neither right nor wrong."""
        self.new_quirks: set[str] = set()
        """Those found so far. They are tried with the known ones before any other."""

    @contextlib.contextmanager
    def cut_off_after(self, seconds: float) -> Iterator[None]:
        """End the block then, and the engine with it, even if a model is still running."""
        deadline, timer = time.monotonic() + seconds, threading.Timer(seconds, self._engine.close)
        timer.start()
        try:
            yield
        except HarnessError:
            if time.monotonic() < deadline:
                raise
        finally:
            timer.cancel()
            timer.join()

    def run(self, candidate: Candidate, refresh: bool = False) -> Outcome:
        return self._engine.run(self._spec, candidate.case, refresh)

    def hits(self, candidate: Candidate, outcome: Outcome, guess: bool = False) -> Iterator[Hit]:
        """Unless it may `guess`, only the quirks that the runtime is known or was found to have are considered.

        That is quicker, and keeps a scene that has become tiny from being put down to whatever happens to fit.
        """
        if candidate.is_graph:
            yield from self._hits_in_graph(candidate, outcome)
            return
        expectation = self._expectation(candidate)
        suspects = {*expectation.quirks, *self.new_quirks}
        # Wrong answers and a failure that follows them may be two faults.
        parts = [replace(outcome, failure=None)] * bool(outcome.outputs)
        parts += [replace(outcome, outputs=())] * bool(outcome.failure)
        for part in parts:
            try:
                judgement = self._judge(candidate, part, OnlyThese())
                if judgement.problems and (suspects or guess):
                    judgement = self._judge(candidate, part, suspects if guess else OnlyThese(suspects))
            except UndecidedError:
                self.undecided += 1
                continue
            status, known = expectation.status(judgement)
            quirks = judgement.diagnosis.quirks if judgement.diagnosis else ()
            faults, operator = [], str(candidate.info.properties["operator"])
            if status == Status.KNOWN:
                faults = [FaultKey(known=name, quirk=quirk) for name, quirk in zip(known, quirks or [""], strict=False)]
            elif status in (Status.NEW, Status.NOT_JUDGED):
                faults = [
                    FaultKey(quirk=quirk, operator=operator) for quirk in quirks if quirk not in expectation.quirks
                ]
                faults = faults or [FaultKey(symptom=symptom(judgement), operator=operator)]
            yield from (Hit(fault, candidate, outcome, judgement, status, known) for fault in faults)

    def _hits_in_graph(self, candidate: Candidate, outcome: Outcome) -> Iterator[Hit]:
        """Judge a graph by its trace. New wrong answers share a key, as shrinking may change how one shows."""
        case, target = candidate.case, _Replayed(self._engine, self._spec, self._possible, outcome=outcome)
        if outcome.failure and not runs_on_litert(case, self._engine.kernel_sets):
            return  # our references take some shapes and types that TFLite doesn't, so this is no valid model
        result = decide(self._engine.once(case, target))
        judgement = Judgement(**{name: getattr(result, name) for name in Judgement.__struct_fields__})
        faults = [FaultKey(known=name) for name in result.known] if result.status == Status.KNOWN else []
        if result.status in (Status.NEW, Status.NOT_JUDGED):
            faults = [FaultKey(symptom=symptom(judgement) if judgement.failure else "wrong", operator=GRAPH)]
            if not judgement.failure and not any(culprit.shown == "trace" for culprit in result.culprits):
                # Only the outputs are off. Rounding can do that where an operator jumps, or where terms cancel.
                with computing_in(self._spec.precision):
                    whole = judge_as_one(case, outcome.outputs)
                if (whole or judgement).verdict != Verdict.WRONG:
                    self.undecided += not whole or whole.verdict != Verdict.PASS
                    return
                judgement = judgement if judgement.verdict == Verdict.WRONG else whole or judgement
        yield from (Hit(fault, candidate, outcome, judgement, result.status, result.known) for fault in faults)

    def again(self, fault: FaultKey, candidate: Candidate, refresh: bool = False) -> Hit | None:
        return next((hit for hit in self.hits(candidate, self.run(candidate, refresh)) if hit.fault == fault), None)

    def would_show(self, candidate: Candidate) -> tuple[str, ...]:
        """The runtime's quirks under which the right answer would be wrong. Nothing is run."""
        right = tuple(tuple(each.values()) for each in expected_outputs(self._engine.baseline(candidate.case)))
        suspects = {*self._expectation(candidate).quirks, *self.new_quirks}
        return self._judge(candidate, Outcome(right), suspects).ruled_out

    def may_be_two_known(self, hit: Hit) -> bool:
        """Tell whether an unexplained wrong answer may be two known faults at once, which then look like neither.

        One must be a fault with no quirk that covers the case, and the other a quirk that shows on that very input.
        """
        candidate = hit.candidate
        without_quirk = (e for e in self.entries if not e.quirk and "wrong" in e.verdicts)
        if candidate.is_graph or not (
            hit.is_unexplained and any(e.covers_case(candidate.info.properties) for e in without_quirk)
        ):
            return False
        return bool(self.would_show(replace(candidate, case=candidate.case.only([hit.judgement.input or 0]))))

    def obstacles(self, candidate: Candidate) -> set[str]:
        """The known deviations that would keep its answers from being checked."""
        return {e.id for e in self.entries if not e.quirk and e.covers_case(candidate.info.properties, surely=True)}

    def is_clear(self, keys: Keys) -> bool:
        """Tell whether no known deviation covers a case, so that a graph with its operator can show something new."""
        candidate = Candidate.of(keys)
        facts = candidate.info.properties if candidate else {}
        # A fault that may show on any operator at all is no reason to keep away from this one.
        avoided = ((entry, "wrong" in entry.verdicts or not entry.operators) for entry in self.entries if facts)
        return not any(entry.covers_case(facts, surely) for entry, surely in avoided)

    def _judge(self, candidate: Candidate, outcome: Outcome, suspects: Collection[str]) -> Judgement:
        return judge(candidate.case, outcome, suspects, precision=self._spec.precision)

    def _expectation(self, candidate: Candidate) -> Expectation:
        return Expectation(self.entries, candidate.info, self.runtime.version, self._spec.effective)


def traits(case: CaseInfo, space: Space) -> frozenset[str]:
    found, plain = set(), {**_PLAIN, **space.plain}
    for name, value in case.properties.items():
        if name in space.usual_ranges and isinstance(value, int | float):
            low, high = space.usual_ranges[name]
            found |= {f"{name} < {low}"} if value < low else {f"{name} > {high}"} if value > high else set()
        elif name in plain:
            unusual = _members(value) - _members(plain[name])
            found |= {f"{name} = {_ALIKE.get(member, member)}" for member in unusual}
    return frozenset(found)


def _members(value: Property) -> set[str]:
    return set(value) if isinstance(value, list) else {str(value).lower()}
