"""An entry of the registry: all that is particular to one operator."""

import abc
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Arrays, Tensor, Values
from liteconform.numerics.arrays import Array
from liteconform.numerics.intervals import Interval
from liteconform.operators.common.space import Keys, Space
from liteconform.results import Judgement, Match, Property, Verdict

Properties: TypeAlias = Mapping[str, Property]
NO_ANSWER = (ValueError, IndexError, ZeroDivisionError)
"""How NumPy, and a reference, turn down operands that don't fit."""
_LEVELS = (0, 5, 2)
"""For each input, how many different values it holds, or 0 for any number."""


class RejectedError(ValueError):
    """TFLite rejects this operator, or these inputs to it."""


class Built(NamedTuple):
    model: bytes
    inputs: tuple[Arrays, ...]
    seed: int
    check: Callable[[Any], None] = lambda case: None
    """Raises InputError unless the valid case gives what its author says that it does."""


@dataclass(frozen=True)
class Call:
    """One run of one operator of a graph."""

    graph: Graph
    op: Operator
    values: Values
    """Its inputs, but for constants."""
    answer: tuple[Array, ...] = ()
    """What a runtime made of them, in the operator's order."""
    then: Callable[[Sequence[Interval]], Sequence[Interval]] | None = None
    """Where the answer is that of operators that follow it: what those make of its legal outputs."""
    before: tuple["Call", ...] = ()
    """Of an operator with state: its earlier runs since the model was loaded."""

    @property
    def inputs(self) -> tuple[Array | None, ...]:
        return tuple(self.value(tensor) if tensor else None for tensor in self.op.inputs)

    def value(self, tensor: Tensor) -> Array:
        return self.values[tensor.index] if tensor.index in self.values else tensor.constant()


class OnlyThese(frozenset[str]):
    """Suspects beside which no other quirk is to be tried."""


class Builder(abc.ABC):
    """Makes cases from keys."""

    name: str
    """An operator's, as files have it."""
    kinds: tuple[str, ...]
    """The values of `kind` in a case file that it builds."""

    @abc.abstractmethod
    def build(self, keys: Keys, tensorflow: Callable[[], Sequence[str]]) -> Built:
        """A model and its inputs, from the keys of a case. `tensorflow` gives a Python that has it."""

    @abc.abstractmethod
    def space(self) -> Space:
        """The cases that `explore` tries, and how they shrink."""

    def extensions(self, properties: Properties) -> list[str]:
        """The ways in which a case goes beyond what TFLite takes, and we define."""
        return []


class Entry(Builder):
    title: str
    """Its name as reports have it."""
    properties: Collection[str]
    """The names of all that `describe` may give."""
    textual: Collection[str] = ()
    """Those of them that are text, though it may spell a number."""
    quirks: Mapping[str, str]
    """By the name under which each is stored, what completes "behaves as if"."""
    leads = False
    """Whether a model that has it among other operators is a case of this one."""
    selects = False
    """Whether its work depends on the data, as that of NMS does, so that calm inputs may not show its faults."""
    branches = False
    """Whether an input decides which of its bodies runs, so that it is always tried with each."""
    remembers = False
    """Whether its answer depends on earlier runs, which its calls then have in `before`."""
    exact = False
    """Whether it has one result, all but exactly, so that an operator after it can be judged on that."""
    pointwise = False
    """Whether its result lies between those for the ends of an input's interval, element by element."""
    features: Mapping[str, str] = {}
    """The rows of the page's matrix, by tag."""
    extension_titles: Mapping[str, str] = {}

    @abc.abstractmethod
    def describe(self, calls: Sequence[Call]) -> dict[str, Property]:
        """What known deviations can put conditions on. The calls lack the tensors that `computed` lists."""

    @abc.abstractmethod
    def rejection(self, calls: Sequence[Call]) -> str | None:
        """Why TFLite rejects the operator or an input. Raises InputError if there is no right answer either way."""

    @abc.abstractmethod
    def legal(self, call: Call) -> Sequence[Interval]:
        """For each output, one legal answer and what may stand for it."""

    @abc.abstractmethod
    def judge(self, calls: Sequence[Call], suspects: Collection[str] = ()) -> Judgement:
        """Judge the answers. `suspects` are the quirks that the runtime is known to have."""

    def in_turn(self, calls: Sequence[Call]) -> list[Call]:
        """Return the calls of one loaded model, each with those before it if the operator remembers them."""
        return [replace(call, before=tuple(calls[:i])) if self.remembers else call for i, call in enumerate(calls)]

    def depth(self, op: Operator) -> int:
        """Return how many earlier runs it takes to fill an operator's state."""
        return 0

    def covers(self, op: Operator) -> bool:
        """Whether the reference has this form of the operator."""
        return True

    def covers_roughly(self, op: Operator) -> bool:
        """Tell whether the reference can compute this form in real numbers, though its accuracy there isn't known."""
        return False

    def computed(self, graph: Graph, op: Operator) -> tuple[Tensor, ...]:
        """Of one that leads: the inputs that it takes a backbone to find."""
        return ()

    def written_options(self, op: Operator) -> Mapping[str, Any]:
        return op.options

    def used(self, call: Call) -> float:
        """The largest share of its allowance that the answer takes: over 1 just where it is wrong."""
        return 0.0 if self.judge([call], OnlyThese()).verdict == Verdict.PASS else math.inf

    def has_one_answer(self, call: Call) -> bool:
        """Whether every legal answer lies within `legal`, with no ties to be broken otherwise."""
        return True

    def counted(self, call: Call) -> Sequence[Array | bool]:
        """For each output of a well-shaped answer, the elements that it says are valid."""
        return [~interval.free for interval in self.legal(call)]

    def tags(self, properties: Properties) -> list[str]:
        return []

    def size(self, properties: Properties) -> int:
        """By which the smallest case of a fault is chosen."""
        size = properties.get("elements", 0)
        return size if isinstance(size, int) else 0

    def mode(self, properties: Properties) -> str:
        """Where invalid slots are filled in several ways, the one that a case has."""
        return self.title

    def hard_inputs(self, call: Call) -> list[Values]:
        """Return inputs that show faults which those of this call may not. An input that is left out stays as it is."""
        return stressed(call.graph, call.op, call.values)

    def differences(self, call: Call, index: int) -> list[Match] | None:
        """What a person would notice in the answer to an input, if there is a way to tell."""
        return None

    def judge_nearby(
        self, rivals: Sequence[Sequence[Call]], allowances: Mapping[int, float], suspects: Collection[str]
    ) -> Judgement:
        """Judge answers whose own inputs can't be had. An entry that `leads` must be able to.

        For each answer there are rival calls, of which one may lie within `allowances` of its inputs, by index.
        """
        raise NotImplementedError


def stressed(graph: Graph, op: Operator, calm: Values) -> list[Values]:
    """Return other values for the operator's floats and quantised inputs. Sizes and indices stay as they are."""
    random = np.random.RandomState(0)
    numbers = (t for t in op.given if t in graph.variable and (t.steps or t.dtype.startswith("float")))
    data = [tensor for tensor in numbers if calm[tensor.index].size > 1]
    return [{t.index: _drawn(graph, t, calm[t.index], levels, random) for t in data} for levels in _LEVELS if data]


def _drawn(graph: Graph, tensor: Tensor, calm: Array, levels: int, random: np.random.RandomState) -> Array:
    shares = random.randint(levels, size=calm.shape) / (levels - 1) if levels else random.uniform(size=calm.shape)
    if tensor.steps:
        ends = np.iinfo(tensor.dtype)
        return np.asarray(np.rint(ends.min + shares * (ends.max - ends.min)), tensor.dtype)
    finite = calm[np.isfinite(calm)]
    high = float(np.abs(finite).max(initial=0)) or 1.0
    # What the model has computed and is never negative here, such as a probability, is taken to be never negative.
    low = 0 if tensor not in graph.inputs and (finite >= 0).all() else -high
    return np.asarray(low + shares * (high - low), tensor.dtype)
