"""A result in words."""

from collections.abc import Iterable

from tabulate import tabulate

from liteconform.results import Culprit, Excerpt, KnownInfo, Result, Row, Settings, Status, Verdict

_LOG_LINES = 6
_SUMMARY_CHARS = 300


def printable(text: str) -> str:
    """Text from a runtime or a file, with anything that a terminal would act on spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else c.encode("unicode_escape").decode() for c in text)


def label(name: str, version: str, settings: Settings) -> str:
    shown = ",".join(f"{key}={value}" for key, value in settings.items())
    return " ".join(filter(None, [name, version, shown and f"({shown})"]))


def summary(result: Result) -> str:
    """What happened, in one line."""
    parts = [problem.message for problem in result.problems]
    if result.diagnosis:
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
        parts.append("inconclusive: too far off to pass, but no fault could be shown")
    return printable("; ".join(parts) or "pass")


def explain(result: Result, deviations: Iterable[KnownInfo] = (), with_rows: bool = True) -> str:
    """All there is to say: the summary, the rows, the log, what is known of it, and how to see it again."""
    lines = [f"{label(result.runtime, result.version, result.settings)}: {summary(result)}"]
    if result.excerpt and result.problems and with_rows:
        lines += [f"input {result.input}, {result.excerpt.title}:", rows_table(result.excerpt)]
    if failure := result.failure:
        if len(failure.message) > _SUMMARY_CHARS:
            lines.append(failure.message)
        if failure.log and failure.verdict != Verdict.REFUSED:
            lines += ["its log ends:", *(f"  {line}" for line in failure.log.splitlines()[-_LOG_LINES:])]
    if result.culprit:
        lines.append(where(result.culprit))
        if result.culprit.message not in (result.failure.message if result.failure else ""):
            lines.append(f"alone: {' '.join(result.culprit.message.split())}")
    lines += result.notes
    for known in deviations:
        if known.runtime == result.runtime and known.id in result.known:
            lines.append(f"known as {known.id}, in {known.component}: {known.title}")
            lines += [f"workaround: {known.workaround}"] * bool(known.workaround and result.status == Status.KNOWN)
    if result.rerun:
        lines.append(f"rerun: {result.rerun}")
    return printable("\n".join(lines))


def where(culprit: Culprit) -> str:
    if culprit.part != "backbone":
        return f"The post-processing, {culprit.operator}, is at fault, and not the backbone."
    alone = f"Alone, on LiteRT's inputs, its verdict is {culprit.alone}."
    if culprit.alone == Verdict.PASS:
        alone = "Alone it shows no fault, so this is drift, or takes the operators before it too."
    # A fused operator's tensor has the names of all that went into it, joined by semicolons.
    place = f"operator {culprit.index}, {culprit.operator} ({culprit.tensor.partition(';')[0]})"
    feeders = f", or at the {' or '.join(culprit.feeders)} of its constants" * bool(culprit.feeders)
    return f"The backbone first goes wrong at {place}{feeders}. {alone}"


def rows_table(excerpt: Excerpt) -> str:
    """Expected beside actual, as far as either has valid rows."""
    sides = [{row.index: row for row in rows} for rows in (excerpt.expected, excerpt.actual)]
    indices = sorted({row.index for side in sides for row in side.values() if row.valid})

    def cells(row: Row | None) -> list[str]:
        if row is None or not row.valid:
            return ["-"] + [""] * (len(excerpt.columns) - 1)
        return [value if isinstance(value, str) else f"{value:.4g}" for value in row.values]

    blank = [""] * (len(excerpt.columns) - 1)
    headers = [["", "expected", *blank, "|", "actual", *blank], ["", *excerpt.columns, "|", *excerpt.columns]]
    body = [[str(i), *cells(sides[0].get(i)), "|", *cells(sides[1].get(i))] for i in indices]
    return tabulate(headers + body, tablefmt="plain", disable_numparse=True) if body else "(no valid rows)"
