"""The cache of converted models. It never holds a verdict, and a fault in it only ever costs a conversion."""

import contextlib
import hashlib
from pathlib import Path

import msgspec

from liteconform.files import cache_root, write_atomically


def default_folder() -> Path:
    return cache_root() / "conversions"


class Conversion(msgspec.Struct, frozen=True):
    file: str
    content: bytes
    log: str
    """What the converter printed, which may be the only explanation of a later refusal."""


class ConversionCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: str) -> Conversion | None:
        try:
            stored = (self._folder / key).read_bytes()
        except OSError:
            return None
        checksum, body = stored[:32], stored[32:]
        return msgspec.msgpack.decode(body, type=Conversion) if _checksum(key, body) == checksum else None

    def put(self, key: str, conversion: Conversion) -> None:
        body = msgspec.msgpack.encode(conversion)
        with contextlib.suppress(OSError):
            write_atomically(self._folder / key, _checksum(key, body) + body)


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).digest()
