from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from liteconform import Case, InputError, postprocess, ssd_model
from liteconform.deploy.fix.plan import Plan
from liteconform.deploy.fix.rewrites import SAFE, postprocessing
from liteconform.deploy.fix.rewrites.base import Cost, Rewrite
from liteconform.model import metadata
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph
from liteconform.operators.detection.detector import Detector
from liteconform.operators.detection.options import decode
from liteconform.runtimes.spec import RuntimeSpec
from marks import needs_armnn

AS_TF2 = {
    "kind": "ssd",
    "num_classes": 1,
    "omit": ["detections_per_class"],
    "declared_shapes": "empty",
    "output_order": "tf2",
}


def rewritten(model, rewrites=SAFE):
    return reduce(Plan.then, rewrites, Plan(Case("", model, ()))).case.model


def on_litert(session, model, inputs):
    return session._engine.run(RuntimeSpec.parse("litert"), Case("", model, inputs)).outputs


@pytest.fixture
def fix(cli):
    def run(model, *arguments, status=0):
        Path("model.tflite").write_bytes(model)
        output = cli("fix", "model.tflite", "-o", "fixed.tflite", *arguments, status=status)
        assert Path("model.tflite").read_bytes() == model
        return Graph(Path("fixed.tflite").read_bytes()), output

    return run


def verdicts(output):
    """The last table's before and after, by runtime."""
    rows = output.rpartition("---\n")[2].partition("\n\n")[0].splitlines()
    return {line.split()[0]: tuple(line.split()[-2:]) for line in rows if not line.startswith(("size", "time"))}


@pytest.mark.parametrize("encoding", ["attribute", "tensor"])
def test_with_no_runtime_every_safe_rewrite_is_applied_and_the_interface_stays(fix, encoding):
    case = ssd_model(**AS_TF2, anchors_from="float16", reshape_encoding=encoding)
    fixed, output = fix(case.model)
    detector = Detector.find(fixed)
    assert decode(detector.op.custom_options)["detections_per_class"] == 100
    assert [t.shape for t in detector.op.outputs] == [(1, 10, 4), (1, 10), (1, 10), (1,)]
    assert detector.inputs[2].data is not None
    reshapes = [op for op in fixed.operators if op.name == "RESHAPE"]
    assert [op.inputs[1].constant().tolist() == op.options["new_shape"] for op in reshapes] == [True] * 4
    assert [t.name for t in (*fixed.inputs, *fixed.outputs)] == [
        t.name for t in (*case.graph.inputs, *case.graph.outputs)
    ]
    assert "identical" in output
    assert "No rewrite applies" in fix(fixed.content)[1]


def test_each_runtimes_verdict_is_shown_before_and_after(fix):
    fixed, output = fix(
        ssd_model(**AS_TF2, reshape_encoding="attribute").model, "-r", "tflm", "-r", "one", "-r", "openvino"
    )
    assert verdicts(output) == {
        "tflm": ("wrong", "pass"),
        "one": ("refused", "pass"),
        "openvino": ("refused", "pass"),
    }
    assert fixed.outputs[0].name == "scores"  # none of them needs the outputs moved


@needs_armnn
def test_the_outputs_stay_where_they_are_if_a_lowering_will_do(fix):
    fixed, output = fix(ssd_model(**AS_TF2, nms_iou_threshold=1).model, "-r", "armnn")
    assert verdicts(output) == {"armnn": ("refused", "pass")}
    assert fixed.outputs[0].name == "scores"


def test_reshape_gets_the_shape_that_tflite_reads():
    for keys, shape in [({}, [4, 6]), ({"shape_tensor_dtype": "int64"}, [3, 8])]:
        case = ssd_model(kind="reshape", input_shape=[24], shape_tensor=[4, 6], new_shape=[3, 8], **keys)
        (op,) = Graph(rewritten(case.model)).operators
        assert op.inputs[1].constant().tolist() == op.options["new_shape"] == shape


@pytest.mark.parametrize(
    ("name", "count", "shape", "options"),
    [
        ("PACK", 1, [2, 1, 1, 3], schema.PackOptionsT(1, 1)),
        ("PACK", 2, [2, 1, 3, 2], schema.PackOptionsT(2, -1)),
        ("PACK", 3, [2, 3, 1, 3], schema.PackOptionsT(3, 1)),
        ("SQUEEZE", 1, [2, 3], schema.SqueezeOptionsT([1])),
    ],
)
def test_operators_that_only_move_values_become_plainer_ones(session, name, count, shape, options):
    builder, random = Editor(), np.random.RandomState(0)
    inputs = [builder.input(f"x{i}", "float32", [2, 1, 3]) for i in range(count)]
    builder.builtin(name, inputs, [output := builder.tensor("y", "float32", shape)], options)
    model, given = builder.finish([output]), ({f"x{i}": random.rand(2, 1, 3).astype("f") for i in range(count)},)
    fixed = rewritten(model)
    assert {op.name for op in Graph(fixed).operators} <= {"RESHAPE", "CONCATENATION"}
    np.testing.assert_array_equal(*(on_litert(session, each, given)[0][0] for each in (fixed, model)), strict=True)


def test_metadata_labels_and_signatures_stay_consistent_when_outputs_move(data):
    def described(model):
        """Each output's name in the metadata, by tensor name."""
        graph = Graph(model)
        tables = metadata._tensors(metadata._content(graph.unpack()), metadata._OUTPUTS)
        return {
            t.name: table.String(table.Pos + table.Offset(4)) for t, table in zip(graph.outputs, tables, strict=True)
        }

    original = (data / "detectors/ssd_mobilenet_v1_coco_uint8_metadata.tflite").read_bytes()
    editor = Editor(Graph(original))
    editor.main.outputs = [editor.main.outputs[i] for i in (2, 0, 3, 1)]
    metadata.reorder_outputs(editor.model, (2, 0, 3, 1))
    fixed = rewritten(editor.finish(), [*SAFE, postprocessing.output_order])
    assert list(described(fixed).items()) == list(described(original).items())
    assert metadata.labels(Graph(fixed)) == metadata.labels(Graph(original))
    assert metadata.appended_files(fixed) == metadata.appended_files(original)

    def signature(model):
        graph = Graph(model)
        return {
            e.name: graph.tensors[e.tensorIndex].name
            for s in graph.unpack().signatureDefs
            for e in s.inputs + s.outputs
        }

    original = (data / "detectors/ssd_mobilenet_v2_tf2_fp16.tflite").read_bytes()
    assert signature(rewritten(original, [*SAFE, postprocessing.output_order])) == signature(original)


def test_weights_are_aligned_as_the_schema_asks():
    content = rewritten(ssd_model(**AS_TF2).model)
    root = schema.Model.GetRootAs(content, 0)
    tables = [root.Buffers(i)._tab for i in range(root.BuffersLength())]
    assert {table.Vector(table.Offset(4)) % 16 for table in tables if table.Offset(4)} == {0}


def test_dynamic_range_weights_become_float_for_a_runtime_that_needs_it(fix, data):
    model = (data / "detectors/ssd_mobilenet_v2_tf2_dynrange.tflite").read_bytes()
    assert any(tensor.dtype == "int8" for tensor in fix(model)[0].tensors)
    fixed, output = fix(model, "-r", "mnn", "--image", data / "photos/astronaut.png")
    assert not any(tensor.dtype == "int8" for tensor in fixed.tensors)
    assert "Results may now differ by rounding" in output
    assert verdicts(output) == {"mnn": ("crash", "pass")}


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_the_post_processing_is_cut_off_and_finished_in_numpy(fix, session, dtype):
    case = ssd_model(kind="ssd", dtype=dtype, max_classes_per_detection=2)
    fixed, output = fix(case.model, "--cut-postprocessing", "-r", "openvino")
    assert verdicts(output) == {"openvino": ("refused", "pass")}
    finished = [postprocess("fixed.postprocess.json", each) for each in on_litert(session, fixed.content, case.inputs)]
    assert session.judge_outputs(case, finished).verdict == "pass"
    with pytest.raises(InputError, match="must be"):
        postprocess("fixed.postprocess.json", [np.zeros((1, 5, 4))] * 2)


def test_a_copy_that_differs_is_not_written(cli, monkeypatch):
    def spoil(graph, editor, ops):
        weights = graph.operators[0].inputs[1]
        editor.set_constant(weights.index, weights.constant() * np.float32(1.01))
        return "spoiled it"

    monkeypatch.setattr(
        "liteconform.deploy.fix.repair.SAFE",
        {Rewrite("spoil", "", "", (), Cost.NOTHING, lambda graph, op: True, spoil): ""},
    )
    Path("model.tflite").write_bytes(ssd_model(kind="ssd").model)
    assert "nothing was written" in cli("fix", "model.tflite", "-o", "fixed.tflite", status=3)
    assert not Path("fixed.tflite").exists()


def test_the_original_is_never_the_output_and_check_suggests_fix(cli):
    Path("model.tflite").write_bytes(ssd_model(**AS_TF2).model)
    Path("link.tflite").symlink_to("model.tflite")
    assert "link.tflite" in cli("fix", "model.tflite", "-o", "link.tflite", status=2)
    assert "liteconform fix model.tflite -r tflm -o" in cli("check", "model.tflite", "-r", "tflm", status=1)
