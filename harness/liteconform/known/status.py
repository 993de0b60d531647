"""A verdict's status, given what its case expects and what is known."""

from collections.abc import Iterable

from liteconform.known.entries import Deviation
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
        self._entries = [e for e in entries if e.covers_case(case.properties)]
        self.quirks = {entry.quirk_with(settings): entry for entry in self._entries if entry.quirk}

    def status(self, judgement: Judgement, twin_runs: bool = True) -> tuple[Status, tuple[str, ...]]:
        """The status, and the entries behind it."""
        if judgement.verdict in (Verdict.ERROR, Verdict.UNAVAILABLE):
            return Status.NOT_JUDGED, ()
        if judgement.verdict == Verdict.REFUSED and not twin_runs:
            return Status.MOOT, ()
        if as_expected(judgement.verdict, self._expect):
            return self._status_when_fine(judgement)
        diagnosed = judgement.diagnosis.quirks if judgement.diagnosis and not judgement.failure else ()
        drifted = any(problem.kind == "drift" for problem in judgement.problems)  # which no quirk explains
        if diagnosed and not drifted and all(quirk in self.quirks for quirk in diagnosed):
            return Status.KNOWN, tuple(self.quirks[quirk].id for quirk in diagnosed)
        matching = [entry for entry in self._entries if entry.accounts_for(judgement)]
        if matching:
            return Status.KNOWN, (min(matching, key=lambda entry: entry.memory_unsafe).id,)
        return Status.NEW, ()

    def _status_when_fine(self, judgement: Judgement) -> tuple[Status, tuple[str, ...]]:
        # A quirk doesn't show on every case that it covers, so it is missed only where it would have shown.
        missed = [self.quirks[quirk] for quirk in judgement.ruled_out]
        missed += [entry for entry in self._entries if not entry.quirk and judgement.verdict not in entry.verdicts]
        missed = [entry for entry in missed if not entry.memory_unsafe and entry.covers_case(self._facts, surely=True)]
        strict = any(entry.confirmed_on(self._version) for entry in missed)
        status = Status.UNEXPECTED_PASS if strict else Status.FIXED if missed else Status.EXPECTED
        return status, tuple(entry.id for entry in missed)
