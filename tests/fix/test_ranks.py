"""Tensors of more than four axes are folded where only their order matters."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from liteconform import Case
from liteconform.deploy.fix.repair import repair
from liteconform.deploy.fix.rewrites.base import apply
from liteconform.deploy.fix.rewrites.ranks import four_axes
from liteconform.deploy.fix.verify import verify
from liteconform.errors import HarnessError
from liteconform.model.editor import Editor
from liteconform.operators.common.sketch import Sketch
from liteconform.runtimes.spec import parse_runtimes
from marks import needs_armnn


def stacked(steps, flat=True):
    """A picture and its tanh, joined by each (operator, axis) in turn; and what NumPy makes of that."""
    editor = Editor()
    sketch, array = Sketch(editor), np.random.RandomState(0).uniform(-2, 2, (1, 3, 4, 5)).astype("float32")
    x = sketch.new(array.shape, "float32")
    editor.main.inputs = [x.index]
    values, arrays = [x, sketch.op("TANH", [x], x.shape)], [array, np.tanh(array)]
    for name, axis in steps:
        arrays = [(np.stack if name == "PACK" else np.concatenate)(each, axis) for each in (arrays, arrays[::-1])]
        options = schema.PackOptionsT(2, axis) if name == "PACK" else schema.ConcatenationOptionsT(axis)
        given, values = [each.index for each in values], [sketch.new(each.shape, "float32") for each in arrays]
        for operands, made in zip((given, given[::-1]), values, strict=True):
            editor.builtin(name, operands, [made.index], options)
    output = values[0].reshape([1, 6, 8, arrays[0].size // 48]) if flat else values[0]
    model = editor.finish([output.index], prune=True)
    return Case("stacked", model, ({editor.main.tensors[x.index].name: array},)), arrays[0].reshape(output.shape)


@pytest.mark.parametrize("seed", range(6))
def test_folding_keeps_the_values(session, seed):
    draw = np.random.RandomState(seed).randint
    case, expected = stacked([("PACK", draw(-5, 5)), ("CONCATENATION", draw(-5, 5)), ("PACK", draw(-6, 6))])
    applied = apply(four_axes, case.graph, four_axes.targets(case.graph))
    verify(case, applied, session._engine.kernel_sets)
    assert max(len(tensor.shape) for tensor in applied.after.tensors) == 4
    (outputs,) = session._engine.kernel_sets["xnnpack"](case.with_model(applied.after)).outputs
    np.testing.assert_allclose(outputs[0], expected, atol=1e-5)


def test_a_fold_that_moves_values_is_caught(session):
    (case, _), (other, _) = stacked([("PACK", 3), ("PACK", 2)]), stacked([("PACK", 2), ("PACK", 2)])
    applied = apply(four_axes, other.graph, four_axes.targets(other.graph))
    with pytest.raises(HarnessError, match="PACK, gives another answer"):
        verify(case, applied._replace(before=case.graph), session._engine.kernel_sets)


def test_an_output_keeps_its_axes():
    graph = stacked([("PACK", 3), ("PACK", 2)], flat=False)[0].graph
    assert apply(four_axes, graph, four_axes.targets(graph)).after.outputs[0].shape == graph.outputs[0].shape


@needs_armnn
def test_a_runtime_with_a_limit_on_axes_gets_it(session):
    case, _ = stacked([("PACK", 3), ("PACK", 2)])
    done = repair(session._engine, case, parse_runtimes(["armnn"]), False, lambda line: None)
    assert "four-axes" in done.rewrites
    assert [(target.before.verdict, target.after.verdict) for target in done.targets] == [("refused", "pass")]
