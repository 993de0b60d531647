"""Runs FILE on PHOTO from FILE.json alone, with nothing of liteconform, and prints what each output's role holds."""

import hashlib
import json
import os
import sys
from pathlib import Path

import numpy as np
from PIL import Image

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules.update(dict.fromkeys(["liteconform", "MNN.tools", "openvino.tools.ovc", "openvino_telemetry"]))


def fed(port, photo):
    how = port["preprocessing"]
    pixels = Image.open(photo).convert(how["colours"]).resize((how["width"], how["height"]), Image.Resampling.BILINEAR)
    x = (np.asarray(pixels)[None] - np.array(how["mean"])) / np.array(how["std"])
    if steps := how["quantise"]:
        x = np.clip(np.round(x / steps["scale"]) + steps["zero_point"], steps["min"], steps["max"])
        x = (x - steps["zero_point"]) * steps["scale"] if steps["dequantise"] else x
    x = x.transpose(0, 3, 1, 2) if port["layout"] == "NCHW" else x
    return np.ascontiguousarray(x, port["dtype"]).reshape(port["shape"])


def run(runtime, file, name, x, outputs):
    if runtime == "onnxruntime":
        import onnxruntime

        return onnxruntime.InferenceSession(file).run(outputs, {name: x})
    if runtime == "mnn":
        import MNN

        kind = getattr(MNN.expr.dtype, {"float32": "float"}.get(x.dtype.name, x.dtype.name))
        module = MNN.nn.load_module_from_file(file, [name], outputs)
        given = module.forward([MNN.expr.const(x, x.shape, MNN.expr.NHWC, kind)])
        return [
            np.array((MNN.expr.convert(y, MNN.expr.NHWC) if y.data_format == MNN.expr.NC4HW4 else y).read())
            for y in given
        ]
    if runtime == "tvm":
        import tvm

        given = tvm.relax.VirtualMachine(tvm.runtime.load_module(file), tvm.cpu())["main"](tvm.runtime.tensor(x))
        return [y.numpy() for y in ([given] if len(outputs) == 1 else given)]
    if runtime == "openvino":
        import openvino

        return openvino.Core().compile_model(file, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})([x]).to_tuple()
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=file)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]


def main(file, photo):
    record = json.loads(Path(f"{file}.json").read_text())
    assert hashlib.sha256(Path(file).read_bytes()).hexdigest() == record["file"]["sha256"]
    (port,), ports, found = record["inputs"], record["outputs"], {}
    names = [each["name"] for each in ports]
    given = run(record["runtime"]["name"], str(Path(file).resolve()), port["name"], fed(port, photo), names)
    for each, y in zip(ports, given, strict=True):
        assert (y.dtype.name, [*y.shape]) == (each["dtype"], each["shape"])
        steps = each["quantisation"] or {"scale": 1, "zero_point": 0}
        found[each.get("role", each["name"])] = ((y.astype(float) - steps["zero_point"]) * steps["scale"]).tolist()
    print("\nOUTPUTS", json.dumps(found), "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
