"""Alibaba's MNN, through its converter and its Module API."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liteconform.adapters.base import Adapter, Interface, Setting

_TYPES = {"float32": "float", "float64": "double", "int32": "int", "int64": "int64", "uint8": "uint8", "int8": "int8"}


class MnnAdapter(Adapter):
    name = "mnn"
    packages = ("MNN",)
    modules = ("MNN", "_tools")
    valid_settings = {"threads": Setting(1), "backend": Setting("CPU")}  # noqa: RUF012
    prints_errors = True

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
        from MNN import expr

        # const() turns down an int8 array, but copies any type from an address.
        outputs = self.module.forward(
            [expr.const(x.ctypes.data, x.shape, expr.NHWC, getattr(expr.dtype, _TYPES[x.dtype.name])) for x in inputs]
        )
        if not outputs:
            raise RuntimeError("forward() returned no outputs")
        # NC4HW4 is MNN's internal channel packing, which its API expects the caller to undo.
        outputs = [expr.convert(var, expr.NHWC) if var.data_format == expr.NC4HW4 else var for var in outputs]
        return [np.array(var.read()) for var in outputs]
