"""Decides under which Python, and on which machine, a runtime's workers run."""

import importlib.util
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from liteconform.adapters import Adapter
from liteconform.errors import UnavailableError
from liteconform.runtimes.emulation import emulated_python
from liteconform.runtimes.environments import environment_for, environment_with_converter, folder_of, is_ready
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.runtimes.uv import Progress

# Never ask for a password, and notice a dead link within half a minute.
_SSH_OPTIONS = ("BatchMode=yes", "ConnectTimeout=15", "ServerAliveInterval=10", "ServerAliveCountMax=3")
_HAS_MODULES = "import importlib.util as u, sys; sys.exit(not all(u.find_spec(m).origin for m in sys.argv[1:]))"


@dataclass(frozen=True)
class Python:
    command: tuple[str, ...]
    host: str = ""

    def running(self, *arguments: str) -> list[str]:
        if not self.host:
            return [*self.command, *arguments]
        ssh = shlex.split(os.environ.get("LITECONFORM_SSH") or "ssh")
        options = [part for option in _SSH_OPTIONS for part in ("-o", option)]
        program, *flags = self.command
        # The remote shell is left to expand a leading ~, and nothing else.
        quoted = "~/" + shlex.quote(program[2:]) if program.startswith("~/") else shlex.quote(program)
        return [*ssh, "-T", *options, "--", self.host, f"{quoted} {shlex.join([*flags, *arguments])}"]


def python_for(spec: RuntimeSpec, progress: Progress) -> Python:
    adapter = spec.adapter
    if spec.is_emulated:
        return Python(emulated_python(spec, progress))
    if spec.ssh:
        return Python((spec.python or "python3",), spec.ssh)
    if spec.python:
        given = Path(spec.python).expanduser()
        return Python((str(given / "bin" / "python") if given.is_dir() else os.path.expanduser(spec.python),))  # noqa: PTH111
    if spec.converter:
        return Python((str(environment_with_converter(adapter, spec.version, spec.converter, progress)), "-I"))
    if not spec.version and in_current_python(adapter):
        return Python((sys.executable,))
    if adapter.packages:
        return Python((str(environment_for(adapter, spec.version, progress)), "-I"))
    if found := system_python(adapter):
        return Python((found, "-I"))
    how = f"To install it: {adapter.install_command}" if adapter.install_command else "Name one with python=PATH"
    raise UnavailableError(f"no Python on this machine has {' and '.join(adapter.modules)}. {how}")


def is_at_hand(spec: RuntimeSpec) -> bool:
    """Whether it is sure to start on this machine with nothing installed and no index asked."""
    if spec.version or spec.converter or spec.ssh or spec.python or spec.is_emulated:
        return False
    return in_current_python(spec.adapter) or bool(spec.adapter.packages and is_ready(folder_of(spec.adapter, "")))


def in_current_python(adapter: type[Adapter]) -> bool:
    try:
        return all((spec := importlib.util.find_spec(name)) and spec.origin for name in adapter.modules)
    except ModuleNotFoundError:  # the namespace package that one lies in
        return False


def system_python(adapter: type[Adapter]) -> str | None:
    """For a runtime that pip can't install: the system's own Python, or any on the path, that has it."""
    for folder in dict.fromkeys(["/usr/bin", *os.get_exec_path()]):
        python = Path(folder, "python3")
        probe = [str(python), "-I", "-c", _HAS_MODULES, *adapter.modules]
        if os.access(python, os.X_OK) and subprocess.run(probe, capture_output=True).returncode == 0:
            return str(python)
    return None
