"""The shape that RESHAPE gives in TFLite, and the named ways of getting it wrong."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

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


def _to(question: Question, new: Sequence[int] | None) -> Array:
    return reshape(question) if new is None else question.data.reshape(resolve(question.data.shape, new))


def _zero_copies(question: Question) -> Array:
    old = question.data.shape
    return _to(question, [old[i] if size == 0 and i < len(old) else size for i, size in enumerate(target(question))])


def _inferred_as(size: int, question: Question) -> Array:
    new = target(question)
    return _to(question, [size if each == -1 and 0 in new else each for each in new])


def _six_dimensions(question: Question) -> Array:
    return np.resize(question.data, reshape(question).shape[:6])


def _channels_first(question: Question) -> Array:
    expected = reshape(question)
    flat = (question.data.transpose(0, 3, 1, 2) if question.data.ndim == 4 else question.data).ravel()
    if expected.ndim != 4:
        return flat.reshape(expected.shape)
    batch, height, width, channels = expected.shape
    return flat.reshape(batch, channels, height, width).transpose(0, 2, 3, 1)


QUIRKS: dict[str, tuple[str, Callable[[Question], Array]]] = {
    "shape-from-attribute": ("new_shape counted even beside a shape tensor", lambda q: _to(q, q.attribute)),
    "shape-from-any-tensor": (
        "a shape tensor counted whatever its type and rank",
        lambda q: _to(q, None if q.tensor is None else q.tensor.ravel().tolist()),
    ),
    "shape-from-declaration": ("the output's declared shape were the new shape", lambda q: _to(q, q.declared or ())),
    "scalar-as-vector": ("a scalar were a vector of one element", lambda q: np.atleast_1d(reshape(q))),
    "zero-copies-dimension": ("a 0 in the new shape copied that dimension of the input", _zero_copies),
    "inferred-as-zero": ("a -1 beside a size of 0 stood for 0", lambda q: _inferred_as(0, q)),
    "inferred-as-one": ("a -1 beside a size of 0 stood for 1", lambda q: _inferred_as(1, q)),
    "six-dimensions": ("sizes past the sixth were dropped", _six_dimensions),
    "channels-first": ("tensors of rank 4 were laid out channels first", _channels_first),
}
