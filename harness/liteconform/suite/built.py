"""Keeps generated cases in the cache, since building one takes longer than judging it on a quick runtime."""

import hashlib
import importlib.metadata
from functools import cache
from pathlib import Path

import msgspec

from liteconform.model.case import Case
from liteconform.operators.describe import describe, remember
from liteconform.results import CaseInfo
from liteconform.runtimes.cache import Conversion, ConversionCache, cases_folder
from liteconform.runtimes.worker import wire
from liteconform.suite.load import Listed

_PACKAGE = Path(__file__).parent.parent
_BUILDERS = ("operators/**/*.py", "model/*.py", "numerics/*.py", "suite/*.py", "results.py")


class _Stored(msgspec.Struct):
    model: bytes
    inputs: list[dict[str, bytes]]
    tags: tuple[str, ...]
    info: CaseInfo
    twin: "_Stored | None"


def built(entry: Listed) -> Case:
    """Return a listed case, from the cache if this very source has built it before."""
    if not entry.recipe:
        return entry.build()
    store = _store(cases_folder())
    key = hashlib.sha256(f"{_source()} {entry.recipe}".encode(errors="backslashreplace")).hexdigest()
    if found := store.get(key):
        return _case(msgspec.msgpack.decode(found.content, type=_Stored))
    case = entry.build()
    store.put(key, Conversion("case", msgspec.msgpack.encode(_stored(case)), ""))
    return case


def _stored(case: Case) -> _Stored:
    inputs = [{key: wire.pack(array) for key, array in arrays.items()} for arrays in case.inputs]
    return _Stored(case.model, inputs, case.tags, describe(case), _stored(case.twin) if case.twin else None)


def _case(stored: _Stored) -> Case:
    info, twin = stored.info, _case(stored.twin) if stored.twin else None
    inputs = tuple({key: wire.unpack(blob) for key, blob in blobs.items()} for blobs in stored.inputs)
    case = Case(
        info.id, stored.model, inputs, tags=stored.tags, seed=info.seed, why=info.why, links=info.links, twin=twin
    )
    remember(case, info)
    return case


@cache
def _store(folder: Path) -> ConversionCache:
    return ConversionCache(folder)


@cache
def _source() -> str:
    digest = hashlib.sha256(
        repr([*map(importlib.metadata.version, ("numpy", "ai-edge-litert", "flatbuffers"))]).encode()
    )
    for path in sorted(path for pattern in _BUILDERS for path in _PACKAGE.glob(pattern)):
        digest.update(path.read_bytes())
    return digest.hexdigest()
