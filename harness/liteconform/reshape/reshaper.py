"""A model that is one RESHAPE and nothing else."""

from dataclasses import dataclass
from typing import Self

from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Array, Arrays, Tensor, how_declared
from liteconform.reshape.reference import Question, RejectedError, reshape, target
from liteconform.results import Property

PROPERTIES = (
    *("shape_attribute", "shape_tensor", "shapes_agree", "input_rank", "output_rank", "empty", "inferred"),
    *("legacy_scalar", "zero_in_shape", "shape_tensor_dtype", "elements"),
)


@dataclass(frozen=True)
class Reshaper:
    op: Operator

    @classmethod
    def find(cls, graph: Graph) -> Self | None:
        alone = [op.name for op in graph.operators] == ["RESHAPE"] and graph.outputs == graph.operators[0].outputs
        return cls(graph.operators[0]) if alone and graph.operators[0].inputs[:1] not in ((), (None,)) else None

    def question(self, inputs: Arrays) -> Question:
        def value(tensor: Tensor) -> Array:
            return inputs[tensor.name] if tensor.name in inputs else tensor.constant()

        data, *shape = (value(tensor) for tensor in self.op.inputs if tensor)
        written = getattr(self.op.options, "newShape", None)
        attribute = None if written is None else tuple(map(int, written))
        return Question(data, attribute, shape[0] if shape else None, self.op.outputs[0].shape)

    def rejection(self, inputs: tuple[Arrays, ...]) -> str | None:
        try:
            for arrays in inputs:
                reshape(self.question(arrays))
        except RejectedError as error:
            return str(error)
        return None

    def properties(self, inputs: tuple[Arrays, ...]) -> dict[str, Property]:
        question = self.question(inputs[0])
        tensor, attribute = question.tensor, question.attribute
        source = (
            "input" if tensor is not None and any(t.name in inputs[0] for t in self.op.inputs[1:] if t) else "constant"
        )
        found: dict[str, Property] = {
            "shape_attribute": "given" if attribute else "absent" if attribute is None else "empty",
            "shape_tensor": "absent" if tensor is None else source if question.uses_tensor else "ignored",
            "shapes_agree": tensor is None or not attribute or tensor.ravel().tolist() == list(attribute),
            "shape_tensor_dtype": "absent" if tensor is None else tensor.dtype.name,
            "input_rank": question.data.ndim,
            "elements": question.data.size,
            "empty": question.data.size == 0,
        }
        if self.rejection(inputs):
            return found
        shape, declared = reshape(question).shape, question.declared
        return found | {
            "output_rank": len(shape),
            "inferred": -1 in target(question),
            "legacy_scalar": attribute == (0,) and not question.uses_tensor,
            "zero_in_shape": 0 in target(question),
            "declared_shapes": how_declared([declared], [shape]),
        }
