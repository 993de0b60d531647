"""Decides on a result from evidence. Every command calls this, and nothing changes its answer."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict, replace

from liteconform.judging.evidence import Evidence, Row, doubted
from liteconform.judging.faults import Fault
from liteconform.model.cut import first_signature
from liteconform.results import Basis, Judgement, Result, Status, Step, Trace, Verdict, not_repeatable

_WORST_FIRST = (
    *(Verdict.WRONG, Verdict.CRASH, Verdict.REFUSED, Verdict.TIMEOUT, Verdict.ERROR, Verdict.UNAVAILABLE),
    *(Verdict.INCONCLUSIVE, Verdict.PASS),
)
_MOST_USED = 1000.0
_MOST_NAMED = 4


def decide(evidence: Evidence) -> Result:
    """Return the result of the model's worst signature. It runs nothing, and reads nothing but the evidence."""
    first = _result(evidence)
    if not evidence.signatures:
        return first
    results = {first_signature(evidence.case.model): first}
    results |= {name: _result(other) for name, other in evidence.signatures.items()}
    name, worst = min(results.items(), key=lambda each: (each[1].ok, each[1].safe, _WORST_FIRST.index(each[1].verdict)))
    if worst is not first:
        place = f"signature {name!r}"
        failure = worst.failure and replace(worst.failure, message=f"{place}: {worst.failure.message}")
        worst = replace(worst, problems=tuple(each.at(place) for each in worst.problems), failure=failure)
    said = "; ".join(f"{each or 'the first subgraph'}: {result.verdict}" for each, result in results.items())
    others = (
        f"Signature {each!r}: {note}"
        for each, other in evidence.signatures.items()
        for note in other.notes
        if note not in worst.notes
    )
    notes = *worst.notes, *others, f"Each signature was judged. {said}."
    own = {name: getattr(first, name) for name in ("marks", "agreement", "flaws", "signals", "accuracy")}
    return replace(worst, notes=notes, **own)


def _judgement(evidence: Evidence) -> Judgement:
    """Return `pass` only if every row has earned it. This is the definition of `safe`, but for the gate."""
    if evidence.failure:
        return evidence.failure
    outputs_are_right = all(row.verdict == Verdict.PASS for row in evidence.outputs)

    # A fault of the traced copy alone is no fault of the model as it ships, unless that one's outputs are off too.
    for fault in evidence.faults:
        if fault.shown != "trace" or evidence.link != "none" or not outputs_are_right:
            return _of_fault(fault, evidence)
    for row in evidence.outputs:
        if row.verdict not in (Verdict.PASS, Verdict.INCONCLUSIVE):
            return row.judgement
    if evidence.faults:
        return _doubt_about(
            [evidence.operators[fault.unit.op.index] for fault in evidence.faults],
            doubted("unlinked", "it is wrong in the traced copy, but the model as it ships gives other outputs"),
        )

    unproven = [row for row in evidence.operators if row.verdict != Verdict.PASS]
    if doubtful := [row for row in unproven if row.by != "nothing"]:
        return _doubt_about(doubtful, doubtful[0].judgement)
    for row in (*evidence.outputs, *evidence.trials):
        if row.verdict != Verdict.PASS:
            return row.judgement
    # Only outputs that agree with the reference run can vouch for operators that couldn't be traced.
    if unproven and not all(row.by == "reference" for row in evidence.outputs):
        return _doubt_about(unproven, unproven[0].judgement)
    if evidence.gated and not evidence.agreement:
        return doubted("ungated", "its detections couldn't be compared on every input")
    return max((row.judgement for row in evidence.outputs), key=lambda each: bool(each.excerpt))


def _doubt_about(rows: Sequence[Row], judgement: Judgement) -> Judgement:
    names = [*dict.fromkeys(row.name for row in rows)]
    place = ", ".join(names[:_MOST_NAMED]) + (" and others" if names[_MOST_NAMED:] else "")
    return replace(judgement, problems=tuple(problem.at(place) for problem in judgement.problems))


def _of_fault(fault: Fault, evidence: Evidence) -> Judgement:
    unit, found = fault.unit, fault.judgement
    if not unit.leads and fault.shown in ("trace", "trial"):
        place = f"operator {unit.op.index}, {unit.op.name}"
        found = replace(found, problems=tuple(problem.at(place) for problem in found.problems))
    index = None if fault.shown == "trial" else fault.input if len(fault.runs) <= 1 else found.input
    notes = ["The traced copy gives other outputs, but each fault also shows alone, and the model's outputs are wrong."]
    is_unlinked = fault.shown == "trace" and evidence.link == "none"
    lost = dict.fromkeys(each for row in evidence.outputs for each in row.judgement.problems if each.rule == "unusable")
    return replace(
        found,
        problems=tuple(dict.fromkeys((*found.problems, *lost))),
        input=index,
        notes=(*found.notes, *(notes if is_unlinked else ())),
    )


def _status(evidence: Evidence, judgement: Judgement) -> tuple[Status, tuple[str, ...]]:
    """Return how a verdict stands against the known deviations. One known fault excuses nothing else."""
    status, known = evidence.expectation.status(judgement, evidence.twin_runs)
    if not evidence.faults or judgement.verdict == Verdict.INCONCLUSIVE:
        return status, known
    names = (*(known if evidence.failure else ()), *(name for fault in evidence.faults for name in fault.known))
    broken = (row.judgement for row in evidence.outputs if row.verdict == Verdict.WRONG)
    other_fault = evidence.link != "none" and any(each.problems[0].rule != "unusable" for each in broken)
    all_known = all(fault.known for fault in evidence.faults) and not other_fault
    return Status.KNOWN if all_known else Status.NEW, tuple(dict.fromkeys(names))


def _result(evidence: Evidence) -> Result:
    judgement, runtime = _judgement(evidence), evidence.runtime
    status, known = _status(evidence, judgement)
    # An accepted fault must leave no doubt about the rest of the model, and explains outputs only by a linked trace.
    doubts = [row for row in (*evidence.operators, *evidence.trials) if row.verdict == Verdict.INCONCLUSIVE]
    is_explained = evidence.link != "none" or all(row.verdict == Verdict.PASS for row in evidence.outputs)
    is_settled = evidence.failure or (is_explained and not any(row.by != "nothing" for row in doubts))
    is_gated = not evidence.gated or evidence.agreement
    fields: dict[str, Any] = asdict(judgement) | {
        "input": None if judgement.input is None else evidence.inputs[judgement.input],
        "culprits": tuple(fault.culprit for fault in evidence.faults if judgement.verdict != Verdict.INCONCLUSIVE),
        "trace": _trace(evidence),
        "basis": _basis(evidence),
        "marks": evidence.marks,
        "drift": tuple(dict.fromkeys(each for row in evidence.outputs for each in row.judgement.drift)),
        "notes": (*evidence.notes, *judgement.notes, *evidence.outcome.notes),
    }
    seconds = evidence.outcome.seconds | {"total": evidence.seconds}
    result = Result(
        **fields,
        case=evidence.case.id,
        runtime=runtime.name,
        version=runtime.version,
        settings=runtime.settings,
        status=status,
        known=known,
        seconds={stage: round(value, 4) for stage, value in seconds.items()},
        cached=evidence.outcome.cached,
        agreement=evidence.agreement,
        flaws=evidence.flaws,
        signals=evidence.signals,
        accuracy=evidence.accuracy,
        accepted=bool(evidence.accepts_known and status == Status.KNOWN and is_settled and is_gated),
    )
    return not_repeatable(result, *evidence.repeated) if evidence.repeated else result


def _trace(evidence: Evidence) -> Trace | None:
    if evidence.link is None:
        return None
    rows = evidence.operators
    steps = tuple(Step(row.index, row.name, row.used and round(min(row.used, _MOST_USED), 3)) for row in rows)
    return Trace(steps, sum(row.by == "litert" for row in rows), evidence.link, tuple(evidence.inputs))


def _basis(evidence: Evidence) -> Basis | None:
    """Return what a verdict on a user's model rests on."""
    if not evidence.is_own or evidence.failure:
        return None
    judged = [row for row in evidence.operators if row.verdict != Verdict.INCONCLUSIVE]
    return Basis(
        operators=sum(row.count for row in evidence.operators),
        by_reference=sum(row.count for row in judged if row.by == "reference"),
        by_litert=tuple(row.name for row in judged if row.by == "litert"),
        unjudged=tuple(row.name for row in evidence.operators if row.verdict == Verdict.INCONCLUSIVE),
        tried=tuple(row.name for row in evidence.trials if row.verdict != Verdict.INCONCLUSIVE),
        untried=tuple(evidence.untried),
        processor=evidence.outcome.device or evidence.runtime.cpu,
        rewrites=evidence.rewrites,
        precision=evidence.precision.value,
    )
