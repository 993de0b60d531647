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
    modules = ("onert",)
    valid_settings = {"backend": Setting("cpu")}  # noqa: RUF012
    prints_errors = True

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

    def run(self, inputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        return list(self.session.infer(list(inputs)))
