"""The references agree with what TFLite's own kernel tests expect.

The figures are the TensorFlow Authors' (Apache-2.0), from tensorflow/lite/kernels in TensorFlow and tflite/kernels in
LiteRT, at various revisions. Each id names the file and the test. Of a test with several sets of figures, one is here.
"""

from typing import NamedTuple

import numpy as np
import pytest

from liteconform import Case
from liteconform.model.editor import Editor
from liteconform.model.options import options_table
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.describe import Main


class Figures(NamedTuple):
    stored: np.ndarray
    quantisation: Quantisation | None = None
    written: np.ndarray | None = None
    """The real values as the source has them, before a quantised type rounded them."""


def given(shape, values, dtype="float32", quantisation=None):
    """Values as they are stored."""
    return Figures(np.array(values, dtype).reshape(shape), quantisation)


def ints(*values):
    return given([len(values)], values, "int32")


def rounded(steps):
    """Halves go away from zero, which decides the weights of the per-channel test."""
    return np.trunc(steps + np.copysign(0.5, steps))


def real(shape, values, dtype, quantisation):
    """Real values to be quantised."""
    written = np.reshape(values, shape)
    steps, limits = quantisation.steps(written), np.iinfo(dtype)
    stored = np.clip(rounded(steps), limits.min, limits.max)
    return Figures(stored.astype(dtype), quantisation, written)


def span(dtype, low, high):
    """A type, and the quantisation that spreads its 256 values over this range."""
    scale = (high - low) / 255
    return dtype, Quantisation.of(scale, int(rounded(np.iinfo(dtype).min - low / scale)))


def channels(*scales):
    return Quantisation(scales, (0,) * len(scales))


def window(padding, height=1, width=1):
    return {"padding": padding, "stride_h": height, "stride_w": width}


def row(source, operator, table, options, inputs, *outputs, within=None, fed=(0,)):
    """`within` is the source's tolerance, where it rounds its figures. The inputs that aren't `fed` are constants."""
    filled = options_table(f"{table}Options", options) if table else None
    return pytest.param(operator, filled, inputs, fed, outputs, within, id=source)


NEAR = 1e-5  # the tolerance of a source that states none
HALVES = {dtype: span(dtype, -63.5, 64) for dtype in ("int8", "uint8")}
WHOLES = {dtype: span(dtype, -127, 128) for dtype in ("int8", "uint8")}
SIXTEENTHS, TRIPLE, UNIT = span("uint8", 0, 15.9375), span("uint8", -3, 3), span("int8", -1, 1)
POOL, POOLED = {"filter_height": 2, "filter_width": 2}, [0, 6, 2, 4, 3, 2, 10, 7]
LOGITS = [0, -6, 2, 4, 3, -2, 10, 1]
DENSE_INPUT = [1, 2, 3, 4, 5, 6, 7, 8, -9, -10, 1, 2, 3, 4, 5, 6, 7, -8, 9, -10]
RIM = given([4, 2], [0, 0, 1, 1, 1, 1, 0, 0], "int32")
ENDS = [-63.5, -63, -62.5, -62, -61.5, 62, 62.5, 63, 63.5, 64]
BOXES = [0, 0, 1, 1, 0, 0.1, 1, 1.1, 0, -0.1, 1, 0.9, 0, 10, 1, 11, 0, 10.1, 1, 11.1, 0, 100, 1, 101]
FLIPPED = [1, 1, 0, 0, 0, 0.1, 1, 1.1, 0, 0.9, 1, -0.1, 0, 10, 1, 11, 1, 10.1, 0, 11.1, 1, 101, 0, 100]
SCORES, SIX = given([6], [0.9, 0.75, 0.6, 0.95, 0.5, 0.3]), given([], 6, "int32")

# fmt: off
ROWS = [
    # Convolution
    row("conv_test.cc:SimpleTestFloat32WithAnisotropicStrides", "CONV_2D", "Conv2D", window("VALID", 1, 3),
        [given([1, 3, 6, 1], [3, 2, 1, -1, -2, -3, 4, 3, 2, -2, -3, -4, 5, 4, 3, -3, -4, -5]),
         given([1, 2, 2, 1], [1, 2, 3, 4]), given([1], -1)],
        given([1, 2, 2, 1], [30, -24, 40, -34])),
    row("conv_test.cc:SimplePerChannelTest", "CONV_2D", "Conv2D", window("VALID"),
        [real([1, 2, 3, 2], [3, 2, 1, -1, -2, -3, 4, 3, 2, -2, -3, -4], *HALVES["int8"]),
         real([2, 2, 2, 2], [1, 2, 3, 4, 3, 4, 5, 6, 7, 8, 5, 6, 3, 4, 1, 2], "int8", channels(1, 2)),
         real([2], [3, -2], "int32", channels(0.5, 1))],
        given([1, 1, 2, 2], [61, 127, -115, -93], *HALVES["int8"])),
    row("conv_test.cc:SimpleTestHybridWithPaddingPerChannel", "CONV_2D", "Conv2D", window("SAME", 2, 1),
        [given([2, 2, 4, 2], [0.5] * 8 + [1] * 8 + [0.5, 0.5, 1, 1, 1.5, 1.5, 2, 2] * 2),
         real([3, 2, 2, 2], np.repeat([1, 2, 3, 4, -1, 1, -1, 1, -1, -1, 1, 1], 2),
              "int8", channels(4 / 127, 1 / 127, 1 / 127)),
         given([3], [1, 2, 3])],
        given([2, 1, 4, 3], [18, 2, 5, 18, 2, 5, 18, 2, 5, 8, -1, 4, 17, 4, 3, 27, 4, 3, 37, 4, 3, 17, -6, 3]),
        within=0.16),
    row("depthwise_conv_test.cc:SimpleTestQuantized", "DEPTHWISE_CONV_2D", "DepthwiseConv2D",
        window("VALID") | {"depth_multiplier": 2},
        [real([1, 3, 2, 2], [1, 2, 7, 8, 3, 4, 9, 10, 5, 6, 11, 12], *HALVES["uint8"]),
         real([1, 2, 2, 4], [1, 2, 3, 4, -9, 10, -11, 12, 5, 6, 7, 8, 13, -14, 15, -16], *HALVES["uint8"]),
         real([4], [1, 2, 3, 4], "int32", channels(0.25))],
        given([1, 2, 1, 4], [198, 93, 226, 107, 218, 101, 254, 123], *WHOLES["uint8"])),
    row("depthwise_conv_test.cc:SimpleDilatedTestPaddingSame", "DEPTHWISE_CONV_2D", "DepthwiseConv2D",
        window("SAME") | {"depth_multiplier": 1, "dilation_h_factor": 2, "dilation_w_factor": 2},
        [given([1, 3, 3, 1], [1] * 9), given([1, 2, 2, 1], [1, 2, 3, 4]), given([1], 0)],
        given([1, 3, 3, 1], [4, 7, 3, 6, 10, 4, 2, 3, 1])),
    row("transpose_conv_test.cc:AccuracyTest", "TRANSPOSE_CONV", "TransposeConv", window("SAME", 3, 3),
        [ints(1, 3, 4, 1), given([1, 3, 3, 1], [9, 5, 6, 9, 8, 5, 3, 1, 4]), given([1, 1, 2, 1], [323, 521])],
        given([1, 3, 4, 1], [1615, 1938, 4689, 2605, 2584, 1615, 4689, 4168, 323, 1292, 1563, 521]), fed=[2]),
    # Matrices
    row("fully_connected_test.cc:SimpleTestQuantizedUint8", "FULLY_CONNECTED", "FullyConnected",
        {"fused_activation_function": "RELU"},
        [real([2, 10], DENSE_INPUT, *HALVES["uint8"]), real([3, 10], [range(1, 11)] * 3, *HALVES["uint8"]),
         real([3], [1, 2, 3], "int32", channels(0.25))],
        given([2, 3], [151, 152, 153, 185, 186, 187], *WHOLES["uint8"])),
    row("batch_matmul_test.cc:Float32Test_BroadcastLHSAdjoint", "BATCH_MATMUL", "BatchMatMul", {"adj_x": True},
        [given([2, 3, 2], [1, 4, 2, 5, 3, 6, 7, 10, 8, 11, 9, 12]), given([3, 4], range(7, 19))],
        given([2, 2, 4], [74, 80, 86, 92, 173, 188, 203, 218, 272, 296, 320, 344, 371, 404, 437, 470]), fed=[0, 1]),
    # Pooling
    row("pooling_test.cc:QuantizedPoolingOpTest.AveragePoolPaddingSameStride1", "AVERAGE_POOL_2D", "Pool2D",
        window("SAME") | POOL,
        [real([1, 2, 4, 1], POOLED, *SIXTEENTHS)],
        given([1, 2, 4, 1], [44, 80, 92, 88, 40, 96, 136, 112], *SIXTEENTHS)),
    row("pooling_test.cc:FloatPoolingOpTest.AveragePoolActivationRelu6", "AVERAGE_POOL_2D", "Pool2D",
        window("VALID", 2, 2) | POOL | {"fused_activation_function": "RELU6"},
        [given([1, 2, 4, 1], [0, 6, 12, 4, 3, 2, 10, 7])],
        given([1, 1, 2, 1], [2.75, 6])),
    row("reduce_test.cc:ConstFloatMeanOpTest.NotKeepDims", "MEAN", "Reducer", {},
        [given([4, 3, 2], range(1, 25)), ints(1, 0, -3, -3)],
        given([2], [12, 13])),
    row("reduce_test.cc:ConstUint8MeanOpTest.QuantizedKeepDims", "MEAN", "Reducer", {"keep_dims": True},
        [real([3, 2], [0.4, 0.2, 0.3, 0.4, 0.5, 0.6], *span("uint8", 0, 1)), ints(1)],
        real([3, 1], [0.3, 0.35, 0.55], *span("uint8", -5, 5)), within=10 / 255),
    # Arithmetic
    row("add_test.cc:IntegerAddOpTest.ActivationRELU_N1_TO_1", "ADD", "Add",
        {"fused_activation_function": "RELU_N1_TO_1"},
        [given([1, 2, 2, 1], [-20, 2, 7, 8], "int32"), given([1, 2, 2, 1], [1, 2, 3, 5], "int32")],
        given([1, 2, 2, 1], [-1, 1, 1, 1], "int32"), fed=[0, 1]),
    row("add_test.cc:QuantizedWithGenericBroadcastUInt8", "ADD", "Add", {},
        [real([1, 3, 1], [0.1, 0.2, 0.3], *TRIPLE), real([2, 1, 2], [0.1, -0.2, 0.3, -0.4], *TRIPLE)],
        real([2, 3, 2], [0.2, -0.1, 0.3, 0, 0.4, 0.1, 0.4, -0.3, 0.5, -0.2, 0.6, -0.1], *TRIPLE),
        within=12 / 255, fed=[0, 1]),
    # Activations
    row("activations_test.cc:FloatActivationsOpTest.Softmax4D", "SOFTMAX", "Softmax", {"beta": 0.1},
        [given([1, 2, 1, 4], LOGITS)],
        given([1, 2, 1, 4], [0.23463, 0.12877, 0.28658, 0.35003, 0.22528, 0.13664, 0.45365, 0.18443]), within=NEAR),
    row("activations_test.cc:LogisticOpTest.Sigmoid", "LOGISTIC", None, {},
        [given([1, 2, 4, 1], LOGITS)],
        given([1, 2, 4, 1], [0.5, 0.002473, 0.880797, 0.982014, 0.952574, 0.119203, 0.999955, 0.731059]), within=NEAR),
    row("activations_test.cc:TanhOpTest.TanhInt8", "TANH", None, {},
        [real([2, 6, 4, 1], [0, -6, 2, 4, -4, -2, 8, 1] * 6, *span("int8", -8, 127 / 16))],
        given([2, 6, 4, 1], [0, -128, 123, 127, -128, -123, 127, 97] * 6, *span("int8", -1, 127 / 128))),
    # Resize
    row("resize_bilinear_test.cc:TwoDimensionalResizeWithTwoBatches_HalfPixelCenters", "RESIZE_BILINEAR",
        "ResizeBilinear", {"half_pixel_centers": True},
        [given([2, 2, 2, 1], [1, 2, 3, 4] * 2), ints(3, 3)],
        given([2, 3, 3, 1], [1, 1.5, 2, 2, 2.5, 3, 3, 3.5, 4] * 2)),
    row("resize_nearest_neighbor_test.cc:TwoDimensionalResizeWithTwoBatches_AlignCorners", "RESIZE_NEAREST_NEIGHBOR",
        "ResizeNearestNeighbor", {"align_corners": True},
        [given([2, 2, 2, 1], [3, 6, 9, 12, 4, 10, 10, 16]), ints(3, 3)],
        given([2, 3, 3, 1], [3, 6, 6, 9, 12, 12, 9, 12, 12, 4, 10, 10, 10, 16, 16, 10, 16, 16])),
    row("pad_test.cc:QuantizedPadOpTest.Int8SimpleConstTest", "PAD", "Pad", {},
        [real([1, 2, 2, 1], [-0.8, 0.2, 0.9, 0.7], *UNIT), RIM],
        real([1, 4, 4, 1], [0, 0, 0, 0, 0, -0.8, 0.2, 0, 0, 0.9, 0.7, 0, 0, 0, 0, 0], *UNIT)),
    # Joining
    row("concatenation_test.cc:FiveDimensionalTwoInputNegativeAxes", "CONCATENATION", "Concatenation", {"axis": -2},
        [given([2, 1, 2, 1, 3], range(1, 13)), given([2, 1, 2, 1, 3], range(13, 25))],
        given([2, 1, 2, 2, 3], [1, 2, 3, 13, 14, 15, 4, 5, 6, 16, 17, 18, 7, 8, 9, 19, 20, 21, 10, 11, 12, 22, 23, 24]),
        fed=[0, 1]),
    row("pack_test.cc:FloatThreeInputsNegativeAxis", "PACK", "Pack", {"axis": -1, "values_count": 3},
        [given([2], [1, 4]), given([2], [2, 5]), given([2], [3, 6])],
        given([2, 3], [1, 2, 3, 4, 5, 6]), fed=[0, 1, 2]),
    # Indexing
    row("strided_slice_test.cc:In2D_NegStrideBeginMask", "STRIDED_SLICE", "StridedSlice", {"begin_mask": 2},
        [given([2, 3], range(1, 7)), ints(1, -2), ints(2, -4), ints(1, -1)],
        given([1, 3], [6, 5, 4])),
    row("strided_slice_test.cc:In2D_ShrinkAxis2_BeginEndAxis1_NegativeSlice", "STRIDED_SLICE", "StridedSlice",
        {"begin_mask": 1, "end_mask": 1, "shrink_axis_mask": 2},
        [given([4, 1], range(4)), ints(0, -1), ints(0, 0), ints(1, 1)],
        given([4], [0, 1, 2, 3])),
    row("gather_test.cc:BatchDimsEqualIndiceDims", "GATHER", "Gather", {"axis": 3, "batch_dims": 3},
        [given([2, 2, 2, 5], range(40), "int8"), given([2, 2, 2], [1, 0, 0, 1, 1, 0, 0, 1], "int32")],
        given([2, 2, 2], [1, 5, 10, 16, 21, 25, 30, 36], "int8"), fed=[0, 1]),
    # Conversion
    row("quantize_test.cc:Int8Uint8LargerScale", "QUANTIZE", "Quantize", {},
        [real([1, 1, 2, 5], range(1, 11), *WHOLES["int8"])],
        given([1, 1, 2, 5], [128, 128, 129, 129, 130, 130, 131, 131, 132, 132], *span("uint8", -254, 256))),
    row("dequantize_test.cc:DequantizeOpTest.Int8", "DEQUANTIZE", "Dequantize", {},
        [given([2, 5], [-128, -127, -126, -125, -124, 123, 124, 125, 126, 127], "int8", Quantisation.of(0.5, -1))],
        given([2, 5], ENDS)),
    # Selection
    row("topk_v2_test.cc:TypeInt32", "TOPK_V2", "TopKV2", {},
        [given([2, 3], [1, 2, 3, 10251, 10250, 10249], "int32"), ints(2)],
        given([2, 2], [3, 2, 10251, 10250], "int32"), given([2, 2], [2, 1, 0, 1], "int32")),
    row("non_max_suppression_test.cc:NonMaxSuppressionV4OpModel.TestOutput", "NON_MAX_SUPPRESSION_V4",
        "NonMaxSuppressionV4", {},
        [given([6, 4], FLIPPED), SCORES, SIX, given([], 0.5), given([], 0.4)],
        ints(3, 0, 0, 0, 0, 0), given([], 2, "int32"), fed=[0, 1]),
    row("internal/non_max_suppression_test.cc:TestSelectFromThreeClustersWithSoftNMS", "NON_MAX_SUPPRESSION_V5",
        "NonMaxSuppressionV5", {},
        [given([6, 4], BOXES), SCORES, SIX, given([], 1), given([], 0), given([], 0.5)],
        ints(3, 0, 1, 5, 4, 2), given([6], [0.95, 0.9, 0.384, 0.3, 0.256, 0.197]), SIX, within=1e-3, fed=[0, 1]),
]
# fmt: on


def one_operator(operator, options, inputs, fed, outputs):
    editor, arrays, operands = Editor(), {}, []
    for index, (stored, quantisation, _) in enumerate(inputs):
        name = f"input{index}"
        if index in fed:
            arrays[name] = stored
            operands.append(editor.input(name, stored.dtype.name, stored.shape, quantisation))
        else:
            operands.append(editor.constant(name, stored, quantisation))
    results = [
        editor.tensor(f"output{index}", stored.dtype.name, stored.shape, quantisation)
        for index, (stored, quantisation, _) in enumerate(outputs)
    ]
    editor.builtin(operator, operands, results, options)
    return Case(f"kernel-figures/{operator.lower()}", editor.finish(results), (arrays,))


@pytest.mark.parametrize(("operator", "options", "inputs", "fed", "outputs", "within"), ROWS)
def test_a_reference_gives_the_figures_of_a_kernel_test(session, operator, options, inputs, fed, outputs, within):
    case = one_operator(operator, options, inputs, fed, outputs)
    assert Main.of(case) is not None

    if within is None:
        answer = [each.stored for each in outputs]
    else:
        answer = list(session.expected_outputs(case)[0].values())
        for ours, (stored, quantisation, written) in zip(answer, outputs, strict=True):
            assert (ours.dtype, ours.shape) == (stored.dtype, stored.shape)
            pair = (quantisation.real(ours), written) if quantisation else (ours, stored)
            np.testing.assert_allclose(*pair, rtol=0, atol=within)
    assert session.judge_outputs(case, [answer]).verdict == "pass"

    # One element of one output at a time: by three stored steps, or by a twentieth of itself and a little more.
    for index, right in enumerate(answer):
        perturbed = right.copy()
        perturbed.flat[0] += 3 if right.dtype.kind in "iu" else 0.05 * abs(right.flat[0]) + 0.01
        assert session.judge_outputs(case, [[*answer[:index], perturbed, *answer[index + 1 :]]]).verdict == "wrong"
