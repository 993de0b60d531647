"""Times one inference on a runtime."""

from liteconform.judging.reference import Probe
from liteconform.model.case import Case

_ENOUGH = 0.5
"""Seconds of running, beyond which no more runs are made to take a mean over."""
_MOST_RUNS = 30


def inference_seconds(run: Probe, case: Case) -> float | None:
    """Return the time of one inference, or None if there is no answer. Only a slow runtime's first one is counted."""

    def total(count: int) -> float:
        outcome = run(case.only([0] * count))
        return 0 if outcome.failure else outcome.seconds.get("run", 0)

    first = total(1)
    if not 0 < first <= _ENOUGH:
        return first or None
    count = min(int(_ENOUGH / first) + 1, _MOST_RUNS)
    taken = total(count + 1)
    return ((taken - first) / count if taken > first else taken / (count + 1)) or None
