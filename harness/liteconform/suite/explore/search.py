"""The search: many models, many inputs for each, and one finding for each fault."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from liteconform.operators.common.entry import Builder
from liteconform.operators.common.space import Keys, Plan
from liteconform.operators.graphs import GRAPHS
from liteconform.suite.explore.observe import Candidate, Hit, Observer
from liteconform.suite.explore.shrink import shrink
from liteconform.suite.explore.steering import Steering

_SEARCHING = 0.9
"""The share of the budget in which new models are tried. The rest is for shrinking the last find."""
_ONE_FINDING = 0.25
"""The share that shrinking one finding may take, or `_LEAST_SECONDS` if that is more."""
_LEAST_SECONDS = 30


@dataclass(eq=False)
class Discovery:
    first: Hit
    """Among many inputs, and so the better evidence for a diagnosis."""
    smallest: Hit
    models: int = 1
    flaky: bool = False
    confirmed: bool = False
    shrunk: bool = False

    def explains(self, hit: Hit) -> bool:
        """One symptom can have several causes, which are told apart by what their smallest cases need."""
        if hit.fault != self.first.fault:
            return False
        settled = hit.fault.symptom and self.shrunk and not self.flaky
        return not settled or self.smallest.candidate.traits <= hit.candidate.traits


def plans(builders: Sequence[Builder], seed: int, allows: Callable[[Keys], bool] = lambda keys: True) -> Iterator[Plan]:
    """Yield random models without end. A seed gives each operator the same ones, whichever others are tried.

    Graphs are made of the other operators that are given, or of all if there are none. `allows` says which may be used.
    """
    others = [each for each in builders if each is not GRAPHS]
    spaces = {
        each.name: GRAPHS.space(others, allows) if each is GRAPHS else each.space() for each in builders if each.kinds
    }
    streams = [(space, random.Random(f"{name} {seed}")) for name, space in spaces.items()]
    source, shares = random.Random(seed), [space.share for space, _ in streams]
    while True:
        ((space, own),) = source.choices(streams, shares)
        yield space.draw(own)


class Explorer:
    """Its findings and totals are in order at every moment, so it may be interrupted."""

    def __init__(self, observer: Observer, seed: int, builders: Sequence[Builder]) -> None:
        self._plans = plans(builders, seed, observer.is_clear)
        self._observer, self._inputs_a_model = observer, 100 if observer.converts else 30
        self._steering = Steering(observer, seed)
        self.findings: list[Discovery] = []
        self.models = self.inputs = self.answered = self.unattributed = 0

    def run(
        self,
        budget: float,
        enough: Callable[[], bool] = lambda: False,
        found: Callable[[Discovery], None] = lambda finding: None,
        progress: Callable[[], None] = lambda: None,
    ) -> None:
        started = time.monotonic()
        with self._observer.cut_off_after(budget):
            for plan in self._plans:
                progress()
                if enough() or time.monotonic() > started + budget * _SEARCHING:
                    return
                for hit in self._try(plan):
                    allowed = time.monotonic() + max(budget * _ONE_FINDING, _LEAST_SECONDS)
                    if finding := self._file(hit, min(allowed, started + budget * (1 + _SEARCHING) / 2)):
                        found(finding)

    def _try(self, plan: Plan) -> list[Hit]:
        glimpse = Candidate.of(plan.keys(1))
        if not (glimpse and self._steering.allows(glimpse) and self._steering.prefers(glimpse)):
            return []
        keys = plan.keys(self._inputs_a_model)
        plain = glimpse.space.without_defaults(keys)
        candidate = Candidate(plain, glimpse.case) if keys == glimpse.keys else Candidate.of(plain)
        if not (candidate and self._steering.allows(candidate)):
            return []
        outcome = self._observer.run(candidate)
        hits = [*self._observer.hits(candidate, outcome)]
        if not candidate.is_graph and any(hit.is_unexplained and not self._owner(hit) for hit in hits):
            hits = [*self._observer.hits(candidate, outcome, guess=True)]
        attributed = [hit for hit in hits if not self._observer.may_be_two_known(hit)]
        self.unattributed += len(attributed) < len(hits)
        self._steering.ran(candidate, outcome)
        self.models += 1
        self.inputs += len(candidate.case.inputs)
        self.answered += len(outcome.outputs)
        return attributed

    def _owner(self, hit: Hit) -> Discovery | None:
        return next((finding for finding in self.findings if finding.explains(hit)), None)

    def _file(self, hit: Hit, deadline: float) -> Discovery | None:
        """Returns the finding, if it is of a fault that hadn't been met."""
        if owner := self._owner(hit):
            owner.models += 1
            return None
        finding = Discovery(hit, hit)
        self.findings.append(finding)
        if hit.fault.quirk and not hit.fault.known:
            self._observer.new_quirks.add(hit.fault.quirk)
        self._settle(finding, deadline)
        self._steering.found(hit.fault, finding.smallest.candidate)
        for other in self.findings[:-1]:
            if _same(finding, other):
                kept, dropped = sorted((other, finding), key=lambda f: f.smallest.candidate.complexity)
                kept.models += dropped.models
                self.findings.remove(dropped)
                return None
        return finding

    def _settle(self, finding: Discovery, deadline: float) -> None:
        """Each run is in a fresh process. The last is also from a fresh conversion."""
        first = finding.first
        finding.flaky = not self._observer.again(first.fault, first.candidate)
        finding.confirmed = True
        if not finding.flaky:
            for smaller in shrink(first, self._observer, deadline):
                finding.smallest = smaller
            finding.shrunk = time.monotonic() < deadline
            finding.flaky = not self._observer.again(first.fault, finding.smallest.candidate, refresh=True)


def _same(one: Discovery, other: Discovery) -> bool:
    """Shrinking can show that two are one, as when two quirks never come apart."""
    a, b = one.smallest, other.smallest
    if a.fault.quirk and b.fault.quirk:
        return (
            not (a.fault.known or b.fault.known)
            and a.fault.operator == b.fault.operator
            and a.judgement.diagnosis == b.judgement.diagnosis
        )
    return a.fault == b.fault and (one.explains(b) or other.explains(a))
