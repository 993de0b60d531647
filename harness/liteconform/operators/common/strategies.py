"""Hypothesis as a source of plans."""

import itertools
from collections.abc import Iterator
from typing import TypeVar

import hypothesis
from hypothesis import strategies as st

T = TypeVar("T")
_ROUND = 150
_STRIDE = 3
"""Hypothesis follows an example with a few close variants of it, and a model costs too much to spend on those."""


def examples(strategy: st.SearchStrategy[T], seed: int) -> Iterator[T]:
    """Without end, each once, and the same for the same seed."""
    seen: set[int] = set()
    for round_ in itertools.count():
        for example in _round(strategy, hash((seed, round_)))[::_STRIDE]:
            if hash(repr(example)) not in seen:
                seen.add(hash(repr(example)))
                yield example


def _round(strategy: st.SearchStrategy[T], seed: int) -> list[T]:
    """Only Hypothesis's generator is used. Its shrinker takes hundreds of tries, and each would cost a conversion."""
    drawn: list[T] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=_ROUND,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
        database=None,
        deadline=None,
    )
    @hypothesis.given(strategy)
    def collect(example: T) -> None:
        drawn.append(example)

    collect()
    return drawn


def rarely(one_in: int) -> st.SearchStrategy[bool]:
    return st.sampled_from([False] * (one_in - 1) + [True])


def either(*choices: T) -> st.SearchStrategy[T]:
    return st.sampled_from(choices)


def between(low: int, high: int) -> st.SearchStrategy[int]:
    """Two digits at a time: past 99, Hypothesis mixes in constants from whichever modules happen to be imported."""
    if high < 100:
        return st.integers(low, high)
    return st.tuples(between(0, (high - low) // 100), st.integers(0, 99)).map(
        lambda parts: low + (parts[0] * 100 + parts[1]) % (high - low + 1)
    )


def decimals(low: float, high: float) -> st.SearchStrategy[float]:
    return between(round(low * 1000), round(high * 1000)).map(lambda thousandths: thousandths / 1000)
