"""What a fault looks like once all that is particular to one case, or one release, is taken out."""

import re
from collections.abc import Sequence

from liteconform.results import Failure, Judgement, Problem, Verdict

_PARTICULARS = (
    (r"(?<![\w/])/(?:[\w.+=@-]+/)+", ""),  # folders
    (r"(?:(?<![A-Za-z\d._])|(?<=__))-?(0x[\da-f]+|\d+(\.\d+)?(e[-+]?\d+)?|nan|inf)(?![A-Za-z])", "N"),
    (r"\[[N, ]*\]", "[…]"),
    (r"\{[N,]*\}", "{…}"),
    (r"\(N(, N)+\)", "(…)"),
)
_ASSERTION = re.compile(r"Assertion .* failed|what\(\): .*")


def symptom(judgement: Judgement) -> str:
    """Equal for two results that one fault could explain."""
    if judgement.problems:
        if judgement.diagnosis and judgement.diagnosis.quirks:
            return "wrong: " + " and ".join(judgement.diagnosis.quirks)
        problem = telling(judgement.problems)
        return f"{judgement.verdict}: {problem.rule}"
    return _of_failure(judgement.failure) if judgement.failure else judgement.verdict


def telling(problems: Sequence[Problem]) -> Problem:
    """The one that says most of the fault: a wrong count follows from any other."""
    return next((each for each in problems if each.kind != "count"), problems[0])


def _of_failure(failure: Failure) -> str:
    said = failure.message
    if failure.verdict in (Verdict.CRASH, Verdict.TIMEOUT):  # which signal ends a corrupted process is down to luck
        said = " ".join(_ASSERTION.findall(failure.log)[-1:])
    return f"{failure.verdict} at {failure.stage}: {normalised(said)}"


def normalised(message: str) -> str:
    """A runtime's message, less its folders and numbers."""
    message = " ".join(message.split())
    for pattern, stand_in in _PARTICULARS:
        message = re.sub(pattern, stand_in, message)
    return message
