"""Arrays that are given in Python, kept so that they can be read as often as a file can."""

import io
import os
import tempfile
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from liteconform.errors import InputError
from liteconform.model.tensors import Arrays
from liteconform.numerics.arrays import Array


class Spool:
    """Bytes in a file with no name, so that memory doesn't grow with the number of inputs."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, content: bytes) -> range:
        start = self._file.tell()
        self._file.write(content)
        self._file.flush()
        return range(start, start + len(content))

    def read(self, span: range) -> bytes:
        return os.pread(self._file.fileno(), len(span), span.start)


@dataclass(frozen=True, eq=False)
class Held:
    """One run's array, or its arrays by name."""

    name: str
    spool: Spool
    spans: range | dict[str, range]

    def __str__(self) -> str:
        return self.name

    def load(self) -> Arrays | Array:
        def array(span: range) -> Array:
            return np.asarray(np.load(io.BytesIO(self.spool.read(span)), allow_pickle=False))

        return array(self.spans) if isinstance(self.spans, range) else {k: array(s) for k, s in self.spans.items()}


def files_or_arrays(given: object, keyword: str) -> list[Path | Held]:
    """Return what was passed for a `keyword`: one path, array or dict of arrays, or any iterable of those.

    Each array is copied at once, since a generator may go on to fill the same one anew.
    """
    if given is None:
        return []
    is_one = isinstance(given, str | bytes | os.PathLike | Mapping) or hasattr(given, "__array__")
    items, spool = given if isinstance(given, Iterable) and not is_one else [given], Spool()
    return [
        Path(item) if isinstance(item, str | os.PathLike) else _held(item, f"{keyword}[{index}]", spool)
        for index, item in enumerate(items)
    ]


def _held(item: object, name: str, spool: Spool) -> Held:
    def span(value: object) -> range:
        if not hasattr(value, "__array__") or (array := np.asarray(value)).dtype.kind not in "fiubc":
            raise InputError(f"{name}: give a path, an array of numbers or a dict of arrays, not {value!r:.60}")
        np.save(content := io.BytesIO(), np.array(array, order="C"))
        return spool.add(content.getvalue())

    if isinstance(item, list | tuple):  # in the model's order
        item = {f"arr_{place}": value for place, value in enumerate(item)}
    return Held(name, spool, {str(k): span(v) for k, v in item.items()} if isinstance(item, Mapping) else span(item))
