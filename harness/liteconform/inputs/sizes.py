"""Gives a size to inputs that a model leaves open, for which a converter declares 1."""

import contextlib
import sys
from collections.abc import Mapping

import numpy as np

from liteconform.adapters.tflite import LitertAdapter
from liteconform.errors import HarnessError, InputError
from liteconform.model.case import Case
from liteconform.model.cut import cut
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array
from liteconform.results import Verdict
from liteconform.runtimes.pool import Limits, Pool
from liteconform.runtimes.pythons import Python
from liteconform.runtimes.spec import RuntimeSpec


def open_axes(graph: Graph) -> dict[Tensor, set[int]]:
    """For each input."""
    tensors = graph.unpack().subgraphs[0].tensors if any(tensor.resizable for tensor in graph.inputs) else []
    return {
        tensor: {axis for axis, size in enumerate(tensors[tensor.index].shapeSignature) if size == -1}
        if tensor.resizable
        else set()
        for tensor in graph.inputs
    }


def fits(tensor: Tensor, left_open: set[int], array: Array) -> bool:
    shape = tensor.shape or ()
    same = (given == shape[axis] or (given and axis in left_open) for axis, given in enumerate(array.shape))
    return (array.dtype.name, array.ndim) == (tensor.dtype, len(shape)) and all(same)


def resized(graph: Graph, shapes: Mapping[Tensor, tuple[int, ...]]) -> Graph:
    """A copy that declares these shapes, and leaves the same sizes open.

    It declares those that follow from them too, as LiteRT finds them, since some runtimes go by what is declared.
    """
    editor = Editor(graph)
    for tensor, shape in shapes.items():
        editor.raw(tensor).shape = [*shape]
    sized = Graph(editor.finish())
    made = [t for op in sized.operators for t in op.outputs if t.shape and t.dtype in np.sctypeDict]
    zeros = {key: np.zeros(t.shape or (), t.dtype) for key, t in zip(sized.input_keys, sized.inputs, strict=True)}
    with contextlib.closing(Pool(LitertAdapter, lambda: Python((sys.executable,)), Limits())) as pool:
        exposed = Case("", cut(sized, sized.inputs, made or sized.outputs), (zeros,))
        outcome = pool.run(exposed, RuntimeSpec(LitertAdapter).effective, None)
    if failure := outcome.failure:
        error = InputError if failure.verdict in (Verdict.REFUSED, Verdict.CRASH) else HarnessError
        raise error(
            f"it leaves its size open, but LiteRT can't run it at {listed(shapes)}; "
            f"give an --input of a size that it takes. LiteRT says: {failure.message}"
        )
    editor = Editor(sized)
    for tensor, array in zip(made, outcome.outputs[0], strict=False):
        editor.raw(tensor).shape = [*array.shape]
    return Graph(editor.finish())


def listed(shapes: Mapping[Tensor, tuple[int, ...]]) -> str:
    return ", ".join(f"{tensor.label} {[*shape]}" for tensor, shape in shapes.items())
