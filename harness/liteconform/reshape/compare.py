"""Compares a RESHAPE's output exactly, and names the misreading behind a wrong one."""

import contextlib
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from liteconform.model.tensors import Array, form_problems
from liteconform.reshape.reference import Question, RejectedError, reshape, resolve, target
from liteconform.results import UNEXPLAINED, Diagnosis, Excerpt, Judgement, Problem, Row, Verdict

_ROWS = 12


class Quirk(NamedTuple):
    text: str
    answer: Callable[[Question], Array]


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


QUIRKS = {
    "shape-from-attribute": Quirk("new_shape counted even beside a shape tensor", lambda q: _to(q, q.attribute)),
    "shape-from-any-tensor": Quirk(
        "a shape tensor counted whatever its type and rank",
        lambda q: _to(q, None if q.tensor is None else q.tensor.ravel().tolist()),
    ),
    "shape-from-declaration": Quirk(
        "the output's declared shape were the new shape", lambda q: _to(q, q.declared or ())
    ),
    "scalar-as-vector": Quirk("a scalar were a vector of one element", lambda q: np.atleast_1d(reshape(q))),
    "zero-copies-dimension": Quirk("a 0 in the new shape copied that dimension of the input", _zero_copies),
    "inferred-as-zero": Quirk("a -1 beside a size of 0 stood for 0", lambda q: _inferred_as(0, q)),
    "inferred-as-one": Quirk("a -1 beside a size of 0 stood for 1", lambda q: _inferred_as(1, q)),
    "six-dimensions": Quirk("sizes past the sixth were dropped", _six_dimensions),
    "channels-first": Quirk("tensors of rank 4 were laid out channels first", _channels_first),
}


def judge(name: str, runs: Sequence[tuple[Question, Array]], suspects: Collection[str]) -> Judgement:
    for index, (question, actual) in enumerate(runs):
        expected = reshape(question)
        problems, first = form_problems(name, actual, expected), 0
        if not problems and (differs := _differs(actual, expected)).any():
            first = int(differs.argmax())
            said = f"element {first} is {actual.flat[first]}, expected {expected.flat[first]}"
            problems = [Problem("values", f"{said}; {differs.sum()} of {differs.size} differ")]
        if problems:
            fitting = [q for q in sorted(QUIRKS, key=lambda q: q not in suspects) if _reproduces(q, runs)]
            return Judgement(
                verdict=Verdict.WRONG,
                problems=tuple(problems),
                input=index,
                diagnosis=Diagnosis((fitting[0],), f"behaves as if {QUIRKS[fitting[0]].text}")
                if fitting
                else UNEXPLAINED,
                excerpt=_excerpt(expected, actual, first),
            )
    return Judgement(
        verdict=Verdict.PASS,
        ruled_out=tuple(quirk for quirk in QUIRKS if quirk in suspects and not _reproduces(quirk, runs)),
        excerpt=_excerpt(reshape(runs[0][0]), runs[0][1], 0),
    )


def _differs(actual: Array, expected: Array) -> Array:
    return np.asarray((actual != expected) & ((actual == actual) | (expected == expected))).ravel()  # NaN matches NaN


def _reproduces(quirk: str, runs: Sequence[tuple[Question, Array]]) -> bool:
    with contextlib.suppress(RejectedError):
        pairs = [(actual, QUIRKS[quirk].answer(question)) for question, actual in runs]
        return not any(form_problems("", *pair) or _differs(*pair).any() for pair in pairs)
    return False


def _excerpt(expected: Array, actual: Array, first: int) -> Excerpt:
    def rows(array: Array) -> tuple[Row, ...]:
        shown = array.ravel()[first : first + _ROWS] if array.dtype.kind in "fiub" else ()
        return tuple(Row.of(index, [float(value)]) for index, value in enumerate(shown, first))

    return Excerpt("flattened", ("value",), rows(expected), rows(actual))
