"""Keeps a command from writing over a file that it has read. `support.files` tells it of each read and write."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from liteconform.errors import InputError


class _Guard:
    def __init__(self) -> None:
        self.read: set[tuple[int, int]] = set()
        self.written: set[Path] = set()


_in_force: list[_Guard] = []


@contextlib.contextmanager
def guarding_inputs() -> Iterator[None]:
    """Within this, in any thread, a file that was read can't be replaced, under whatever name."""
    _in_force.append(guard := _Guard())
    try:
        yield
    finally:
        _in_force.remove(guard)


def note_read(path: Path) -> None:
    for guard in _in_force:
        guard.read.add(_identity(path))


def note_written(path: Path) -> None:
    for guard in _in_force:
        guard.written.add(path.absolute())


def release(path: Path) -> None:
    """For a file that is read in order to be updated."""
    for guard in _in_force if path.exists() else ():
        guard.read.discard(_identity(path))


def is_input(path: Path) -> bool:
    return bool(_in_force) and os.path.isfile(path) and any(_identity(path) in guard.read for guard in _in_force)  # noqa: PTH113


def require_not_input(path: Path) -> None:
    if is_input(path):
        raise InputError(f"{path} is an input of this command, and an original is never touched; write elsewhere")


def written_in(folder: Path) -> set[Path]:
    """Relative to it."""
    root = folder.absolute()
    return {path.relative_to(root) for guard in _in_force for path in [*guard.written] if path.is_relative_to(root)}


def names_written_in(folder: Path) -> tuple[str, ...]:
    return tuple(sorted(path.as_posix() for path in written_in(folder)))


def _identity(path: Path) -> tuple[int, int]:
    stat = path.stat()
    return stat.st_dev, stat.st_ino
