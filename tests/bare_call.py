"""Runs FILE on PHOTO from FILE.json alone, with nothing of liteconform, and prints what each output's role holds.

The call that loads the file is taken from the record's own words.
"""

import hashlib
import importlib
import json
import os
import re
import sys
from pathlib import Path

import numpy as np
from PIL import Image

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules.update(dict.fromkeys(["liteconform", "MNN.tools", "openvino.tools.ovc", "openvino_telemetry"]))


def resized(pixels, width, height, antialias):
    if antialias:
        return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR))
    import cv2

    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR)


def fed(port, photo):
    how, pixels = port["preprocessing"], np.asarray(Image.open(photo).convert("RGB"))
    height, width = how["height"], how["width"]
    if how["resize"].startswith("letterbox"):
        gain = min(height / pixels.shape[0], width / pixels.shape[1])
        rows, columns = (round(gain * side) for side in pixels.shape[:2])
        top, left, canvas = (height - rows) // 2, (width - columns) // 2, np.full((height, width, 3), how["padding"])
        canvas[top : top + rows, left : left + columns] = resized(pixels, columns, rows, how["antialias"])
    else:
        canvas = resized(pixels, width, height, how["antialias"])
    x = (canvas[None, ..., ["RGB".index(colour) for colour in how["colours"]]] - np.array(how["mean"])) / how["std"]
    if steps := how["quantise"]:
        x = np.clip(np.round(x / steps["scale"]) + steps["zero_point"], steps["min"], steps["max"])
        x = (x - steps["zero_point"]) * steps["scale"] if steps["dequantise"] else x
    x = np.ascontiguousarray(x.transpose(["NHWC".index(axis) for axis in port["layout"]]), port["dtype"])
    assert [*x.shape] == port["shape"]
    return x


def run(record, file, x):
    runtime, said, name = record["runtime"]["name"], record["loading"], record["inputs"][0]["name"]
    outputs = [each["name"] for each in record["outputs"]]

    def load(module, **names):
        call = re.search(r"oad it with (?:tflite_micro's )?(.*?[)\]])(?:, and |, wh|\. )", said)[1]
        names |= vars(importlib.import_module(module)) | {(top := module.partition(".")[0]): sys.modules[top]}
        return eval(call.replace("input names, output names", repr([[name], outputs])[1:-1]), names | {"FILE": file})

    if runtime == "onnxruntime":
        import onnxruntime

        options, level = onnxruntime.SessionOptions(), re.search(r"GraphOptimizationLevel\.(\w+)", said)[1]
        options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
        return load("onnxruntime", options=options).run(outputs, {name: x})
    if runtime == "mnn":
        from MNN import expr

        kind = getattr(expr.dtype, {"float32": "float"}.get(x.dtype.name, x.dtype.name))
        given = load("MNN").forward([expr.const(x, x.shape, expr.NHWC, kind)])
        return [np.array((expr.convert(y, expr.NHWC) if y.data_format == expr.NC4HW4 else y).read()) for y in given]
    if runtime == "tvm":
        import tvm

        said = said.replace(", device)", ", tvm.cpu())")
        given = load("tvm")(tvm.runtime.tensor(x))
        return [y.numpy() for y in ([given] if len(outputs) == 1 else given)]
    if runtime == "openvino":
        return load("openvino")([x]).to_tuple()
    if runtime == "opencv":
        import cv2

        (net := load("cv2")).setInput(cv2.Mat(x, wrap_channels=False), name)
        return net.forward(outputs)
    if runtime == "iree":
        given = load("iree.runtime", content=Path(file).read_bytes()).main(x)
        pairs = zip([given] if len(outputs) == 1 else given, record["outputs"], strict=True)
        return [np.array(y).view(port["dtype"]) for y, port in pairs]
    if runtime == "one":
        return load("onert").infer([x])
    if runtime == "tflm":
        (interpreter := load("tflite_micro.python.tflite_micro.runtime")).set_input(x, 0)
        interpreter.invoke()
        return [interpreter.get_output(place) for place in range(len(outputs))]
    if "CompiledModel" in said:
        from ai_edge_litert.compiled_model import CompiledModel

        model = load("ai_edge_litert.options", CompiledModel=CompiledModel)
        taken, given = model.create_input_buffers(0), model.create_output_buffers(0)
        taken[0].write(x)
        model.run_by_index(0, taken, given)
        pairs = zip(given, record["outputs"], strict=True)
        return [
            y.read(int(np.prod(port["shape"])), np.dtype(port["dtype"])).reshape(port["shape"]) for y, port in pairs
        ]
    if runtime == "tflite":
        import tensorflow as tf

    interpreter = load(tf.lite.Interpreter.__module__ if runtime == "tflite" else "ai_edge_litert.interpreter")
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]


def main(file, photo):
    record = json.loads(Path(f"{file}.json").read_text())
    assert hashlib.sha256(Path(file).read_bytes()).hexdigest() == record["file"]["sha256"]
    (port,), found = record["inputs"], {}
    for each, y in zip(record["outputs"], run(record, str(Path(file).resolve()), fed(port, photo)), strict=True):
        assert (y.dtype.name, [*y.shape]) == (each["dtype"], each["shape"])
        steps = each["quantisation"] or {"scale": 1, "zero_point": 0}
        y = y.transpose(np.argsort(each["axes"])) if "axes" in each else y
        found[each.get("role", each["name"])] = ((y.astype(float) - steps["zero_point"]) * steps["scale"]).tolist()
    print("\nOUTPUTS", json.dumps(found), "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
