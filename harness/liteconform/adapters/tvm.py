"""Apache TVM, through the Relax front end and virtual machine."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from numpy.typing import NDArray

from liteconform.adapters.base import Adapter, Interface, Setting, UnavailableSettingError, llvm_name

_LINKERS = ("g++", "gcc", "clang++", "clang", "c++", "cc")  # those that TVM looks for


def target_for(settings: Mapping[str, Any]) -> Any:
    cpu = llvm_name(settings)
    return {"kind": "llvm", "mtriple": "aarch64-linux-gnu", "mcpu": cpu} if cpu else settings["target"]


class TvmAdapter(Adapter):
    name = "tvm"
    packs = True
    suffix = ".so"
    packages = ("apache-tvm", "tflite")
    arm_packages = ("apache-tvm",)
    modules: ClassVar[tuple[str, ...]] = ("tvm", "tflite")
    valid_settings = {"threads": Setting(1), "target": Setting("llvm")}  # noqa: RUF012
    executable: Any = None
    resizes = True
    compiles = True
    shares_process = True
    pairs_complex = True

    @classmethod
    def start(cls) -> dict[str, str]:
        import tflite
        import tvm.relax.frontend.tflite

        return {"apache-tvm": tvm.__version__, "tflite": tflite.__version__}

    def check_settings(self) -> None:
        import tvm

        if "cpu" in self.settings and self.settings["target"] != "llvm":
            raise UnavailableSettingError("cpu= chooses the target, so drop target=")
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
        executable = tvm.compile(module, target=tvm.target.Target(target_for(self.settings)))
        linker = self.settings.get("linker")  # which the harness adds, for another processor than this machine's
        if not (linker or (self.caching and any(map(shutil.which, _LINKERS)))):
            self.executable = executable  # TVM runs it from memory. Only saving it takes a linker, and time
            return model
        library = model.with_suffix(self.suffix)
        executable.export_library(str(library), fcompile=linker and partial(_link, linker))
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


class TvmRuntimeAdapter(TvmAdapter):
    """It only runs what was compiled elsewhere, and so starts without the front end."""

    modules = ("tvm",)

    @classmethod
    def start(cls) -> dict[str, str]:
        import tvm.relax

        return {"apache-tvm": tvm.__version__}


def _link(linker: Sequence[str], library: str, objects: Sequence[str]) -> None:
    subprocess.run([linker[0], "-shared", "-o", library, *objects, *linker[1:]], check=True)
