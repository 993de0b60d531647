"""Samsung ONE's runtime, onert."""

from __future__ import annotations

import importlib.metadata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from liteconform.adapters.base import Adapter, Interface, Setting, require_choice


class OneAdapter(Adapter):
    name = "one"
    packages = ("onert",)
    arm_packages = packages
    modules = ("onert",)
    valid_settings = {"backend": Setting("cpu")}  # noqa: RUF012
    prints_errors = True
    resizes = True
    shares_process = True

    @classmethod
    def start(cls) -> dict[str, str]:
        import onert  # noqa: F401

        return {"onert": importlib.metadata.version("onert")}

    def check_settings(self) -> None:
        import onert

        libraries = Path(onert.__file__).parent.rglob("libbackend_*.so")
        if backends := sorted(path.stem.removeprefix("libbackend_") for path in libraries):
            require_choice("backend", self.settings["backend"], backends)

    def load(self, path: Path, interface: Interface) -> None:
        import onert

        self.session = onert.infer.session(str(path), self.settings["backend"])
        self.prepared = False
        self.open = [index for index, info in enumerate(self.session.get_inputs_tensorinfo()) if -1 in info.dims]

    def run(self, inputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        """As infer(), but that declares every input anew, and so fails on uint8, scalar and empty ones."""
        import onert

        for index in self.open:
            info = self.session.get_inputs_tensorinfo()[index]
            if list(info.dims) != list(inputs[index].shape):
                info.dims = list(inputs[index].shape)
                self.session.set_input_tensorinfo(index, info)
        if not self.prepared:
            config = onert.native.libnnfw_api_pybind.prepare_config
            self.session.set_prepare_config(config.ENABLE_INTERNAL_OUTPUT_ALLOC)
            self.session.prepare()
            self.prepared = True
        self.session.set_inputs(len(inputs), list(inputs))
        self.session.run()
        return [self.session.get_output(index) for index in range(self.session.output_size())]
