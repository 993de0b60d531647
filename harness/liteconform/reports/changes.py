"""What it means that one case gave one result then, and another now."""

from enum import StrEnum

from liteconform.reports.findings import symptoms
from liteconform.reports.scores import FAULTS, Grade, grade
from liteconform.results import Expect, Result, Status, Verdict


class Kind(StrEnum):
    REGRESSION = "regression"
    WORSE = "worse"
    """It failed before, and now fails in a way that does more harm."""
    FIX = "fix"
    CHANGED = "changed"
    UNSTEADY = "unsteady"
    """The runtime reads or writes out of bounds there, so the difference is luck."""


_WORTH = {**dict.fromkeys(FAULTS, 0), Grade.DECLINED: 1, Grade.RIGHT: 2}
_HARM = {Grade.WRONG: 3, Grade.CRASH: 2, Grade.TIMEOUT: 2, Grade.INCONCLUSIVE: 1, Grade.REFUSED: 1}


def harm(outcome: Grade) -> int:
    """A silent wrong answer does most, and a clean refusal least."""
    return _HARM.get(outcome, 0)


def kind_of_change(old: Result, new: Result, expect: Expect) -> Kind | None:
    """Both are judged results of the very same model and inputs."""
    before, after = grade(old, expect), grade(new, expect)
    if before == after and (before not in FAULTS or _same_entries(old, new) or symptoms(old) == symptoms(new)):
        return None
    another_failure = Kind.WORSE if harm(after) > harm(before) else Kind.CHANGED
    if Grade.MOOT in (before, after):  # a runtime that can't run the valid twin earns nothing, so has nothing to lose
        return another_failure if before in FAULTS or after in FAULTS else None
    if _is_luck(old, new):
        return Kind.UNSTEADY
    if _WORTH[before] == _WORTH[after]:
        return another_failure
    return Kind.FIX if _WORTH[after] > _WORTH[before] else Kind.REGRESSION


def _same_entries(old: Result, new: Result) -> bool:
    return old.status == new.status == Status.KNOWN and set(old.known) == set(new.known)


def _is_stray(result: Result) -> bool:
    """Whether it is what running out of bounds looks like, and no entry accounts for it."""
    return result.status == Status.NEW and result.verdict in (Verdict.WRONG, Verdict.CRASH)


def _is_luck(old: Result, new: Result) -> bool:
    if _same_entries(old, new):  # only a memory-unsafe entry has several verdicts
        return True
    if new.status == Status.NEW or any(r.verdict == Verdict.REFUSED and not r.unsteady for r in (old, new)):
        return False  # a fault that no entry accounts for; or a refusal, which is no accident
    if new.unsteady and new.status == Status.KNOWN and _is_stray(old):
        return True  # the one fault, on a release from before it was recorded
    if old.unsteady is None and new.unsteady is None:
        # Any other entry would have made the pass an unexpected one.
        return old.version == new.version and {old.status, new.status} == {Status.KNOWN, Status.EXPECTED}
    # A fault that begins with a release is a regression, even if it is on record by now.
    began = old.unsteady is False and old.version != new.version and new.verdict != Verdict.PASS
    return bool(new.unsteady) and not began
