"""Finds the quirks under which a wrong answer would have been right."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import combinations

from liteconform.errors import UndecidedError
from liteconform.operators.common.entry import OnlyThese
from liteconform.operators.detection.answer import Trial
from liteconform.operators.detection.compare import Check, compare
from liteconform.operators.detection.quirks import QUIRKS, Company, Quirk
from liteconform.operators.detection.replay import replay
from liteconform.results import UNEXPLAINED, Diagnosis

_briefly = partial(replay, patience=1000)
"""For a mere guess, which isn't worth a long search."""


def diagnose(trials: Sequence[Trial], suspects: Collection[str] = (), check: Check = replay) -> Diagnosis:
    """The fewest quirks that reproduce every one of a model's answers, right ones included.

    Several quirks can fit a small scene, so the `suspects`, which this runtime is known to have, are tried first.
    """
    queue = list(trials)
    for quirks in _guesses(suspects):
        bearing: set[str] = set()
        suspected = all(quirk.name in suspects for quirk in quirks)
        held = check if suspected or check is not replay else _briefly
        try:
            against = next((i for i, trial in enumerate(queue) if compare(_apply(quirks, trial, bearing), held)), None)
        except UndecidedError:
            if suspected:
                raise
            continue
        if against is not None:
            queue.insert(0, queue.pop(against))  # it is the likeliest to rule out the next guess too
        elif len(bearing) == len(quirks):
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
    for size in () if isinstance(suspects, OnlyThese) else Company:
        yield from combinations([quirk for quirk in QUIRKS.values() if quirk.company >= size], size)


def _reproduce(quirks: Sequence[Quirk], trials: Sequence[Trial]) -> bool:
    """For right answers, which a quirk with no bearing leaves right."""
    for trial in trials:
        with contextlib.suppress(UndecidedError):
            if (changed := _apply(quirks, trial, set())) is not trial and compare(changed, _briefly):
                return False
    return True


def _apply(quirks: Sequence[Quirk], trial: Trial, bearing: set[str]) -> Trial:
    """The trial under the quirks. Those that had a bearing on it are added to `bearing`."""
    for quirk in quirks:
        if changed := quirk.change(trial):
            trial = changed
            bearing.add(quirk.name)
    return trial
