"""Finds a Python that has a runtime, or makes one with uv."""

import hashlib
import importlib.metadata
import importlib.util
import re
import shlex
import shutil
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import filelock
import uv

from liteconform.adapters import Adapter
from liteconform.errors import UnavailableError
from liteconform.files import LOCK_FILE, cache_root

Progress: TypeAlias = Callable[[str], None]
_READY = "liteconform-ready"
"""Written last, so that an install that was cut short is made again."""


def in_current_python(adapter: type[Adapter]) -> bool:
    return all((spec := importlib.util.find_spec(name)) and spec.origin for name in adapter.modules)


def folder_of(adapter: type[Adapter]) -> Path:
    recipe = repr((adapter.packages, LOCK_FILE.read_text(), sys.version_info[:2], sys.base_prefix))
    return cache_root() / "environments" / f"{adapter.name}-{hashlib.sha256(recipe.encode()).hexdigest()[:10]}"


def is_ready(folder: Path) -> bool:
    return (folder / _READY).exists() and (folder / "bin" / "python").exists()


def tested_version(adapter: type[Adapter]) -> str:
    pins = re.findall(rf"(?im)^{re.escape(adapter.packages[0])}==(\S+)", LOCK_FILE.read_text())
    return pins[0] if pins else ""


def whereabouts(adapter: type[Adapter]) -> tuple[str, str]:
    """The version that a bare name means, and where it comes from. Nothing is imported or installed."""
    if in_current_python(adapter):
        owners = importlib.metadata.packages_distributions().get(adapter.modules[0], [])
        return next(map(importlib.metadata.version, owners), "a local build"), "this Python"
    return tested_version(adapter), "a cached environment" if is_ready(folder_of(adapter)) else "set up on first use"


def python_for(adapter: type[Adapter], progress: Progress) -> list[str]:
    """The command that starts a Python with this runtime."""
    if in_current_python(adapter):
        return [sys.executable]
    folder = folder_of(adapter)
    if not is_ready(folder):
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(f"{folder}.lock"):
                if not is_ready(folder):
                    _make(adapter, folder, progress)
        except OSError as error:
            raise UnavailableError(
                f"can't make an environment: {error}. Set LITECONFORM_CACHE to another folder"
            ) from error
    return [str(folder / "bin" / "python"), "-I"]


def _make(adapter: type[Adapter], folder: Path, progress: Progress) -> None:
    progress(f"{adapter.name}: not installed here, so setting it up once in {folder}")
    shutil.rmtree(folder, ignore_errors=True)
    # From the lock file's own folder, since uv splits a constraints path at spaces.
    install = ["pip", "install", "--python", str(folder), "--compile-bytecode", "--constraints", LOCK_FILE.name]
    for arguments in (
        ["venv", "--quiet", "--python", sys.executable, str(folder)],
        [*install, "numpy", *adapter.packages],
    ):
        if complaint := _uv(arguments, lambda line: progress(f"{adapter.name}: {line}")):
            shutil.rmtree(folder, ignore_errors=True)
            raise UnavailableError(
                f"setting it up failed. To install it yourself: pip install {shlex.join(adapter.packages)}\n{complaint}"
            )
    (folder / _READY).touch()


def _uv(arguments: list[str], progress: Progress) -> str:
    """Run uv, passing its progress on. Returns the end of its output if it failed."""
    last: deque[str] = deque(maxlen=12)
    with subprocess.Popen(
        [uv.find_uv_bin(), "--color", "never", *arguments],
        cwd=LOCK_FILE.parent,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        for line in map(str.strip, process.stdout or ()):
            last.append(line)
            if line.startswith(("Resolved", "Downloading", "Installed", "Bytecode")):
                progress(line)
    return "\n".join(last) or f"uv exited with status {process.returncode}" if process.returncode else ""
