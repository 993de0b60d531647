"""ONNX Runtime, on what tf2onnx makes of the model."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liteconform.adapters.base import Interface, Setting, require_choice, tensorflow_package
from liteconform.adapters.converting import Contents, Converting, Port

LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}


class OnnxruntimeAdapter(Converting):
    name = "onnxruntime"
    packs = True
    suffix = ".onnx"
    packages = ("onnxruntime", "tf2onnx", tensorflow_package())
    arm_packages = ("onnxruntime", "onnx")
    modules = ("onnxruntime", "tf2onnx", "tensorflow")
    converter = "tf2onnx"
    fuses_int8 = True
    resizes = True
    shares_process = True
    valid_settings = {  # noqa: RUF012
        "threads": Setting(1),
        "opset": Setting(17),
        "optimisation": Setting("all", tuple(LEVELS)),
        "provider": Setting("CPUExecutionProvider"),
    }

    @classmethod
    def start(cls) -> dict[str, str]:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import, by tf2onnx's import too
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
        import onnx
        import onnxruntime
        import tensorflow
        import tf2onnx.convert

        warnings.filterwarnings("ignore", message=r"(?s).*tf\.lite\.Interpreter is deprecated")
        return {module.__name__: module.__version__ for module in (onnxruntime, tf2onnx, onnx, tensorflow)}

    def check_settings(self) -> None:
        import onnxruntime
        from tf2onnx.constants import OPSET_TO_IR_VERSION

        require_choice("opset", self.settings["opset"], list(OPSET_TO_IR_VERSION))
        require_choice("provider", self.settings["provider"], onnxruntime.get_available_providers())

    def convert(self, model: Path) -> Path:
        import tf2onnx

        converted = model.with_suffix(self.suffix)
        tf2onnx.convert.from_tflite(str(model), opset=self.settings["opset"], output_path=str(converted))
        return converted

    def contents(self, path: Path) -> Contents:
        import onnx

        model = onnx.load(str(path), load_external_data=False)
        graph = model.graph
        constants = {tensor.name for tensor in graph.initializer}
        inputs = [_port(value) for value in graph.input if value.name not in constants]
        outputs = [value.name for value in graph.output]
        apart = (entry.value for t in _tensors(model) for entry in t.external_data if entry.key == "location")
        inner = [name for name in _inner(graph.node, {port.name for port in inputs}) if name not in outputs]
        return Contents(inputs, outputs, inner, next(apart, ""))

    def expose(self, path: Path, interface: Interface) -> Path:
        import onnx

        model, exposed = onnx.load(str(path)), path.with_name("exposed.onnx")
        listed = {value.name for value in model.graph.output}
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in interface.outputs if name not in listed)
        inner = set(interface.inputs) - {value.name for value in model.graph.input}
        for node in model.graph.node:
            node.output[:] = [f"{name}/replaced" if name in inner else name for name in node.output]
        for name, info in zip(interface.inputs, interface.input_info):
            if name in inner:
                kind = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(info.dtype))
                model.graph.input.append(onnx.helper.make_tensor_value_info(name, kind, info.shape))
        onnx.save(model, str(exposed))
        return exposed

    def optimise(self, path: Path) -> Path:
        optimised = path.with_name("optimised.onnx")
        self._session(path, str(optimised))
        return optimised

    def load(self, path: Path, interface: Interface) -> None:
        self.session, self.interface = self._session(path), interface

    def _session(self, path: Path, save_as: str = "") -> Any:
        import onnxruntime as ort

        options = ort.SessionOptions()
        options.intra_op_num_threads = self.settings["threads"]
        options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, LEVELS[self.settings["optimisation"]])
        options.optimized_model_filepath = save_as
        session = ort.InferenceSession(str(path), options, providers=[self.settings["provider"]])
        require_choice("provider", self.settings["provider"], session.get_providers())  # or it fell back
        session.disable_fallback()
        return session

    def run(self, inputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        return list(self.session.run(list(self.interface.outputs), dict(zip(self.interface.inputs, inputs))))


def _tensors(message: Any) -> Iterator[Any]:
    """Yield every tensor in a part of a model: initialisers, and those in attributes, subgraphs and functions."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _tensors(part)


def _port(value: Any) -> Port:
    from onnx.helper import tensor_dtype_to_np_dtype

    kind = value.type.tensor_type
    shape = [size.dim_value or -1 for size in kind.shape.dim] if kind.HasField("shape") else None
    return Port(value.name, tensor_dtype_to_np_dtype(kind.elem_type).name, shape)


def _inner(nodes: Sequence[Any], inputs: set[str]) -> list[str]:
    """Not the floats between a DequantizeLinear and a QuantizeLinear, which are fused into integer kernels."""
    variable, dequantised, to_be_quantised = set(inputs), set[str](), set[str]()
    for node in nodes:
        if variable.intersection(node.input):
            variable.update(node.output)
        if node.op_type == "DequantizeLinear" or (
            node.op_type != "QuantizeLinear" and dequantised.intersection(node.input)
        ):
            dequantised.update(variable.intersection(node.output))
    for node in reversed(nodes):
        if node.op_type == "QuantizeLinear" or (
            node.op_type != "DequantizeLinear" and to_be_quantised.intersection(node.output)
        ):
            to_be_quantised.update(node.input)
    made = (name for node in nodes if "Sequence" not in node.op_type for name in node.output)
    return [
        name for name in made if name and name in variable and not (name in dequantised and name in to_be_quantised)
    ]
