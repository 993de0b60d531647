"""Intel's OpenVINO, on the CPU."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from liteconform.adapters.base import Adapter, Interface, Setting, UnavailableSettingError

PRECISIONS = {"single": "f32", "half": "f16"}


class OpenvinoAdapter(Adapter):
    name = "openvino"
    packages = ("openvino",)
    modules = ("openvino",)
    resizes = True
    arm_packages = packages
    prefers_half = True
    valid_settings = {"threads": Setting(1), "precision": Setting("single", tuple(PRECISIONS))}  # noqa: RUF012

    @classmethod
    def start(cls) -> dict[str, str]:
        # Importing openvino imports its converter, which sends an event. Reading .tflite needs neither.
        for module in ("openvino.tools.ovc", "openvino.tools.mo", "openvino_telemetry"):
            sys.modules[module] = None  # type: ignore[assignment]
        import openvino

        return {"openvino": openvino.get_version().partition("-")[0]}

    @classmethod
    def in_half_precision(cls, settings: Mapping[str, Any]) -> bool:
        return bool(settings["precision"] == "half")

    def check_settings(self) -> None:
        import openvino

        is_half = self.in_half_precision(self.settings)
        # It would fall back to float32, and be judged too mildly.
        if is_half and "FP16" not in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            raise UnavailableSettingError("precision=half needs a processor with float16, such as cpu=cortex-a76")

    def load(self, path: Path, interface: Interface) -> None:
        import openvino

        core = openvino.Core()
        # Left to itself, it takes bfloat16 on the x86 processors that have that.
        config = {
            "INFERENCE_PRECISION_HINT": PRECISIONS[self.settings["precision"]],
            "INFERENCE_NUM_THREADS": self.settings["threads"],
        }
        self.model = core.compile_model(core.read_model(str(path)), "CPU", config)

    def run(self, inputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        return list(self.model(list(inputs)).to_tuple())
