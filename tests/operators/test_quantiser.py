"""ai-edge-quantizer, given our float model, writes what we write for each of its recipes."""

import json
import subprocess
import sys

import numpy as np
import uv
from ai_edge_litert import schema_py_generated as schema

from liteconform import ssd_model
from liteconform.model.editor import pack
from liteconform.model.graph import Graph
from liteconform.operators.describe import Main

RECIPES = {
    "int8-per-channel": ("static_wi8_ai8", {}),
    "int16": ("static_wi8_ai16", {}),
    "int8-int4": ("static_wi8_ai8", {"num_bits": 4}),
    "int16-int4": ("static_wi8_ai16", {"num_bits": 4}),
    "dynamic-range": ("dynamic_wi8_afp32", {}),
    "dynamic-range-int4": ("dynamic_wi4_afp32", {}),
    "blockwise-int4": ("dynamic_wi4_afp32", {"granularity": "BLOCKWISE_32"}),
    "weight-only": ("weight_only_wi8_afp32", {}),
    "weight-only-int4": ("weight_only_wi4_afp32", {}),
}
KEYS = {
    "fully-connected": {"shape": [3, 64]},
    "conv-2d": {},
    "depthwise-conv-2d": {},
    "transpose-conv": {},
    "batch-matmul": {"batch": "none"},
    "embedding-lookup": {"shape": [5, 64]},
    **{kind: {} for kind in ("add", "mul", "softmax", "logistic", "tanh", "gelu", "mean", "rsqrt", "transpose", "pad")},
}
QUANTISE = """
import json, sys
import numpy as np
from ai_edge_quantizer import quantizer, recipe

for path, name, changes in json.load(sys.stdin):
    rules = getattr(recipe, name)()
    rules[0]["op_config"]["weight_tensor_config"].update(changes)
    tool = quantizer.Quantizer(f"{path}.tflite")
    tool.load_quantization_recipe(rules)
    ranges = tool.calibrate({"main": [dict(np.load(f"{path}.npz"))]}) if tool.need_calibration else None
    tool.quantize(ranges).export_model(f"{path}.theirs")
"""


def with_signature(graph):
    model = graph.unpack()
    sides = ([schema.TensorMapT(t.name, t.index) for t in side] for side in (graph.inputs, graph.outputs))
    model.signatureDefs = [schema.SignatureDefT(*sides, "main", 0)]
    return pack(model)


def outline(graph):
    """Each operator, with its tensors' types and the layout of their quantisation."""

    def form(tensor):
        steps, is_symmetric = tensor.steps, tensor.data is not None or tensor.dtype == "int16"
        layout = steps and (len(steps.scales), steps.axis, steps.block, is_symmetric and not any(steps.zero_points))
        return str(tensor.dtype), tensor.shape, tensor in graph.variable, layout

    fixed = ("SOFTMAX", "LOGISTIC", "TANH")
    return [(op.name, [*map(form, op.tensors)], op.name in fixed and op.outputs[0].steps) for op in graph.operators]


def test_the_quantiser_writes_what_we_write(tmp_path):
    jobs, ours = [], {}
    for kind, keys in KEYS.items():
        is_product = kind == "batch-matmul"
        plain = ssd_model(kind=kind, **keys, **({"feed": "last-constant"} if is_product else {}))
        # Our int16 product has no constant, as in attention.
        for types in RECIPES.keys() & {*Main.of(plain).entry.types} - ({"int16"} if is_product else set()):
            path = tmp_path / f"{kind},{types}"
            path.with_suffix(".tflite").write_bytes(with_signature(plain.graph))
            np.savez(path, **plain.inputs[0])
            ours[path.name] = outline(ssd_model(kind=kind, types=str(types), **keys).graph)
            jobs.append([str(path), *RECIPES[types]])
    # It pins another LiteRT, so it has an environment of its own.
    tool = [uv.find_uv_bin(), "run", "--no-project", "--isolated", "--python", sys.executable]
    command = [*tool, "--with", "ai-edge-quantizer==0.10.0", "python", "-c", QUANTISE]
    done = subprocess.run(command, input=json.dumps(jobs), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert len(ours) > 40
    assert ours == {name: outline(Graph((tmp_path / f"{name}.theirs").read_bytes())) for name in ours}
