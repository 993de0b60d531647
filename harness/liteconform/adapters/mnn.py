"""Alibaba's MNN, through its converter and its Module API."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liteconform.adapters.base import Interface, Setting, TensorInfo, require_float16
from liteconform.adapters.converting import Contents, Converting, Port

_BACKENDS = ("CPU", "OPENCL", "VULKAN", "OPENGL", "METAL", "CUDA", "TRT", "HIAI")
_TYPES = {"float32": "float", "int32": "int", "uint8": "uint8", "int8": "int8"}
"""All that MNN computes with, and its names for them."""
_HELD_AS = {"int8": "int8", "uint8": "uint8"} | dict.fromkeys(("int16", "int32", "int64", "uint64"), "int32")
"""The type that the converter gives an input. Any other becomes float32."""
_HELD_AS_REALS = ("int8", "int16")
"""When these are quantised, the converted model takes and gives float32, though it still declares an integer input."""
_MOVING = {"Input", "Const", "Pack", "Padding"}
"""Operators that copy a constant's bytes in among their input's, whatever the type."""


class MnnAdapter(Converting):
    name = "mnn"
    suffix = ".mnn"
    packages = ("MNN",)
    arm_packages = packages
    modules = ("MNN", "_tools")
    valid_settings = {  # noqa: RUF012
        "threads": Setting(1),
        "backend": Setting("CPU", _BACKENDS),
        "precision": Setting("single", ("single", "half")),
    }
    shares_process = True
    prints_errors = True
    resizes = True
    widens_float16 = True
    real_outputs = True
    fallback_message = "Can't Find type="

    @classmethod
    def start(cls) -> dict[str, str]:
        # MNN.tools installs a logging SDK and uploads usage. _tools is the same converter without that.
        sys.modules["MNN.tools"] = None  # type: ignore[assignment]
        import _tools  # noqa: F401
        import MNN

        return {"MNN": MNN.version()}

    @classmethod
    def in_half_precision(cls, settings: Mapping[str, Any]) -> bool:
        return bool(settings.get("precision") == "half")

    def check_settings(self) -> None:
        if self.in_half_precision(self.settings) and self.settings["backend"] == "CPU":
            require_float16()

    def convert(self, model: Path) -> Path:
        import _tools

        converted = model.with_suffix(self.suffix)
        _tools.mnnconvert(
            ["mnnconvert", "-f", "TFLITE", "--modelFile", str(model), "--MNNModel", str(converted), "--bizCode", "x"]
        )
        if not converted.exists():
            raise RuntimeError("the converter wrote no model")
        return converted

    def contents(self, path: Path) -> Contents:
        import MNN

        variables = MNN.expr.load_as_list(str(path))
        if not variables:
            raise RuntimeError("it read no model")
        info, reals = MNN.nn.load_module_from_file(str(path), [], []).get_info(), not _takes_steps(path)
        inputs = [
            Port(name, _dtype(each), each.shape, reals and _dtype(each) == "int8")
            for name, each in zip(info["inputNames"], info["inputs"])
        ]
        made = (each.name for each in variables if each.op_type not in ("Input", "Const", "ConvertTensor"))
        return Contents(inputs, info["outputNames"], [name for name in made if name not in info["outputNames"]])

    def load(self, path: Path, interface: Interface) -> None:
        import MNN

        self.module = MNN.nn.load_module_from_file(
            str(path),
            list(interface.inputs),
            list(interface.outputs),
            thread_num=self.settings["threads"],
            backend=getattr(MNN.expr.Backend, self.settings["backend"]),
            **({"precision_mode": MNN.expr.PrecisionMode.Low} if self.in_half_precision(self.settings) else {}),
        )
        self.interface = interface
        self.layouts = [_layout(each) for each in self.module.get_info()["inputs"]]
        self.reals = not (any(i.dtype == "int8" for i in interface.input_info) and _takes_steps(path))

    def run(self, inputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        arrays = [_encode(*pair) for pair in zip_longest(inputs, self.interface.input_info if self.reals else ())]
        outputs = self.module.forward([*map(_to_variable, arrays, self.layouts)])
        if not outputs:
            raise RuntimeError("forward() returned no outputs")
        return [_decode(*pair) for pair in zip_longest(map(_to_array, outputs), self.interface.output_info)]


def _takes_steps(path: Path) -> bool:
    """Whether int8 inputs are to stay in steps.

    So it is where the model only sets them beside an int8 constant, which stays so; and where it dequantises them
    itself, as those from older converters do.
    """
    from MNN import expr

    variables = expr.load_as_list(str(path))
    read = (source for each in variables if each.op_type == "Dequantize" for source in each.inputs)
    if any(source.op_type == "Input" and source.dtype == expr.dtype.int8 for source in read):
        return True
    return all(each.op_type in _MOVING for each in variables) and any(
        each.op_type == "Const" and each.dtype == expr.dtype.int8 for each in variables
    )


def _encode(array: NDArray[Any], info: TensorInfo | None) -> NDArray[Any]:
    if info and (info.scale or info.per_channel) and info.dtype in _HELD_AS_REALS:
        scale, zero_point = info.per_channel or (info.scale, info.zero_point)
        return np.asarray((array.astype("float32") - zero_point) * scale, "float32", order="C")
    return array.astype(_HELD_AS.get(array.dtype.name, "float32"), order="C")


def _decode(array: NDArray[Any], info: TensorInfo | None) -> NDArray[Any]:
    """The array of the declared type that MNN's stands for. If there is none, MNN's own: nothing is rounded."""
    if info is None or info.dtype not in np.sctypeDict:
        return array
    with np.errstate(all="ignore"):
        if info.scale and info.dtype in _HELD_AS_REALS and array.dtype == "float32":
            steps = array / info.scale + info.zero_point
            stored = np.asarray(np.rint(steps), info.dtype)
            return stored if np.allclose(stored, steps, rtol=1e-6, atol=1e-4) else array  # float32's own error
        stored = array.astype(info.dtype)
    held = array.dtype == _HELD_AS.get(info.dtype, "float32") or (info.dtype, array.dtype.name) == ("bool", "int32")
    return stored if held and np.array_equal(stored, array, equal_nan=True) else array


def _layout(variable: Any) -> Any:
    """A model from a .tflite takes NHWC, and one that came by way of ONNX, NCHW."""
    from MNN import expr

    return expr.NCHW if variable.data_format == expr.NCHW else expr.NHWC


def _dtype(variable: Any) -> str:
    from MNN import expr

    return next((ours for ours, theirs in _TYPES.items() if variable.dtype == getattr(expr.dtype, theirs)), "float32")


def _to_variable(array: NDArray[Any], layout: Any) -> Any:
    from MNN import expr

    # const() turns down an int8 array, but copies any type from an address.
    return expr.const(array.ctypes.data, array.shape, layout, getattr(expr.dtype, _TYPES[array.dtype.name]))


def _to_array(variable: Any) -> NDArray[Any]:
    from MNN import expr

    if variable.data_format == expr.NC4HW4:  # MNN's internal channel packing, which callers are expected to undo
        variable = expr.convert(variable, expr.NHWC)
    if 0 in (variable.shape or ()):  # read() raises when there is nothing to read
        return np.empty(variable.shape, _dtype(variable))
    return np.array(variable.read())
