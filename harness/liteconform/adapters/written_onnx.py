"""ONNX Runtime as `convert` uses it, on files that liteconform writes itself."""

from __future__ import annotations

import os

from liteconform.adapters.base import require_choice
from liteconform.adapters.onnxruntime import OnnxruntimeAdapter


class WrittenOnnxAdapter(OnnxruntimeAdapter):
    """It converts nothing, and so starts without TensorFlow."""

    modules = ("onnxruntime", "onnx")  # type: ignore[assignment]
    converter = ""

    @classmethod
    def start(cls) -> dict[str, str]:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
        import onnx
        import onnxruntime

        return {module.__name__: module.__version__ for module in (onnxruntime, onnx)}

    def check_settings(self) -> None:
        import onnxruntime

        require_choice("provider", self.settings["provider"], onnxruntime.get_available_providers())
