"""The verdict on a file that was converted from a user's model, by anyone."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from liteconform.deploy.check.explain import with_costs
from liteconform.deploy.convert.record import read_record
from liteconform.deploy.fix.repair import repair
from liteconform.deploy.gate.compare import Gate
from liteconform.errors import naming
from liteconform.judging.converted.files import require_format
from liteconform.judging.converted.model import Converted
from liteconform.judging.decide import decide
from liteconform.judging.engine import Engine
from liteconform.judging.evidence import Evidence
from liteconform.judging.symptoms import symptom
from liteconform.judging.trace import link
from liteconform.judging.verdict import unanswered
from liteconform.model.case import Case
from liteconform.model.editor import Editor
from liteconform.model.tensors import by_index
from liteconform.results import Result
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.support import limits
from liteconform.support.files import read_download


def as_converted(gate: Gate, spec: RuntimeSpec, path: Path, mapping: Mapping[str, str], accept_known: bool) -> Result:
    """Judge a converted file against the gate's model.

    A file that liteconform repaired may differ from that model by more than rounding, as where its weights were made
    int8. So if such a file doesn't pass, the model is repaired and verified again, and the file is judged against that.
    """
    engine, content = gate.engine, read_download(path, limits.FILE_BYTES)
    if content[4:8] != b"TFL3":
        require_format(path, spec)

    def against(case: Case) -> Evidence:
        with naming(path):
            file = Converted(engine, spec, case, content, mapping)
        return replace(
            gate.applied(with_costs(engine, _examined(engine, file)), file, case), accepts_known=accept_known
        )

    evidence, record = against(gate.original), read_record(path)
    if evidence.failure or decide(evidence).safe or not (record.rewrites or Editor.has_marked(content)):
        return decide(evidence)
    repaired = repair(engine, gate.original, [spec], False, max_detections=record.max_detections)
    if not repaired.changes:
        return decide(evidence)
    note = (
        f"It was judged against the model as `convert` repairs it: {'; '.join(repaired.changes)}. {repaired.verified}"
    )
    results = decide(evidence), decide(against(repaired.case).noting(note))
    return min(results, key=lambda each: (not each.safe, sum(len(culprit.indices) for culprit in each.culprits)))


def _examined(engine: Engine, file: Converted) -> Evidence:
    """Return the evidence on a file. Known deviations count only if the runtime's own conversion does the same."""
    file.entries = engine.possible(file.spec)
    evidence = engine.examine(file.case, file, is_own=True)
    if not decide(evidence).known or _is_as_fresh(file):
        return evidence
    note = "No known deviation accounts for it, since the same model converted afresh gives other outputs."
    faults = [replace(fault, known=()) for fault in evidence.faults]
    file.entries = ()
    return replace(evidence, faults=faults, expectation=file.expectation(file.case)).noting(note)


def _is_as_fresh(file: Converted) -> bool:
    """Tell whether a file does what the runtime's own conversion of the model does, as far as a few inputs show."""
    case = file.case.only(range(min(len(file.case.inputs), 3)))
    own, fresh = file.run(case, range(len(case.inputs))), file.lab.run(file.spec, case)
    failures = [unanswered(case, outcome) for outcome in (own, fresh)]
    if any(failures):
        return len({each and symptom(each) for each in failures}) == 1
    return all(
        link(case.graph, case.values(index) | by_index(case.graph.outputs, ours), theirs, file.half) != "none"
        for index, (ours, theirs) in enumerate(zip(fresh.outputs, own.outputs, strict=True))
    )
