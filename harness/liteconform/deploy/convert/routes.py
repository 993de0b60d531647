"""Chooses who makes the file for a runtime, and how its weights are stored."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from liteconform.adapters.mnn import MnnAdapter
from liteconform.adapters.narrow_mnn import EightBitMnnAdapter, FourBitMnnAdapter
from liteconform.adapters.onnxruntime import OnnxruntimeAdapter
from liteconform.adapters.openvino import OpenvinoAdapter
from liteconform.adapters.written_onnx import WrittenOnnxAdapter
from liteconform.deploy.fix.plan import Plan
from liteconform.deploy.fix.rewrites import postprocessing, structure
from liteconform.deploy.fix.rewrites.floats import WEIGHTED
from liteconform.deploy.fix.rewrites.weights import narrow_weights, quantised_weights
from liteconform.judging.reference import constant, is_foldable
from liteconform.model.case import Case
from liteconform.model.graph import Graph, Operator
from liteconform.runtimes.spec import RuntimeSpec

_ON_A_STEP = 1e-4


def with_our_writer(spec: RuntimeSpec, graph: Graph) -> tuple[RuntimeSpec, str]:
    """Return ONNX Runtime on files of our own writing, or else the runtime as it is and why tf2onnx has to convert."""
    if spec.adapter is not OnnxruntimeAdapter:
        return spec, ""
    if chosen := [key for key in ("converter", "opset") if key in spec.settings]:
        reason = f"you gave {chosen[0]}="
    elif any(tensor.resizable for tensor in graph.inputs) or graph.sized_by_values:
        reason = "the model's sizes can vary"
    elif lacking := _unwritable(graph):
        reason = f"liteconform can't write {', '.join(lacking)} as ONNX"
    else:
        return replace(spec, adapter=WrittenOnnxAdapter), ""
    return spec, f"tf2onnx converted it, since {reason}."


def _unwritable(graph: Graph) -> list[str]:
    """Return the names of the operators that are neither written as they are nor rewritten into ones that are."""
    from liteconform.deploy.onnx.write import can_write, computed  # which imports onnx

    def lacking(owner: Graph, op: Operator) -> list[str]:
        if structure.composite.applies(owner, op):
            return [name for body in op.bodies.values() for name in _unwritable(body)]
        is_lowered = op.parts or any(each.applies(owner, op) for each in postprocessing.LOWERINGS)
        return [] if is_lowered or can_write(owner, op) else [op.name]

    return [*dict.fromkeys(name for op in (*computed(graph), *graph.stateful) for name in lacking(graph, op))]


class Narrow(NamedTuple):
    """A way to keep the weights of a quantised model as small as they were, after a repair made them float32."""

    spec: RuntimeSpec
    case: Case
    sentence: str


def narrowed(spec: RuntimeSpec, original: Graph, copy: Case) -> Narrow | None:
    """Return such a way, for the runtimes that widen weights once as they load a file, and so run it no slower."""
    if not any(quantised_weights(original)):
        return None
    if spec.adapter in (WrittenOnnxAdapter, OpenvinoAdapter):
        plan = Plan(copy).then(narrow_weights(original))
        return next((Narrow(spec, plan.case, applied.sentence or "") for _, applied in plan.steps), None)
    for adapter in (EightBitMnnAdapter, FourBitMnnAdapter) if spec.adapter is MnnAdapter else ():
        if _loses_nothing(copy.graph, adapter.weight_bits):
            sentence = f"had MNN's converter store the weights in {adapter.weight_bits} bits, which loses nothing"
            return Narrow(replace(spec, adapter=adapter), copy, sentence)
    return None


def _loses_nothing(graph: Graph, bits: int) -> bool:
    """Tell whether there are float weights, and all lie on the steps that MNN would fit to each of their channels."""
    ops = [op for op in graph.operators if op.name in WEIGHTED and op.given[1].dtype == "float32"]
    for op in ops:
        if not is_foldable(graph, op.given[1]):
            return False
        weights = np.moveaxis(constant(graph, op.given[1]), -1 if op.name == "DEPTHWISE_CONV_2D" else 0, 0)
        rows = weights.reshape(len(weights), -1)
        steps = rows / np.abs(rows).max(axis=1, keepdims=True).clip(np.finfo(np.float32).tiny) * (2 ** (bits - 1) - 1)
        if np.abs(steps - np.rint(steps)).max() > _ON_A_STEP:
            return False
    return bool(ops)
