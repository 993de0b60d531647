"""Named ways of getting RESHAPE wrong: what completes "behaves as if", and the answer that comes of it."""

from collections.abc import Callable, Sequence

import numpy as np

from liteconform.numerics.arrays import Array
from liteconform.operators.reshape.reference import Question, reshape, resolve, target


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
