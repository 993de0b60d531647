"""What a fault looks like once all that is particular to one case, or one release, is taken out."""

import re

from liteconform.results import Failure, Judgement, Problem, Verdict

_PARTICULARS = (
    (r"(?<![\w/])/(?:[\w.+=@-]+/)+", ""),  # folders
    (r"(?:(?<![A-Za-z\d._])|(?<=__))-?(0x[\da-f]+|\d+(\.\d+)?(e[-+]?\d+)?|nan|inf)(?![A-Za-z])", "N"),
    (r"\[[N, ]*\]", "[…]"),
    (r"\{[N,]*\}", "{…}"),
    (r"\(N(, N)+\)", "(…)"),
)
_ASSERTION = re.compile(r"Assertion .* failed|what\(\): .*")
_CHOICE = re.compile(r"anchor \d+, with score")


def symptom(judgement: Judgement) -> str:
    """Equal for two results that one fault could explain."""
    if judgement.problems:
        if judgement.diagnosis and judgement.diagnosis.quirks:
            return "wrong: " + " and ".join(judgement.diagnosis.quirks)
        problem = judgement.problems[0 if judgement.problems[0].kind in ("shape", "dtype") else -1]
        if problem.kind in ("shape", "dtype", "drift"):
            return f"{judgement.verdict}: {problem.kind}"
        if is_a_wrong_choice(problem):
            return "wrong: the choice of detections"
        return "wrong: " + normalised(re.sub(r"(image|slot) \d+: ", "", problem.message))
    return _of_failure(judgement.failure) if judgement.failure else judgement.verdict


def is_a_wrong_choice(problem: Problem) -> bool:
    """Real anchors, wrongly chosen. One slip in NMS makes a box missing here, and extra or early there."""
    return bool(_CHOICE.search(problem.message))


def _of_failure(failure: Failure) -> str:
    said = failure.message
    if failure.verdict in (Verdict.CRASH, Verdict.TIMEOUT):  # which signal ends a corrupted process is down to luck
        said = " ".join(_ASSERTION.findall(failure.log)[-1:])
    return f"{failure.verdict} at {failure.stage}: {normalised(said)}"


def normalised(message: str) -> str:
    message = " ".join(message.split())
    for pattern, stand_in in _PARTICULARS:
        message = re.sub(pattern, stand_in, message)
    return message
