"""Operators with weights or a window: convolutions, products of matrices, pools and resizing."""

from collections.abc import Sequence

import numpy as np

from liteconform.deploy.fix.rewrites.convolutions import bias_of, data_of
from liteconform.deploy.onnx.nodes import Operand, sizes
from liteconform.deploy.onnx.site import Site, arranged, writes
from liteconform.deploy.onnx.tensors import PLANAR, Held
from liteconform.operators.common.windows import padding_before
from liteconform.operators.mediapipe import TRANSPOSE_BIAS
from liteconform.operators.resize import scale_of

_LAST_FIRST = (3, 0, 1, 2)


def _strides(site: Site) -> list[int]:
    return [site.option("stride_h"), site.option("stride_w")]


def _pads(
    site: Site, large: Sequence[int], small: Sequence[int], reaches: Sequence[int]
) -> tuple[list[int], list[int]]:
    """Return the padding before and after each side of the larger picture, negative where pixels are left over."""
    before, after = [], []
    for size, count, reach, stride in zip(large[1:3], small[1:3], reaches, _strides(site), strict=True):
        before.append(padding_before(size, reach, stride, site.option("padding")))
        after.append((count - 1) * stride + reach - size - before[-1])
    return before, after


def _window(site: Site, window: Sequence[int], dilations: Sequence[int] = (1, 1)) -> dict[str, list[int]]:
    reaches = [(count - 1) * dilation + 1 for count, dilation in zip(window, dilations, strict=True)]
    before, after = _pads(site, site.shape_of(), site.shape, reaches)
    return {"kernel_shape": [*window], "strides": _strides(site), "pads": [*before, *(max(n, 0) for n in after)]}


def _bias(site: Site) -> Operand:
    """Return the bias, whose steps are the product of the data's and the weights', whatever it declares."""
    bias, data, weights = bias_of(site.op), data_of(site.op).steps, site.op.given[1].steps
    if not (bias and data and weights):
        return site.tensors.real(bias) if bias else ""
    scales = (data.scale * np.array(weights.scales)).astype(np.float32).squeeze()
    return site.add("DequantizeLinear", site.tensors.own(bias), scales, np.zeros(scales.shape, np.int32), axis=0)


@writes("CONV_2D", "DEPTHWISE_CONV_2D")
def _convolution(site: Site) -> Held:
    is_depthwise, depth = site.op.name != "CONV_2D", site.shape_of()[3]
    dilations = [site.option("dilation_h_factor"), site.option("dilation_w_factor")]
    operands = site.input(0, PLANAR), site.input(1, _LAST_FIRST if is_depthwise else PLANAR), _bias(site)
    window = _window(site, site.shape_of(1)[1:3], dilations)
    groups = depth if is_depthwise else depth // site.shape_of(1)[3]
    return Held(site.add("Conv", *operands, group=groups, dilations=dilations, **window), PLANAR)


@writes("TRANSPOSE_CONV", TRANSPOSE_BIAS.name)
def _transposed_convolution(site: Site) -> Held:
    data = site.op.inputs.index(data_of(site.op))
    before, after = _pads(site, site.shape, site.shape_of(data), site.shape_of(1)[1:3])
    spread = site.add(
        "ConvTranspose",
        *(site.input(data, PLANAR), site.input(1, _LAST_FIRST), _bias(site)),
        strides=_strides(site),
        pads=[*before, *(max(n, 0) for n in after)],
        output_padding=[max(-n, 0) for n in after],
    )
    return Held(spread, PLANAR)


@writes("FULLY_CONNECTED")
def _fully_connected(site: Site) -> str:
    rows = site.add.reshape(site.input(), [-1, site.shape_of(1)[1]])
    return site.add.reshape(site.add("Gemm", rows, site.input(1), _bias(site), transB=1), site.shape)


@writes("BATCH_MATMUL")
def _batch_matmul(site: Site) -> str:
    def matrices(place: int, is_turned: bool) -> Operand:
        rank = len(site.shape_of(place))
        return site.input(place, (*range(rank - 2), rank - 1, rank - 2) if is_turned else None)

    return site.add("MatMul", matrices(0, site.option("adj_x")), matrices(1, site.option("adj_y")))


@writes("MAX_POOL_2D", "AVERAGE_POOL_2D")
def _pool(site: Site) -> Held:
    window = _window(site, [site.option("filter_height"), site.option("filter_width")])
    kind = "MaxPool" if site.op.name == "MAX_POOL_2D" else "AveragePool"
    return Held(site.add(kind, site.input(0, PLANAR), **window), PLANAR)


@writes("RESIZE_BILINEAR")
def _resize_bilinear(site: Site) -> Held:
    sampling = "half_pixel" if site.option("half_pixel_centers") else "asymmetric"
    mode = "align_corners" if site.option("align_corners") else sampling
    operands = site.input(0, PLANAR), "", "", sizes(arranged(site.shape, PLANAR))
    return Held(site.add("Resize", *operands, mode="linear", coordinate_transformation_mode=mode), PLANAR)


@writes("RESIZE_NEAREST_NEIGHBOR")
def _resize_nearest(site: Site) -> Held:
    """Where each pixel is simply repeated, that is a Resize. Otherwise TFLite's own choice of pixels is gathered."""
    x, corners, picks, repeats = site.input(0, PLANAR), site.option("align_corners"), [], []
    for old, new in zip(site.shape_of()[1:3], site.shape[1:3], strict=True):
        scale = scale_of(old, new, corners)
        position = (np.arange(new) + 0.5 * site.option("half_pixel_centers")) * scale.numerator / scale.denominator
        picks.append(sizes(np.floor(position + 0.5 * corners).clip(0, old - 1)))
        repeats.append(new // old * np.array_equal(picks[-1], np.arange(old).repeat(new // old)))
    if all(repeats):
        scales, sampling = np.array([1, 1, *repeats], np.float32), {"coordinate_transformation_mode": "asymmetric"}
        return Held(site.add("Resize", x, "", scales, mode="nearest", nearest_mode="floor", **sampling), PLANAR)
    return Held(site.add("Gather", site.add("Gather", x, picks[0], axis=2), picks[1], axis=3), PLANAR)
