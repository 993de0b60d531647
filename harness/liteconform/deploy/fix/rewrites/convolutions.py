"""Rewrites of operators with weights, into the plainest convolutions."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from liteconform.deploy.fix.rewrites.base import Cost, Site, constant, replaces
from liteconform.deploy.fix.rewrites.moving import MOVING, padded, take
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.common.builtin import FUSED, Builtin
from liteconform.operators.common.schemes import bias_steps
from liteconform.operators.common.sketch import Sketch, Value
from liteconform.operators.common.windows import padding_before
from liteconform.operators.mediapipe import TRANSPOSE_BIAS
from liteconform.operators.registry import entries


def operand(op: Operator, name: str) -> Tensor | None:
    """Return the operand that the operator's reference knows by this name, such as `weights`, if it has one."""
    entry = entries().get(op.name)
    return entry.tensors_of(op).get(name) if isinstance(entry, Builtin) else None


def bias_of(op: Operator) -> Tensor | None:
    return operand(op, "bias")


def data_of(op: Operator) -> Tensor:
    return operand(op, "x") or op.given[0]


def _bias(site: Site, channels: int) -> Value:
    """Its own, or zeros."""
    if given := bias_of(site.op):
        return site.sketch.of(given)
    data, weights = data_of(site.op).steps, site.op.given[1].steps
    if data and weights:
        return site.sketch.constant(np.zeros(channels, np.int32), bias_steps(data, weights))
    return site.sketch.constant(np.zeros(channels, np.float32))


def _convolved(site: Site, x: Value, weights: Value, shape: Sequence[int]) -> Value:
    """A CONV_2D of stride 1 with the operator's bias, activation and output type."""
    output = site.sketch.new(shape, site.op.outputs[0].dtype, site.op.outputs[0].steps)
    window = {"padding": "VALID", "stride_h": 1, "stride_w": 1, FUSED: site.option(FUSED, "NONE")}
    site.sketch.write("CONV_2D", [x, weights, _bias(site, shape[3])], [output], **window)
    return output


def _has_plain_weights(graph: Graph, op: Operator) -> bool:
    """As opposed to dynamic-range or shuffled ones."""
    return op.given[1].dtype == data_of(op).dtype and op.options.get("weights_format", "DEFAULT") == "DEFAULT"


@replaces(
    ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"],
    "operator with no bias",
    "one with a bias of zeros",
    when=lambda graph, op: not bias_of(op) and data_of(op).dtype != "int16",
    fixes_sizes=False,
)
def absent_bias(site: Site) -> Value:
    return site.again({2: _bias(site, site.shape[-1])})


@replaces(
    ["TRANSPOSE_CONV"],
    "TRANSPOSE_CONV with a bias",
    "TRANSPOSE_CONV and ADD",
    ["ADD"],
    constants=[3],
    floats=True,
    fixes_sizes=False,
)
def split_bias(site: Site) -> Value:
    plain = site.again({3: None}, fused_activation_function="NONE")
    return site.sketch.binary("ADD", plain, site.constant(3), site.option(FUSED, "NONE"))


def _has_one_scale(graph: Graph, op: Operator) -> bool:
    steps, bias = op.given[1].steps, bias_of(op)
    whole = bool(steps and not steps.per_channel and data_of(op).dtype == "int8" and bias and bias.data is not None)
    return whole and (op.outputs[0].shape or (1,))[-1] > 1


@replaces(
    ["CONV_2D", "DEPTHWISE_CONV_2D"],
    "int8 convolution with one scale for its weights",
    "one with that scale for each channel",
    constants=[1],
    when=_has_one_scale,
    fixes_sizes=False,
)
def scale_for_each_channel(site: Site) -> Value:
    data, steps, count = site.input().steps, site.input(1).steps, site.shape[3]
    assert data
    assert steps
    each = Quantisation(steps.scales * count, steps.zero_points * count, 0 if site.op.name == "CONV_2D" else 3)
    weights = site.sketch.constant(site.constant(1), each)
    return site.again({1: weights, 2: site.sketch.constant(site.constant(2), bias_steps(data, each))})


def _depths(op: Operator) -> tuple[int, int]:
    """Of its input, and of its weights' last axis."""
    return (op.given[0].shape or (0,))[-1], (op.given[1].shape or (0,))[-1]


@replaces(
    ["DEPTHWISE_CONV_2D"],
    "DEPTHWISE_CONV_2D with a depth multiplier",
    "repeated channels and one without",
    MOVING,
    when=lambda graph, op: 0 < _depths(op)[0] < _depths(op)[1],
)
def depth_multiplier(site: Site) -> Value:
    given, wanted = _depths(site.op)
    return site.again({0: take(site.input(), 3, np.arange(given).repeat(wanted // given))}, depth_multiplier=1)


def _rows(sketch: Sketch, tensor: Tensor, value: Array, rows: slice) -> Value:
    """Of weights or a bias: those for some of the output's channels."""
    steps = tensor.steps
    if steps and steps.per_channel:
        steps = replace(steps, scales=steps.scales[rows], zero_points=steps.zero_points[rows])
    return sketch.constant(value[rows], steps)


@replaces(
    ["CONV_2D"],
    "grouped CONV_2D",
    "one CONV_2D for each group",
    MOVING,
    constants=[1, 2],
    when=lambda graph, op: _depths(op)[0] > _depths(op)[1] > 0,
)
def groups(site: Site) -> Value:
    given, depth = _depths(site.op)
    size, parts = site.shape[3] * depth // given, []
    for group in range(given // depth):
        rows = slice(group * size, (group + 1) * size)
        operands = {place: _rows(site.sketch, site.op.given[place], site.constant(place), rows) for place in (1, 2)}
        x = site.input().part(3, group * depth, (group + 1) * depth)
        parts.append(site.again({0: x, **operands}, [*site.shape[:3], size]))
    return site.sketch.join(parts, 3)


def _is_square_and_dense(graph: Graph, op: Operator) -> bool:
    steps = [op.options.get(name, 1) for name in ("stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor")]
    _, height, width, _ = op.given[1].shape or (0,) * 4
    return steps == [1] * 4 and height == width > 1 and _has_plain_weights(graph, op)


@replaces(
    ["CONV_2D"],
    "CONV_2D with a square window, which invites Winograd's method",
    "one with a further column of zeros",
    ["PAD"],
    Cost.ARITHMETIC,
    constants=[1],
    when=_is_square_and_dense,
    floats=True,
    sparing=True,
)
def square_window(site: Site) -> Value:
    x, weights = site.input(), site.constant(1)
    side, same = weights.shape[1], site.option("padding") == "SAME"
    before, after = ((side - 1) // 2, side // 2) if same else (0, 0)
    wider = x.pad([[0, 0], [before, after], [before, after + 1], [0, 0]])
    return site.again({0: wider, 1: np.pad(weights, [(0, 0), (0, 0), (0, 1), (0, 0)])}, padding="VALID")


def _is_transposed(graph: Graph, op: Operator) -> bool:
    sized = TRANSPOSE_BIAS.covers(op) if op.name == TRANSPOSE_BIAS.name else constant(graph, op.inputs[0]) is not None
    return sized and _has_plain_weights(graph, op)


@replaces(
    ["TRANSPOSE_CONV", TRANSPOSE_BIAS.name],
    "transposed convolution",
    "zeros between the pixels, and CONV_2D",
    ["CONV_2D", "PAD", *MOVING],
    Cost.ARITHMETIC,
    constants=[1],
    when=_is_transposed,
)
def transposed_convolution(site: Site) -> Value:
    options = TRANSPOSE_BIAS.options_of(site.op) if site.op.name == TRANSPOSE_BIAS.name else site.op.options
    x, weights, sketch = site.sketch.of(data_of(site.op)), site.constant(1), site.sketch

    def pad(value: Value, axis: int, before: int, after: int) -> Value:
        widths = [[before, after] if place == axis else [0, 0] for place in range(4)]
        # Several runtimes' quantised PAD misses the zero point.
        return padded(value, widths) if value.steps or not (before or after) else value.pad(widths)

    for axis, stride in (1, options["stride_h"]), (2, options["stride_w"]):
        reach, size, shape = weights.shape[axis], site.shape[axis], [*x.shape]
        rows = x.reshape([1, math.prod(shape[: axis + 1]), 1, math.prod(shape[axis + 1 :])]) if stride > 1 else x
        shape[axis] *= stride
        x = pad(rows, 2, 0, stride - 1).reshape(shape)
        before = reach - 1 - padding_before(size, reach, stride, options["padding"])
        x = pad(x, axis, before, max(size + reach - 1 - before - shape[axis], 0)).part(axis, 0, size + reach - 1)
    return _convolved(site, x, sketch.constant(weights[:, ::-1, ::-1].copy(), site.op.given[1].steps), site.shape)


def _is_not_flat(graph: Graph, op: Operator) -> bool:
    shape = op.given[0].shape or ()
    return len(shape) != 2 or shape[1] != _depths(op)[1] or op.options.get("keep_num_dims", False)


@replaces(
    ["FULLY_CONNECTED"],
    "FULLY_CONNECTED on more than a matrix",
    "one between two RESHAPE",
    ["RESHAPE"],
    when=_is_not_flat,
)
def flat_dense(site: Site) -> Value:
    x, (units, depth) = site.input(), site.input(1).shape
    rows = math.prod(x.shape) // depth
    return site.again({0: x.reshape([rows, depth])}, [rows, units], keep_num_dims=False).reshape(site.shape)


@replaces(
    ["FULLY_CONNECTED"], "FULLY_CONNECTED", "CONV_2D", ["CONV_2D", "RESHAPE"], constants=[1], when=_has_plain_weights
)
def dense(site: Site) -> Value:
    x, (units, depth) = site.input(), site.input(1).shape
    rows = math.prod(x.shape) // depth
    weights = site.sketch.constant(site.constant(1).reshape(units, 1, 1, depth), site.input(1).steps)
    return _convolved(site, x.reshape([1, rows, 1, depth]), weights, [1, rows, 1, units]).reshape(site.shape)
