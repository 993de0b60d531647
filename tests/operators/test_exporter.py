"""TensorFlow's converter, given the matching Keras layer or function, writes what we write."""

import json
import subprocess
from pathlib import Path

import pytest

from liteconform import ssd_model
from liteconform.model.graph import Graph
from liteconform.operators.describe import Main
from liteconform.operators.registry import entries
from liteconform.runtimes.pythons import python_for
from liteconform.runtimes.spec import RuntimeSpec

SAME = {"padding": "SAME", "stride_h": 2, "stride_w": 2}
BIAS = "bias_initializer='random_normal'"
LAYERS = {
    "conv-2d": (
        SAME | {"fused_activation_function": "RELU6"},
        f"L.Conv2D(4, 3, 2, 'same', activation='relu6', {BIAS})",
    ),
    "depthwise-conv-2d": (SAME | {"depth_multiplier": 2}, f"L.DepthwiseConv2D(3, 2, 'same', 2, {BIAS})"),
    "transpose-conv": (SAME, f"L.Conv2DTranspose(4, 3, 2, 'same', {BIAS})"),
    "fully-connected": ({}, f"L.Dense(4, {BIAS})"),
    "batch-matmul": ({"adj_y": True}, "partial(tf.matmul, adjoint_b=True)"),
    "average-pool-2d": (SAME, "L.AveragePooling2D(2, 2, 'same')"),
    "max-pool-2d": (SAME, "L.MaxPooling2D(2, 2, 'same')"),
    "mean": ({"keep_dims": True}, "L.GlobalAveragePooling2D(keepdims=True)"),
    "sum": ({}, "partial(tf.reduce_sum, axis=[1, 2])"),
    "reduce-max": ({}, "L.GlobalMaxPooling2D()"),
    "add": ({"fused_activation_function": "RELU"}, "lambda *both: L.ReLU()(L.Add()([*both]))"),
    "sub": ({}, "lambda *both: L.Subtract()([*both])"),
    "mul": ({}, "lambda *both: L.Multiply()([*both])"),
    "div": ({}, "tf.divide"),
    "maximum": ({}, "tf.maximum"),
    "minimum": ({}, "tf.minimum"),
    "squared-difference": ({}, "tf.math.squared_difference"),
    "greater": ({}, "tf.greater"),
    "less": ({}, "tf.less"),
    "select-v2": ({"condition": "last-axis"}, "tf.where"),
    "relu": ({}, "L.ReLU()"),
    "relu6": ({}, "L.ReLU(6)"),
    "leaky-relu": ({}, "L.LeakyReLU(0.25)"),
    "prelu": ({}, "L.PReLU('random_normal', shared_axes=[1, 2])"),
    "hard-swish": ({}, "lambda x: x * tf.nn.relu6(x + 3) * (1 / 6)"),
    "logistic": ({}, "L.Activation('sigmoid')"),
    "tanh": ({}, "L.Activation('tanh')"),
    "softmax": ({}, "L.Softmax()"),
    "exp": ({}, "tf.exp"),
    "sqrt": ({}, "tf.sqrt"),
    "rsqrt": ({}, "tf.math.rsqrt"),
    "resize-bilinear": ({"half_pixel_centers": True}, "L.Resizing(6, 8)"),
    "resize-nearest-neighbor": ({"half_pixel_centers": True}, "L.Resizing(6, 8, 'nearest')"),
    "pad": ({}, "L.ZeroPadding2D([(1, 1), (0, 2)])"),
    "padv2": ({}, "lambda x: tf.pad(x, [(0, 0), (1, 1), (0, 2), (0, 0)], constant_values=0.5)"),
    "depth-to-space": ({}, "partial(tf.nn.depth_to_space, block_size=2)"),
    "space-to-depth": ({}, "partial(tf.nn.space_to_depth, block_size=2)"),
    "concatenation": ({"axis": -1}, "lambda *both: L.Concatenate()([*both])"),
    "split": ({"axis": 1}, "lambda x: tf.split(x, 2, 1)"),
    "split-v": ({"axis": 1}, "lambda x: tf.split(x, [1, 3], 1)"),
    "pack": ({"axis": 1}, "lambda *both: tf.stack(both, 1)"),
    "unpack": ({"axis": 1}, "partial(tf.unstack, axis=1)"),
    "tile": ({}, "lambda x: tf.tile(x, [2, 3])"),
    "slice": ({}, "lambda x: tf.slice(x, [1, 1, 2], [2, 3, 3])"),
    "strided-slice": ({"ranges": "strided"}, "lambda x: x[1:4:2, 1:5:2, 2:6:2]"),
    "transpose": ({"order": "channels-first"}, "L.Permute([3, 1, 2])"),
    "gather": ({"axis": 1}, "partial(tf.gather, axis=1)"),
    "gather-nd": ({}, "tf.gather_nd"),
    "cast": ({"to": "int32"}, "partial(tf.cast, dtype='int32')"),
    "arg-max": ({"axis": 1}, "partial(tf.argmax, axis=1, output_type='int32')"),
    "topk-v2": ({}, "lambda x: list(tf.math.top_k(x, 3))"),
    "non-max-suppression-v4": ({}, "lambda *both: tf.raw_ops.NonMaxSuppressionV4(**nms(*both))"),
    "non-max-suppression-v5": ({}, "lambda *both: tf.raw_ops.NonMaxSuppressionV5(**nms(*both), soft_nms_sigma=0.0)"),
}
"""With static shapes it writes RESHAPE for SQUEEZE and EXPAND_DIMS. QUANTIZE and DEQUANTIZE come with the types."""
QUICK = ("conv-2d", "depthwise-conv-2d", "fully-connected", "add", "logistic", "resize-bilinear")

CONVERT = """
import json, pathlib, sys
from functools import partial
import numpy as np, tensorflow as tf

L = tf.keras.layers
def nms(boxes, scores):
    limits = dict(max_output_size=6, iou_threshold=0.5, score_threshold=0.25, pad_to_max_output_size=True)
    return dict(boxes=boxes, scores=scores, **limits)

for path, source, types, inputs in json.load(sys.stdin):
    layer, random = eval(source), np.random.RandomState(0)
    samples = [(random.uniform(0.1, 1, shape) - 0.4 * ("sqrt" not in source)).astype(dtype) for shape, dtype in inputs]
    layer(*samples)
    function = tf.function(lambda *given: layer(*given)).get_concrete_function(*(tf.TensorSpec(*i) for i in inputs))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
    converter.optimizations = [] if types == "float32" else [tf.lite.Optimize.DEFAULT]
    if types == "float16-weights":
        converter.target_spec.supported_types = [tf.float16]
    elif types.startswith("int8"):
        converter.representative_dataset = lambda: [samples]
    pathlib.Path(path).write_bytes(converter.convert())
"""


def outline(graph, name):
    """All of an operator but its tensors' names and values, and the figures of their quantisation."""
    (op,) = (op for op in graph.operators if op.name == name)
    model, entry = graph.unpack(), entries()[name]

    def form(tensor):
        steps, maker = tensor.steps, graph.producer(tensor)
        source = tensor not in graph.variable and maker and (maker.name, maker.given[0].dtype)
        scales = steps and (len(steps.scales), steps.axis, tensor.data is not None and not any(steps.zero_points))
        return tensor.dtype, tensor.shape, tensor in graph.variable, source, scales

    main, output = entry.tensors_of(op)["x"], op.outputs[0]
    return {
        "version": model.operatorCodes[model.subgraphs[0].operators[op.index].opcodeIndex].version,
        "options": op.options,
        "tensors": [tensor and form(tensor) for tensor in (*op.inputs, *op.outputs)],
        "scale": output.steps
        if isinstance(entry.scale, tuple)
        else entry.scale == "fitted" or main.steps == output.steps,
    }


@pytest.mark.parametrize("kinds", [QUICK, pytest.param(LAYERS, marks=pytest.mark.nightly)], ids=["a sample", "all"])
def test_the_converter_writes_what_we_write(tmp_path, kinds):
    jobs, ours = [], {}
    for kind in kinds:
        keys, source = LAYERS[kind]
        plain = ssd_model(kind=kind, **keys)
        entry = Main.of(plain).entry
        int8 = [types for types in ("int8-per-channel", "int8") if types in entry.types][:1]
        large = {"shape": [1, 7, 6, 32], "types": "dynamic-range"}  # it leaves small weights in float
        for more in ({"types": each} for each in ["float32", *int8, *{"float16-weights"} & {*entry.types}]):
            path = str(tmp_path / f"{kind},{more['types']}")
            ours[path] = ssd_model(kind=kind, **keys, **more).graph, entry.name
            jobs.append([path, source, more["types"], [(t.shape, t.dtype) for t in plain.graph.inputs]])
        if kind == "conv-2d":
            ours[path := str(tmp_path / "hybrid")] = ssd_model(kind=kind, **keys, **large).graph, entry.name
            jobs.append([path, source, large["types"], [(large["shape"], "float32")]])
    python = python_for(RuntimeSpec.parse("tflite"), print).command
    done = subprocess.run([*python, "-c", CONVERT], input=json.dumps(jobs), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    theirs = {Path(path).name: outline(Graph(Path(path).read_bytes()), name) for path, (_, name) in ours.items()}
    assert {Path(path).name: outline(*each) for path, each in ours.items()} == theirs
