"""Runs uv, which finds Pythons, asks the package index and installs."""

import os
import subprocess
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import uv

from liteconform.support.files import LOCK_FILE

Progress: TypeAlias = Callable[[str], None]

# find_uv_bin reads these. Python 3.11 fills them in on first use, and a second thread can find them half done.
sysconfig.get_config_vars()


class UvError(Exception):
    """Its message is the end of what uv printed."""

    def __init__(self, printed: str) -> None:
        super().__init__("\n".join(printed.splitlines()[-8:]))
        self.printed = printed


def run_uv(*arguments: str | Path, given: str = "", progress: Progress | None = None) -> str:
    """Returns its standard output. It runs in the lock file's folder, since uv splits a constraints path at spaces."""
    # pyenv's shims answer only for the active version, which would hide its other Pythons.
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv").glob("versions/*/bin")
    path = os.pathsep.join([*os.get_exec_path(), *map(str, sorted(pyenv))])
    pipe, printed = subprocess.PIPE, []
    with subprocess.Popen(
        [uv.find_uv_bin(), "--color", "never", *arguments],
        cwd=LOCK_FILE.parent,
        env=os.environ | {"PATH": path},
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        errors="replace",
    ) as process:
        if progress and process.stderr:
            for line in process.stderr:
                printed.append(line)
                if line.startswith(("Resolved", "Downloading", "Installed", "Bytecode")):
                    progress(line.strip())
        output, complaint = process.communicate(given)
    if process.returncode:
        raise UvError("".join([*printed, complaint]).strip() or f"uv exited with status {process.returncode}")
    return output
