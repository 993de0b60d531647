"""A case: a model and its inputs. It knows nothing of runtimes."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakValueDictionary

from liteconform.model.graph import Graph
from liteconform.model.tensors import Array, Arrays
from liteconform.results import Failure

_GRAPHS: WeakValueDictionary[bytes, Graph] = WeakValueDictionary()
"""Many cases have the same model, which is read once for as long as any of them is held."""


@dataclass(frozen=True, eq=False)
class Case:
    id: str
    model: bytes = field(repr=False)
    """The .tflite file."""
    inputs: tuple[Arrays, ...] = field(repr=False)
    """One set of arrays by tensor name for each run of the loaded model, in order."""
    tags: tuple[str, ...] = field(default=(), kw_only=True, repr=False)
    seed: int | None = field(default=None, kw_only=True, repr=False)
    why: str = field(default="", kw_only=True, repr=False)
    links: tuple[str, ...] = field(default=(), kw_only=True, repr=False)
    twin: "Case | None" = field(default=None, kw_only=True, repr=False)
    """Of a malformed model: the valid one from which it differs in one respect."""

    @cached_property
    def graph(self) -> Graph:
        content = bytes(self.model)  # a bytearray can be no key
        return _GRAPHS.get(content) or _GRAPHS.setdefault(content, Graph(content))

    @cached_property
    def hash(self) -> str:
        digest = hashlib.sha256(self.model)
        for arrays in self.inputs:
            for name, value in sorted(arrays.items()):
                digest.update(f"{name} {value.dtype} {value.shape}".encode() + value.tobytes())
        return digest.hexdigest()[:16]


@dataclass(frozen=True)
class Outcome:
    """What came of running a case, before any judging."""

    outputs: tuple[tuple[Array, ...], ...]
    """For each input that was answered, the arrays in the graph's order."""
    failure: Failure | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    cached: bool = False
