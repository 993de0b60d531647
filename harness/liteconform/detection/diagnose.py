"""Finds the quirks under which a wrong answer would have been right."""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations

from liteconform.detection.answer import Trial
from liteconform.detection.compare import Check, compare
from liteconform.detection.quirks import QUIRKS, Company, Quirk
from liteconform.detection.replay import replay
from liteconform.results import UNEXPLAINED, Diagnosis


def diagnose(trials: Sequence[Trial], suspects: Collection[str] = (), check: Check = replay) -> Diagnosis:
    """The fewest quirks that reproduce every one of a model's answers, right ones included.

    Several quirks can fit a small scene, so the `suspects`, which this runtime is known to have, are tried first.
    """
    trials = sorted(trials, key=lambda trial: compare(trial, check) is None)  # a wrong one rules a guess out soonest
    for quirks in _guesses(suspects):
        changed, all_bear = _apply(quirks, trials)
        if all_bear and not any(compare(trial, check) for trial in changed):
            return Diagnosis(tuple(q.name for q in quirks), "behaves as if " + ", and ".join(q.text for q in quirks))
    return UNEXPLAINED


def rule_out(trials: Sequence[Trial], suspects: Collection[str]) -> tuple[str, ...]:
    """The suspects that would have changed these right answers."""
    quirks = _named(suspects)
    if not quirks or _reproduce(quirks, trials):
        return ()
    return tuple(quirk.name for quirk in quirks if not _reproduce([quirk], trials))


def _named(names: Collection[str]) -> list[Quirk]:
    return [quirk for quirk in QUIRKS.values() if quirk.name in names]


def _guesses(suspects: Collection[str]) -> Iterator[tuple[Quirk, ...]]:
    known = _named(suspects)
    for size in range(1, len(known) + 1):
        yield from combinations(known, size)
    for size in Company:
        yield from combinations([quirk for quirk in QUIRKS.values() if quirk.company >= size], size)


def _reproduce(quirks: Sequence[Quirk], trials: Sequence[Trial]) -> bool:
    return not any(map(compare, _apply(quirks, trials)[0]))


def _apply(quirks: Sequence[Quirk], trials: Sequence[Trial]) -> tuple[Sequence[Trial], bool]:
    """The trials under the quirks, and whether each quirk had a bearing on some trial."""
    all_bear = True
    for quirk in quirks:
        changed = [quirk.change(trial) for trial in trials]
        all_bear &= any(changed)
        trials = [new or old for new, old in zip(changed, trials, strict=True)]
    return trials, all_bear
