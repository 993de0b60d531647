"""The cache of converted models. It never holds a verdict, and a fault in it only ever costs a conversion."""

import contextlib
import hashlib
import os
from pathlib import Path

import msgspec

from liteconform.errors import InputError
from liteconform.support.files import cache_root, write_atomically

_DEFAULT_MIB = 2048


def cases_folder() -> Path:
    return cache_root() / "cases"


def default_folder() -> Path:
    return cache_root() / "conversions"


class Conversion(msgspec.Struct, frozen=True):
    file: str
    content: bytes
    log: str
    """What the converter printed, which may be the only explanation of a later refusal."""


class ConversionCache:
    """Past its limit, it drops what has gone unused for longest. Any number of processes may share it."""

    def __init__(self, folder: Path) -> None:
        given = os.environ.get("LITECONFORM_CACHE_MIB") or str(_DEFAULT_MIB)
        if not given.isdecimal():
            raise InputError(f"LITECONFORM_CACHE_MIB must be a whole number of MiB, not {given!r}")
        self._folder, self._limit = folder, int(given) << 20
        self._until_next_look = 0

    def get(self, key: str) -> Conversion | None:
        try:
            stored = (self._folder / key).read_bytes()
        except OSError:
            return None
        with contextlib.suppress(OSError):
            os.utime(self._folder / key)
        checksum, body = stored[:32], stored[32:]
        return msgspec.msgpack.decode(body, type=Conversion) if _checksum(key, body) == checksum else None

    def put(self, key: str, conversion: Conversion) -> None:
        body = msgspec.msgpack.encode(conversion)
        with contextlib.suppress(OSError):
            if len(body) < self._limit:
                write_atomically(self._folder / key, _checksum(key, body) + body)
            self._until_next_look -= len(body)
            if self._until_next_look < 0:
                self._prune()

    def _prune(self) -> None:
        """Listing the folder is slow, so leave room for some more writes before the next look."""
        self._until_next_look = self._limit // 10
        entries = []
        for path in self._folder.iterdir():
            with contextlib.suppress(FileNotFoundError):  # another process got there first
                entries.append((path.stat(), path))
        total = 0
        for stat, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
            total += stat.st_size
            if total > self._limit - self._until_next_look:
                path.unlink(missing_ok=True)


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).digest()
