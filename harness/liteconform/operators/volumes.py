"""Convolutions on volumes of [batch, depth, height, width, channels]."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from liteconform.model.graph import Operator
from liteconform.numerics.accuracies import Estimate
from liteconform.numerics.arrays import Array
from liteconform.operators.common.builtin import ACTIVATION, builtin
from liteconform.operators.common.linear import weighted_sum
from liteconform.operators.common.operands import Form, Operand, bias, data, given, operands, weights
from liteconform.operators.common.schemes import FLOAT
from liteconform.operators.common.windows import WINDOW, spread, taps

_STRIDES = dict.fromkeys(("stride_d", "stride_h", "stride_w"), (1, 2))
_DILATIONS = dict.fromkeys(("dilation_d_factor", "dilation_h_factor", "dilation_w_factor"), (1, 2))
_KEYS: dict[str, Any] = {"kernel": ([2, 3, 2], [1, 1, 1], [3, 3, 3]), "channels": (4, 1, 9), "bias": (True, False)}

_convolution = partial(
    builtin,
    table="Conv3DOptions",
    options={"padding": WINDOW["padding"], **_STRIDES, **_DILATIONS, **ACTIVATION},
    types=FLOAT,
)


def _steps(options: Mapping[str, Any]) -> tuple[list[int], list[int]]:
    """Return the strides and the dilations."""
    return [options[name] for name in _STRIDES], [options[name] for name in _DILATIONS]


@operands(shape=([1, 5, 6, 5, 3], [2, 6, 5, 7, 2]), **_KEYS)
def _filters(form: Form) -> list[Operand]:
    filters = weights([*form.kernel, form.shape[-1], form.channels], axis=4)
    return [data(form.shape), filters, *[bias(form.channels)] * form.bias]


@_convolution(_filters)
def conv_3d(x: Array, weights: Array, bias: Array | None = None, *, op: Operator, padding: str) -> Estimate:
    """The weights are [depth, height, width, input channels, output channels]."""
    strides, dilations = _steps(op.options)

    def apply(x: Array, weights: Array) -> Array:
        under = taps(x, weights.shape[:3], strides, padding, dilations)
        return np.asarray(sum(voxels @ weights[place] for place, voxels in under))

    return weighted_sum(apply, x, weights, bias, op, winograd=weights.shape[:3] != (1, 1, 1))


@operands(shape=([1, 2, 3, 2, 3], [2, 3, 2, 2, 2]), **_KEYS)
def _transposed_filters(form: Form) -> list[Operand]:
    (batch, *sides, depth), (strides, dilations) = form.shape, _steps(vars(form))
    reaches = np.subtract(form.kernel, 1) * dilations + 1
    sizes = np.multiply(sides, strides) + (0 if form.padding == "SAME" else (reaches - strides).clip(0))
    filters = weights([*form.kernel, form.channels, depth], axis=3)
    return [given([batch, *sizes, form.channels]), filters, data(form.shape), *[bias(form.channels)] * form.bias]


@_convolution(_transposed_filters)
def conv_3d_transpose(
    output_shape: Array, weights: Array, x: Array, bias: Array | None = None, *, op: Operator, padding: str
) -> Estimate:
    """The weights are [depth, height, width, output channels, input channels]."""
    strides, dilations = _steps(op.options)
    apply = partial(spread, sizes=output_shape[1:4].tolist(), strides=strides, padding=padding, dilations=dilations)
    return weighted_sum(apply, x, np.moveaxis(weights, 3, 0), bias, op)
