"""Any program, by way of a folder of plain files.

docs/adapters.md describes the format.
"""

from __future__ import annotations

import json
import math
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liteconform.adapters.base import Adapter, Interface, Setting, TensorInfo, UnavailableSettingError

FORMAT = 1
_TYPES = ("bool", "float16", "float32", "float64", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)))
_NOT_RUN = (126, 127)
"""How a shell says that it couldn't start a program."""
_SIGNALLED = range(128 + 1, 128 + signal.NSIG)
"""How a shell passes on a signal. Higher statuses are negative numbers, such as C's `return -1`."""


class FormatError(LookupError):
    """The runner's files can't be read. That says nothing of its runtime, so it counts as an error."""


class CommandAdapter(Adapter):
    name = "command"
    valid_settings = {"run": Setting(""), "precision": Setting("single", ("single", "half"))}  # noqa: RUF012
    needs_network = True
    home: Path

    @classmethod
    def start(cls) -> dict[str, str]:
        cls.home = Path.cwd()  # a job has a folder of its own
        return {"runner format": str(FORMAT)}

    @classmethod
    def in_half_precision(cls, settings: Mapping[str, Any]) -> bool:
        return bool(settings.get("precision") == "half")

    def check_settings(self) -> None:
        try:
            self.command = [os.path.expanduser(word) for word in shlex.split(self.settings["run"])]  # noqa: PTH111
        except ValueError as error:
            raise UnavailableSettingError(f"run={self.settings['run']} can't be split into words: {error}") from error
        if not self.command:
            raise UnavailableSettingError("name the program, as in command:run=./my-runner")

    def load(self, path: Path, interface: Interface) -> None:
        self.model, self.interface, self.earlier = path, interface, list[Sequence[NDArray[Any]]]()

    def run(self, inputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        (outputs,) = self.run_all([inputs])
        return outputs

    def run_all(self, runs: Iterable[Sequence[NDArray[Any]]]) -> Iterator[Sequence[NDArray[Any]]]:
        """Each call loads the model anew, so the inputs of earlier calls go first, for the state that they leave."""
        first = len(self.earlier)
        self.earlier += runs
        self.folder = Path(tempfile.mkdtemp(dir=self.model.parent)).resolve()
        self._write_job()
        try:
            status = subprocess.run([*self.command, self.folder], cwd=self.home, stdin=subprocess.DEVNULL).returncode
        except OSError as error:
            raise UnavailableSettingError(f"can't start {self.command[0]}: {error.strerror}") from error
        if (self.folder / "unavailable.txt").exists() or status in _NOT_RUN:
            raise UnavailableSettingError(self._text("unavailable.txt") or f"the runner exited with status {status}")
        refused = (self.folder / "refused.txt").exists()
        for run in range(first, len(self.earlier)):
            try:
                yield self._read(run, whole=refused or bool(status))
            except FormatError:
                if not (refused or status):
                    raise
                break
        if status < 0:
            if -status != signal.SIGKILL:
                signal.signal(-status, signal.SIG_DFL)
            os.kill(os.getpid(), -status)
        if refused and status not in _SIGNALLED:
            raise RuntimeError(self._text("refused.txt"))
        if status:
            sys.exit(status)

    def _write_job(self) -> None:
        def described(names: Sequence[str], infos: Sequence[TensorInfo]) -> list[dict[str, Any]]:
            keys = ("dtype", "shape", "scale", "zero_point", "role")
            return [{"name": name, **{key: getattr(info, key) for key in keys}} for name, info in zip(names, infos)]

        job = {
            "format": FORMAT,
            "runs": len(self.earlier),
            "inputs": described(self.interface.inputs, self.interface.input_info),
            "outputs": described(self.interface.outputs, self.interface.output_info),
        }
        (self.folder / "job.json").write_text(json.dumps(job))
        (self.folder / "model.tflite").write_bytes(self.model.read_bytes())
        for run, arrays in enumerate(self.earlier):
            for index, array in enumerate(arrays):
                stem = self.folder / f"input_{run}_{index}"
                stem.with_suffix(".txt").write_text(" ".join(map(str, [array.dtype.name, *array.shape])) + "\n")
                stem.with_suffix(".bin").write_bytes(array.astype(array.dtype.newbyteorder("<")).tobytes())

    def _read(self, run: int, whole: bool) -> list[NDArray[Any]]:
        """As many outputs as there are. From a runner that didn't finish, only a `whole` set counts."""
        arrays: list[NDArray[Any]] = []
        while (self.folder / f"{(stem := f'output_{run}_{len(arrays)}')}.bin").exists():
            dtype, *sizes = self._text(f"{stem}.txt").split() or [""]
            if dtype not in _TYPES or not all(map(str.isdecimal, sizes)):
                raise FormatError(f"the runner's {stem}.txt must hold a type and sizes, as in 'float32 1 10 4'")
            content, shape = (self.folder / f"{stem}.bin").read_bytes(), [*map(int, sizes)]
            if len(content) != math.prod(shape) * np.dtype(dtype).itemsize:
                raise FormatError(f"the runner's {stem}.bin has {len(content)} bytes, which is no {dtype} {shape}")
            arrays.append(np.frombuffer(content, np.dtype(dtype).newbyteorder("<")).astype(dtype).reshape(shape))
        if not arrays or (whole and len(arrays) < len(self.interface.outputs)):
            raise FormatError(f"the runner wrote neither output_{run}_0.bin nor refused.txt")
        return arrays

    def _text(self, name: str) -> str:
        path = self.folder / name
        return path.read_text("utf-8-sig", errors="replace").strip() if path.exists() else ""

    def notes_on_run(self) -> Sequence[str]:
        return self._text("notes.txt").splitlines()

    def device_in_use(self) -> str:
        return " ".join(self._text("device.txt").split())
