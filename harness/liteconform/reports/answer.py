"""The answer on a user's own model: a line for each runtime, and what to run next."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from tabulate import tabulate

from liteconform.reports import quantising
from liteconform.reports.agreement import changes, headline
from liteconform.reports.text import cause, explain, label, plural, printable, show_settings
from liteconform.results import UNEXPLAINED, Advice, Basis, Culprit, Result, Run, Status, Verdict

_REASON_CHARS = 110
_MOST_LISTED, _MOST_NAMES = 10, 6


def details(run: Run, verbose: bool) -> str:
    """What goes above the answer."""
    accounts = [explain(result, run.deviations) for result in run.results] if verbose else []
    fed = dict.fromkeys(printable(case.why) for case in run.cases)
    return "\n\n".join(filter(None, [*accounts, *fed, cost_of_quantising(run.results)]))


def cost_of_quantising(results: Sequence[Result]) -> str:
    """Return what each layer lost against the float model, which is the same for every runtime."""
    signal = next((each for result in results for each in result.signals if each.against == "float"), None)
    return printable("\n".join(quantising.signal_lines(signal))) if signal else ""


def recap(run: Run, folder: Path) -> str:
    """What goes above the answer, for a reader who didn't run the command."""
    models = printable(f"{run.command} {', '.join(case.id for case in run.cases)}")
    return "\n".join(filter(None, [models, details(run, verbose=False), *evidence(run, folder)]))


def evidence(run: Run, folder: Path) -> Iterator[str]:
    """Yield where the copies of photos and each runtime's reproducers are, if results.json is in `folder`."""

    def home(path: str) -> str:
        return printable(os.path.normpath((folder / path).parent))

    if photos := kept_photos(run):
        yield f"copies of {len(photos)} of your photos in {home(photos[0])}. Look before you share that folder."
    for result in run.results:
        if reproducers := [culprit.reproducer for culprit in result.culprits if culprit.reproducer]:
            yield f"{plural(len(reproducers), 'reproducer')} in {home(reproducers[0])}"


def kept_photos(run: Run) -> list[str]:
    found = (result.agreement for result in run.results if result.agreement)
    return [*dict.fromkeys(path for each in found for path in (*each.photos, *each.pictures) if path)]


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
                [
                    *([r.case] if several else []),
                    name(r),
                    standing(r),
                    "; ".join(filter(None, [why(r), _against_litert(r), *other_costs(r)])),
                ],
            )
        ]
        for r in results
    ]
    failed = "\n".join(printable(line) for result in results for line in _failed(result))
    table = printable(quantising.choices_table(choices(results)))
    return "\n\n".join(filter(None, [failed, tabulate(rows, tablefmt="plain", disable_numparse=True), table]))


def choices(results: Sequence[Result]) -> list[list[str]]:
    """Return the table of mAP, size and time, with a row for each runtime even if it gave no answer."""
    rows = quantising.choices(results, [*map(standing, results)])
    return [*rows, *([name(r), standing(r), *"----"] for r in results if rows and not r.accuracy)]


def other_costs(result: Result) -> Iterator[str]:
    yield from (quantising.lost_to_precision(signal) for signal in result.signals if signal.against == "single")
    if result.accuracy:
        yield quantising.drop_in_words(result.accuracy)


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
    changed = result.agreement and result.agreement.fails and result.agreement.differences
    dropped = result.accuracy and result.accuracy.fails and result.accuracy.baselines[0].map
    if changed or dropped or result.flaws:
        return "NOT SAFE"
    return "NOT PROVEN" if result.verdict in (Verdict.PASS, Verdict.INCONCLUSIVE) else "NOT SAFE"


def why(result: Result) -> str:
    """Return the verdict, its main reason, and what it rests on."""
    if result.flaws:
        flaws = "; ".join(map(quantising.flaw_in_words, result.flaws))
        return f"this is the model's fault and not the runtime's: {flaws}. The runtime's own verdict is {_why(result)}"
    return _why(result)


def _why(result: Result) -> str:
    basis = result.basis
    if result.verdict != Verdict.PASS:
        return _fault(result) + (f" ({rests_on(basis)})" if basis else "")
    if not basis:
        return "pass, on its final outputs alone" if result.drift else "pass"
    if basis.unjudged:
        return f"pass, on its final outputs ({rests_on(basis)})"
    right = "its one operator is right" if basis.operators == 1 else f"all {basis.operators} operators are right"
    if result.trace and result.trace.link == "none":
        right += " in a traced copy, and its own outputs are near those"
    return f"pass: {right} ({rests_on(basis)})"


def rests_on(basis: Basis) -> str:
    """Return how many operators our references judged, which ones they didn't, and where the model was run."""
    judges = [f"our reference judged {basis.by_reference} of {basis.operators}"]
    if basis.by_litert:
        judges.append(f"LiteRT's kernels judged {_listed(basis.by_litert)}")
    if len(basis.unjudged) == basis.operators:
        judges = [f"our reference run judged the outputs, and none of the {basis.operators} operators by itself"]
    elif basis.unjudged:
        judges.append(f"nothing judged {_listed(basis.unjudged)}")
    if basis.untried:
        judges.append(f"{_listed(basis.untried)} wasn't tried on hard inputs")
    if basis.rewrites:
        judges.append(f"the model was first rewritten as the file was, by {', '.join(basis.rewrites)}")
    processor = re.split(r",| \((?!R\)|TM\))", basis.processor)[0]  # a GPU's name is followed by its driver's
    return "; ".join([*judges, f"on {processor} in {basis.precision} precision" if processor else "run elsewhere"])


def _listed(names: Sequence[str]) -> str:
    counts = [name if count == 1 else f"{count} {name}" for name, count in Counter(names).most_common()]
    others = sum(count for _, count in Counter(names).most_common()[_MOST_NAMES:])
    return ", ".join(counts[:_MOST_NAMES]) + (f" and {others} more" if others else "")


def _blamed(culprit: Culprit) -> str:
    """Return an operator's name or, where it got no answer, say that what computes its constants may be the cause."""
    is_in_doubt = culprit.verdict != Verdict.WRONG and {*culprit.feeders} - {"DEQUANTIZE", "DENSIFY"}
    return f"{culprit.operator} or what computes its constants" if is_in_doubt else culprit.operator


def _among(culprits: Sequence[Culprit]) -> str:
    names = [*dict.fromkeys(map(_blamed, culprits))]
    return f" in {', '.join(names[:3])}{' and others' if names[3:] else ''}" if names else ""


def _fault(result: Result) -> str:
    culprits = result.culprits if result.verdict != Verdict.INCONCLUSIVE else ()
    further = [each for each in culprits if each.verdict not in (None, result.verdict)]
    culprits = tuple(each for each in culprits if each not in further)
    operators, place = [*map(_blamed, culprits)], _among(culprits)
    if culprits:
        place = {
            "trace": place,
            "trial": f"{place} on harder inputs than yours, which happened not to show it",
            "fusion": f" where {' and '.join([*culprits[0].fused_with, operators[0]])} are fused",
            "overflow": f" from {operators[0]}, operator {culprits[0].index}, where values overflow or are lost",
        }[culprits[0].shown]
    if result.problems or not result.failure:
        diagnosed = result.diagnosis and result.diagnosis != UNEXPLAINED and result.diagnosis.text
        reason = diagnosed or next((each.what_in_words if operators else each.in_words for each in result.problems), "")
    else:
        place = f" at {result.failure.stage}{place}" if result.failure.stage else place
        reason = result.failure.message if result.status == Status.NOT_JUDGED else cause(result.failure.message)
    if result.status != Status.NOT_JUDGED and result.verdict != Verdict.INCONCLUSIVE:  # whose reasons say what to do
        reason = _brief(reason)
    if lost := next((each.what for each in result.problems if each.rule == "unusable"), ""):
        reason = lost if result.problems[0].rule == "unusable" else f"{reason}; {lost}"
    cure = next((f"; it passes with {show_settings(culprit.cure)}" for culprit in culprits if culprit.cure), "")
    known = f"; on record as {', '.join(result.known)}" if result.accepted else ""
    also = "".join(
        f"; also {verdict}{_among([each for each in further if each.verdict == verdict])}"
        for verdict in dict.fromkeys(each.verdict for each in further)
    )
    return ": ".join(filter(None, [f"{result.verdict}{place}", reason])) + cure + also + known


def cost(result: Result) -> str:
    """Return what an app would see. That a faulty LiteRT agrees with itself is left unsaid."""
    found = result.agreement
    is_same = found and not found.reading and not any(move.value for move in found.moves)
    return headline(found) if found and not (is_same and result.verdict != Verdict.PASS) else ""


def _against_litert(result: Result) -> str:
    if result.agreement and result.agreement.against and cost(result):
        return f"against {result.agreement.against}, {cost(result)}"
    if result.agreement and result.agreement.by_reference and cost(result):
        return f"against our reference run, since LiteRT can't run the original, {cost(result)}"
    has_moved = result.agreement and any(move.value for move in result.agreement.moves)
    return f"against LiteRT, {cost(result)}" if has_moved else cost(result)


def _brief(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _REASON_CHARS else f"{line[: _REASON_CHARS - 6].rstrip()} [...]"
