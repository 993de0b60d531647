"""Messages between harness and worker: a JSON header and raw blobs. Nothing is pickled."""

from __future__ import annotations

import contextlib
import json
import os
import struct
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

HELLO = b"\0liteconform worker\0\n"
"""Ends whatever a login script or a wrapper printed before the worker started."""
STAGE_MARK = "\0stage:"
"""Written into the runner's output, with a stage's name and a newline, as that stage begins."""
_LENGTH = struct.Struct("<Q")


def send(stream: IO[bytes], header: dict[str, Any], blobs: Sequence[bytes] = ()) -> None:
    encoded = json.dumps([header, [len(blob) for blob in blobs]]).encode()
    for part in (_LENGTH.pack(len(encoded)), encoded, *blobs):
        stream.write(part)
    stream.flush()


def receive(stream: IO[bytes]) -> tuple[dict[str, Any], list[bytes]]:
    """Raises EOFError if the stream ends before the message does."""
    header, sizes = json.loads(_read(stream, *_LENGTH.unpack(_read(stream, _LENGTH.size))))
    return header, [_read(stream, size) for size in sizes]


def headers_from(descriptor: int, offset: int) -> tuple[list[dict[str, Any]], int]:
    """Those in a file that another is writing, as far as they are whole, and the offset at which to go on."""
    headers = []
    with contextlib.suppress(struct.error, ValueError):
        while True:
            (length,) = _LENGTH.unpack(os.pread(descriptor, _LENGTH.size, offset))
            header, sizes = json.loads(os.pread(descriptor, length, offset + _LENGTH.size))
            offset += _LENGTH.size + length + sum(sizes)
            headers.append(header)
    return headers, offset


def _read(stream: IO[bytes], size: int) -> bytes:
    data = b""
    while len(data) < size:  # an unbuffered stream may give less than it is asked for
        if not (more := stream.read(size - len(data))):
            raise EOFError
        data += more
    return data


def pack(array: NDArray[Any]) -> bytes:
    """A line with its type and shape, and then its bytes. A small model runs sooner than an .npy header is read."""
    array = np.asarray(array)
    if array.dtype.hasobject:
        raise ValueError("an array of Python objects is no tensor")
    return " ".join([array.dtype.str, *map(str, array.shape)]).encode() + b"\n" + array.tobytes()


def unpack(blob: bytes) -> NDArray[Any]:
    start = blob.index(b"\n") + 1
    dtype, *shape = blob[:start].decode().split()
    return np.frombuffer(blob, dtype, offset=start).reshape([*map(int, shape)]).copy()
