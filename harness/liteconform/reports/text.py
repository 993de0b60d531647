"""A result in words."""

import re
from collections.abc import Iterable

from tabulate import tabulate

from liteconform.reports.agreement import changes, headline, original
from liteconform.reports.quantising import drop_in_words, flaw_in_words
from liteconform.results import UNEXPLAINED, Culprit, Excerpt, KnownInfo, Result, Row, Settings, Status, Trace, Verdict

_LOG_LINES = 6
_SUMMARY_CHARS = 300
_LINKS = {
    "identical": "The model itself gives the same outputs as that copy, so what was found holds for it too.",
    "rounding": "The model itself gives the same outputs as that copy, but for rounding.",
    "none": "The model itself gives other outputs than that copy, so what was found may not hold for it.",
}
_NOISE = re.compile(
    r"Start to Convert Other Model Format.*|\[ERROR\] Convert error, please check.*|\[\d\d:\d\d:\d\d\] \S*:\d+: "
    r"|Check failed: \S+ ==> |^(The device supports|CPU Group|inputTensors|outputTensors|Converted Success).*"
    r"|(\w+\.)+\w+: \[ONNXRuntimeError\] : \d+ : |(RuntimeError: )?Exception from \S+:\d+:"
    r"|Check '.*' failed at \S+:\d+:"
    r"|^RuntimeError: (the converter wrote no model|forward\(\) returned no outputs)$",
    re.MULTILINE,
)
"""What runtimes print around the cause of a refusal: banners, times, and places in their source."""
_LONG_NAME = re.compile(r"([^\s'\"]{12})[^\s'\"]{17,}([^\s'\"]{12})")


def cause(message: str) -> str:
    """Return a runtime's message as one line that begins with the cause, and has long names cut in the middle."""
    return _LONG_NAME.sub(r"\1...\2", " ".join(_NOISE.sub("", message).split() or message.split()))


def printable(text: str) -> str:
    """Text from a runtime or a file, with anything that a terminal would act on spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else c.encode("unicode_escape").decode() for c in text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def show_settings(settings: Settings) -> str:
    return ",".join(f"{key}={value}" for key, value in settings.items())


def label(name: str, version: str, settings: Settings) -> str:
    shown = show_settings(settings)
    return " ".join(filter(None, [name, version, shown and f"({shown})"]))


def summary(result: Result, explained: bool = False) -> str:
    """What happened, in one line. It isn't called unexplained if it is known, or `explained` in some other way."""
    parts = [problem.in_words for problem in result.problems]
    if result.diagnosis and not (result.diagnosis == UNEXPLAINED and (explained or result.status == Status.KNOWN)):
        parts.append(result.diagnosis.text)
    if failure := result.failure:
        message = " ".join(failure.message.split())
        if len(message) > _SUMMARY_CHARS:
            message = f"{message[: _SUMMARY_CHARS - 5]} [...]"
        parts.append(
            f"{'then ' * bool(parts)}{failure.verdict}{f' at {failure.stage}' * bool(failure.stage)}: {message}"
        )
    if result.status in (Status.UNEXPECTED_PASS, Status.FIXED):
        parts.append(f"{'that is right' if parts else 'passes'}, though {' and '.join(result.known)} says otherwise")
    if result.verdict == Verdict.INCONCLUSIVE:
        parts.append("inconclusive: it can be shown neither right nor wrong")
    elif result.verdict == Verdict.WRONG and len(result.culprits) > 1:
        parts.append(f"and {plural(len(result.culprits) - 1, 'more fault')}")
    return printable("; ".join(parts) or "pass")


def explain(result: Result, deviations: Iterable[KnownInfo] = (), with_rows: bool = True) -> str:
    """All there is to say: the summary, the rows, the log, what is known of it, and how to see it again."""
    lines = [f"{label(result.runtime, result.version, result.settings)}: {summary(result)}"]
    if result.excerpt and result.problems and with_rows and _differ(result.excerpt):
        lines += [f"{input_name(result)}, {result.excerpt.title}:", rows_table(result.excerpt)]
        lines += filter(None, [what_is_expected(result)])
    if failure := result.failure:
        if len(failure.message) > _SUMMARY_CHARS:
            lines.append(failure.message)
        if failure.log and failure.verdict != Verdict.REFUSED:
            lines += ["its log ends:", *(f"  {line}" for line in failure.log.splitlines()[-_LOG_LINES:])]
    lines += [line for culprit in result.culprits for line in where(culprit)]
    if result.trace:
        lines.append(traced(result.trace))
    lines += (f"The model is at fault: {flaw_in_words(flaw)}." for flaw in result.flaws)
    lines += [f"On labelled photos, {drop_in_words(result.accuracy)}."] if result.accuracy else []
    lines += result.notes
    if found := result.agreement:
        read = f"Detections are read as {found.reading}. " if found.reading else ""
        lines += [
            f"{read}Against {original(found)}, {headline(found)}.",
            *(f"  {line}" for line in changes(found)),
        ]
    for known in deviations:
        if known.runtime == result.runtime and known.id in result.known:
            lines.append(f"on record as {known.id}, in {known.component}: {known.title}")
            lines += [f"workaround: {known.workaround}"] * bool(
                known.workaround and result.status != Status.UNEXPECTED_PASS
            )
    if result.rerun:
        lines.append(f"rerun: {result.rerun}")
    return printable("\n".join(lines))


def _differ(excerpt: Excerpt) -> bool:
    """Where only a shape is wrong, two equal tables would tell nothing."""
    expected, actual = ([row for row in rows if row.valid] for rows in (excerpt.expected, excerpt.actual))
    return expected != actual or bool(excerpt.illegal)


def input_name(result: Result) -> str:
    """Of the one that went wrong."""
    if result.input is None and result.culprits:
        return "a made-up input"
    names = result.agreement.inputs if result.agreement else ()
    return next(iter(names[result.input or 0 :]), f"input {result.input}")


def what_is_expected(result: Result) -> str:
    """In a whole model, the rows are of one operator, and so aren't what the original gives."""
    if not result.trace or not result.culprits or result.culprits[0].shown != "trace":
        return ""
    return "The expected values are what our reference computes from the inputs that the runtime gave this operator."


def where(culprit: Culprit) -> list[str]:
    """A heading, and then what there is to say of it, indented."""
    indices = culprit.indices
    listed = ", ".join(map(str, indices[:6])) + (f" and {len(indices) - 6} more" if len(indices) > 6 else "")
    name = " ".join(filter(None, [culprit.types, culprit.operator]))
    said = " ".join(culprit.message.split())[:_SUMMARY_CHARS]
    details = [
        f"at {culprit.index}: {said}" if said and len(indices) > 1 else said,
        culprit.diagnosis.text if culprit.diagnosis and culprit.diagnosis != UNEXPLAINED else "",
        f"Its constants come from {' and '.join(culprit.feeders)}, which may be the cause." if culprit.feeders else "",
        _how_shown(culprit),
        culprit.cost,
        f"It passes with `{show_settings(culprit.cure)}`." if culprit.cure else "",
        f"on record as {' and '.join(culprit.known)}" if culprit.known else "",
    ]
    heading = f"{name}, operator{'s' if len(indices) > 1 else ''} {listed}: {culprit.verdict}"
    return [heading, *(f"  {detail}" for detail in details if detail)]


def _how_shown(culprit: Culprit) -> str:
    if culprit.shown == "trace":
        return (
            "It passes when it is run alone, so the fault needs the operators around it too."
            if culprit.alone == Verdict.PASS
            else ""
        )
    return {
        "trial": "Your inputs happened not to show this. It shows on harder ones, with the operator's own options.",
        "fusion": f"It and {' and '.join(culprit.fused_with)} are each right, but wrong when the runtime fuses them.",
        "overflow": "It is right for this precision, but it is the first operator at which the values are lost.",
    }[culprit.shown]


def traced(trace: Trace) -> str:
    judged = [step.used for step in trace.steps if step.used is not None]
    count = str(len(judged)) if len(judged) == len(trace.steps) else f"{len(judged)} of {len(trace.steps)}"
    others = f", {trace.by_litert} of them against LiteRT's kernels" if trace.by_litert else ""
    how = "in a traced copy of the model, which exposes every tensor"
    return f"{count} operators were judged {how}{others}. {_LINKS[trace.link]}"


def rows_table(excerpt: Excerpt) -> str:
    """Expected beside actual, as far as either has valid rows."""
    sides = [{row.index: row for row in rows} for rows in (excerpt.expected, excerpt.actual)]
    indices = sorted({row.index for side in sides for row in side.values() if row.valid})

    def digits(index: int) -> int:
        """As many as it takes to show that an illegal value isn't the expected one."""
        values = [side[index].values[0] for side in sides if index in side and index in excerpt.illegal]
        return next((n for n in range(4, 10) if len({f"{float(x):.{n}g}" for x in values}) == len(values)), 4)

    def cells(row: Row | None) -> list[str]:
        if row is None or not row.valid:
            return ["-"] + [""] * (len(excerpt.columns) - 1)
        return [value if isinstance(value, str) else f"{value:.{digits(row.index)}g}" for value in row.values]

    blank = [""] * (len(excerpt.columns) - 1)
    headers = [["", "expected", *blank, "|", "actual", *blank], ["", *excerpt.columns, "|", *excerpt.columns]]
    body = [[str(i), *cells(sides[0].get(i)), "|", *cells(sides[1].get(i))] for i in indices]
    return tabulate(headers + body, tablefmt="plain", disable_numparse=True) if body else "(no valid rows)"
