"""A case as calls of its main operator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from liteconform.model.case import Case
from liteconform.model.graph import Operator
from liteconform.model.tensors import Tensor, Values, by_index
from liteconform.numerics.arrays import Array
from liteconform.operators.common.entry import Call, Entry
from liteconform.operators.registry import main_operator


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

    def call(self, index: int, computed: Values | None = None, outputs: Sequence[Array] = ()) -> Call:
        """On one of the case's inputs. `outputs` are the model's."""
        graph = self.case.graph
        answered = by_index(graph.outputs, outputs) if outputs else {}
        answer = tuple(answered[tensor.index] for tensor in self.op.outputs if answered)
        return Call(graph, self.op, self.case.values[index] | (computed or {}), answer)

    def calls(self, outputs: Sequence[Sequence[Array]] | None = None) -> list[Call]:
        """One for each input or, given the model's outputs, for each that was answered."""
        return [self.call(i, None, each) for i, each in enumerate(outputs or [()] * len(self.case.inputs))]


def other_outputs(case: Case) -> tuple[Tensor, ...]:
    main = Main.of(case)
    return tuple(tensor for tensor in case.graph.outputs if not (main and tensor in main.op.outputs))


def needs_backbone(case: Case) -> bool:
    """Whether part of the model has no NumPy reference, and is compared with LiteRT."""
    main = Main.of(case)
    return not case.twin and bool(other_outputs(case) or (main and main.computed))
