"""A case: a model and its inputs. It knows nothing of runtimes."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakValueDictionary

from liteconform.model.graph import Graph
from liteconform.model.tensors import Arrays, Values, by_index
from liteconform.numerics.arrays import Array
from liteconform.results import Failure

_GRAPHS: WeakValueDictionary[bytes, Graph] = WeakValueDictionary()
"""Many cases have the same model, which is read once for as long as any of them is held."""


@dataclass(frozen=True, eq=False)
class Case:
    """A .tflite file's bytes, and a dict of arrays by tensor name for each run."""

    id: str
    model: bytes = field(repr=False)
    """The .tflite file."""
    inputs: Sequence[Arrays] = field(repr=False)
    """One set of arrays by tensor name for each run of the loaded model, in order."""
    tags: tuple[str, ...] = field(default=(), kw_only=True, repr=False)
    seed: int | None = field(default=None, kw_only=True, repr=False)
    why: str = field(default="", kw_only=True, repr=False)
    links: tuple[str, ...] = field(default=(), kw_only=True, repr=False)
    twin: "Case | None" = field(default=None, kw_only=True, repr=False)
    """Of a malformed model: the valid one from which it differs in one respect."""

    @cached_property
    def graph(self) -> Graph:
        return graph_of(self.model)

    @cached_property
    def is_resized(self) -> bool:
        """Whether a run has an input of another shape than the model declares, in a size that it leaves open."""
        pairs = [*zip(self.graph.input_keys, self.graph.inputs, strict=True)]
        return any(t.resizable and arrays[key].shape != t.shape for key, t in pairs for arrays in self.inputs)

    def values(self, index: int) -> Values:
        """One set of inputs, by tensor index."""
        arrays = self.inputs[index]
        return by_index(self.graph.inputs, [arrays[key] for key in self.graph.input_keys])

    def only(self, indices: Sequence[int]) -> "Case":
        """With only these of its inputs."""
        whole = [*indices] == [*range(len(self.inputs))]
        return self if whole else replace(self, inputs=tuple(self.inputs[index] for index in indices))

    def with_model(self, graph: Graph, inputs: Sequence[Arrays] | None = None) -> "Case":
        """The same case of a changed copy."""
        changed = replace(self, model=graph.content, inputs=self.inputs if inputs is None else inputs)
        vars(changed)["graph"] = _GRAPHS.setdefault(graph.content, graph)
        return changed

    def part(self, model: bytes, inputs: Iterable[Sequence[Array]]) -> "Case":
        """A case of a model that was made from this one, with each run's inputs in that model's order."""
        graph = graph_of(model)
        part = Case(self.id, model, tuple(dict(zip(graph.input_keys, each, strict=True)) for each in inputs))
        vars(part)["graph"] = graph  # or it would be read again
        return part

    @cached_property
    def hash(self) -> str:
        digest = hashlib.sha256(self.model)
        for arrays in self.inputs:
            for name, value in sorted(arrays.items()):
                digest.update(f"{name} {value.dtype} {value.shape}".encode() + value.tobytes())
        return digest.hexdigest()[:16]


def graph_of(model: bytes) -> Graph:
    """Return the graph that every case of this model has. Tensors of two readings of a file aren't equal."""
    content = bytes(model)  # a bytearray can be no key
    return _GRAPHS.get(content) or _GRAPHS.setdefault(content, Graph(content))


@dataclass(frozen=True)
class Outcome:
    """What came of running a case, before any judging."""

    outputs: tuple[tuple[Array, ...], ...]
    """For each input that was answered, the arrays in the graph's order."""
    failure: Failure | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    cached: bool = False
    notes: tuple[str, ...] = ()
    """What its adapter says of how it was run."""
    device: str = ""
