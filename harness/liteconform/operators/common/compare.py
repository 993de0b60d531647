"""Judges an operator element by element against its reference's intervals, and names the mistake behind a fault."""

import abc
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations
from typing import Any

import numpy as np

from liteconform.errors import CannotFailError, InputError, UndecidedError
from liteconform.model.graph import Operator
from liteconform.model.tensors import Tensor, Unrounded, form_problems
from liteconform.numerics.arrays import Array, widened
from liteconform.numerics.intervals import Interval
from liteconform.operators.common import half
from liteconform.operators.common.entry import NO_ANSWER, Call, Entry, OnlyThese
from liteconform.results import UNEXPLAINED, Diagnosis, Excerpt, Judgement, Problem, Row, Verdict

_ROWS = 12


@dataclass(frozen=True)
class Step:
    """All that an answer follows from. A quirk is a change to this that makes a wrong answer right."""

    op: Operator
    inputs: tuple[Array | None, ...]
    answer: tuple[Array, ...]
    evaluate: Callable[["Step"], Sequence[Interval]]
    then: Callable[[Sequence[Interval]], Sequence[Interval]] | None = None
    before: tuple["Step", ...] = ()
    """The earlier runs of an operator with state."""

    @cached_property
    def legal(self) -> Sequence[Interval]:
        with np.errstate(all="ignore"):
            return self.then(half.evaluate(self)) if self.then else half.evaluate(self)

    @property
    def outputs(self) -> list[tuple[Tensor, Interval, Array]]:
        """Each output, with its legal values and the answer."""
        return [*zip(self.op.outputs, self.legal, self.answer, strict=True)]


@dataclass(frozen=True)
class Quirk:
    name: str
    text: str
    """It completes "behaves as if"."""
    change: Callable[[Any], Any]
    """Turns a step or a trial into one in which the quirk's answer is right, or returns None if it has no bearing."""
    pairs: bool = False
    """Whether it is also tried together with another such."""
    triples: bool = False
    """Whether it is also tried with two others such. Few are, which keeps far-fetched diagnoses out."""


def likely_sets(quirks: Sequence[Quirk]) -> Iterator[Sequence[Quirk]]:
    """Yield each quirk alone, and then the pairs and the triples that are worth trying."""
    yield from combinations(quirks, 1)
    yield from combinations([quirk for quirk in quirks if quirk.pairs], 2)
    yield from combinations([quirk for quirk in quirks if quirk.triples], 3)


def search_quirks(
    quirks: Sequence[Quirk],
    suspects: Collection[str],
    reproduce: Callable[[Sequence[Quirk]], bool | None],
    sets_of_suspects: Callable[[Sequence[Quirk]], Iterable[Sequence[Quirk]]] = likely_sets,
) -> Diagnosis:
    """Name the fewest quirks that reproduce a model's answers.

    Several can fit a small case, so the `suspects`, which the runtime is known to have, are tried first.
    """
    first = sets_of_suspects([quirk for quirk in quirks if quirk.name in suspects])
    for guess in chain(first, () if isinstance(suspects, OnlyThese) else likely_sets(quirks)):
        if reproduce(guess):
            text = "behaves as if " + ", and ".join(quirk.text for quirk in guess)
            return Diagnosis(tuple(quirk.name for quirk in guess), text)
    return UNEXPLAINED


class Compared(Entry):
    """An entry whose `evaluate` says what is legal."""

    mistakes: Sequence[Quirk]

    @abc.abstractmethod
    def evaluate(self, step: Step) -> Sequence[Interval]: ...

    @cached_property
    def quirks(self) -> dict[str, str]:  # type: ignore[override]
        return {quirk.name: quirk.text for quirk in self.mistakes}

    def covers(self, op: Operator) -> bool:
        return all(tensor.dtype.in_numpy for tensor in op.tensors)

    def step(self, call: Call) -> Step:
        return Step(call.op, call.inputs, call.answer, self.evaluate, call.then, tuple(map(self.step, call.before)))

    def legal(self, call: Call) -> Sequence[Interval]:
        return self.step(call).legal

    def rejection(self, calls: Sequence[Call]) -> str | None:
        try:
            for call in calls:
                if len(self.legal(call)) != len(call.op.outputs):
                    return f"the operator has {len(call.op.outputs)} outputs, which doesn't fit its options"
        except InputError:
            raise
        except UndecidedError:
            return None
        except NO_ANSWER as error:
            return str(error)
        return None

    def cannot_fail(self, step: Step) -> str:
        """Say why a wrong answer would have passed on these inputs too, or return nothing."""
        return half.CANNOT_FAIL if half.cannot_fail(step) else ""

    def used(self, call: Call) -> float:
        step = self.step(call)
        pairs = [*zip(step.legal, call.answer, strict=True)]
        if any(form_problems("", actual, legal.value) for legal, actual in pairs):
            return math.inf
        used = max(legal.used(np.asarray(actual)) for legal, actual in pairs)
        if used <= 1 and (reason := self.cannot_fail(step)):
            raise CannotFailError(reason)
        return used

    def judge(self, calls: Sequence[Call], suspects: Collection[str] = ()) -> Judgement:
        try:
            return self._judge([*map(self.step, calls)], suspects)
        except UndecidedError as error:
            problem = Problem.of("drift", "unjudged", detail=str(error))
            return Judgement(verdict=Verdict.INCONCLUSIVE, problems=(problem,), input=0)

    def _judge(self, steps: Sequence[Step], suspects: Collection[str]) -> Judgement:
        for index, step in enumerate(steps):
            if fault := _first_fault(step, steps[index:]):
                return Judgement(
                    verdict=Verdict.WRONG,
                    problems=fault[0],
                    input=index,
                    diagnosis=search_quirks(self.mistakes, suspects, lambda quirks: _reproduce(quirks, steps)),
                    excerpt=fault[1],
                )
        if all(map(self.cannot_fail, steps)):
            problem = Problem.of("drift", "cannot-fail", detail=self.cannot_fail(steps[0]))
            return Judgement(verdict=Verdict.INCONCLUSIVE, problems=(problem,), input=0)
        known = (quirk for quirk in self.mistakes if quirk.name in suspects)
        bias = next(filter(None, map(Interval.bias, steps[0].legal, steps[0].answer)), None)
        return Judgement(
            verdict=Verdict.PASS,
            ruled_out=tuple(quirk.name for quirk in known if _reproduce([quirk], steps) is False),
            notes=(f"Right, but rounded all to one side, by {bias:+.2f} of a step on average.",) if bias else (),
            excerpt=_excerpt("flattened", steps[0].legal[0].value, steps[0].answer[0], 0),
        )


def _reproduce(quirks: Sequence[Quirk], steps: Sequence[Step]) -> bool | None:
    """Whether the answers are right under the quirks. None if one of those has no bearing."""
    for step in steps:
        try:
            for quirk in quirks:
                if (changed := quirk.change(step)) is None:
                    return None
                step = changed
            if len(step.legal) != len(step.answer) or not all(map(_is_within, step.legal, step.answer)):
                return False
        except (*NO_ANSWER, UndecidedError):
            return False
    return True


def _is_within(legal: Interval, actual: Array) -> bool:
    return not form_problems("", actual, legal.value) and bool(legal.holds(actual).all())


def _first_fault(step: Step, measured: Sequence[Step]) -> tuple[tuple[Problem, ...], Excerpt] | None:
    """Check shapes and types exactly, and then the values. Wrong values are sized over all the `measured` steps."""
    outputs = step.outputs
    for tensor, interval, actual in outputs:
        if problems := form_problems(tensor.label, actual, interval.value):
            return tuple(problems), _excerpt("flattened", interval.value, actual, _first_unlike(interval, actual))
    for tensor, interval, actual in outputs:
        if (wrong := ~interval.holds(actual)).any():
            first, expected = int(wrong.argmax()), interval.value
            detail = f"{wrong.sum()} of {wrong.size} differ"
            if np.any(interval.low < interval.high):
                worst = np.abs(widened(actual[wrong]) - expected[wrong]).max()
                detail += f", by up to {worst:.3g}{' steps' if tensor.steps else ''}"
            place = tensor.label if len(outputs) > 1 else ""
            values = {"actual": _shown(actual, first), "expected": _shown(expected, first)}
            fields = {"place": place, "tensor": f"element {first}", "detail": detail, **values, **_measures(measured)}
            problem = Problem.of("values", "element", **fields)
            illegal = tuple((first + np.flatnonzero(wrong.ravel()[first : first + _ROWS])).tolist())
            return (problem,), _excerpt(f"{place} flattened".strip(), expected, actual, first, illegal)
    return None


@np.errstate(all="ignore")
def _measures(steps: Sequence[Step]) -> dict[str, float | None]:
    """Return the `error`, `steps` and `share` of a problem, each at its largest on any input and output.

    A slight fault on the first input must not stand for a gross one on a later input.
    """
    errors, in_steps, shares = [], [], []
    for tensor, interval, actual in (output for step in steps for output in step.outputs):
        if form_problems("", actual, interval.value):
            errors.append(math.inf)
        elif (wrong := ~interval.holds(actual)).any():
            expected = widened(interval.value)
            worst = np.abs(widened(actual) - expected)[wrong].max()
            errors.append(worst / np.abs(expected).max(initial=0, where=np.isfinite(expected)))
            shares.append(wrong.mean())
            if tensor.steps:
                in_steps.append(worst)
    sizes = {"error": errors, "steps": in_steps, "share": shares}
    return {name: float(max(each)) if each and np.isfinite(each).all() else None for name, each in sizes.items()}


def _first_unlike(legal: Interval, actual: Array) -> int:
    """Where an answer in another shape or type, read flat, parts from the legal one. 0 if it never does."""
    shared = min(legal.value.size, actual.size)
    if not {legal.value.dtype.kind, actual.dtype.kind} <= set("fiub"):
        return 0
    low, high = (np.broadcast_to(end, legal.value.shape).ravel()[:shared] for end in (legal.low, legal.high))
    flat = np.asarray(actual).ravel()[:shared]
    if (unlike := (flat < low) | (flat > high)).any():
        return int(unlike.argmax())
    return 0 if legal.value.size == actual.size else max(shared - _ROWS // 2, 0)


def _shown(array: Array, index: int) -> str:
    return f"{array.flat[index]:.6g}" if isinstance(array, Unrounded) else str(array.flat[index])


def _excerpt(title: str, expected: Array, actual: Array, first: int, illegal: tuple[int, ...] = ()) -> Excerpt:
    def rows(array: Array) -> tuple[Row, ...]:
        shown = array.ravel()[first : first + _ROWS] if array.dtype.kind in "fiub" else ()
        return tuple(Row.of(index, [float(value)]) for index, value in enumerate(shown, first))

    return Excerpt(title, ("value",), rows(expected), rows(actual), illegal)
