"""What a rewrite declares, and how one is applied."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

from liteconform.judging import reference
from liteconform.model.case import graph_of
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array
from liteconform.operators.common.sketch import Sketch, Value


class Cost(IntEnum):
    NOTHING = 0
    SIZE = 1
    ARITHMETIC = 2
    INTERFACE = 3


Applies: TypeAlias = Callable[[Graph, Operator], object]
Edit: TypeAlias = Callable[[Graph, Editor, Sequence[Operator]], str | None]
Replacement: TypeAlias = Callable[..., Value | Sequence[Value]]
"""Takes a `Site`, and gives the values of the operator's outputs."""


@dataclass(frozen=True, eq=False)
class Rewrite:
    name: str
    removes: str
    """The form that it takes out, in words."""
    gives: str
    """What it puts in that form's place, in words."""
    needs: tuple[str, ...]
    """The operators that it may bring in."""
    cost: Cost
    applies: Applies
    edit: Edit
    """Changes those operators. It may return a sentence that says more than `removes` and `gives` do."""
    everywhere: bool = False
    """Whether it takes every operator that it applies to, if it takes one."""
    fixes_sizes: bool = False
    """Whether it writes sizes into the model, so that an input can't be resized afterwards."""
    sparing: bool = False
    """Whether it slows the model, and so is given only to operators of the sizes at which a fault showed."""
    scales: Mapping[int, float] = field(default_factory=dict)
    """Of one that was made for one graph: the factor by which it leaves each of these tensors scaled, by index."""

    def targets(self, graph: Graph) -> list[Operator]:
        return [op for op in graph.operators if not op.parts and self.applies(graph, op)]


class Applied(NamedTuple):
    rewrite: Rewrite
    before: Graph
    after: Graph
    renumbered: dict[int, int]
    """The new index of each tensor that was kept."""
    places: int
    """How many operators it changed."""
    sentence: str | None


def apply(rewrite: Rewrite, graph: Graph, ops: Sequence[Operator]) -> Applied:
    editor = Editor(graph)
    sentence = rewrite.edit(graph, editor, ops)
    after = graph_of(editor.finish(prune=True))
    return Applied(rewrite, graph, after, editor.renumbered, len(ops), sentence)


def constant(graph: Graph, tensor: Tensor | None) -> Array | None:
    """Return a tensor as it is stored, if it is a constant or operators make it from constants without rounding."""
    return reference.constant(graph, tensor) if tensor and reference.is_foldable(graph, tensor, exactly=True) else None


@dataclass(frozen=True)
class Site:
    """An operator that is being replaced."""

    sketch: Sketch
    graph: Graph
    op: Operator

    def input(self, place: int = 0) -> Value:
        return self.sketch.of(self.op.given[place])

    def constant(self, place: int) -> Array:
        value = constant(self.graph, self.op.inputs[place])
        assert value is not None
        return value

    def option(self, name: str, default: Any = 0) -> Any:
        return self.op.options.get(name, default)

    @property
    def shape(self) -> tuple[int, ...]:
        """Its first output's."""
        return self.op.outputs[0].shape or ()

    def again(
        self, inputs: dict[int, Value | Array | None], shape: Sequence[int] | None = None, **options: Any
    ) -> Value:
        """The same operator, with these inputs and options changed."""
        was = self.op.outputs[0]
        return self.sketch.again(self.op, inputs, self.sketch.new(shape or self.shape, was.dtype, was.steps), **options)


def replaces(
    operators: Collection[str],
    removes: str,
    gives: str,
    needs: Sequence[str] = (),
    cost: Cost = Cost.NOTHING,
    *,
    when: Applies = lambda graph, op: True,
    constants: Sequence[int] = (),
    floats: bool = False,
    fixes_sizes: bool = True,
    sparing: bool = False,
) -> Callable[[Replacement], Rewrite]:
    """A rewrite of one operator at a time, named after its function.

    It applies where the operands at `constants` are constant and, with `floats`, where the result is float32.
    """

    def applies(graph: Graph, op: Operator) -> bool:
        return bool(
            op.name in operators
            and op.outputs
            and op.outputs[0] in graph.variable
            and (not floats or op.outputs[0].dtype == "float32")
            and all(place < len(op.inputs) and constant(graph, op.inputs[place]) is not None for place in constants)
            and all(0 not in (tensor.shape or ()) for tensor in (*op.given, *op.outputs))
            and not (fixes_sizes and graph.sized_by_values.intersection(op.outputs))
            and when(graph, op)
        )

    def make(replacement: Replacement) -> Rewrite:
        def edit(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> None:
            sketch = Sketch(editor)
            for op in ops:
                with editor.replacing(op):
                    made = replacement(Site(sketch, graph, op))
                    for value, tensor in zip([made] if isinstance(made, Value) else made, op.outputs, strict=True):
                        sketch.store(value, tensor)

        name = replacement.__name__.replace("_", "-")
        return Rewrite(name, removes, gives, (*needs,), cost, applies, edit, fixes_sizes=fixes_sizes, sparing=sparing)

    return make


def same_steps(graph: Graph, op: Operator) -> bool:
    """Whether its data goes in and comes out in one quantisation."""
    output = op.outputs[0]
    return len({t.steps for t in (*op.given, *op.outputs) if t.dtype == output.dtype}) == 1
