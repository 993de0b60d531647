"""IREE, on what Arm's TOSA converter makes of the model."""

from __future__ import annotations

import importlib.metadata
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liteconform.adapters.base import Adapter, Interface, llvm_name


def flags_for(settings: Mapping[str, Any]) -> list[str]:
    target = ["--iree-llvmcpu-target-cpu=host"]
    if cpu := llvm_name(settings):
        target = ["--iree-llvmcpu-target-triple=aarch64-unknown-linux-gnu", f"--iree-llvmcpu-target-cpu={cpu}"]
    return [*target, "--iree-input-demote-f64-to-f32=false", "--mlir-disable-threading"]


class IreeAdapter(Adapter):
    name = "iree"
    packs = True
    packages = ("iree-base-compiler", "iree-base-runtime", "tosa-converter-for-tflite")
    arm_packages = ("iree-base-runtime",)
    modules = ("iree.compiler", "iree.runtime", "tosa_converter_for_tflite")
    converter = "tosa-converter-for-tflite"
    suffix = ".vmfb"
    prints_errors = True
    resizes = True
    compiles = True
    shares_process = True
    pairs_complex = True

    @classmethod
    def start(cls) -> dict[str, str]:
        import iree.compiler
        import iree.runtime  # noqa: F401
        import tosa_converter_for_tflite  # noqa: F401

        return {package: importlib.metadata.version(package) for package in cls.packages}

    def convert(self, model: Path) -> Path:
        import iree.compiler
        from tosa_converter_for_tflite import tflite_flatbuffer_to_tosa_mlir

        tosa, compiled = model.with_suffix(".mlirbc"), model.with_suffix(".vmfb")
        tflite_flatbuffer_to_tosa_mlir(str(model), str(tosa))  # as bytecode, since IREE can't parse its text
        flags = flags_for(self.settings)
        try:
            iree.compiler.compile_file(
                str(tosa), input_type="tosa", target_backends=["llvm-cpu"], extra_args=flags, output_file=str(compiled)
            )
        except iree.compiler.CompilerToolError as error:
            diagnostics = str(error).partition("Invoked with:")[0]
            if killed := re.search(r"Error code: -(\d+)", diagnostics):  # the compiler's crash is no refusal
                print(diagnostics, flush=True)
                os.kill(os.getpid(), int(killed[1]))
            raise RuntimeError(diagnostics.rpartition("Diagnostics:")[2].strip()) from error
        return compiled

    def load(self, path: Path, interface: Interface) -> None:
        import iree.runtime

        self.module = iree.runtime.load_vm_flatbuffer(path.read_bytes(), driver="local-sync")
        self.types = [info.dtype for info in interface.output_info]

    def run(self, inputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        given = self.module["main"](*inputs)
        arrays = [np.array(each) for each in (given if isinstance(given, (list, tuple)) else [given])]
        return [_signed_as(array, dtype) for array, dtype in zip(arrays, self.types)] + arrays[len(self.types) :]


class IreeRuntimeAdapter(IreeAdapter):
    """It only runs what was compiled elsewhere, and so starts without the compiler."""

    modules = ("iree.runtime",)  # type: ignore[assignment]

    @classmethod
    def start(cls) -> dict[str, str]:
        import iree.runtime  # noqa: F401

        return {package: importlib.metadata.version(package) for package in cls.arm_packages}


def _signed_as(array: NDArray[Any], dtype: str) -> NDArray[Any]:
    """MLIR's integers have no sign, and IREE's Python API shows them all as signed."""
    return array.view(dtype) if dtype == f"u{array.dtype.name}" else array
