"""The shape that RESHAPE gives in TFLite. docs/operator.md says it in words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from liteconform.model.graph import Operator
from liteconform.numerics.arrays import Array
from liteconform.operators.common.entry import RejectedError

_MOST_ATTRIBUTE_DIMENSIONS = 8


@dataclass(frozen=True)
class Question:
    """One run of the operator, with each of the three places where a runtime might look for the new shape."""

    data: Array
    attribute: tuple[int, ...] | None
    tensor: Array | None
    declared: tuple[int, ...] | None

    @classmethod
    def of(cls, op: Operator, data: Array, tensor: Array | None = None) -> "Question":
        written = op.options.get("new_shape")
        return cls(data, None if written is None else tuple(written), tensor, op.outputs[0].shape)

    @property
    def uses_tensor(self) -> bool:
        return self.tensor is not None and self.tensor.ndim == 1 and self.tensor.dtype == "int32"


def target(question: Question) -> tuple[int, ...]:
    """The new shape as written, perhaps with a -1."""
    attribute = question.attribute or ()
    if len(attribute) > _MOST_ATTRIBUTE_DIMENSIONS:
        raise RejectedError(f"new_shape has over {_MOST_ATTRIBUTE_DIMENSIONS} dimensions")
    if question.tensor is not None and question.uses_tensor:
        return tuple(question.tensor.tolist())
    return () if attribute == (0,) else attribute  # old converters wrote a scalar's shape as [0]


def resolve(old: Sequence[int], new: Sequence[int]) -> tuple[int, ...]:
    """Fill in the -1, if there is one. A 0 is a literal zero."""
    if new.count(-1) > 1 or any(size < -1 for size in new):
        raise RejectedError(f"the new shape {list(new)} has more than one -1, or a size under -1")
    stretch = math.prod(size for size in old if size) // math.prod(size for size in new if size > 0)
    if 0 in old and 0 not in new:
        stretch = 0
    shape = tuple(stretch if size == -1 else size for size in new)
    if math.prod(shape) != math.prod(old):
        raise RejectedError(f"{list(old)} doesn't have as many elements as {list(new)}")
    return shape


def reshape(question: Question) -> Array:
    return question.data.reshape(resolve(question.data.shape, target(question)))
