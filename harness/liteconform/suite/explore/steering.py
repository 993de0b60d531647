"""Keeps the search away from models that would tell it nothing."""

import random
from collections import Counter

from liteconform.model.case import Outcome
from liteconform.operators.registry import builder_of
from liteconform.results import Expect
from liteconform.suite.explore.observe import Candidate, FaultKey, Observer

_REFUSALS_TO_GIVE_UP = 2
_REVISIT = 0.1
"""The share of models that are still tried where a new fault lies, since its true extent is only a guess."""


class Steering:
    def __init__(self, observer: Observer, seed: int) -> None:
        self._observer, self._random = observer, random.Random(seed)
        # Any other obstacle is met once: a crash is a finding, and a newer release may have stopped refusing.
        self._shunned = {
            entry.id
            for entry in observer.entries
            if entry.verdicts == ["refused"] and entry.confirmed_on(observer.runtime.version)
        }
        self._faulty: set[frozenset[str]] = set()
        self._extensions: Counter[tuple[tuple[str, ...], bool]] = Counter()

    def allows(self, candidate: Candidate) -> bool:
        extension = _extension(candidate)
        refused = self._extensions[extension, False] >= _REFUSALS_TO_GIVE_UP and not self._extensions[extension, True]
        return not refused and self._shunned.isdisjoint(self._observer.obstacles(candidate))

    def prefers(self, candidate: Candidate) -> bool:
        has = candidate.traits
        return not any(needs <= has for needs in self._faulty) or self._random.random() < _REVISIT

    def ran(self, candidate: Candidate, outcome: Outcome) -> None:
        """Refusing an extension is no fault, so it is in no known deviation and has to be learned."""
        if candidate.info.expect == Expect.ANSWER_OR_REFUSAL:
            self._extensions[_extension(candidate), bool(outcome.outputs)] += 1

    def found(self, fault: FaultKey, smallest: Candidate) -> None:
        if fault.known:
            self._shunned.add(fault.known)
        elif fault.symptom and len(needs := smallest.traits) > 1:  # one of them is always the operator
            self._faulty.add(needs)


def _extension(candidate: Candidate) -> tuple[str, ...]:
    """With the types of its inputs, since a runtime may take one of them as an extension and not another."""
    ways = builder_of(candidate.keys).extensions(candidate.info.properties)
    return (*ways, *(tensor.dtype for tensor in candidate.case.graph.inputs[:2] if ways))
