"""The verdict on someone else's conversion."""

from collections.abc import Sequence

from msgspec.structs import replace

from liteconform.judging.converted.model import UNTRACED, Converted
from liteconform.judging.converted.search import DRIFT
from liteconform.judging.engine import Attempt, Engine, Via
from liteconform.judging.known.entries import Deviation
from liteconform.judging.known.status import status_of_culprits
from liteconform.model.case import Case, Outcome
from liteconform.results import Problem, Result, Status, Verdict
from liteconform.runtimes.spec import RuntimeSpec

_ONLY_ENDS = "Only the final outputs were checked"


def judge_converted(engine: Engine, spec: RuntimeSpec, file: Converted, entries: Sequence[Deviation]) -> Attempt:
    """An operator is blamed only on inputs that are the file's own."""
    case = file.case

    def attempt(traced: bool) -> Attempt:
        def run(part: Case) -> Outcome:
            return file.run(part) if part.model == case.model else file.trace(part) if traced else UNTRACED

        return engine.attempt(case, spec, entries, via=Via(run, takes_any=False))

    result, outcome, faults = attempt(traced=True)
    sure = [i for i, fault in enumerate(faults) if fault.unit.op.index not in file.doubts]
    if faults and not sure:
        result, outcome, _ = attempt(traced=False)
        if result.verdict == Verdict.PASS and max(file.doubts[fault.unit.op.index] for fault in faults) > DRIFT:
            detail = "the final outputs are close to LiteRT's, but the file's tensors don't follow from the model's"
            problems = (Problem.of("drift", "unlinked", detail=detail),)
            result = replace(result, verdict=Verdict.INCONCLUSIVE, problems=problems, status=Status.NEW)
    elif len(sure) < len(faults):
        culprits = tuple(result.culprits[i] for i in sure)
        result = replace(result, culprits=culprits, culprit=culprits[0])
        status, known = status_of_culprits(result)
        result = replace(result, status=status, known=known)
    return Attempt(replace(result, notes=_notes(result, file)), outcome, [faults[i] for i in sure])


def _notes(result: Result, file: Converted) -> tuple[str, ...]:
    notes = [*result.notes]
    if result.trace is None:
        reason = f"{_ONLY_ENDS}, since the file's own tensors couldn't be had, or matched with the model's."
        notes = [reason if note.startswith(_ONLY_ENDS) else note for note in notes]
    elif file.stood_in:
        notes.append(
            f"{len(file.stood_in)} of the model's tensors weren't found in the file, so the reference gave those."
        )
    for wire in (*file.inputs, *file.outputs):
        if wire.port.name != wire.tensor.name or wire.axes:
            turned = f", with its axes in the order {[*wire.axes]}" if wire.axes else ""
            notes.append(f"The file's {wire.port.label} was taken for the model's {wire.tensor.label}{turned}.")
    return tuple(notes)
