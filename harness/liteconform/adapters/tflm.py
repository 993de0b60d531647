"""TensorFlow Lite for Microcontrollers, built for the host."""

from __future__ import annotations

import importlib.metadata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from liteconform.adapters.base import Adapter, Interface, Setting


class TflmAdapter(Adapter):
    name = "tflm"
    packages = ("tflite-micro",)
    modules = ("tflite_micro",)
    valid_settings = {"arena_mib": Setting(256)}  # noqa: RUF012
    prints_errors = True
    shares_process = True

    @classmethod
    def start(cls) -> dict[str, str]:
        import tflite_micro.python.tflite_micro.runtime  # noqa: F401

        return {"tflite-micro": importlib.metadata.version("tflite-micro")}

    def load(self, path: Path, interface: Interface) -> None:
        from tflite_micro.python.tflite_micro.runtime import Interpreter

        most = self.settings["arena_mib"]
        try:  # most models fit a small arena, which is much quicker to set up
            self.interpreter = Interpreter.from_file(str(path), arena_size=min(most, 8) << 20)
        except RuntimeError:
            self.interpreter = Interpreter.from_file(str(path), arena_size=most << 20)
        self.outputs = len(interface.outputs)

    def run(self, inputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        for index, array in enumerate(inputs):
            self.interpreter.set_input(array, index)
        self.interpreter.invoke()
        return [self.interpreter.get_output(index) for index in range(self.outputs)]
