"""Makes a failing case as small as it can while it keeps the same fault."""

import time
from collections.abc import Callable, Iterator

from liteconform.suite.explore.observe import Candidate, Hit, Observer


def shrink(hit: Hit, observer: Observer, deadline: float) -> Iterator[Hit]:
    """Yields each smaller case that the runtime was seen to fail on."""
    fault, obstacles = hit.fault, observer.obstacles(hit.candidate)

    def may_fail(candidate: Candidate) -> bool:
        """Spares the runtime what can be told without it."""
        met = observer.obstacles(candidate)
        if not met <= obstacles or (fault.known in obstacles and fault.known not in met):
            return False
        return not foreseeable or fault.quirk in observer.would_show(candidate)

    # A quirk can be simulated, so that hundreds of steps cost only the few conversions that check where they led.
    foreseeable = fault.quirk and fault.quirk in observer.would_show(hit.candidate)
    if foreseeable:
        path = [*_descend(hit.candidate, may_fail, deadline)]
        while path and time.monotonic() < deadline:
            if seen := observer.again(fault, path[-1]):
                hit = seen
                yield hit
                break
            path = path[: len(path) * 2 // 3]

    def fails(candidate: Candidate) -> bool:
        nonlocal hit
        seen = observer.again(fault, candidate) if may_fail(candidate) else None
        hit = seen or hit
        return seen is not None

    for _ in _descend(hit.candidate, fails, deadline):
        yield hit


def _descend(best: Candidate, keeps: Callable[[Candidate], bool], deadline: float) -> Iterator[Candidate]:
    """Takes each move for as long as it gains, and goes round until none does."""
    tried, before = set[str](), None
    while best is not before:
        before = best
        for move in best.space.moves:
            offers, bar = move(best.keys, best.case), best.complexity
            while (keys := next(offers, None)) is not None:
                if time.monotonic() > deadline:
                    return
                keys = best.space.without_defaults(keys)
                if best.space.complexity(keys) >= bar or repr(keys) in tried:
                    continue
                tried.add(repr(keys))
                candidate = Candidate.of(keys)
                # A new trait, such as a box rounded down to no area, could bring in another fault.
                if candidate and candidate.traits <= best.traits and keeps(candidate):
                    best = candidate
                    offers, bar = move(best.keys, best.case), best.complexity
                    yield best
