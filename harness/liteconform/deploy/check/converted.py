"""The verdict on a file that was converted from a user's model, by anyone."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from liteconform.deploy.check.explain import with_costs
from liteconform.deploy.gate.compare import Gate
from liteconform.errors import naming
from liteconform.judging.converted.files import require_format
from liteconform.judging.converted.model import Converted
from liteconform.judging.decide import decide
from liteconform.judging.symptoms import symptom
from liteconform.judging.trace import link
from liteconform.judging.verdict import unanswered
from liteconform.model.tensors import by_index
from liteconform.results import Result
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.support import limits
from liteconform.support.files import read_download


def open_converted(gate: Gate, spec: RuntimeSpec, path: Path, mapping: Mapping[str, str]) -> Converted:
    content = read_download(path, limits.FILE_BYTES)
    if content[4:8] != b"TFL3":
        require_format(path, spec)
    with naming(path):
        return Converted(gate.engine, spec, gate.original, content, mapping)


def as_converted(gate: Gate, file: Converted, accept_known: bool = False) -> Result:
    """Judge a converted file against the gate's model."""
    engine = gate.engine
    file.entries = engine.possible(file.spec)
    evidence = engine.examine(file.case, file, is_own=True)
    if decide(evidence).known and not _is_as_fresh(file):
        file.entries = ()
        note = "No known deviation accounts for it, since the same model converted afresh gives other outputs."
        evidence = engine.examine(file.case, file, is_own=True).noting(note)
    return decide(replace(gate.applied(with_costs(engine, evidence), file, file.case), accepts_known=accept_known))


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
