"""Intel's OpenVINO, on the CPU."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from liteconform.adapters.base import Adapter, Interface, Setting, UnavailableSettingError

PRECISIONS = {"single": "f32", "half": "f16", "bfloat16": "bf16"}
_NEEDS = {"half": "float16, such as cpu=cortex-a76", "bfloat16": "bfloat16, which is an x86-64 with AVX-512"}


class OpenvinoAdapter(Adapter):
    name = "openvino"
    packs = True
    packages = ("openvino",)
    modules = ("openvino",)
    resizes = True
    arm_packages = packages
    chooses_precision = True
    shares_process = True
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
        return bool(settings.get("precision") == "half")

    def own_precision(self) -> str:
        import openvino

        return _precision_of(openvino.Core().get_property("CPU", "INFERENCE_PRECISION_HINT"))

    def check_settings(self) -> None:
        import openvino

        self.core, wanted = openvino.Core(), self.settings["precision"]
        if wanted != "single":  # it would fall back to float32, and be judged too mildly
            self.core.set_property("CPU", {"INFERENCE_PRECISION_HINT": PRECISIONS[wanted]})
            if _precision_of(self.core.get_property("CPU", "INFERENCE_PRECISION_HINT")) != wanted:
                raise UnavailableSettingError(f"precision={wanted} needs a processor with {_NEEDS[wanted]}")

    def load(self, path: Path, interface: Interface) -> None:
        config = {
            "INFERENCE_PRECISION_HINT": PRECISIONS[self.settings["precision"]],
            "INFERENCE_NUM_THREADS": self.settings["threads"],
        }
        self.model = self.core.compile_model(self.core.read_model(str(path)), "CPU", config)

    def run(self, inputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        return list(self.model(list(inputs)).to_tuple())


def _precision_of(hint: Any) -> str:
    return next((ours for ours, theirs in PRECISIONS.items() if hint.get_type_name() == theirs), "single")
