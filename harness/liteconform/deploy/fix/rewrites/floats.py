"""Quantised operators in float32. Each saturates where it did, which keeps the activations that ranges imply."""

import math
from collections.abc import Collection, Sequence
from functools import cache

import numpy as np

from liteconform.deploy.fix.rewrites.base import Cost, Rewrite, Site, constant, replaces
from liteconform.deploy.fix.rewrites.convolutions import bias_of, data_of
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array
from liteconform.operators.common.builtin import FUSED, LIMITS
from liteconform.operators.common.sketch import Sketch, Value
from liteconform.operators.registry import entries, entry_for

WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED")
_CONVERTING = ("QUANTIZE", "DEQUANTIZE")
_SIZING = ("SHAPE", "RANK")
_FUSING = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "ADD", "SUB", "MUL")
"""The operators to which this rewrite may give a fused activation."""


def is_quantised(tensor: Tensor) -> bool:
    return bool(tensor.steps) and tensor.dtype.is_narrow


def can_be_retyped(graph: Graph, op: Operator) -> bool:
    """Whether it is known to mean the same in another type."""
    if op.parts or op.bodies or op in graph.stateful or any(tensor.is_state for tensor in op.given):
        return False
    reads_steps = op.name not in _SIZING and getattr(entries().get(op.name), "scale", "") == "ignored"
    return not reads_steps and (op.name.isupper() or bool(entry_for(op)))


def _applies(graph: Graph, op: Operator) -> bool:
    quantised = [t for t in op.tensors if t in graph.variable and is_quantised(t)]
    at_an_edge = op.name in _CONVERTING and len(quantised) < 2
    return bool(quantised) and can_be_retyped(graph, op) and not at_an_edge


def _keeps_steps(op: Operator) -> bool:
    """Whether its kernel reads only its first input's quantisation, whatever the output declares."""
    return op.name == "RESHAPE" or getattr(entry_for(op), "scale", "") == "kept"


class _Floating:
    """A tensor that only these operators touch turns to float32 itself. Any other is converted on the way in or out."""

    def __init__(self, graph: Graph, editor: Editor, ops: Collection[Operator], edges: Collection[Tensor]) -> None:
        self._graph, self._editor, self._sketch = graph, editor, Sketch(editor)
        others = (op for op in graph.operators if op not in ops)
        self._kept = {*edges, *(tensor for op in others for tensor in op.tensors)}
        self._reals: dict[Tensor, Value] = {}
        for tensor in graph.variable - self._kept:
            if is_quantised(tensor):
                editor.retype(tensor.index, "float32")
                self._reals[tensor] = Value(self._sketch, tensor.index, tensor.shape or (), "float32")

    def replace(self, op: Operator) -> None:
        with self._editor.replacing(op):
            inputs = {place: self._real(op, t) for place, t in enumerate(op.inputs) if t and self._is_scaled(op, t)}
            results = self._results(op, inputs)
            for tensor, result in zip(op.outputs, results, strict=True):
                if is_quantised(tensor) and tensor in self._kept:
                    self._sketch.write("QUANTIZE", [self._rescaled(op, tensor, result)], [self._sketch.of(tensor)])
                elif is_quantised(tensor):
                    self._sketch.store(self._saturated(op, tensor, self._rescaled(op, tensor, result)), tensor)
                else:
                    self._sketch.store(result, tensor)

    def _results(self, op: Operator, inputs: dict[int, Value]) -> list[Value]:
        if op.name in _CONVERTING:
            return [inputs.get(0) or self._sketch.of(op.given[0])]
        results = [
            self._sketch.new(t.shape or (), "float32") if is_quantised(t) else self._sketch.of(t) for t in op.outputs
        ]
        fused = self._activation(op)
        self._sketch.again(op, inputs, *results, **({FUSED: fused} if fused != op.options.get(FUSED, "NONE") else {}))
        return results

    def _is_scaled(self, op: Operator, tensor: Tensor) -> bool:
        return is_quantised(tensor) or (tensor is bias_of(op) and "int" in tensor.dtype)

    def _real(self, op: Operator, tensor: Tensor) -> Value:
        stored = constant(self._graph, tensor)
        if stored is not None and is_quantised(tensor):
            return self._sketch.constant(tensor.real(stored).astype(np.float32))
        if not is_quantised(tensor):
            data, weights = data_of(op).steps, op.given[1].steps
            assert data
            assert weights
            scales: Array = data.scale * np.array(weights.scales)  # whatever a bias declares
            if stored is None:
                return self._sketch.of(tensor).cast("float32") * scales
            return self._sketch.constant((stored * scales).astype(np.float32))
        if tensor not in self._reals:
            self._reals[tensor] = self._sketch.of(tensor).dequantised()
        return self._reals[tensor]

    def _rescaled(self, op: Operator, tensor: Tensor, result: Value) -> Value:
        given, wanted = next((t.steps for t in op.given if t.dtype == tensor.dtype), None), tensor.steps
        if not (given and wanted and given != wanted and _keeps_steps(op)):
            return result
        return result * (wanted.scale / given.scale) + (given.zero_point - wanted.zero_point) * wanted.scale

    def _activation(self, op: Operator) -> str:
        """Converters drop a RELU or RELU6 that the output's range does the work of."""
        fused, output = str(op.options.get(FUSED, "NONE")), op.outputs[0]
        if op.name not in _FUSING or not op.options or fused not in ("NONE", "RELU") or not is_quantised(output):
            return fused
        low, high = _ends(output)
        return fused if low and fused == "NONE" else "RELU6" if high <= 6.001 else "RELU"

    def _saturated(self, op: Operator, tensor: Tensor, result: Value) -> Value:
        """Only an end that can be passed by more than a step is clamped."""
        assert tensor.steps
        low, high = _ends(tensor)
        alike = all(t.steps == tensor.steps for t in op.given if t.dtype == tensor.dtype)
        if _keeps_steps(op) or (op.name == "CONCATENATION" and alike):
            return result
        bounds = getattr(entries().get(op.name), "bounds", None)
        least, most = bounds or LIMITS.get(op.name) or LIMITS.get(self._activation(op), LIMITS["NONE"])
        step = tensor.steps.scale * 1.001
        return result.clip(low if least < low - step else -math.inf, high if most > high + step else math.inf)


def _ends(tensor: Tensor) -> tuple[float, float]:
    limits = np.iinfo(tensor.dtype)
    low, high = tensor.real(np.array([limits.min, limits.max])).tolist()
    return low, high


def _with_converters(graph: Graph, ops: Sequence[Operator], edges: Collection[Tensor]) -> set[Operator]:
    """And each QUANTIZE or DEQUANTIZE that would then convert only for them."""
    touched = {tensor for op in ops for tensor in op.tensors if is_quantised(tensor)}
    rest = [op for op in graph.operators if op not in ops]
    touched -= {*edges, *(t for op in rest if op.name not in _CONVERTING for t in op.tensors)}
    return {*ops, *(op for op in rest if op.outputs[:1] and touched & graph.variable & {*op.given, *op.outputs})}


def _to_float(graph: Graph, editor: Editor, ops: Sequence[Operator], edges: Collection[Tensor]) -> None:
    chosen = _with_converters(graph, ops, edges)
    floating = _Floating(graph, editor, chosen, edges)
    for op in graph.operators:
        if op in chosen:
            floating.replace(op)


def _within(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> str:
    _to_float(graph, editor, ops, (*graph.inputs, *graph.outputs))
    names = ", ".join(f"{sum(op.name == name for op in ops)} {name}" for name in dict.fromkeys(op.name for op in ops))
    every = len(ops) > 1 and len(ops) == len(to_float.targets(graph))
    return f"turned {'all the quantised operators' if every else names} to float32 inside the model"


NEEDS = (*_CONVERTING, "MAXIMUM", "MINIMUM", "MUL", "ADD", "RESHAPE", "CAST")
to_float = Rewrite(
    "float",
    "quantised operator",
    "the same in float32, between DEQUANTIZE and QUANTIZE",
    NEEDS,
    Cost.ARITHMETIC,
    _applies,
    _within,
)


def _at_an_edge(graph: Graph, op: Operator) -> bool:
    edges = {*graph.inputs, *graph.outputs}
    return can_be_retyped(graph, op) and any(t in edges and is_quantised(t) for t in op.tensors)


def _edges_too(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> str:
    stuck = {t for op in graph.operators if not can_be_retyped(graph, op) for t in op.tensors}
    touched = {tensor for op in ops for tensor in op.tensors} - stuck
    changed = [t for t in dict.fromkeys((*graph.inputs, *graph.outputs)) if is_quantised(t) and t in touched]
    _to_float(graph, editor, ops, {*graph.inputs, *graph.outputs} - {*changed})
    steps = {tensor: tensor.steps for tensor in changed if tensor.steps}
    shifts = {tensor: f"{'-+'[each.zero_point < 0]} {abs(each.zero_point)}" for tensor, each in steps.items()}
    said = (f"{t.label} is (the old {t.dtype} {shifts[t]}) * {each.scale:.9g}" for t, each in steps.items())
    return f"THE INTERFACE IS NOW FLOAT32, so code that feeds or reads it must change: {'; '.join(said)}"


float_interface = Rewrite(
    "float-interface",
    "quantised input or output",
    "a float32 one",
    NEEDS,
    Cost.INTERFACE,
    _at_an_edge,
    _edges_too,
    everywhere=True,
)


FLOAT_HEAD = "float-head"


def float_head(collapsed: Collection[int]) -> Rewrite:
    """Return the rewrite that puts detections together in float32, in place of the tensors with these indices."""

    def coarse(graph: Graph) -> set[Tensor]:
        """Those, and the tensors around them that converters give the very same quantisation."""
        found = [graph.tensors[index] for index in collapsed]
        for tensor in found:  # which grows
            near = (other for op in graph.operators if tensor in op.tensors for other in op.tensors)
            found += dict.fromkeys(
                t for t in near if t.steps == tensor.steps and t in graph.variable and t not in found
            )
        return {*found}

    def applies(graph: Graph, op: Operator) -> bool:
        return can_be_retyped(graph, op) and not tensors_of(graph).isdisjoint(op.tensors)

    def edit(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> str:
        outputs = [tensor for tensor in graph.outputs if tensor in tensors_of(graph)]
        _to_float(graph, editor, ops, {*graph.inputs, *graph.outputs} - {*outputs})
        said = "put the detections together in float32, where scores, boxes and classes had shared one coarse step"
        names = " and ".join(tensor.label for tensor in outputs)
        return said + f". THE OUTPUT {names} IS NOW FLOAT32, so don't dequantise it any more" * bool(outputs)

    tensors_of = cache(coarse)
    removes = "CONCATENATION of unlike ranges in a head"
    return Rewrite(FLOAT_HEAD, removes, "the same in float32", NEEDS, Cost.INTERFACE, applies, edit)


def _is_unclamped(graph: Graph, op: Operator) -> bool:
    maker = graph.producer(op.given[0])
    return op.given[0].dtype == "float32" and is_quantised(op.outputs[0]) and not (maker and maker.name == "MINIMUM")


@replaces(
    ["QUANTIZE"],
    "QUANTIZE that has to saturate",
    "one after MAXIMUM and MINIMUM",
    ["MAXIMUM", "MINIMUM"],
    when=_is_unclamped,
    fixes_sizes=False,
)
def saturation(site: Site) -> Value:
    return site.again({0: site.input().clip(*_ends(site.op.outputs[0]))})
