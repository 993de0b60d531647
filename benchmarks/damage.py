"""LiteRT with a fault planted in one convolution, which is known by its output's name in whatever model it is in."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from types import MappingProxyType

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from liteconform.judging.engine import Engine
from liteconform.model.case import Case, Outcome
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array
from liteconform.runtimes.spec import RuntimeSpec

Damage = Callable[[Editor, Graph, Operator], None]
DAMAGED = RuntimeSpec.parse("litert:threads=1")


class DamagingEngine(Engine):
    """`damage` is done to every model that goes to DAMAGED, by the names of the operators' outputs."""

    damage: Mapping[str, Damage] = MappingProxyType({})

    def run(self, spec: RuntimeSpec, case: Case, refresh: bool = False) -> Outcome:
        hit = [op for op in case.graph.operators if op.outputs and op.outputs[0].name in self.damage]
        if spec is DAMAGED and hit:
            editor = Editor(case.graph)
            for op in hit:
                self.damage[op.outputs[0].name](editor, case.graph, op)
            case = Case(case.id, editor.finish(), case.inputs)
        return super().run(spec, case, refresh)


def scaled(factor: float) -> Damage:
    def damage(editor: Editor, graph: Graph, op: Operator) -> None:
        weights, bias = op.inputs[1:3]
        assert weights
        if not weights.steps:
            _change(editor, op, 1, _value(graph, weights) * np.float32(factor))
            return
        _change(editor, op, 1, weights.constant(), factor)
        if bias and bias.steps:
            _change(editor, op, 2, np.rint(bias.constant() / factor).astype(np.int32), factor)

    return damage


def dropped_bias(editor: Editor, graph: Graph, op: Operator) -> None:
    assert op.inputs[2]
    _change(editor, op, 2, np.zeros_like(_value(graph, op.inputs[2])))


def zero_point_off_by_two(editor: Editor, graph: Graph, op: Operator) -> None:
    """The input's, which kernels fold into the bias."""
    _, weights, bias = op.given
    assert weights.steps
    sums = (weights.constant().astype(np.int32) - weights.steps.zero_points[0]).sum((1, 2, 3))
    _change(editor, op, 2, (bias.constant() - 2 * sums).astype(np.int32))


def uneven_padding(op: Operator) -> list[int]:
    """What SAME adds to the height and the width, if it can't be split evenly."""
    sizes, kernel = (op.given[0].shape or ())[1:3], (op.given[1].shape or ())[1:3]
    strides = op.options["stride_h"], op.options["stride_w"]
    total = [max(k - (size % s or s), 0) for size, k, s in zip(sizes, kernel, strides, strict=False)]
    return total if op.options["padding"] == "SAME" and any(each % 2 for each in total) else []


def swapped_padding(editor: Editor, graph: Graph, op: Operator) -> None:
    """The odd row and column go first, not last."""
    x, raw = op.given[0], editor.raw(op)
    pads = np.array([[0, 0], *([total - total // 2, total // 2] for total in uneven_padding(op)), [0, 0]], np.int32)
    padded = editor.tensor_like(x.index, "padded", (pads.sum(1) + x.shape).tolist())
    raw.builtinOptions.padding = schema.Padding.VALID
    with editor.replacing(op):
        editor.builtin("PAD", [x.index, editor.constant("pads", pads)], [padded], schema.PadOptionsT(), 2)
        editor.builtin(op.name, [padded, *raw.inputs[1:]], raw.outputs, raw.builtinOptions, 3)


def _value(graph: Graph, tensor: Tensor) -> Array:
    """Through any DEQUANTIZE of float16, and any DENSIFY."""
    maker = graph.producer(tensor)
    return _value(graph, maker.given[0]).astype(tensor.dtype) if maker else tensor.constant()


def _change(editor: Editor, op: Operator, place: int, value: Array, factor: float = 1) -> None:
    """In a tensor of its own, since operators share constants."""
    steps = op.given[place].steps
    steps = steps and replace(steps, scales=tuple(scale * factor for scale in steps.scales))
    raw = editor.raw(op)
    raw.inputs = [*raw.inputs[:place], editor.constant(f"damaged{place}", value, steps), *raw.inputs[place + 1 :]]
