"""A user's model, judged and held to the gate: on a runtime, as a converted file, or by outputs from elsewhere."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from liteconform.deploy.check.explain import explained, with_costs
from liteconform.deploy.check.inputs import Own, read_labels
from liteconform.deploy.convert.record import read_record
from liteconform.deploy.convert.routes import with_our_writer
from liteconform.deploy.fix.account import with_cure
from liteconform.deploy.fix.coarse import RepairedFile
from liteconform.deploy.fix.repair import repair
from liteconform.deploy.fix.wishes import Wishes
from liteconform.deploy.gate.compare import Gate
from liteconform.deploy.gate.heads import Decoding, Standards
from liteconform.deploy.signal.quantised import against_float, float_case
from liteconform.deploy.signal.reduced import in_reduced_precision
from liteconform.errors import InputError, naming
from liteconform.inputs.arrays import by_run, read_captured
from liteconform.inputs.held import Held
from liteconform.inputs.own import Feed
from liteconform.inputs.truth import read_truth
from liteconform.judging.baseline import on_litert
from liteconform.judging.converted.files import require_format
from liteconform.judging.converted.model import Converted
from liteconform.judging.decide import decide
from liteconform.judging.engine import Engine
from liteconform.judging.evidence import Evidence
from liteconform.judging.ranges import notes_on
from liteconform.judging.runtime import Runtime
from liteconform.judging.symptoms import symptom
from liteconform.judging.targets import Captured
from liteconform.judging.trace import link
from liteconform.judging.verdict import unanswered
from liteconform.model.case import Case, Outcome, graph_of
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph
from liteconform.model.tensors import by_index
from liteconform.operators.describe import is_whole_model
from liteconform.results import Result, Verdict
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite import exchange
from liteconform.support import activity, limits
from liteconform.support.files import read_bytes, read_download

_NONE = Standards()
_OTHER_PIXELS = (
    "An app that resizes or normalises photos differently gets other outputs. To rule that out, save the input that "
    "it gave the model, and pass that with --input."
)


def gate_for(
    engine: Engine,
    own: Own,
    above: float | None,
    labels: Path | None,
    decoding: Decoding | None = None,
    standards: Standards = _NONE,
) -> Gate:
    """Return the gate of a model. One that nothing here can compute is turned down before any runtime is set up."""
    if is_whole_model(own.case):
        _ = engine.baseline(own.case.only([0])).first
    beside = own.path.with_suffix(".postprocess.json")
    saved = read_bytes(beside) if beside.is_file() else None
    decoding = decoding or Decoding()
    classes = len(read_labels(own, labels)) if decoding.head == "yolo-pose" else None
    gate = Gate(engine, own.case, above, own.names, (), saved, decoding, classes, own.windows)
    for note in notes_on(own.case.graph):
        activity.tell(f"{own.path}: {note}")
    if gate.doubt:
        activity.tell(f"{own.path}: its detections aren't compared, since {gate.doubt}")
    if gate.reader and gate.reader.source == "outputs":
        activity.tell(f"{own.path}: its outputs are read as {gate.reader.reading}. If your app differs, give --head.")
    if gate.reader or labels:
        gate.labels = read_labels(own, labels, gate.reader.classes if gate.reader else None)
        gate.labels_source = "option" if labels else "metadata" if gate.labels else None
    if standards.against:
        content = read_download(standards.against, limits.MODEL_BYTES)
        with naming(standards.against):
            gate.floating = float_case(own.case, standards.against.name, graph_of(content))
    if standards.truth:
        from liteconform.deploy.gate.scorer import Scorer  # which imports pycocotools

        if not gate.reader:
            unknown = "its outputs are of no kind that can be recognised; name one with --head, or give a --decoder"
            raise InputError(f"{own.path}: --truth needs detections, but {gate.doubt or unknown}")
        truth = read_truth(
            standards.truth, own.photos, gate.labels, gate.reader.classes, gate.reader.head == "yolo-pose"
        )
        gate.truth = Scorer(gate, truth, standards.most_drop)
    if gate.floating:
        with naming(standards.against):
            gate.signal = against_float(own.case, gate.floating, engine.kernel_sets)
    return gate


def on_runtime(gate: Gate, spec: RuntimeSpec, out: Path | None = None, accept_known: bool = False) -> Result:
    """Judge the gate's model on a runtime."""
    engine, case = gate.engine, gate.original
    target = Runtime(engine, spec, engine.possible(spec))
    evidence = explained(engine, engine.examine(case, target, is_own=True), target, out)
    if spec.precision.is_reduced and not evidence.failure and len(case.graph.operators) > 1:
        worst = evidence.inputs.index(found) if (found := decide(evidence).input) in evidence.inputs else 0
        signal = in_reduced_precision(evidence.case.only([worst]), target.probe, engine.kernel_sets)
        evidence = replace(evidence, signals=tuple(filter(None, [signal])))
    return decide(replace(gate.applied(evidence, target, case), accepts_known=accept_known))


def of_captured(
    engine: Engine,
    own: Own,
    paths: Sequence[Path | Held],
    mapping: Mapping[str, str],
    above: float | None,
    labels: Path | None,
    decoding: Decoding,
) -> Result:
    """Judge the outputs that a model gave elsewhere, from the files that they were saved in."""
    case = own.case
    if not (paths and (own.photos or own.arrays)):
        raise InputError("a model needs an --image or an --input, and --captured with what it gave for each")
    runs = by_run(paths, len(case.inputs), len(case.graph.outputs))
    gate = gate_for(engine, own, above, labels, decoding)
    likes = (on_litert(case.only([index]), engine.kernel_sets)[0] for index in range(len(runs)))
    outputs = (read_captured(files, case.graph, like, mapping) for files, like in zip(runs, likes, strict=True))
    target = Captured(engine, Outcome(tuple(outputs)))
    evidence = engine.examine(case, target, is_own=True)
    if own.photos and decide(evidence).verdict != Verdict.PASS:
        evidence = evidence.noting(_OTHER_PIXELS)
    return decide(gate.applied(evidence, target))


def of_exported(
    engine: Engine,
    folder: Path,
    case: Case,
    target: Captured,
    above: float | None,
    labels: Path | None,
    decoding: Decoding,
) -> Result:
    """Judge what a runner left in an exported folder for one case."""
    if not exchange.is_own(case):
        if above is not None:
            raise InputError(f"--agree-above is for a model of your own, and {case.id} is a case of the suite")
        return decide(engine.examine(case, target))
    given = range(len(case.inputs) - target.made_up)
    arrays = tuple(Path(f"input_{index}.npz") for index in given)
    own = Own(folder / case.id / "model.tflite", case.only(given), Feed(arrays=arrays))
    evidence = with_costs(engine, engine.examine(case, target, is_own=True))
    return decide(gate_for(engine, own, above, labels, decoding).applied(evidence, target))


def as_converted(gate: Gate, spec: RuntimeSpec, path: Path, mapping: Mapping[str, str], accept_known: bool) -> Result:
    """Judge a converted file against the gate's model.

    A file that liteconform repaired may differ from that model by more than rounding, as where its weights were made
    int8. So if such a file doesn't pass, the model is repaired and verified again, and the file is judged against that.
    """
    engine, content = gate.engine, read_download(path, limits.FILE_BYTES)
    if content[4:8] != b"TFL3":
        require_format(path, spec)

    def against(case: Case, original: Graph | None = None) -> Evidence:
        with naming(path):
            file = RepairedFile(engine, spec, case, content, mapping)
        file.original = original
        return replace(
            gate.applied(with_costs(engine, _examined(engine, file)), file, case), accepts_known=accept_known
        )

    evidence, record = against(gate.original), read_record(path)
    if evidence.failure or decide(evidence).safe or not (record.rewrites or Editor.has_marked(content)):
        return decide(evidence)
    graph = gate.original.graph
    wishes = Wishes(record.declined, accept_known, graph if record.rewrites else None)
    wishes = with_cure(gate, wishes)
    route = spec if record.converter == "tf2onnx" else with_our_writer(spec, graph)[0]
    repaired = repair(engine, gate.original, [route], False, max_detections=record.max_detections, wishes=wishes)
    if not repaired.changes:
        return decide(evidence)
    note = (
        f"It was judged against the model as `convert` repairs it: {'; '.join(repaired.changes)}. {repaired.verified}"
    )
    results = (
        decide(evidence),
        decide(replace(against(repaired.case, wishes.original), rewrites=repaired.rewrites).noting(note)),
    )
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
        link(case.graph, case.values(index) | by_index(case.graph.outputs, ours), theirs, file.precision) != "none"
        for index, (ours, theirs) in enumerate(zip(fresh.outputs, own.outputs, strict=True))
    )
