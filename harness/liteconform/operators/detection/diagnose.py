"""Finds the quirks under which a wrong answer would have been right."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import combinations

from liteconform.errors import UndecidedError
from liteconform.operators.common.compare import Quirk, search_quirks
from liteconform.operators.detection.answer import Trial
from liteconform.operators.detection.compare import Check, compare
from liteconform.operators.detection.quirks import QUIRKS
from liteconform.operators.detection.replay import replay
from liteconform.results import Diagnosis

_briefly = partial(replay, patience=1000)
"""For a mere guess, which isn't worth a long search."""


def diagnose(trials: Sequence[Trial], suspects: Collection[str] = (), check: Check = replay) -> Diagnosis:
    """Name the fewest quirks that reproduce every one of a model's answers, right ones included."""
    queue = list(trials)

    def reproduce(quirks: Sequence[Quirk]) -> bool:
        bearing: set[str] = set()
        suspected = all(quirk.name in suspects for quirk in quirks)
        held = check if suspected or check is not replay else _briefly
        try:
            for index, trial in enumerate(queue):
                changed = _apply(quirks, trial, bearing)
                if index == len(queue) - 1 and len(bearing) < len(quirks):
                    return False  # a quirk has no bearing on any trial, which saves comparing the last
                if compare(changed, held):
                    queue.insert(0, queue.pop(index))  # it is the likeliest to rule out the next guess too
                    return False
        except UndecidedError:
            if suspected:
                raise
            return False
        return len(bearing) == len(quirks)

    return search_quirks([*QUIRKS.values()], suspects, reproduce, _every_set)


def rule_out(trials: Sequence[Trial], suspects: Collection[str]) -> tuple[str, ...]:
    """The suspects that would have changed these right answers."""
    quirks = [quirk for quirk in QUIRKS.values() if quirk.name in suspects]
    if not quirks or _reproduce(quirks, trials):
        return ()
    return tuple(quirk.name for quirk in quirks if not _reproduce([quirk], trials))


def _every_set(quirks: Sequence[Quirk]) -> Iterator[Sequence[Quirk]]:
    for size in range(1, len(quirks) + 1):
        yield from combinations(quirks, size)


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
