"""A case as calls of its main operator."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Self

import numpy as np

from liteconform.errors import InputError
from liteconform.model.case import Case
from liteconform.model.graph import Operator
from liteconform.model.tensors import Tensor, Values, by_index
from liteconform.numerics.arrays import Array
from liteconform.numerics.intervals import Interval
from liteconform.operators.common.entry import Call, Entry
from liteconform.operators.registry import entries, main_operator


@dataclass(frozen=True)
class Main:
    case: Case
    op: Operator
    entry: Entry

    @classmethod
    def of(cls, case: Case) -> Self | None:
        found = main_operator(case.graph)
        return cls(case, *found) if found else None

    @property
    def computed(self) -> tuple[Tensor, ...]:
        return self.entry.computed(self.case.graph, self.op)

    @cached_property
    def after(self) -> list[Operator]:
        """The operators of a chain that follow it."""
        later = () if self.entry.leads else self.case.graph.operators[self.op.index + 1 :]
        return [op for op in later if self.case.graph.variable.intersection(op.inputs)]

    @property
    def in_a_chain(self) -> bool:
        variable = self.case.graph.variable
        return not self.entry.leads and sum(op.outputs[0] in variable for op in self.case.graph.operators) > 1

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        """The tensors by which it is judged."""
        return (self.op, *self.after)[-1].outputs

    def call(self, index: int, computed: Values | None = None, outputs: Sequence[Array] = ()) -> Call:
        """On one of the case's inputs. `outputs` are the model's."""
        graph, values = self.case.graph, self.case.values(index) | (computed or {})
        for op in () if self.entry.leads else graph.operators:
            if op not in (self.op, *self.after):
                values |= by_index(op.outputs, [each.value for each in _legal(Call(graph, op, values))])
        answered = by_index(graph.outputs, outputs) if outputs else {}
        answer = tuple(answered[tensor.index] for tensor in self.outputs if answered)
        return Call(graph, self.op, values, answer, partial(self._follow, values) if self.after else None)

    def _follow(self, values: Values, legal: Sequence[Interval]) -> Sequence[Interval]:
        for before, op in pairwise([self.op, *self.after]):
            tensor, given = before.outputs[0], legal[0]
            ends = (np.asarray(end).astype(tensor.dtype) for end in (given.value, given.low, given.high))
            middle, low, high = (_legal(Call(self.case.graph, op, values | {tensor.index: end}))[0] for end in ends)
            legal = [middle.hull(low).hull(high)]
        return legal

    def calls(self, outputs: Sequence[Sequence[Array]] | None = None) -> list[Call]:
        """One for each input or, given the model's outputs, for each that was answered."""
        count = 1 if self.computed else len(self.case.inputs)  # what a backbone is given says nothing of this operator
        return [self.call(i, None, each) for i, each in enumerate(outputs or [()] * count)]


def _legal(call: Call) -> Sequence[Interval]:
    try:
        return entries()[call.op.name].legal(call)
    except (ValueError, IndexError) as error:
        raise InputError(f"TFLite rejects this model's {call.op.name}: {error}") from error


def other_outputs(case: Case) -> tuple[Tensor, ...]:
    main = Main.of(case)
    return tuple(tensor for tensor in case.graph.outputs if not (main and tensor in main.outputs))


def is_whole_model(case: Case) -> bool:
    """Whether the references can't follow it from its inputs to its outputs, so that it has to be traced."""
    main = Main.of(case)
    return not case.twin and bool(other_outputs(case) or (main and main.computed))
