"""The floor for speed.py: a runtime's own calls in one process, with no isolation and no checking.

python bare_loop.py RUNTIME FOLDER..., where each folder is a case from `liteconform export`.
"""

import contextlib
import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np

from liteconform.runtimes.spec import RuntimeSpec


def main(runtime: str, folders: list[str]) -> None:
    spec = RuntimeSpec.parse(runtime)
    spec.adapter.start()  # which also switches telemetry off
    with tempfile.TemporaryDirectory() as scratch:
        for number, folder in enumerate(map(Path, folders)):
            interface = pickle.loads((folder / "interface.pickle").read_bytes())
            model = Path(scratch, f"{number}.tflite")
            model.write_bytes((folder / "model.tflite").read_bytes())
            with contextlib.suppress(Exception):  # a refusal
                adapter = spec.adapter(spec.effective)
                adapter.caching = False
                adapter.check_settings()
                adapter.load(adapter.convert(model), interface)
                for arrays in map(np.load, sorted(folder.glob("input_*.npz"))):
                    adapter.run([arrays[name] for name in interface.inputs])


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
