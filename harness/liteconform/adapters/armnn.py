"""Arm NN, through its TfLite parser."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liteconform.adapters.base import Adapter, Interface, Setting, require_choice

_RELEASES = {"22.0.0": "20.08"}
"""pyarmnn knows only its API's version, and people know Arm NN by its releases' dates."""


class ArmnnAdapter(Adapter):
    name = "armnn"
    modules = ("pyarmnn",)
    install_command = "apt-get install python3-pyarmnn libarmnn-cpuref-backend22"
    remarks = {"20.08": "Debian 12's build, from 2020. Later releases may behave differently."}  # noqa: RUF012
    valid_settings = {"backend": Setting("CpuRef"), "precision": Setting("single", ("single", "half"))}  # noqa: RUF012
    arm_packages = ("python3-pyarmnn", "libarmnn-cpuacc-backend22", "libarmnn-cpuref-backend22")
    shares_process = True

    @classmethod
    def start(cls) -> dict[str, str]:
        import pyarmnn

        version = pyarmnn.GetVersion()
        return {"Arm NN": _RELEASES.get(version, version), "pyarmnn": pyarmnn.__version__}

    @classmethod
    def implied_settings(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
        return {"backend": "CpuAcc"} if "cpu" in given else {}

    @classmethod
    def in_half_precision(cls, settings: Mapping[str, Any]) -> bool:
        return bool(settings.get("precision") == "half")

    def check_settings(self) -> None:
        import pyarmnn as ann

        self.runtime = ann.IRuntime(ann.CreationOptions())
        backends = sorted(map(str, self.runtime.GetDeviceSpec().GetSupportedBackends()))
        require_choice("backend", self.settings["backend"], backends)

    def load(self, path: Path, interface: Interface) -> None:
        import pyarmnn as ann

        self.parser = ann.ITfLiteParser()
        network = self.parser.CreateNetworkFromBinaryFile(str(path))
        self.inputs = [self.parser.GetNetworkInputBindingInfo(0, name) for name in interface.inputs]
        self.outputs = [self.parser.GetNetworkOutputBindingInfo(0, name) for name in interface.outputs]
        # As in Arm NN's own examples, the reference backend takes the operators that a faster one lacks.
        backends = [*map(ann.BackendId, dict.fromkeys([self.settings["backend"], "CpuRef"]))]
        options = ann.OptimizerOptions(self.in_half_precision(self.settings), False)
        optimised, _ = ann.Optimize(network, backends, self.runtime.GetDeviceSpec(), options)
        self.network, _ = self.runtime.LoadNetwork(optimised)

    def run(self, inputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        import pyarmnn as ann

        outputs = ann.make_output_tensors(self.outputs)
        self.runtime.EnqueueWorkload(self.network, ann.make_input_tensors(self.inputs, inputs), outputs)
        return [np.array(array) for array in ann.workload_tensors_to_ndarray(outputs)]
