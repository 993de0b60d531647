"""Convolutions, on pictures of [batch, height, width, channels]."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from liteconform.model.graph import Operator
from liteconform.numerics.accuracies import Estimate
from liteconform.numerics.arrays import Array
from liteconform.operators.common.builtin import ACTIVATION, builtin
from liteconform.operators.common.linear import PAIRS_SATURATE, lost_in_pairs, weighted_sum
from liteconform.operators.common.operands import Form, Operand, bias, data, given, operands, weights
from liteconform.operators.common.schemes import FOUR_BITS, WEIGHTED_TODAY, Scheme
from liteconform.operators.common.windows import PICTURES, WINDOW, spread, taps

_DILATION = {"dilation_h_factor": (1, 2), "dilation_w_factor": (1, 2)}
_KEYS: dict[str, Any] = {"shape": PICTURES, "kernel": ([3, 3], [1, 1], [2, 3], [3, 1], [5, 5])}


def _traits(axis: int) -> dict[str, Any]:
    """`axis` is the one of the weights along which the output's channels run."""
    return {
        "kernel": lambda given: "x".join(map(str, given["weights"].shape[1:3])),
        "batch": lambda given: given["x"].shape[0],
        "input_channels": lambda given: given["x"].shape[3],
        "output_channels": lambda given: given["weights"].shape[axis],
        "channels_differ": lambda given: given["x"].shape[3] != given["weights"].shape[axis],
    }


@operands(**_KEYS, channels=(4, 1, 9, 16), groups=(1, 2))
def _filters(form: Form) -> list[Operand]:
    *picture, depth = form.shape
    channels = form.channels * form.groups
    return [data([*picture, depth * form.groups]), weights([channels, *form.kernel, depth]), bias(channels)]


def _pairs_saturated(x: Array, weights: Array, bias: Array, *, op: Operator) -> Estimate:
    """The pairs are of channels at one place of the window or, with groups, run on through the whole window."""
    options = {name: conv_2d.options_of(op)[name] for name in WINDOW | _DILATION}
    right = conv_2d.reference(x, weights, bias, op=op, **options)
    assert isinstance(right, Estimate)
    padding, *steps = options.values()
    under, groups = taps(x, weights.shape[1:3], steps[:2], padding, steps[2:]), x.shape[3] // weights.shape[3]
    if groups == 1:
        return replace(
            right, value=right.value + sum(lost_in_pairs(each, weights[:, i, j], op) for (i, j), each in under)
        )
    windows = np.split(np.stack([pixels for _, pixels in under], 3), groups, 4)
    lost = [lost_in_pairs(each.reshape(*each.shape[:3], -1), weights.reshape(len(weights), -1), op) for each in windows]
    own = [np.split(each, groups, 3)[group] for group, each in enumerate(lost)]
    return replace(right, value=right.value + np.concatenate(own, 3))


@builtin(
    _filters,
    "Conv2DOptions",
    options=WINDOW | _DILATION | ACTIVATION,
    types=(*WEIGHTED_TODAY, Scheme.SPARSE_WEIGHTS, *FOUR_BITS, Scheme.FLOAT16),
    version=lambda form: (
        6 if form.groups > 1 else 5 if form.types is Scheme.DYNAMIC_RANGE else 3 if form.dtype == "int8" else 1
    ),
    traits=_traits(0) | {"groups": lambda given: given["x"].shape[3] // given["weights"].shape[3]},
    named_quirks={"pairs-saturate": (PAIRS_SATURATE, _pairs_saturated)},
)
def conv_2d(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    op: Operator,
    padding: str,
    stride_h: int,
    stride_w: int,
    dilation_h_factor: int,
    dilation_w_factor: int,
) -> Estimate:
    """The weights are [output channels, height, width, input channels of a group]."""
    window, strides, dilations = weights.shape[1:3], (stride_h, stride_w), (dilation_h_factor, dilation_w_factor)
    groups = x.shape[3] // weights.shape[3]

    def one_group(x: Array, weights: Array) -> Array:
        under = taps(x, window, strides, padding, dilations)
        return np.asarray(sum(np.tensordot(pixels, weights[:, i, j], (3, 1)) for (i, j), pixels in under))

    def apply(x: Array, weights: Array) -> Array:
        return np.concatenate([*map(one_group, np.split(x, groups, 3), np.split(weights, groups))], 3)

    return weighted_sum(apply, x, weights, bias, op, winograd=window != (1, 1))


@operands(**_KEYS, depth_multiplier=(1, 2, 3), bias=(True, False))
def _depthwise_filters(form: Form) -> list[Operand]:
    channels = form.shape[3] * form.depth_multiplier
    return [data(form.shape), weights([1, *form.kernel, channels], axis=3), *[bias(channels)] * form.bias]


def _depthwise_version(form: Form) -> int:
    dilated = {form.dilation_h_factor, form.dilation_w_factor} != {1}
    return 6 if form.types is Scheme.DYNAMIC_RANGE else 3 if form.dtype == "int8" else 2 if dilated else 1


@builtin(
    _depthwise_filters,
    "DepthwiseConv2DOptions",
    options=WINDOW | _DILATION | ACTIVATION,
    idle=lambda form: {"depth_multiplier": form.depth_multiplier},  # which the kernel takes from the shapes
    types=WEIGHTED_TODAY,
    version=_depthwise_version,
    traits=_traits(3),
)
def depthwise_conv_2d(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    *,
    op: Operator,
    padding: str,
    stride_h: int,
    stride_w: int,
    dilation_h_factor: int,
    dilation_w_factor: int,
) -> Estimate:
    """The weights are [1, height, width, output channels]. Each input channel gives a run of neighbouring ones."""
    window, strides, dilations = weights.shape[1:3], (stride_h, stride_w), (dilation_h_factor, dilation_w_factor)

    def apply(x: Array, weights: Array) -> Array:
        under = taps(x.repeat(weights.shape[3] // x.shape[3], 3), window, strides, padding, dilations)
        return np.asarray(sum(pixels * weights[0, i, j] for (i, j), pixels in under))

    return weighted_sum(apply, x, weights, bias, op, winograd=window != (1, 1))


@operands(
    **_KEYS | {"shape": ([1, 3, 4, 3], [2, 4, 3, 5])}, channels=(4, 1, 9), short=(False, True), bias=(True, False)
)
def _transposed_filters(form: Form) -> list[Operand]:
    """Several sizes of picture give a convolution the same output. `short` takes the least, and not the usual one."""
    batch, *sides, depth = form.shape
    sizes = []
    for side, reach, stride in zip(sides, form.kernel, (form.stride_h, form.stride_w), strict=True):
        least = (side - 1) * stride + (1 if form.padding == "SAME" else reach)
        sizes.append(least if form.short else side * stride + (0 if form.padding == "SAME" else max(reach - stride, 0)))
    filters = weights([form.channels, *form.kernel, depth])
    return [given([batch, *sizes, form.channels]), filters, data(form.shape), *[bias(form.channels)] * form.bias]


@builtin(
    _transposed_filters,
    "TransposeConvOptions",
    options=WINDOW | ACTIVATION,
    types=WEIGHTED_TODAY,
    version=lambda form: (
        4 if form.fused_activation_function != "NONE" else 3 if form.bias else 2 if form.dtype == "int8" else 1
    ),
    traits=_traits(0),
)
def transpose_conv(
    output_shape: Array,
    weights: Array,
    x: Array,
    bias: Array | None = None,
    *,
    op: Operator,
    padding: str,
    stride_h: int,
    stride_w: int,
) -> Estimate:
    apply = partial(spread, sizes=output_shape[1:3].tolist(), strides=(stride_h, stride_w), padding=padding)
    return weighted_sum(apply, x, weights, bias, op, winograd=True)
