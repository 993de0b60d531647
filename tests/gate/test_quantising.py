"""What quantising cost: a collapsed head, a degenerate range, and the layer that loses the signal."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from detectors import save_photo
from liteconform import check_model, ssd_model
from liteconform.deploy.check.inputs import read_own
from liteconform.deploy.check.review import gate_for
from liteconform.deploy.signal.quantised import against_float, float_case
from liteconform.judging.ranges import degenerate, with_true_cause
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph
from liteconform.numerics.quantisation import Quantisation
from liteconform.results import Diagnosis, Judgement, Verdict
from spoiled import FACTORS, spoilable, spoiled

INT8, FLOAT = (ssd_model(kind="ssd", dtype=dtype) for dtype in ("int8", "float32"))


def joined_head(side, normalised=False):
    """Return an int8 YOLO head that ends by joining scores with boxes that span 0 to `side`."""
    editor, logit, score = Editor(), Quantisation.of(0.05, 0), Quantisation.of(1 / 256, -128)
    wide = Quantisation.of(side / 255, -128)
    boxes, logits = editor.input("boxes", "int8", [1, 4, 21], wide), editor.input("logits", "int8", [1, 3, 21], logit)
    scores, alike = (editor.tensor(name, "int8", [1, 3, 21], q) for name, q in (("scores", score), ("alike", wide)))
    head = editor.tensor("head", "int8", [1, 7, 21], wide)
    editor.builtin("LOGISTIC", [logits], [scores], version=2)
    editor.builtin("QUANTIZE", [scores], [alike], version=2)
    editor.builtin("CONCATENATION", [boxes, alike], [head], schema.ConcatenationOptionsT(1), version=2)
    if normalised:
        real, shares = (editor.tensor(name, "float32", [1, 7, 21]) for name in ("real", "shares"))
        factors = editor.constant("factors", np.array([1 / side] * 4 + [1] * 3, np.float32).reshape(1, 7, 1))
        editor.builtin("DEQUANTIZE", [head], [real], version=2)
        editor.builtin("MUL", [real, factors], [shares], schema.MulOptionsT())
    return editor.finish([shares if normalised else head])


@pytest.mark.parametrize("normalised", [False, True])
def test_scores_that_share_a_range_with_pixels_are_the_models_fault_and_fix_cures_them(cli, normalised):
    Path("m.tflite").write_bytes(joined_head(640, normalised))
    said = cli("check", "m.tflite", "-r", "litert", "--out", "out", status=1)
    assert re.search(r"NOT SAFE .*model's fault.* head is quantised in steps of 2\.51", said)
    (result,) = json.loads(Path("out/results.json").read_text())["results"]
    assert (result["verdict"], result["flaws"][0]["is_joined"]) == ("pass", True)
    cli(*said.splitlines()[-1].split()[1:])
    assert Graph(Path("fixed.tflite").read_bytes()).outputs[0].dtype == "float32"
    cli("check", "fixed.tflite", "-r", "litert")


def test_a_collapsed_head_is_not_converted_unless_it_is_cured(cli):
    Path("m.tflite").write_bytes(joined_head(640))
    cli("convert", "m.tflite", "-r", "litert", "-o", "out.tflite", "--without", "float-head", status=1)
    assert not Path("out.tflite").exists()


def test_the_same_head_with_boxes_as_shares_is_safe(cli):
    Path("m.tflite").write_bytes(joined_head(1))
    cli("check", "m.tflite", "-r", "litert")


def test_only_the_collapsed_shared_models_are_called_so(data, session):
    def is_collapsed(path):
        own = read_own(path, [] if "collapse" in str(path) else [data / "photos"], [])
        return bool(gate_for(session._engine, own, None, None).flaws(own.case))

    paths = [
        path for folder in ("detectors", "models", "transformers") for path in (data / folder).glob("*int*.tflite")
    ]
    found = {
        path.stem for path in [*paths, data / "reports/yolo_int8_scores_collapse/model.tflite"] if is_collapsed(path)
    }
    assert len(paths) > 12
    assert found == {"rtdetr_int8", "model"}


def test_a_degenerate_range_takes_the_place_of_a_diagnosis():
    graph = ssd_model(kind="mul", types="uint8").graph
    editor = Editor(graph)
    editor.retype(graph.outputs[0].index, "uint8", Quantisation.of(1e-35, 0))
    (op,) = Graph(editor.finish()).operators
    wrong = Judgement(verdict=Verdict.WRONG, diagnosis=Diagnosis(("not-rescaled",), "as if"))
    assert "degenerate range, in steps of 1e-35" in with_true_cause(op, wrong).diagnosis.text
    assert not degenerate(graph.operators[0])


def test_a_degenerate_range_is_told_by_a_repair_too(cli):
    graph = ssd_model(kind="add", types="int8").graph
    editor = Editor(graph)
    editor.retype(graph.inputs[0].index, "int8", Quantisation.of(1e-35, 0))
    editor.retype(graph.inputs[1].index, "int8", Quantisation.of(1e-35, 0))
    editor.retype(graph.outputs[0].index, "int8", Quantisation.of(1e-35, 0))
    Path("m.tflite").write_bytes(editor.finish())
    assert "calibrate the model again" in cli("fix", "m.tflite", "-o", "copy.tflite")


@pytest.mark.parametrize("cause", FACTORS)
@pytest.mark.parametrize("place", [0, 1, -1])
def test_the_layer_whose_range_was_spoiled_is_named_first(session, cause, place):
    op = spoilable(INT8.graph)[place]
    case = INT8.with_model(spoiled(INT8.graph, op, FACTORS[cause]))
    signal = against_float(case, float_case(case, "float", FLOAT.graph), session._engine.kernel_sets)
    assert (signal.suspects[0].index, signal.suspects[0].cause) == (op.index, cause)
    later = [layer for layer in signal.layers if layer.index > op.index and layer.own is not None]
    assert all(layer.own > signal.suspects[0].own + 6 for layer in later)


def test_a_healthy_model_has_no_layer_to_blame(session):
    signal = against_float(INT8, float_case(INT8, "float", FLOAT.graph), session._engine.kernel_sets)
    assert (signal.suspects, signal.unmatched) == ((), 0)
    assert signal.outputs > 20


def test_weights_that_were_changed_are_named(session):
    op, editor = spoilable(INT8.graph)[1], Editor(INT8.graph)
    weights = op.given[1]
    editor.set_constant(weights.index, (weights.constant() // 100 * 100).clip(-127).astype(np.int8), weights.steps)
    case = INT8.with_model(Graph(editor.finish()))
    signal = against_float(case, float_case(case, "float", FLOAT.graph), session._engine.kernel_sets)
    assert (signal.suspects[0].index, signal.suspects[0].cause) == (op.index, "weights")
    assert "by more than rounding" in signal.suspects[0].detail


def test_the_gate_holds_a_model_to_the_float_ones_detections(cli):
    op = spoilable(INT8.graph)[0]
    Path("m.tflite").write_bytes(spoiled(INT8.graph, op, 64).content)
    Path("float.tflite").write_bytes(FLOAT.model)
    said = cli("check", "m.tflite", "-r", "litert", "--image", save_photo(), "--against", "float.tflite")
    assert "can be used as it is" not in said
    assert "NOT SAFE" in cli(*said.splitlines()[-1].split()[1:], status=1)
    result = check_model("m.tflite", "litert", images="photo.png", against="float.tflite", agree_above=0.5)
    (original,) = [
        each
        for each in FLOAT.graph.operators
        if re.search(result.signals[0].suspects[0].regex, f"{each.outputs[0].name};")
    ]
    assert (result.safe, original.name) == (False, op.name)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (ssd_model(kind="ssd", seed=5), "isn't this model's float original"),
        (ssd_model(kind="add"), "isn't that model's float original"),
        (INT8, "quantised too"),
    ],
)
def test_another_model_is_not_taken_for_the_float_original(cli, other, message):
    Path("m.tflite").write_bytes(INT8.model)
    Path("other.tflite").write_bytes(other.model)
    assert message in cli("check", "m.tflite", "-r", "litert", "--against", "other.tflite", status=2)
