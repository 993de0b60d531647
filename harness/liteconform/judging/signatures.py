"""A model with several signatures is judged on each."""

from collections.abc import Callable

from msgspec.structs import replace

from liteconform.errors import InputError
from liteconform.inputs.feed import SEEDED
from liteconform.inputs.own import signature_case
from liteconform.model.case import Case
from liteconform.model.signatures import first_signature, other_signatures
from liteconform.results import Problem, Result, Status, Verdict

_WORST_FIRST = (Verdict.WRONG, Verdict.CRASH, Verdict.REFUSED, Verdict.TIMEOUT, Verdict.ERROR, Verdict.UNAVAILABLE)


def on_every_signature(case: Case, judge: Callable[[Case], Result]) -> Result:
    """The worst result, with a note of each. Any signature but the first is judged as a model of its own."""
    first, others = judge(case), other_signatures(case.model)
    if not others or first.status == Status.NOT_JUDGED:
        return first
    results, on_noise = {first_signature(case.model): first}, list[str]()
    for name in others:
        try:
            results[name] = judge(other := signature_case(case, name))
            on_noise += [name] * (SEEDED in other.why)
        except InputError as error:
            results[name] = _unchecked(first, f"it couldn't be checked: {error}")
    name, worst = min(results.items(), key=lambda each: _rank(each[1]))
    if worst is not first:
        place = f"signature {name!r}"
        failure = worst.failure and replace(worst.failure, message=f"{place}: {worst.failure.message}")
        worst = replace(worst, problems=tuple(each.at(place) for each in worst.problems), failure=failure)
    said = "; ".join(f"{each or 'the first subgraph'}: {result.verdict}" for each, result in results.items())
    fed = f" Seeded noise was used for {', '.join(on_noise)}, which no input fits." if on_noise else ""
    return replace(worst, notes=(*worst.notes, f"Each signature was judged. {said}.{fed}"), marks=first.marks)


def on_first_signature(case: Case, result: Result) -> Result:
    """For where only the first subgraph can be run, which is then no pass for the model."""
    if not (others := other_signatures(case.model)) or result.verdict != Verdict.PASS:
        return result
    return _unchecked(result, f"the first signature is right, but there is no way here to run {', '.join(others)}")


def _unchecked(result: Result, detail: str) -> Result:
    return Result(
        verdict=Verdict.INCONCLUSIVE,
        problems=(Problem.of("drift", "signature", detail=detail),),
        marks=result.marks,
        case=result.case,
        runtime=result.runtime,
        version=result.version,
        settings=result.settings,
        status=Status.NEW,
    )


def _rank(result: Result) -> tuple[bool, int]:
    """A known fault of one signature hides no new one of another."""
    return result.ok, [*_WORST_FIRST, Verdict.INCONCLUSIVE, Verdict.PASS].index(result.verdict)
