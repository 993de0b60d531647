"""ONNX Runtime, on what tf2onnx makes of the model."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from liteconform.adapters.base import Adapter, Interface, Setting, require_choice, tensorflow_package

LEVELS = {
    "none": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}


class OnnxruntimeAdapter(Adapter):
    name = "onnxruntime"
    packages = ("onnxruntime", "tf2onnx", tensorflow_package())
    modules = ("onnxruntime", "tf2onnx", "tensorflow")
    converter = "tf2onnx"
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

        converted = model.with_suffix(".onnx")
        tf2onnx.convert.from_tflite(str(model), opset=self.settings["opset"], output_path=str(converted))
        return converted

    def load(self, path: Path, interface: Interface) -> None:
        import onnxruntime as ort

        options = ort.SessionOptions()
        options.intra_op_num_threads = self.settings["threads"]
        options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, LEVELS[self.settings["optimisation"]])
        self.session = ort.InferenceSession(str(path), options, providers=[self.settings["provider"]])
        require_choice("provider", self.settings["provider"], self.session.get_providers())  # or it fell back
        self.session.disable_fallback()
        self.interface = interface

    def run(self, inputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        return list(self.session.run(list(self.interface.outputs), dict(zip(self.interface.inputs, inputs))))
