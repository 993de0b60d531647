"""LiteRT's CompiledModel API, on the CPU or through its GPU accelerator."""

from __future__ import annotations

import contextlib
import math
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liteconform.adapters.base import Interface, UnavailableSettingError
from liteconform.adapters.tflite import LitertAdapter

KERNEL_MODES = {"xnnpack": "XNNPACK", "optimised": "BUILTIN", "reference": "REFERENCE"}
XNNPACK_FLOAT16 = 0b111
"""The delegate's flags: its two defaults, for int8 and uint8 operators, and TFLITE_XNNPACK_DELEGATE_FLAG_FORCE_FP16."""
_BUFFER_TYPES = ("float32", "float16", "int64", "int32", "int8", "uint8", "bool")
"""The types that the Python binding writes and reads. The runtime has others too, which go as bytes."""
_NO_GPU = (
    "accelerator=gpu found no GPU. On Linux it needs Vulkan's loader (Debian's libvulkan1) and a driver. With no GPU, "
    "install conda-forge's mesa-lavapipe, and set VK_ICD_FILENAMES to its share/vulkan/icd.d/lvp_icd.*.json"
)


class CompiledModelAdapter(LitertAdapter):
    """It has workers of its own, since this API takes a second longer to import."""

    printed = ""
    """While it compiled: the only place where it names the GPU, and the operators that the GPU didn't take."""

    @classmethod
    def start(cls) -> dict[str, str]:
        import ai_edge_litert.compiled_model
        import ai_edge_litert.options

        return {"ai-edge-litert": ai_edge_litert.__version__}

    @classmethod
    def fallback_settings(cls, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        return {"accelerator": "cpu", "precision": "single"} if settings["accelerator"] == "gpu" else {}

    @classmethod
    def needs_system(cls, settings: Mapping[str, Any]) -> bool:
        return bool(settings["accelerator"] == "gpu")

    def load(self, path: Path, interface: Interface) -> None:
        on_gpu = self.settings["accelerator"] == "gpu"
        self._compile(path, "CPU", *["GPU"] if on_gpu else [])
        if on_gpu and not re.search("Initializing .*API from graph", self.printed):
            self._compile(path, "GPU")  # all of it may have fallen back, and then LiteRT refuses this
        self.declared = [info.dtype for info in interface.output_info]
        self.shapes = [tuple(info.shape or ()) for info in interface.input_info]
        self._make_buffers()

    def _make_buffers(self) -> None:
        self.inputs, self.outputs = self.compiled.create_input_buffers(0), self.compiled.create_output_buffers(0)

    def _compile(self, path: Path, *accelerators: str) -> None:
        from ai_edge_litert import options as api
        from ai_edge_litert.compiled_model import CompiledModel

        mode = getattr(api.CpuKernelMode, KERNEL_MODES[self.settings["kernels"]])
        is_forced = self.in_half_precision(self.settings) and self.settings["accelerator"] == "cpu"
        options = api.Options(
            api.HardwareAccelerator(sum(getattr(api.HardwareAccelerator, name) for name in accelerators)),
            api.CpuOptions(self.settings["threads"], mode, xnnpack_flags=XNNPACK_FLOAT16 if is_forced else None),
            api.GpuOptions(enforce_f32=self.settings["precision"] == "single"),
        )
        try:
            with self._keeping_stderr():
                self.compiled = CompiledModel.from_file(str(path), options=options)
        except RuntimeError as error:
            if "Failed to initialize WebGPU environment" in self.printed:
                raise UnavailableSettingError(_NO_GPU) from error
            # It raises little but places in its source, and prints the reason.
            raise RuntimeError("\n".join([*self._complaints(), str(error)])) from error
        if "GPU" in accelerators and not re.search("GPU accelerator.* registered", self.printed):
            raise UnavailableSettingError("this build of LiteRT has no GPU accelerator")

    @contextlib.contextmanager
    def _keeping_stderr(self) -> Iterator[None]:
        usual = os.dup(2)
        with tempfile.TemporaryFile() as kept:
            os.dup2(kept.fileno(), 2)
            try:
                yield
            finally:
                os.dup2(usual, 2)
                os.close(usual)
                kept.seek(0)
                self.printed = kept.read().decode(errors="replace")

    def _complaints(self) -> list[str]:
        errors = re.findall(r"(?m)^(?:ERROR: |E0000 [^]]*\] )(?:\[\S+\] )?(?!Following operations)(.+)", self.printed)
        return [*self._left_to_the_cpu(), *dict.fromkeys(errors)]

    def _left_to_the_cpu(self) -> list[str]:
        found = re.search(r"(?s)not supported by GPU delegate:\n(.*?will run on the CPU\.)", self.printed)
        return found[1].splitlines() if found else []

    def run(self, inputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        if resized := [index for index, shape in enumerate(self.shapes) if inputs[index].shape != shape]:
            for index in resized:
                self.compiled.resize_input_tensor(index, inputs[index].shape)
            self.shapes = [array.shape for array in inputs]
            self._make_buffers()
        for buffer, array in zip(self.inputs, inputs):
            buffer.write(array if array.dtype.name in _BUFFER_TYPES else array.ravel().view(np.uint8))
        self.compiled.run_by_index(0, self.inputs, self.outputs)
        return [*map(_read, self.outputs, self.declared)]

    def notes_on_run(self) -> Sequence[str]:
        *reasons, count = self._left_to_the_cpu() or [""]
        return [f"{count} Fell back: {'; '.join(reasons)}"] if count else []

    def device_in_use(self) -> str:
        found = re.search("Selected adapter: (.*)", self.printed)
        return found[1] if found else ""


def _read(buffer: Any, declared: str) -> Any:
    details = buffer.get_tensor_details()
    dtype = np.dtype(declared if details["dtype"] == "unknown" else details["dtype"])
    unit = dtype if dtype.name in _BUFFER_TYPES else np.dtype(np.uint8)
    count = math.prod(details["shape"]) * dtype.itemsize // unit.itemsize
    return buffer.read(count, unit).view(dtype).reshape(details["shape"])
