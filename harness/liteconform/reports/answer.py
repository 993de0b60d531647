"""The answer on a user's own model: a line for each runtime, and what to run next."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from tabulate import tabulate

from liteconform.reports.agreement import changes, headline
from liteconform.reports.text import culprits_of, explain, label, printable, show_settings
from liteconform.results import Advice, Result, Run, Status, Verdict

_REASON_CHARS = 110
_MOST_LISTED = 10


def details(run: Run, verbose: bool) -> str:
    """What goes above the answer."""
    accounts = [explain(result, run.deviations) for result in run.results] if verbose else []
    return "\n\n".join(filter(None, [*accounts, *dict.fromkeys(printable(case.why) for case in run.cases)]))


def recap(run: Run, folder: Path) -> str:
    """What goes above the answer, for a reader who didn't run the command."""
    models = printable(f"{run.command} {', '.join(case.id for case in run.cases)}")
    return "\n".join(filter(None, [models, details(run, verbose=False), *evidence(run, folder)]))


def evidence(run: Run, folder: Path) -> Iterator[str]:
    """Where each runtime's pictures and reproducers are, if results.json is in `folder`."""
    for result in run.results:
        pictures = result.agreement.pictures if result.agreement else ()
        reproducers = [culprit.reproducer for culprit in result.culprits if culprit.reproducer]
        counts = {"picture(s)": len(pictures), "reproducer(s)": len(reproducers)}
        if made := [f"{count} {what}" for what, count in counts.items() if count]:
            home = os.path.normpath((folder / next(iter([*pictures, *reproducers]))).parent)
            yield printable(f"{' and '.join(made)} in {home}")


def answer_on(run: Run) -> str:
    parts = [verdict_lines(run.results), "PARTIAL: it was stopped early." if run.partial else ""]
    return "\n\n".join(filter(None, [*parts, advice_lines(run.advice) if run.advice else ""]))


def advice_lines(advice: Advice) -> str:
    return printable(f"{advice.text}\n  {advice.command}" if advice.command else advice.text)


def verdict_lines(results: Sequence[Result]) -> str:
    """After the detections that fail a gate."""
    several = len({result.case for result in results}) > 1
    rows = [
        [
            *map(
                printable,
                [*([r.case] if several else []), name(r), standing(r), "; ".join(filter(None, [why(r), cost(r)]))],
            )
        ]
        for r in results
    ]
    failed = "\n".join(printable(line) for result in results for line in _failed(result))
    return "\n\n".join(filter(None, [failed, tabulate(rows, tablefmt="plain", disable_numparse=True)]))


def _failed(result: Result) -> Iterator[str]:
    if result.agreement and result.agreement.fails:
        lines = changes(result.agreement, ("missing", "extra"))
        yield from (f"{name(result)}: {line}" for line in lines[:_MOST_LISTED])
        if rest := len(lines[_MOST_LISTED:]):
            yield f"{name(result)}: and {rest} more, which -v shows"


def name(result: Result) -> str:
    return label(result.runtime, result.version, result.settings)


def standing(result: Result) -> str:
    if result.safe:
        return "safe" if result.verdict == Verdict.PASS else "accepted"
    if result.status == Status.NOT_JUDGED:
        return "NOT JUDGED"
    unproven = result.verdict == Verdict.INCONCLUSIVE and not (result.agreement and result.agreement.fails)
    return "NOT PROVEN" if unproven else "NOT SAFE"


def why(result: Result) -> str:
    """The verdict, and its main reason."""
    if result.verdict == Verdict.PASS:
        if result.trace and result.trace.link != "none" and not result.drift:
            return f"pass: all {len(result.trace.steps)} operators are right"
        only_ends = result.drift or any(note.startswith("Only the final") for note in result.notes)
        return "pass, on its final outputs alone" if only_ends else "pass"
    culprits = culprits_of(result) if result.verdict != Verdict.INCONCLUSIVE else ()
    operators = [*dict.fromkeys(culprit.operator for culprit in culprits)]
    place = f" in {', '.join(operators[:3])}{' and others' if operators[3:] else ''}" if operators else ""
    if result.problems or not result.failure:
        diagnosed = result.diagnosis and result.diagnosis.quirks and result.diagnosis.text
        reason = diagnosed or next((each.what_in_words if operators else each.in_words for each in result.problems), "")
    else:
        place, reason = (
            f"{f' at {result.failure.stage}' if result.failure.stage else ''}{place}",
            result.failure.message,
        )
    if result.status != Status.NOT_JUDGED:  # whose message says how to set the runtime up
        reason = _brief(reason)
    cure = next((f" (it passes with {show_settings(culprit.cure)})" for culprit in culprits if culprit.cure), "")
    known = f" (known as {', '.join(result.known)})" if result.accepted else ""
    return ": ".join(filter(None, [f"{result.verdict}{place}", reason])) + cure + known


def cost(result: Result) -> str:
    return headline(result.agreement) if result.agreement else ""


def _brief(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _REASON_CHARS else f"{line[: _REASON_CHARS - 6].rstrip()} [...]"
