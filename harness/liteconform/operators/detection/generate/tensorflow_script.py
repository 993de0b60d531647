"""Run as a script by a Python that has TensorFlow: exports the network described in a folder, as model.tflite there."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np


def _attribute(key: str, value: object) -> str:
    kind = {bool: "b", int: "i", float: "f", str: "s"}[type(value)]
    return f"attr {{ key: {json.dumps(key)} value {{ {kind}: {json.dumps(value)} }} }}"


def export(folder: Path) -> None:
    import tensorflow as tf

    plan, arrays = json.loads((folder / "plan.json").read_text()), dict(np.load(folder / "arrays.npz"))
    attributes = " ".join(_attribute(key, value) for key, value in plan["options"].items())

    def placeholder(boxes: Any, scores: Any, anchors: Any) -> Any:
        return tuple(tf.constant(0.0) for _ in range(4))

    # The converter replaces a function that is marked like this with the operator, whatever its body.
    postprocess = tf.function(placeholder, experimental_implements=f'name: "TFLite_Detection_PostProcess" {attributes}')

    def detector(image: Any) -> Any:
        values = {"image": image}
        for name, source, stride, depthwise, relu6 in plan["layers"]:
            weights, strides = arrays[f"{name}/weights"].transpose(1, 2, 3, 0), [1, stride, stride, 1]
            convolve = tf.nn.depthwise_conv2d if depthwise else tf.nn.conv2d
            value = tf.nn.bias_add(convolve(values[source], weights, strides, "SAME"), arrays[f"{name}/bias"])
            values[name] = tf.nn.relu6(value) if relu6 else value
        boxes, logits = (
            tf.concat([tf.reshape(values[name], [plan["shape"][0], -1, columns]) for name in names], axis=1)
            for names, columns in plan["heads"]
        )
        # Listed backwards, as TensorFlow's Object Detection API does.
        return postprocess(boxes, tf.sigmoid(logits), tf.constant(arrays["anchors"]))[::-1]

    module = tf.Module()
    module.detect = tf.function(detector, input_signature=[tf.TensorSpec(plan["shape"], tf.float32, "image")])
    tf.saved_model.save(module, str(folder / "saved"), signatures=module.detect.get_concrete_function())
    converter = tf.lite.TFLiteConverter.from_saved_model(str(folder / "saved"))
    converter.allow_custom_ops = True
    (folder / "model.tflite").write_bytes(converter.convert())


if __name__ == "__main__":
    export(Path(sys.argv[1]))
