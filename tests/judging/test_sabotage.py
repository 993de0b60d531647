"""Over modes, small models and all four commands: a sabotaged answer is never safe, and an honest one is."""

import itertools
import random
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from detectors import with_nms, yolo
from liteconform import Session, ssd_model
from liteconform.deploy.check import review
from liteconform.deploy.check.inputs import read_own
from liteconform.deploy.convert.make import convert_for
from liteconform.deploy.fix.account import on_targets
from liteconform.deploy.fix.repair import repair
from liteconform.deploy.gate.heads import Decoding
from liteconform.judging.reference import ending_in
from liteconform.judging.trace import link
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph
from liteconform.model.tensors import by_index
from liteconform.numerics.precision import Precision
from liteconform.runtimes import catalog
from liteconform.runtimes.spec import RuntimeSpec
from saboteur import ON_OUTPUTS, ON_THE_MODEL, Saboteur


def ssd(**keys):
    return ssd_model(kind="ssd", nms_score_threshold=0.3, nms_iou_threshold=0.5, **keys)


def then_scaled(model):
    """One MUL after the post-processing's boxes."""
    editor, (boxes, *others) = Editor(graph := Graph(model)), graph.outputs
    scaled, factor = editor.tensor("scaled", "float32", boxes.shape), editor.constant("factor", np.float32([2]))
    editor.builtin("MUL", [boxes.index, factor], [scaled], schema.MulOptionsT())
    return editor.finish([scaled, *(tensor.index for tensor in others)])


def with_a_constant_output(model):
    editor, table = Editor(Graph(model)), np.linspace(1, 2, 6, dtype=np.float32)
    editor.builtin("TANH", [editor.constant("table", table)], [made := editor.tensor("made", "float32", [6])])
    return editor.finish([*editor.main.outputs, made])


def backbone(case):
    return ending_in(case, case.graph.operators[-1].given[:2]).model


def chain(**keys):
    return ssd_model(kind="conv-2d", then=[{"kind": "max-pool-2d"}, {"kind": "conv-2d"}], **keys).model


ANY = [*ON_OUTPUTS.keys() - {"first-slot-twice"}]
NMS = ["iou-higher", "iou-lower", "threshold-higher"]
MODELS = {
    "float ssd": (lambda: ssd().model, [*ANY, *ON_THE_MODEL]),
    "uint8 ssd": (lambda: ssd(dtype="uint8").model, [*ANY, *ON_THE_MODEL]),
    "ssd, then MUL": (lambda: then_scaled(ssd().model), [*ANY, *ON_THE_MODEL]),
    "builtin nms": (with_nms, [*ANY, *NMS, "strong-weights"]),
    "yolo in pixels": (lambda: yolo(pixels=True), [*ANY, "strong-weights"]),
    "constant output": (lambda: with_a_constant_output(yolo()), ANY),
    "int8 backbone": (lambda: backbone(ssd(dtype="int8")), [*ANY, "strong-weights"]),
    "batch of two": (lambda: chain(shape=[2, 8, 8, 3]), [*ON_OUTPUTS, "strong-weights"]),
    "one operator": (lambda: ssd_model(kind="conv-2d", shape=[1, 8, 8, 3]).model, [*ANY, "strong-weights"]),
}
COMMANDS = ("check", "judge", "fix", "convert")
EVERY = [
    (command, model, mode, where)
    for command, (model, (_, modes)) in itertools.product(COMMANDS, MODELS.items())
    for mode in sorted(modes)
    # On the unmodified model alone, a changed threshold can be seen only if these inputs show it.
    for where in (["everywhere"] if command == "judge" or mode in ON_THE_MODEL else ["everywhere", "as it ships"])
]


@cache
def sampled():
    """Each mode with `check` and with `judge`, and each model with each command, on others that are drawn by seed."""
    shuffled, chosen = random.Random(22).sample(EVERY, len(EVERY)), {}
    for each in shuffled:
        command, model, mode, where = each
        chosen.setdefault((command, model), each)
        if command in ("check", "judge"):
            chosen.setdefault((command, mode, where), each)
    misshapen = [("check", "float ssd"), ("fix", "builtin nms")]  # whose later operators then have no right answer
    return {*chosen.values(), *((*each, "reshaped", "everywhere") for each in misshapen)}


@pytest.fixture(scope="module")
def engine():
    with pytest.MonkeyPatch.context() as patch, Session(cache=False) as session:
        patch.setattr(catalog, "_BUILT_IN", (*catalog._BUILT_IN, Saboteur))
        yield session._engine


def is_safe(engine, command, model, mode, where):
    """Run a command as its user would. None if the sabotage changed nothing that the command was shown."""
    Path("m.tflite").write_bytes(content := MODELS[model][0]())
    (tensor,), source = Graph(content).inputs, np.random.RandomState(1)
    files = [Path(f"input{index}.npy") for index in range(2 if command == "judge" else 1)]
    for file in files:
        # As with a photo, a batch has the same picture in each slot, unless the user has fed the model.
        drawn = source.uniform(-1, 1, tensor.shape if command == "judge" else tensor.shape[1:])
        picture = np.broadcast_to(drawn, tensor.shape)
        np.save(file, tensor.steps.quantise(picture, tensor.dtype) if tensor.steps else picture.astype(tensor.dtype))
    own = read_own(Path("m.tflite"), [], files, "", "")
    spec = RuntimeSpec.parse(f"saboteur:mode={mode}" + (f",only={len(content)}" if where == "as it ships" else ""))
    gate = review.gate_for(engine, own, None, None)
    if command == "check":
        return judged(review.on_runtime(gate, spec))
    if command == "judge":
        if mode != "honest" and is_honest(engine, own.case, spec):
            return None
        captured = [Path(f"output{index}.npz") for index in range(len(files))]
        for file, outputs in zip(captured, engine.run(spec, own.case).outputs, strict=True):
            np.savez(file, **dict(zip(own.case.graph.output_keys, outputs, strict=True)))
        return judged(review.of_captured(engine, own, captured, {}, None, None, Decoding()))
    if command == "fix":
        done = repair(engine, own.case, [spec], False, print)
        safe, copy = judged(on_targets(gate, done)[0]), done.case
    else:
        safe = judged(convert_for(gate, own, spec, "out.tflite", None, print)[0])
        assert Path("out.tflite").exists() == safe
        copy = safe and read_own(Path("out.tflite"), [], files, "", "").case
    # A repair may really get round the sabotage, as when it lowers the operator that is sabotaged.
    return None if safe and copy.model != content and is_honest(engine, copy, spec) else safe


def judged(result):
    assert result.verdict in ("pass", "wrong", "inconclusive"), result.failure
    return result.safe


def is_honest(engine, case, spec):
    right, given = (engine.run(each, case).outputs for each in (RuntimeSpec.parse("litert"), spec))
    pairs = zip(right, given, strict=True)
    return all(
        link(case.graph, by_index(case.graph.outputs, a), b, precision=Precision.SINGLE) == "identical"
        for a, b in pairs
    )


@pytest.mark.usefixtures("cli")
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("command", COMMANDS)
def test_an_honest_answer_is_safe(engine, command, model):
    assert is_safe(engine, command, model, "honest", "everywhere") is True


@pytest.mark.usefixtures("cli")
@pytest.mark.parametrize(
    ("command", "model", "mode", "where"),
    [pytest.param(*each, marks=[] if each in sampled() else [pytest.mark.nightly]) for each in EVERY],
)
def test_a_sabotaged_answer_is_never_safe(engine, command, model, mode, where):
    safe = is_safe(engine, command, model, mode, where)
    assert safe is False or (safe is None and command != "check")
