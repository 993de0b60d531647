"""Asks LiteRT about inputs that we make up: sizes that a model leaves open, and values that it may not take."""

import contextlib
import sys
from collections.abc import Mapping

import numpy as np

from liteconform.adapters.tflite import LitertAdapter
from liteconform.errors import HarnessError, InputError
from liteconform.model.case import Case, Outcome
from liteconform.model.cut import cut
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph
from liteconform.model.tensors import Arrays, Tensor
from liteconform.numerics.arrays import Array
from liteconform.results import Verdict
from liteconform.runtimes.pool import Limits, Pool
from liteconform.runtimes.pythons import Python
from liteconform.runtimes.spec import RuntimeSpec

_PARTIAL = ("SQRT", "RSQRT", "LOG", "POW", "DIV", "FLOOR_DIV", "FLOOR_MOD")
"""The operators that aren't defined for every real number."""
_TRIAL_SECONDS = 30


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
    is_taken = array.dtype.name == tensor.dtype or bool(tensor.steps and array.dtype.kind == "f")
    return is_taken and array.ndim == len(shape) and all(same)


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
    outcome = _on_litert(Case("", cut(sized, sized.inputs, made or sized.outputs), (zeros,)), "xnnpack", Limits())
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


def objection(graph: Graph, arrays: Arrays) -> str:
    """Say why made-up inputs are out of a model's range, as for a shape, an index or a radicand, or return "".

    A model that LiteRT can't load, or that takes too long, says nothing against them.
    """
    whole_numbers = any(map(is_whole, graph.inputs))
    if not (whole_numbers or any(op.name in _PARTIAL for op in graph.operators)):
        return ""
    # XNNPACK's kernels answer where the built-in ones check their operands.
    outcome = _on_litert(Case("", graph.content, (arrays,)), "optimised", Limits(_TRIAL_SECONDS))
    if failure := outcome.failure:
        turned_down = failure.stage == "run" and failure.verdict in (Verdict.REFUSED, Verdict.CRASH)
        return f"LiteRT says: {failure.message}" if turned_down and not _fails_on_its_constants(graph) else ""
    for tensor, array in zip(graph.outputs, outcome.outputs[0], strict=True):
        if np.isnan(array).any():
            return f"{tensor.label!r} then holds NaN"
        as_declared = array.size and (tensor.resizable or not tensor.shape or array.shape == tensor.shape)
        if whole_numbers and tensor in graph.sized_by_values and not as_declared:
            return f"{tensor.label!r} then has the shape {[*array.shape]}"
    return ""


def _fails_on_its_constants(graph: Graph) -> bool:
    """Tell whether LiteRT fails in the part of a model that no input reaches."""
    made = [t for op in graph.operators for t in op.outputs if t not in graph.variable and t.dtype.in_numpy]
    return bool(made and _on_litert(Case("", cut(graph, (), made), ({},)), "optimised", Limits(_TRIAL_SECONDS)).failure)


def is_whole(tensor: Tensor) -> bool:
    """Tell whether an input holds plain integers, which are likely to be sizes or indices."""
    return "int" in tensor.dtype and (np.dtype(tensor.dtype).itemsize > 2 or not tensor.steps)


def _on_litert(case: Case, kernels: str, limits: Limits) -> Outcome:
    with contextlib.closing(Pool(LitertAdapter, lambda: Python((sys.executable,)), limits)) as pool:
        return pool.run(case, RuntimeSpec(LitertAdapter).effective | {"kernels": kernels}, None)


def listed(shapes: Mapping[Tensor, tuple[int, ...]]) -> str:
    return ", ".join(f"{tensor.label} {[*shape]}" for tensor, shape in shapes.items())
