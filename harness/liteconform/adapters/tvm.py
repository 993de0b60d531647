"""Apache TVM, through the Relax front end and virtual machine."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from liteconform.adapters.base import Adapter, Interface, Setting, UnavailableSettingError

_LINKERS = ("g++", "gcc", "clang++", "clang", "c++", "cc")  # those that TVM looks for


class TvmAdapter(Adapter):
    name = "tvm"
    suffix = ".so"
    packages = ("apache-tvm", "tflite")
    modules = ("tvm", "tflite")
    valid_settings = {"threads": Setting(1), "target": Setting("llvm")}  # noqa: RUF012
    executable: Any = None
    resizes = True
    pairs_complex = True

    @classmethod
    def start(cls) -> dict[str, str]:
        import tflite
        import tvm.relax.frontend.tflite

        return {"apache-tvm": tvm.__version__, "tflite": tflite.__version__}

    def check_settings(self) -> None:
        import tvm

        try:
            self.device = tvm.device(tvm.target.Target(self.settings["target"]).get_target_device_type())
        except ValueError as error:
            raise UnavailableSettingError(
                f"{error}. The kinds are {', '.join(tvm.target.Target.list_kinds())}"
            ) from error
        if not self.device.exist:
            raise UnavailableSettingError(f"this machine has no device for target={self.settings['target']}")

    def convert(self, model: Path) -> Path:
        import tflite
        import tvm
        from tvm.relax.frontend.tflite import from_tflite

        module = from_tflite(tflite.Model.GetRootAsModel(model.read_bytes(), 0))
        executable = tvm.compile(module, target=self.settings["target"])
        if not (self.caching and any(map(shutil.which, _LINKERS))):
            self.executable = executable  # TVM runs it from memory. Only saving it takes a linker, and time
            return model
        library = model.with_suffix(self.suffix)
        executable.export_library(str(library))
        return library

    def load(self, path: Path, interface: Interface) -> None:
        import tvm

        os.environ["TVM_NUM_THREADS"] = str(self.settings["threads"])  # read when the thread pool first starts
        executable = self.executable or tvm.runtime.load_module(str(path.resolve()))
        self.main = tvm.relax.VirtualMachine(executable, self.device)["main"]

    def run(self, inputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        import tvm

        result = self.main(*(tvm.runtime.tensor(array, self.device) for array in inputs))
        return [tensor.numpy() for tensor in ([result] if hasattr(result, "numpy") else result)]
