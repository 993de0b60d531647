"""tflite-runtime, the interpreter without TensorFlow that many boards still carry."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from liteconform.adapters import Adapter, Interface, Setting


class StandaloneAdapter(Adapter):
    name = "standalone"
    packages = ("tflite-runtime", "numpy<2")
    modules = ("tflite_runtime",)
    valid_settings = {"threads": Setting(1)}

    @classmethod
    def start(cls) -> dict[str, str]:
        import tflite_runtime.interpreter

        return {"tflite-runtime": tflite_runtime.__version__}

    def load(self, path: Path, interface: Interface) -> None:
        from tflite_runtime.interpreter import Interpreter

        self.interpreter = Interpreter(str(path), num_threads=self.settings["threads"])
        self.interpreter.allocate_tensors()

    def run(self, inputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        for detail, value in zip(self.interpreter.get_input_details(), inputs):
            self.interpreter.set_tensor(detail["index"], value)
        self.interpreter.invoke()
        return [self.interpreter.get_tensor(detail["index"]) for detail in self.interpreter.get_output_details()]
