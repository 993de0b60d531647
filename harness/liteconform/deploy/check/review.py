"""A user's model, judged and held to the gate: on a runtime, as a converted file, or by outputs from elsewhere."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from liteconform.deploy.check.converted import judge_converted
from liteconform.deploy.check.cost import cost
from liteconform.deploy.check.inputs import Own, read_labels
from liteconform.deploy.check.judge import examined, possible
from liteconform.deploy.gate.compare import Gate
from liteconform.errors import HarnessError, InputError, naming
from liteconform.inputs.captured import by_run, read_captured
from liteconform.inputs.feed import Feed
from liteconform.judging.converted.files import require_format
from liteconform.judging.converted.model import Converted
from liteconform.judging.engine import Engine
from liteconform.judging.expected import on_litert
from liteconform.judging.litert import Probe
from liteconform.judging.signatures import on_first_signature
from liteconform.model.case import Case, Outcome
from liteconform.operators.calls import is_whole_model
from liteconform.results import Problem, Result, Status, Verdict
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.support import limits
from liteconform.support.files import read_bytes, read_download

_OTHER_PIXELS = (
    "An app that resizes or normalises photos otherwise gets other outputs. To rule that out, save the very input that "
    "it gave the model, and pass that with --input."
)


def gate_for(engine: Engine, own: Own, above: float | None, labels: Path | None) -> Gate:
    """A model that LiteRT can't run is turned down here, before any runtime is set up."""
    if is_whole_model(own.case):
        _ = engine.baseline(own.case.only([0])).first
    beside = own.path.with_suffix(".postprocess.json")
    saved = read_bytes(beside) if beside.is_file() else None
    reader = Gate(engine, own.case, above, saved=saved).reader
    names = read_labels(own, labels, reader and reader.classes) if reader or labels else []
    return Gate(engine, own.case, above, own.names, names, saved)


def on_runtime(gate: Gate, spec: RuntimeSpec, out: Path | None = None, accept_known: bool = False) -> Result:
    result, outcome, _ = examined(gate.engine, gate.original, spec, out)
    return gated(gate, result, outcome, partial(gate.engine.run, spec), accept_known=accept_known)


def open_converted(gate: Gate, spec: RuntimeSpec, path: Path, mapping: Mapping[str, str]) -> Converted:
    content = read_download(path, limits.FILE_BYTES)
    if content[4:8] != b"TFL3":
        require_format(path, spec)
    with naming(path):
        return Converted(gate.engine.host(spec), gate.original, content, mapping)


def as_converted(gate: Gate, spec: RuntimeSpec, file: Converted, accept_known: bool = False) -> Result:
    engine = gate.engine
    result, outcome, faults = judge_converted(engine, spec, file, possible(engine, spec))
    if faults and result.trace:
        judged = gate.original.only(result.trace.inputs)
        costs = (cost(judged, fault, engine.kernel_sets) for fault in faults)
        culprits = tuple(replace(each, cost=said) for each, said in zip(result.culprits, costs, strict=True))
        result = replace(result, culprits=culprits, culprit=culprits[0])
    return gated(gate, on_first_signature(gate.original, result), outcome, file.run, accept_known=accept_known)


def of_captured(
    engine: Engine,
    own: Own,
    paths: Sequence[Path],
    mapping: Mapping[str, str],
    above: float | None,
    labels: Path | None,
) -> Result:
    case = own.case
    if not (paths and (own.photos or own.arrays)):
        raise InputError("a model needs an --image or an --input, and --captured with what it gave for each")
    runs = by_run(paths, len(case.inputs), len(case.graph.outputs))
    gate = gate_for(engine, own, above, labels)
    likes = (on_litert(case.only([index]), engine.kernel_sets)[0] for index in range(len(runs)))
    outcome = Outcome(
        tuple(read_captured(files, case.graph, like, mapping) for files, like in zip(runs, likes, strict=True))
    )
    result = engine.judge_captured(case, outcome)
    if own.photos and result.verdict != Verdict.PASS:
        result = replace(result, notes=(*result.notes, _OTHER_PIXELS))
    return gated(gate, result, outcome)


def of_exported(
    engine: Engine,
    folder: Path,
    case: Case,
    outcome: Outcome,
    twin_runs: bool,
    traced: Outcome | None,
    above: float | None,
    labels: Path | None,
) -> Result:
    result = engine.judge_captured(case, outcome, twin_runs, traced)
    if "/" in case.id:  # a case of the suite
        if above is not None:
            raise InputError(f"--agree-above is for a model of your own, and {case.id} is a case of the suite")
        return result
    names = [f"input_{index}.npz" for index in range(len(case.inputs))]
    own = Own(folder / case.id / "model.tflite", case, Feed(arrays=tuple(map(Path, names))))
    return gated(gate_for(engine, own, above, labels), result, outcome)


def gated(
    gate: Gate,
    result: Result,
    outcome: Outcome,
    run: Probe | None = None,
    copy: Case | None = None,
    accept_known: bool = False,
) -> Result:
    """`run` is for where the `outcome` is of only some of the inputs. A gate that can't be applied doesn't hold."""
    agreement = None
    if result.status != Status.NOT_JUDGED and not outcome.failure:
        whole = run is None or len(outcome.outputs) == len(gate.original.inputs)
        try:
            agreement = gate.compare(outcome if whole or run is None else run, copy)
        except (HarnessError, InputError) as error:
            result = replace(result, notes=(*result.notes, f"It couldn't be compared with the original: {error}"))
    if agreement or gate.above is None:
        return replace(result, agreement=agreement, accepted=accept_known and result.status == Status.KNOWN)
    if result.verdict != Verdict.PASS:
        return result
    problem = Problem.of("drift", "ungated", detail="its detections couldn't be compared on every input")
    return replace(result, verdict=Verdict.INCONCLUSIVE, status=Status.NEW, problems=(problem,))
