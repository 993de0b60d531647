"""Writes a graph from a list of steps. Each step is a table with an operator's keys, and says what it reads."""

import zlib
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct

from liteconform.errors import InputError, naming
from liteconform.numerics.accuracies import Estimate, exact
from liteconform.numerics.arrays import Array
from liteconform.operators.common.builtin import Builtin, moving
from liteconform.operators.common.entry import NO_ANSWER, Built
from liteconform.operators.common.generate import form_after, form_of
from liteconform.operators.common.operands import SHAPES, Form, Operand, data, given, operands
from liteconform.operators.common.schemes import WITH_HALF, Scheme
from liteconform.operators.common.space import Keys, without
from liteconform.operators.common.writer import Value, Writer, as_data, invalid
from liteconform.operators.registry import builder_of
from liteconform.support import keys, limits

INPUT = "input"
_LARGEST = 1e30
SOURCES = (INPUT, "constant")
"""The kinds of step that make a tensor from nothing."""
_SOURCE_KEYS: dict[str, Any] = {"types": [*map(str, Scheme)], "shape": SHAPES, "low": (-3.0,), "high": (5.0,)}


class GraphSpec(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    kind: Literal["graph"] = "graph"
    """It tells these keys from those of one operator."""
    operators: Annotated[list[dict[str, Any]], Meta(min_length=1, max_length=limits.STEPS_IN_A_GRAPH)]
    """A table of keys for each operator, in order."""
    types: str = "float32"
    """One of [the types](operators.md#what-is-covered). An operator that names none takes this, or its nearest."""
    shape: Sequence[int] = (2, 5, 8)
    """Of the tensor named `input`. By default it is [2, 5, 8]."""
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    """For the inputs and the weights."""


class _Wiring(Struct, frozen=True):
    """The keys of a step that aren't its operator's."""

    name: str = ""
    reads: list[str | float] | None = None
    output: bool = False
    like: str = ""


@operands(
    shape=SHAPES, to=([-1], [1, -1], [-1, 1], [0, -1], [-1, 2], [0, 0, -1], [0, -1, 2], [0, 0, 1, -1], [1, 0, -1])
)
def _new_shape(form: Form) -> list[Operand]:
    """A 0 in `to` keeps the size that is in that place. Exporters write the sizes out."""
    if 0 in form.to[len(form.shape) :] or min(form.to, default=0) < -1:
        raise ValueError(f"`to` is {form.to}, which doesn't fit the shape {form.shape}")
    sizes = [size or form.shape[axis] for axis, size in enumerate(form.to)]
    form.new_shape = [*np.empty(form.shape, bool).reshape(sizes).shape]
    return [data(form.shape), given(form.new_shape)]


def reshape(x: Array, shape: Array) -> Estimate:
    return exact(x.reshape(shape))


RESHAPE = moving(
    _new_shape, "ReshapeOptions", idle=lambda form: {"new_shape": form.new_shape}, types=WITH_HALF, version=1
)(reshape)
"""RESHAPE in its one usual form. Its own entry builds the unusual ones, and judges this one too."""


def entry_of(step: Keys) -> Builtin:
    if "kind" not in step:
        raise InputError("it has no `kind`")
    if unfit := step.keys() & {"shape", "seed", "resized"}:
        raise InputError(f"an operator in a graph takes no `{min(unfit)}`")
    entry = RESHAPE if step["kind"] == "reshape" else builder_of(step)
    if not (isinstance(entry, Builtin) and entry.composes):
        raise InputError(f"a graph can't have a step of the kind {step['kind']!r}")
    return entry


def data_operands(entry: Builtin, form: Form) -> list[str]:
    """Return the operands that a step's `reads` stand for: `x`, and then the others that aren't constants."""
    operands = entry.operands_of(Form(**vars(form)))
    return ["x", *(name for name, each in operands.items() if each and each.role in ("data", "fed") and name != "x")]


class Drafting:
    """A graph that is being written, one step at a time."""

    def __init__(self, scheme: Scheme, shape: Sequence[int], seed: int) -> None:
        self.scheme, self._shape, self._seed = scheme, [*shape], seed
        self.writer = Writer(np.random.RandomState(seed))
        self.values: dict[str, Value] = {}
        """By name. An operator's further outputs are `name:1` and so on."""
        self._last, self._unread, self._shown = INPUT, list[Value](), list[Value]()

    def add(self, step: Keys, place: int) -> list[Value]:
        """Add a step and return its outputs. One that raises leaves the values as they were, but not the model."""
        wiring = keys.parse({key: step[key] for key in _Wiring.__struct_fields__ if key in step}, _Wiring)
        name, own = wiring.name or f"step{place}", without(step, *_Wiring.__struct_fields__)
        if ":" in name and own.get("kind") not in SOURCES:
            raise InputError("an operator's name can't have a colon, which marks its further outputs")
        if name in self.values:
            raise InputError(f"two steps have the name {name!r}")
        if own.get("kind") in SOURCES:
            made = [self._source(name, own)]
        else:
            made = self._operator(name, own, [self._last] if wiring.reads is None else wiring.reads, wiring.like)
            self._unread += made
            self._shown += made[: wiring.output]
        self.values |= {f"{name}:{index}" if index else name: value for index, value in enumerate(made)}
        self._last = name
        return made

    def fork(self) -> "Drafting":
        """Return a draft with the same values, on which to try a step. It can't be finished."""
        trial = Drafting(self.scheme, self._shape, self._seed)
        trial.values = dict(self.values)
        return trial

    def keys_alone(self, entry: Builtin, x: str) -> Keys:
        """Return the type and the shape that an operator has when it reads this value."""
        form = form_after(entry, self.values[x], self.scheme, {})
        return {"types": str(form.types), "shape": form.shape}

    def finish(self) -> Built:
        """The outputs are the results that nothing reads, and then those that were asked for."""
        if not self._unread:
            raise InputError("a graph needs an operator")
        return self.writer.finish([*dict.fromkeys([*self._unread, *self._shown])], self._seed)

    def _reseed(self, name: str) -> None:
        """Give a step the same numbers whichever other steps there are, so that a graph can be shrunk."""
        self.writer.random = np.random.RandomState([self._seed, zlib.crc32(name.encode())])

    def _source(self, name: str, own: Keys) -> Value:
        form = form_of(SOURCES, _SOURCE_KEYS, {"types": str(self.scheme), "shape": self._shape} | own)
        self._reseed(name)
        if any(size < 1 for size in form.shape):
            raise InputError("each size in `shape` must be 1 or more")
        if not -_LARGEST <= form.low <= form.high <= _LARGEST:
            raise InputError(f"`low` and `high` must be in that order, and within {_LARGEST:g} of 0")
        draw = data(form.shape, form.low, form.high).draw
        runs, steps = as_data([draw(self.writer.random) for _ in self.writer.inputs], form.dtype)
        return (
            self.writer.input(name, runs, steps) if form.kind == INPUT else self.writer.constant(name, runs[0], steps)
        )

    def _read(self, name: str) -> Value:
        if name == INPUT and INPUT not in self.values:
            self.values[INPUT] = self._source(INPUT, {})
        if name not in self.values:
            raise InputError(f"no earlier step is named {name!r}; there are {', '.join({INPUT: 0} | self.values)}")
        return self.values[name]

    def _operator(self, name: str, own: Keys, reads: Sequence[str | float], like: str) -> list[Value]:
        entry = entry_of(own)
        if not (reads and isinstance(reads[0], str)):
            raise InputError("`reads` must begin with the name of an earlier step")
        x = self._read(reads[0])
        has_no_weights = entry.weights == "y" and len(reads) > 1
        form = form_after(entry, x, self.scheme, ({"types": str(x.tensor.dtype)} if has_no_weights else {}) | own)
        try:
            slots = data_operands(entry, form)
        except NO_ANSWER as error:
            raise invalid(entry, form, error) from error
        if len(reads) > len(slots):
            raise InputError(f"`reads` has {len(reads)} items, and {entry.name} reads {len(slots)}")
        earlier = {
            slot: self._read(read) if isinstance(read, str) else self._number(f"{name}/{slot}", read, x, entry)
            for slot, read in zip(slots, reads, strict=False)
        }
        self._reseed(name)
        made = self.writer.add(entry, form, earlier, f"{name}/", self._read(like).tensor.steps if like else None)
        self._unread = [value for value in self._unread if value not in earlier.values()]
        return made

    def _number(self, name: str, number: float, x: Value, entry: Builtin) -> Value:
        """Return a scalar constant in the type of `x`, with its quantisation too if the operator needs that."""
        value, tensor = np.array(number, np.float64), x.tensor
        if not abs(number) <= _LARGEST or (number % 1 and "int" in tensor.dtype and not tensor.steps):
            raise InputError(f"{number} is no {tensor.dtype} constant")
        if tensor.steps and entry.scale == "fitted":
            (stored,), steps = as_data([value], tensor.dtype)
            return self.writer.constant(name, stored, steps)
        return self.writer.constant(name, tensor.stored(value), tensor.steps)


def write_graph(spec: GraphSpec) -> Built:
    if spec.types not in (choices := _SOURCE_KEYS["types"]):
        raise InputError(f"`types` is {spec.types!r}; the choices are {', '.join(choices)}")
    drafting = Drafting(Scheme(spec.types), spec.shape, spec.seed)
    for place, step in enumerate(spec.operators, 1):
        with naming(f"step {place}"):
            drafting.add(step, place)
    return drafting.finish()
