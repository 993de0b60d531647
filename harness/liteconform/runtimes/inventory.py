"""What is on this machine, for `liteconform runtimes`. Nothing is imported or installed."""

import importlib.metadata
import shutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from liteconform.adapters import Adapter
from liteconform.errors import InputError
from liteconform.runtimes import environments
from liteconform.runtimes.cache import cases_folder, default_folder
from liteconform.runtimes.pythons import in_current_python, system_python

_owners = cache(importlib.metadata.packages_distributions)
"""The distributions behind each module. With TensorFlow installed, listing them takes seconds."""


def whereabouts(adapter: type[Adapter]) -> tuple[str, str]:
    """The version that a bare name means, and where it comes from."""
    if in_current_python(adapter):
        owners = _owners().get("".join(adapter.modules[:1]), [])
        return next(map(importlib.metadata.version, owners), "a local build"), "this Python"
    if not adapter.packages:
        return "", system_python(adapter) or f"unavailable: {adapter.install_command or 'give python=PATH'}"
    ready = environments.is_ready(environments.folder_of(adapter, ""))
    return environments.tested_version(adapter), "a cached environment" if ready else "set up on first use"


def cached() -> Iterator[tuple[str, str, int]]:
    """The name by which each thing in the cache can be removed, what it is, and its size in bytes."""
    for each in environments.cached_environments():
        kind = "for the bare name" if each.tested else "with the dependencies of its day"
        yield f"{each.name}=={each.version}", f"environment, {kind}", _size(each.folder)
    for name, (kind, folder) in _stores().items():
        yield name, kind, _size(folder)


def _stores() -> dict[str, tuple[str, Path]]:
    stores = {"conversions": ("converted models", default_folder()), "cases": ("generated cases", cases_folder())}
    return {name: (kind, folder) for name, (kind, folder) in stores.items() if folder.is_dir()}


def remove(what: str) -> list[str]:
    """`what` is a runtime with or without a version, "conversions", "cases" or "all". Returns what went."""
    gone = []
    for each in environments.cached_environments():
        if what in ("all", each.name, name := f"{each.name}=={each.version}"):
            environments.remove(each)
            gone.append(name)
    for name, (_, folder) in _stores().items():
        if what in ("all", name):
            shutil.rmtree(folder)
            gone.append(name)
    if not gone and what != "all":
        raise InputError(f"the cache has no {what}; it has {', '.join(name for name, _, _ in cached()) or 'nothing'}")
    return gone


def _size(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*"))
