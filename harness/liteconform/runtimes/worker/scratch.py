"""The folder in which a job runs. Its monitor holds a lock on it, so one with none was left by a worker that died."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

_PREFIX = "liteconform-job-"


@contextlib.contextmanager
def held(name: str) -> Iterator[Path]:
    path = Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{name}-"))
    try:
        with _locked(path):
            yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def sweep(name: str = "") -> None:
    """Remove those that are abandoned: of the worker with this name, which is dead, or else of any."""
    for path in Path(tempfile.gettempdir()).glob(f"{_PREFIX}{name}*"):
        # An empty one may be about to be locked.
        with contextlib.suppress(OSError):
            if name or any(path.iterdir()):
                with _locked(path) as free:
                    if free or name:
                        shutil.rmtree(path, ignore_errors=True)


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[bool]:
    """Yields whether it got the lock."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            got = True
        except OSError:
            got = False
        yield got
    finally:
        os.close(descriptor)
