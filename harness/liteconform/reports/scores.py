"""What a result counts as, given what its case expects."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from liteconform.operators.detection import DETECTION
from liteconform.operators.reshape import RESHAPE
from liteconform.reports.columns import Column
from liteconform.results import CaseInfo, Expect, Result, Status, Verdict


class Grade(StrEnum):
    """From the worst fault to the best outcome, and then those that aren't counted."""

    WRONG = "wrong"
    CRASH = "crash"
    TIMEOUT = "timeout"
    INCONCLUSIVE = "inconclusive"
    REFUSED = "refused"
    DECLINED = "declined"
    """An extension was refused: no credit, and no fault."""
    RIGHT = "right"
    MOOT = "moot"
    UNAVAILABLE = "unavailable"
    ERROR = "error"


FAULTS = (Grade.WRONG, Grade.CRASH, Grade.TIMEOUT, Grade.INCONCLUSIVE, Grade.REFUSED)


def grade(result: Result, expect: Expect) -> Grade:
    if result.status == Status.MOOT:
        return Grade.MOOT
    if result.verdict == Verdict.REFUSED and expect != Expect.ANSWER:
        return Grade.RIGHT if expect == Expect.REFUSAL else Grade.DECLINED
    return Grade.RIGHT if result.verdict == Verdict.PASS else Grade(result.verdict)


@dataclass(frozen=True)
class Score:
    counts: Counter[Grade]

    @classmethod
    def of(cls, column: Column, cases: Iterable[CaseInfo]) -> "Score":
        return cls(Counter(grade(column.results[c.id], c.expect) for c in cases if c.id in column.results))

    @property
    def right(self) -> int:
        return self.counts[Grade.RIGHT]

    @property
    def wrong(self) -> int:
        return self.counts[Grade.WRONG]

    @property
    def counted(self) -> int:
        """What the harness couldn't judge isn't held against a runtime."""
        return sum(self.counts[each] for each in (*FAULTS, Grade.DECLINED, Grade.RIGHT))

    @property
    def percent(self) -> int:
        """Rounded down, so that 100 means all."""
        return 100 * self.right // (self.counted or 1)

    @property
    def shortfalls(self) -> list[tuple[Grade, int]]:
        shown = (*FAULTS, Grade.DECLINED, Grade.UNAVAILABLE, Grade.ERROR)
        return [(each, self.counts[each]) for each in shown if self.counts[each]]


def valid_score(column: Column, cases: Iterable[CaseInfo]) -> Score:
    """Return the score on every valid model. Extensions and malformed models are left out."""
    return Score.of(column, (case for case in cases if case.expect == Expect.ANSWER))


def detection_score(column: Column, cases: Iterable[CaseInfo]) -> Score:
    """Return the score on the valid cases of the detection operator and RESHAPE, which every past run has."""
    return valid_score(column, (case for case in cases if not is_operator_case(case)))


def is_operator_case(case: CaseInfo) -> bool:
    """These are scored apart, so that the score of the post-processing and its RESHAPE stays comparable over time."""
    return case.properties.get("operator") not in (None, DETECTION.name, RESHAPE.name)
