"""Valid files, however they are written, are read as they are meant."""

import json
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from liteconform import Case, ssd_model
from liteconform.inputs.own import own_case
from liteconform.model.cut import cut
from liteconform.model.editor import Editor, pack
from liteconform.model.graph import Graph
from liteconform.runtimes.spec import RuntimeSpec


def renamed(case, name):
    model = case.graph.unpack()
    for tensor in model.subgraphs[0].tensors:
        tensor.name = name
    return case.part(pack(model), (each.values() for each in case.inputs))


def test_quantisation_for_each_channel_is_kept_through_a_copy():
    graph = Graph(Editor(ssd_model(kind="ssd", dtype="int8").graph).finish())
    steps = [op.inputs[1].quantisation for op in graph.operators[:2]]
    assert [(len(set(each.scales)), each.axis) for each in steps] == [(8, 0), (8, 3)]


@pytest.mark.parametrize("name", [None, "same"])
@pytest.mark.parametrize("kind", ["operator", "ssd", "add"])
def test_tensors_need_no_names(session, kind, name):
    case = renamed(ssd_model(kind=kind), name)
    assert session.judge(case, "litert").verdict == "pass"
    (right, other) = session.expected_outputs(case)
    assert len(right) == len(case.graph.outputs)
    assert session.judge_outputs(case, [other, right]).verdict != "pass"


def test_a_model_with_no_names_is_checked_judged_and_fixed(cli, session):
    case = renamed(ssd_model(declared_shapes="empty"), None)
    Path("model.tflite").write_bytes(case.model)
    np.savez("in.npz", **case.inputs[0])
    np.savez("out.npz", **session.expected_outputs(case)[0])
    assert [*np.load("in.npz")] == ["#0", "#1"]
    cli("check", "model.tflite", "--input", "in.npz", "-r", "litert", "--out", "out")
    assert json.loads(Path("out/results.json").read_text())["results"][0]["verdict"] == "pass"
    assert "pass" in cli("judge", "model.tflite", "--input", "in.npz", "--captured", "out.npz")
    assert "identical" in cli("fix", "model.tflite", "--input", "in.npz", "-o", "fixed.tflite")


@pytest.mark.parametrize(("name", "runtime"), [("nameless_outputs", "litert"), ("gather_int64", "mnn")])
def test_files_for_which_a_runtime_is_not_to_blame(session, data, name, runtime):
    case = own_case(data / "reports" / name / "model.tflite", arrays=[data / "reports" / name / "in.npz"])
    assert session.judge(case, runtime).verdict == "pass"


def test_options_that_are_stored_after_the_flatbuffer(session):
    case = ssd_model(max_detections=7)
    model = case.graph.unpack()
    op = model.subgraphs[0].operators[0]
    options, op.customOptions = op.customOptions.tobytes(), None
    op.largeCustomOptionsSize = op.largeCustomOptionsOffset = len(options)
    op.largeCustomOptionsOffset = len(pack(model))
    moved = Case("moved", pack(model) + options, case.inputs)
    assert Graph(Editor(moved.graph).finish()).operators[0].custom_options == options
    assert session.judge(moved, "litert").verdict == "pass"


def test_sparse_weights_are_what_litert_makes_of_them(session, data):
    case = own_case(data / "models/face_detection_full_range_sparse.tflite")
    ops = [op for op in case.graph.operators if op.name == "DENSIFY"]
    outputs = [op.outputs[0] for op in ops] + [*case.graph.outputs]
    part = case.part(cut(case.graph, case.graph.inputs, outputs), (each.values() for each in case.inputs))
    (dense,) = session._engine.run(RuntimeSpec.parse("litert:kernels=reference"), part).outputs
    assert len(ops) == 46
    for op, theirs in zip(ops, dense, strict=False):
        np.testing.assert_array_equal(op.inputs[0].constant(), theirs, strict=True)


def test_sparse_weights_in_blocks():
    """Of the four 2 by 2 blocks, the top left and the bottom right are stored."""
    editor, vector = Editor(), schema.SparseIndexVector.Uint8Vector
    index = editor.constant("w", np.arange(1, 9, dtype=np.float32))
    blocks = schema.DimensionMetadataT(
        1, 0, vector, schema.Uint8VectorT([0, 1, 2]), vector, schema.Uint8VectorT([0, 1])
    )
    two = schema.DimensionMetadataT(denseSize=2)
    editor.main.tensors[index].shape = [4, 4]
    editor.main.tensors[index].sparsity = schema.SparsityParametersT([0, 1, 2, 3], [0, 1], [two, blocks, two, two])
    dense = Graph(editor.finish([index])).tensors[0].constant()
    assert dense.tolist() == [[1, 2, 0, 0], [3, 4, 0, 0], [0, 0, 5, 6], [0, 0, 7, 8]]


def test_cutting_leaves_the_graph_as_it_was_and_takes_only_its_own_buffers():
    graph = ssd_model(kind="ssd").graph
    before = pack(graph.unpack())
    for op in graph.operators:
        part = Graph(cut(graph, [t for t in op.given if t in graph.variable], op.outputs))
        constants = [[t.constant().tobytes() for t in o.given if t.data is not None] for o in (op, part.operators[-1])]
        assert constants[0] == constants[1]
        assert len(part.unpack().buffers) <= len(part.tensors) + 1
    assert pack(graph.unpack()) == before
