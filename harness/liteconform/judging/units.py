"""Splits a graph into units: the operators, or groups of operators, that are judged as one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from liteconform.model.case import Case
from liteconform.model.cut import cut
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor, Values, by_index
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.operators.common.entry import Entry
from liteconform.operators.registry import entry_for


@dataclass(frozen=True, eq=False)
class Unit:
    """An operator. One that reads a variable stands for those that name and write the variable too."""

    graph: Graph
    op: Operator
    inputs: tuple[Tensor, ...]
    """The inputs that aren't constant."""
    derived: tuple[Tensor, ...]
    """The constants that other operators compute with some rounding, so that runtimes may hold them differently."""
    outputs: tuple[Tensor, ...]
    entry: Entry | None

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return (*self.inputs, *self.outputs)

    @property
    def leads(self) -> bool:
        return bool(self.entry and self.entry.leads)

    @property
    def selects(self) -> bool:
        return bool(self.entry and self.entry.selects)

    @property
    def is_always_tried(self) -> bool:
        """Whether a model's own inputs may never reach some of its work."""
        return self.selects or bool(self.entry and self.entry.branches)

    @property
    def members(self) -> tuple[Operator, ...]:
        return self.graph.sharing(self.op)

    @property
    def remembers(self) -> bool:
        """Whether its answer depends on earlier runs."""
        return self.op in self.graph.stateful or any(tensor.is_state for tensor in self.op.given)

    @property
    def form(self) -> object:
        """A key that is equal for operators that a runtime is likely to treat alike."""
        tensors = [t and (t.dtype, len(t.shape or ()), t in self.inputs) for t in (*self.op.inputs, *self.outputs)]
        return self.op.name, repr((self.op.options, self.op.custom_options, len(self.op.parts), tensors))

    @property
    def can_be_exposed(self) -> bool:
        return all(tensor.dtype.in_numpy for tensor in self.tensors)

    @property
    def listed(self) -> list[Tensor]:
        """Its outputs in the graph's order, which some runtimes depend on."""
        return [tensor for tensor in dict.fromkeys((*self.graph.outputs, *self.outputs)) if tensor in self.outputs]

    def opened(self) -> "Unit":
        """Return the same unit with its derived constants as further inputs."""
        return replace(self, inputs=(*self.inputs, *self.derived), derived=())

    def alone(self, case: Case, runs: Sequence[Values]) -> Case:
        """Return a model of this unit alone, with the operators that make its constants."""
        inputs = [[as_stored(tensor, values[tensor.index]) for tensor in self.inputs] for values in runs]
        return case.part(cut(self.graph, self.inputs, self.listed, runs[0]), inputs)

    def outputs_of(self, arrays: Sequence[Array]) -> Values:
        """Return what the model of this unit alone gave, by tensor index."""
        return by_index(self.listed, arrays)


def units(graph: Graph) -> list[Unit]:
    """Return the units that depend on the model's inputs or its state, in order."""
    return [unit for unit in all_units(graph) if unit.outputs[0] in graph.variable]


def all_units(graph: Graph) -> list[Unit]:
    """Return every unit in order, including those that only make constants."""
    found, inexact = [], set[Tensor]()
    keepers = Counter(tensor for op in graph.operators for tensor in op.given if tensor.is_state)
    for op in graph.operators:
        members = graph.sharing(op)
        made = [tensor for each in members for tensor in each.outputs]
        given = dict.fromkeys(tensor for each in members for tensor in each.given if tensor not in made)
        own = op.outputs if graph.has_plain_variables else made
        outputs = tuple(tensor for tensor in own if tensor.dtype is not DType.RESOURCE)
        if not outputs or outputs[0] not in op.outputs:
            continue
        is_tangled = (op in graph.stateful and not graph.has_plain_variables) or any(keepers[t] > 1 for t in op.given)
        entry = None if is_tangled or not all(map(entry_for, members)) else entry_for(op)
        inputs, derived = (tuple(filter(among.__contains__, given)) for among in (graph.variable, inexact))
        found.append(Unit(graph, op, inputs, derived, outputs, entry))
        if outputs[0] not in graph.variable and (derived or not (entry and entry.exact)):
            inexact.update(outputs)
    return found


def alike(among: Iterable[Unit]) -> list[list[Unit]]:
    """Group units by their form."""
    groups = defaultdict(list)
    for unit in among:
        groups[unit.form].append(unit)
    return list(groups.values())


def neighbours(unit: Unit, among: Iterable[Unit]) -> tuple[list[Unit], list[Unit]]:
    """Return the units that make a unit's inputs, and those that read its outputs."""
    every = [*among]
    return [u for u in every if {*u.outputs} & {*unit.inputs}], [u for u in every if {*u.inputs} & {*unit.outputs}]


def after(graph: Graph, first: Iterable[Unit]) -> set[Tensor]:
    """Return the outputs of these units, and every tensor that is computed from those."""
    found = {tensor for unit in first for tensor in unit.outputs}
    for op in graph.operators:
        if found.intersection(op.given):
            found.update(op.outputs)
    return found


def chosen(graph: Graph) -> set[Tensor]:
    """Return the tensors that follow from a choice, such as that of NMS, after which legal answers may diverge."""
    return after(graph, [unit for unit in units(graph) if unit.selects])


def before_choice(graph: Graph) -> list[Tensor]:
    """Return the computed tensors from which the `chosen` ones start."""
    later = chosen(graph)
    read = (tensor for unit in units(graph) if unit.outputs[0] in later for tensor in unit.inputs)
    return [tensor for tensor in dict.fromkeys(read) if tensor not in later and tensor not in graph.inputs]


def landmarks(graph: Graph) -> list[Tensor]:
    """Return the tensors that are kept of a whole run: the outputs, and those that go into or come out of a choice."""
    around = (tensor for unit in units(graph) if unit.selects for tensor in unit.tensors if tensor not in graph.inputs)
    return [*graph.outputs, *(t for t in dict.fromkeys((*around, *before_choice(graph))) if t not in graph.outputs)]


def as_stored(tensor: Tensor, value: Array) -> Array:
    """Return a value in its tensor's own type, rounding real numbers to the nearest step."""
    if value.dtype == tensor.dtype or not tensor.steps:
        return np.asarray(value, tensor.dtype)
    return tensor.steps.quantise(tensor.real(value), tensor.dtype)
