"""What a worker is sent first. It reads the rest of the source and starts it, so nothing need be installed."""

from __future__ import annotations

import importlib.abc
import importlib.util
import json
import os
import sys
from typing import Any


class SentSources(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.sources:
            return None
        is_package = any(other.startswith(name + ".") for other in self.sources)
        return importlib.util.spec_from_loader(name, self, is_package=is_package)

    def exec_module(self, module: Any) -> None:
        exec(compile(self.sources[module.__name__], f"<{module.__name__}>", "exec"), vars(module))


if __name__ == "__main__":
    # The harness sends this line and then waits, so buffering can't swallow a job.
    order = json.loads(sys.stdin.buffer.readline())
    sys.meta_path.insert(0, SentSources(order["sources"]))
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # threads don't survive a fork

    from liteconform.runtimes.worker import sandbox

    offline = not order["needs_network"] and sandbox.leave_network()

    from liteconform.runtimes.worker.serve import serve

    serve(order["module"], order["class"], order["seconds"], offline)
