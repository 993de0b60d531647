"""TensorFlow Lite, and LiteRT, its successor with the same interpreter API."""

from __future__ import annotations

import importlib
import os
import platform
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liteconform.adapters.base import (
    Adapter,
    Interface,
    Setting,
    UnavailableSettingError,
    require_float16,
    tensorflow_package,
)

RESOLVERS = {"xnnpack": "AUTO", "optimised": "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "reference": "BUILTIN_REF"}
KERNEL_SETS = tuple(RESOLVERS)


class _InterpreterAdapter(Adapter):
    api: Any
    resizes = True
    shares_process = True
    valid_settings = {"threads": Setting(1), "kernels": Setting("xnnpack", KERNEL_SETS)}  # noqa: RUF012

    def load(self, path: Path, interface: Interface) -> None:
        self.interpreter = self.api.Interpreter(
            model_path=str(path),
            num_threads=self.settings["threads"],
            experimental_op_resolver_type=getattr(self.api.OpResolverType, RESOLVERS[self.settings["kernels"]]),
        )
        self.interpreter.allocate_tensors()

    def run(self, inputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        details = self.interpreter.get_input_details()
        if resized := [(d["index"], x.shape) for d, x in zip(details, inputs) if _is_resized(d, x.shape)]:
            for index, shape in resized:
                self.interpreter.resize_tensor_input(index, shape)
            self.interpreter.allocate_tensors()
        for detail, value in zip(details, inputs):
            self.interpreter.set_tensor(detail["index"], value)
        self.interpreter.invoke()
        return [*map(self._read, self.interpreter.get_output_details())]

    def _read(self, detail: dict[str, Any]) -> Any:
        """The binding raises on a tensor that has no elements, since that has no memory either."""
        is_empty = 0 in detail["shape"]
        return np.empty(detail["shape"], detail["dtype"]) if is_empty else self.interpreter.get_tensor(detail["index"])


def _is_resized(detail: dict[str, Any], shape: tuple[int, ...]) -> bool:
    return -1 in detail.get("shape_signature", ()) and tuple(detail["shape"]) != shape


class TfliteAdapter(_InterpreterAdapter):
    """TensorFlow's `tf.lite.Interpreter`."""

    name = "tflite"
    packages = (tensorflow_package(),)
    arm_packages = ("tensorflow",)
    modules = ("tensorflow",)

    @classmethod
    def start(cls) -> dict[str, str]:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
        import tensorflow as tf

        warnings.filterwarnings("ignore", message=r"(?s).*tf\.lite\.Interpreter is deprecated")
        cls.api = importlib.import_module(tf.lite.Interpreter.__module__)
        return {"tensorflow": tf.__version__}


class LitertAdapter(_InterpreterAdapter):
    """TFLite's successor: the same interpreter or, with an accelerator, `CompiledModel`."""

    name = "litert"
    packages = ("ai-edge-litert",)
    arm_packages = packages
    modules = ("ai_edge_litert",)
    valid_settings = {  # noqa: RUF012
        **_InterpreterAdapter.valid_settings,
        # With an accelerator, the adapter is the one for the CompiledModel API.
        "accelerator": Setting("none", ("none", "cpu", "gpu")),
        "precision": Setting("single", ("single", "half")),
    }

    @classmethod
    def start(cls) -> dict[str, str]:
        import ai_edge_litert.interpreter

        cls.api = ai_edge_litert.interpreter
        return {"ai-edge-litert": ai_edge_litert.__version__}

    @classmethod
    def implied_settings(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """A GPU computes in half precision as it comes, and only CompiledModel can ask XNNPACK to."""
        if given.get("accelerator") == "gpu":
            return {"precision": "half"}
        return {"accelerator": "cpu"} if given.get("precision") == "half" else {}

    @classmethod
    def in_half_precision(cls, settings: Mapping[str, Any]) -> bool:
        return bool(settings.get("precision") == "half")

    def check_settings(self) -> None:
        if self.in_half_precision(self.settings) and self.settings["accelerator"] != "gpu":
            if (self.settings["accelerator"], self.settings["kernels"]) != ("cpu", "xnnpack"):
                raise UnavailableSettingError("precision=half needs kernels=xnnpack and accelerator=cpu, or the GPU")
            if platform.machine() == "aarch64":
                require_float16()
