"""Alibaba's MNN, through its converter and its Module API."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liteconform.adapters.base import Adapter, Interface, Setting

_BACKENDS = ("CPU", "OPENCL", "VULKAN", "OPENGL", "METAL", "CUDA", "TRT", "HIAI")
_TYPES = {"float32": "float", "float64": "double", "int32": "int", "int64": "int64", "uint8": "uint8", "int8": "int8"}


class MnnAdapter(Adapter):
    name = "mnn"
    packages = ("MNN",)
    modules = ("MNN", "_tools")
    valid_settings = {"threads": Setting(1), "backend": Setting("CPU", _BACKENDS)}  # noqa: RUF012
    prints_errors = True
    fallback_message = "Can't Find type="

    @classmethod
    def start(cls) -> dict[str, str]:
        # MNN.tools installs a logging SDK and uploads usage. _tools is the same converter without that.
        sys.modules["MNN.tools"] = None  # type: ignore[assignment]
        import _tools  # noqa: F401
        import MNN

        return {"MNN": MNN.version()}

    def convert(self, model: Path) -> Path:
        import _tools

        converted = model.with_suffix(".mnn")
        _tools.mnnconvert(
            ["mnnconvert", "-f", "TFLITE", "--modelFile", str(model), "--MNNModel", str(converted), "--bizCode", "x"]
        )
        if not converted.exists():
            raise RuntimeError("the converter wrote no model")
        return converted

    def load(self, path: Path, interface: Interface) -> None:
        import MNN

        self.module = MNN.nn.load_module_from_file(
            str(path),
            list(interface.inputs),
            list(interface.outputs),
            thread_num=self.settings["threads"],
            backend=getattr(MNN.expr.Backend, self.settings["backend"]),
        )

    def run(self, inputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        outputs = self.module.forward([_to_variable(array) for array in inputs])
        if not outputs:
            raise RuntimeError("forward() returned no outputs")
        return [_to_array(variable) for variable in outputs]


def _to_variable(array: NDArray[Any]) -> Any:
    from MNN import expr

    if array.dtype.name not in _TYPES:
        return expr.const(array, array.shape, expr.NHWC)  # MNN has no name for this type, and says so itself
    # const() turns down an int8 array, but copies any type from an address.
    return expr.const(array.ctypes.data, array.shape, expr.NHWC, getattr(expr.dtype, _TYPES[array.dtype.name]))


def _to_array(variable: Any) -> NDArray[Any]:
    from MNN import expr

    if variable.data_format == expr.NC4HW4:  # MNN's internal channel packing, which callers are expected to undo
        variable = expr.convert(variable, expr.NHWC)
    if 0 in (variable.shape or ()):  # read() raises when there is nothing to read
        (dtype,) = (ours for ours, theirs in _TYPES.items() if variable.dtype == getattr(expr.dtype, theirs))
        return np.empty(variable.shape, dtype)
    return np.array(variable.read())
