"""Tensors that only a quantisation refers to survive an edit."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from liteconform import Case
from liteconform.model.cut import cut
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph
from liteconform.runtimes.spec import RuntimeSpec

SCALES = np.linspace(0.01, 0.05, 8, dtype="float16").reshape(4, 2)


def blockwise_model(kind="BlockwiseQuantization", with_zero_points=False):
    """A RELU, and then a FULLY_CONNECTED with int4 weights in blocks of 32."""
    editor, random = Editor(), np.random.RandomState(0)
    x, hidden = editor.input("x", "float32", (1, 64)), editor.tensor("hidden", "float32", (1, 64))
    editor.tensor("unused", "float32", (1,))
    weights = editor.constant("weights", random.randint(0, 256, 4 * 64 // 2).astype("uint8"))
    details = getattr(schema, f"{kind}T")(editor.constant("scales", SCALES), -1, 32)
    if with_zero_points:
        details.zeroPoints = editor.constant("zero points", np.ones((4, 2), "int32"))
    tensor = editor.main.tensors[weights]
    tensor.type, tensor.shape = schema.TensorType.INT4, [4, 64]
    tensor.quantization.details, tensor.quantization.detailsType = details, getattr(schema.QuantizationDetails, kind)
    bias, y = editor.constant("bias", np.zeros(4, "float32")), editor.tensor("y", "float32", (1, 4))
    editor.builtin("RELU", [x], [hidden])
    editor.builtin("FULLY_CONNECTED", [hidden, weights, bias], [y], schema.FullyConnectedOptionsT(), 13)
    return Graph(editor.finish([y]))


@pytest.mark.parametrize("kind", ["BlockwiseQuantization", "MultiAxisQuantization"])
@pytest.mark.parametrize("with_zero_points", [False, True])
def test_scales_and_zero_points_are_kept_and_renumbered(kind, with_zero_points):
    graph = blockwise_model(kind, with_zero_points)
    last = graph.operators[-1]
    for content in (cut(graph, last.given[:1], last.outputs), Editor(graph).finish(), Editor(graph).finish()):
        copy = Graph(content)
        details = copy.unpack().subgraphs[0].tensors[copy.operators[-1].given[1].index].quantization.details
        np.testing.assert_array_equal(copy.tensors[details.scales].constant(), SCALES)
        assert copy.tensors[details.zeroPoints].name == "zero points" if with_zero_points else details.zeroPoints == -1


def test_litert_gives_the_same_for_a_copy_with_its_tensors_exposed(session):
    graph, inputs = blockwise_model(), ({"x": np.linspace(-1, 1, 64, dtype="float32")[None]},)
    exposed = cut(graph, graph.inputs, [*graph.outputs, *graph.operators[0].outputs])
    spec = RuntimeSpec.parse("litert")
    whole, copy = (session._engine.run(spec, Case("blockwise", model, inputs)) for model in (graph.content, exposed))
    assert (whole.failure, copy.failure) == (None, None)
    np.testing.assert_array_equal(copy.outputs[0][0], whole.outputs[0][0])
