"""Intel's OpenVINO, on the CPU."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from liteconform.adapters.base import Adapter, Interface, Setting


class OpenvinoAdapter(Adapter):
    name = "openvino"
    packages = ("openvino",)
    modules = ("openvino",)
    valid_settings = {"threads": Setting(1)}  # noqa: RUF012

    @classmethod
    def start(cls) -> dict[str, str]:
        # Importing openvino imports its converter, which sends an event. Reading .tflite needs neither.
        for module in ("openvino.tools.ovc", "openvino.tools.mo", "openvino_telemetry"):
            sys.modules[module] = None  # type: ignore[assignment]
        import openvino

        return {"openvino": openvino.get_version().partition("-")[0]}

    def load(self, path: Path, interface: Interface) -> None:
        import openvino

        core = openvino.Core()
        # Left to itself, it takes bfloat16 on processors that have that.
        config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": self.settings["threads"]}
        self.model = core.compile_model(core.read_model(str(path)), "CPU", config)

    def run(self, inputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        return list(self.model(list(inputs)).to_tuple())
