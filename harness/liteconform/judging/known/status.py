"""A verdict's status, given what its case expects and what is known."""

import copy
from collections.abc import Iterable

from liteconform.judging.known.entries import Deviation
from liteconform.judging.verdict import parts
from liteconform.results import CaseInfo, Expect, Judgement, Settings, Status, Verdict

_FINE = {
    Expect.ANSWER: (Verdict.PASS,),
    Expect.ANSWER_OR_REFUSAL: (Verdict.PASS, Verdict.REFUSED),
    Expect.REFUSAL: (Verdict.REFUSED,),
}


def as_expected(verdict: Verdict, expect: Expect) -> bool:
    return verdict in _FINE[expect]


class Expectation:
    """What is known of one case on one runtime."""

    def __init__(self, entries: Iterable[Deviation], case: CaseInfo, version: str, settings: Settings) -> None:
        """`entries` are those in force for the runtime."""
        self._expect, self._facts, self._version = case.expect, case.properties, version
        self._is_of_one_operator = case.seed is not None and not case.properties.get("whole_model")
        self._entries = [e for e in entries if e.covers_case(case.properties)]
        self.quirks = {entry.quirk_with(settings): entry for entry in reversed(self._entries) if entry.quirk}

    def status(self, judgement: Judgement, twin_runs: bool = True) -> tuple[Status, tuple[str, ...]]:
        """The status, and the entries behind it."""
        if judgement.verdict in (Verdict.ERROR, Verdict.UNAVAILABLE):
            return Status.NOT_JUDGED, ()
        if judgement.verdict == Verdict.REFUSED and not twin_runs:
            return Status.MOOT, ()
        # That half precision allows a long sum almost anything is a limit of the case, and no fault of the runtime.
        if self._is_of_one_operator and judgement.problems and all(p.rule == "cannot-fail" for p in judgement.problems):
            return Status.MOOT, ()
        if as_expected(judgement.verdict, self._expect):
            return self._status_when_fine(judgement)
        first, *values = parts(judgement)
        known = self._accounting_for(first)
        if known and values and not any(entry.memory_unsafe or entry.wrong_values for entry in known):
            further = self._accounting_for(values[0])  # a wrong shape on record excuses no wrong value
            known = further and [*known, *further]
        return Status.KNOWN if known else Status.NEW, tuple(dict.fromkeys(entry.id for entry in known))

    def including(self, others: Iterable["Expectation"]) -> "Expectation":
        """Return a copy in which a failure may also be one that is known of these other cases."""
        wider = copy.copy(self)
        wider._entries = [*self._entries, *(entry.as_possible() for other in others for entry in other._entries)]
        return wider

    @property
    def is_covered(self) -> bool:
        """Whether any known deviation may show on the case."""
        return bool(self._entries)

    @property
    def may_crash(self) -> bool:
        return any(entry.memory_unsafe or {"crash", "timeout"} & {*entry.verdicts} for entry in self._entries)

    def silent_faults(self) -> tuple[str, ...]:
        """Return the ids of the entries that cover the case and can give a wrong answer."""
        return tuple(entry.id for entry in self._entries if "wrong" in entry.verdicts)

    def _accounting_for(self, judgement: Judgement) -> list[Deviation]:
        diagnosed = judgement.diagnosis.quirks if judgement.diagnosis and not judgement.failure else ()
        if diagnosed and all(quirk in self.quirks for quirk in diagnosed):
            return [self.quirks[quirk] for quirk in diagnosed]
        matching = [entry for entry in self._entries if entry.accounts_for(judgement)]
        return sorted(matching, key=lambda entry: (entry.memory_unsafe, not entry.wrong_values))[:1]

    def _status_when_fine(self, judgement: Judgement) -> tuple[Status, tuple[str, ...]]:
        # A quirk doesn't show on every case that it covers, so it is missed only where it would have shown.
        missed = [self.quirks[quirk] for quirk in judgement.ruled_out]
        missed += [entry for entry in self._entries if not entry.quirk and judgement.verdict not in entry.verdicts]
        missed = [entry for entry in missed if not entry.memory_unsafe and entry.covers_case(self._facts, surely=True)]
        strict = any(entry.confirmed_on(self._version) for entry in missed)
        status = Status.UNEXPECTED_PASS if strict else Status.FIXED if missed else Status.EXPECTED
        return status, tuple(entry.id for entry in missed)
