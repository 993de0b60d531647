"""RESHAPE's entry in the registry."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from liteconform.model.graph import Operator
from liteconform.model.tensors import how_declared
from liteconform.numerics.accuracies import exact
from liteconform.numerics.arrays import Array
from liteconform.numerics.intervals import Interval
from liteconform.operators.common.compare import Compared, Quirk, Step
from liteconform.operators.common.entry import Built, Call
from liteconform.operators.common.space import Keys, Space
from liteconform.operators.reshape.generate import ReshapeSpec, build_reshape
from liteconform.operators.reshape.reference import QUIRKS, Question, reshape, target
from liteconform.operators.reshape.space import SPACE
from liteconform.results import Property
from liteconform.support.keys import parse

PROPERTIES = {
    "shape_attribute": "`given`, `empty` or `absent`",
    "shape_tensor": "`constant`, `input`, `ignored` or `absent`",
    "shape_tensor_dtype": "its type, or `absent`",
    "shapes_agree": "whether the two encodings do",
    **dict.fromkeys(("input_rank", "output_rank", "elements"), "a number"),
    "empty": "whether there are no elements",
    "inferred": "whether a new size is -1",
    "zero_in_shape": "whether a new size is 0",
    "legacy_scalar": "whether the shape is a `new_shape` of `[0]`",
    "declared_shapes": "`right`, `wrong`, `empty` or `absent`",
}


def _question(step: Step) -> Question:
    return Question.of(step.op, *(value for value in step.inputs if value is not None))


def _by(answer: Callable[[Question], Array], step: Step) -> list[Interval]:
    return [Interval.only(answer(_question(step)))]


def _rescaled(step: Step) -> Step | None:
    source, output = step.op.given[0], step.op.outputs[0]

    def evaluate(changed: Step) -> list[Interval]:
        return [exact(source.real(each.value)).interval(output.dtype, output.steps) for each in step.evaluate(changed)]

    return replace(step, evaluate=evaluate) if source.steps and source.steps != output.steps else None


def _quirk(name: str, text: str, answer: Callable[[Question], Array]) -> Quirk:
    return Quirk(name, text, lambda step: replace(step, evaluate=partial(_by, answer)))


class Reshape(Compared):
    name = title = "RESHAPE"
    table, int8_version = "ReshapeOptions", 1
    kinds = ("reshape",)
    properties = PROPERTIES
    exact = True
    features = {"reshape": "RESHAPE"}  # noqa: RUF012
    mistakes = (
        *(_quirk(name, *quirk) for name, quirk in QUIRKS.items()),
        Quirk("rescaled", "it rescaled to the output's quantisation, where TFLite copies the bytes", _rescaled),
    )

    def build(self, keys: Keys, tensorflow: Callable[[], Sequence[str]]) -> Built:
        spec = parse(keys, ReshapeSpec)
        return Built(*build_reshape(spec), spec.seed)

    def covers(self, op: Operator) -> bool:
        return len(op.given) in (1, 2) and len(op.outputs) == 1 and op.inputs[0] is not None and super().covers(op)

    def evaluate(self, step: Step) -> list[Interval]:
        return _by(reshape, step)

    def space(self) -> Space:
        return SPACE

    def describe(self, calls: Sequence[Call]) -> dict[str, Property]:
        question = _question(self.step(calls[0]))
        tensor, attribute = question.tensor, question.attribute
        source = "input" if calls[0].op.given[-1] in calls[0].graph.variable else "constant"
        found: dict[str, Property] = {
            "shape_attribute": "given" if attribute else "absent" if attribute is None else "empty",
            "shape_tensor": "absent" if tensor is None else source if question.uses_tensor else "ignored",
            "shapes_agree": tensor is None or not attribute or tensor.ravel().tolist() == list(attribute),
            "shape_tensor_dtype": "absent" if tensor is None else tensor.dtype.name,
            "input_rank": question.data.ndim,
            "elements": question.data.size,
            "empty": question.data.size == 0,
        }
        if self.rejection(calls):
            return found
        shape, declared = reshape(question).shape, question.declared
        return found | {
            "output_rank": len(shape),
            "inferred": -1 in target(question),
            "legacy_scalar": attribute == (0,) and not question.uses_tensor,
            "zero_in_shape": 0 in target(question),
            "declared_shapes": how_declared([declared], [shape]),
        }
