"""Finds a model's tensors among those of a converted file, by their values, since converters move names about.

Operator by operator, the reference gives the output for the inputs found so far, and the file's nearest tensor is taken
if it is legal. Where none is, the reference's value stands in, as the operator may have been fused with the next. The
near miss is kept in mind, and taken after all if a later tensor follows from it: then it is the operator that is wrong.

Whatever is found is judged afterwards like any trace, so a mistake here can't make a wrong file pass.
"""

import copy
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from liteconform.errors import InputError, UndecidedError
from liteconform.judging.converted.files import Wire, as_tensor
from liteconform.judging.distance import distance, magnitude
from liteconform.judging.steps import Judge
from liteconform.judging.units import Unit
from liteconform.model.tensors import Tensor, Values
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.operators.common.entry import NO_ANSWER

DRIFT = 1e-3
"""Of a tensor's size: what a run of operators that were fused, or laid out otherwise, may gather."""
_ROUNDING = 1e-4
"""Of a float tensor's largest magnitude: so near, it is that tensor."""
_TELLING, _ENOUGH, _AGREEING = 4, 32, 0.4
"""A quantised one is known by its values that lie so many steps from the median: if there are enough, and this share
agree. But not if it is just the clamped tensor, as after a fused activation."""
_ALIKE = 0.7
"""Of a tensor's own size: a candidate that lies further off is some other tensor."""
_SAMPLE, _FINALISTS, _GUESSES = 2048, 4, 3
_LAYOUTS: dict[int, list[tuple[int, ...]]] = {3: [(0, 2, 1)], 4: [(0, 2, 3, 1), (0, 3, 1, 2)]}


class _Guess(NamedTuple):
    """Near misses, and what follows from them."""

    values: Values
    seen: frozenset[int]
    """Which of them are the file's own."""


class _Trial(NamedTuple):
    guess: _Guess
    right: Values
    near: Values
    gap: float
    legal: bool


class Source(NamedTuple):
    """One of the file's tensors, seen in one order of its axes."""

    port: Tensor
    axes: tuple[int, ...]
    dtype: str
    shape: tuple[int, ...]
    """As it is seen."""

    def from_file(self, tensor: Tensor, array: Array) -> Array:
        return as_tensor(tensor, self.port, _shifted(array, tensor.dtype) if self._is_shifted(tensor) else array)

    def to_file(self, tensor: Tensor, value: Array) -> Array:
        if self._is_shifted(tensor):
            value = _shifted(value, self.dtype)
        stored = Wire(tensor, replace(self.port, dtype=DType(self.dtype)), 0, None).to_file(value)
        return np.asarray(stored.reshape(self.shape).transpose(np.argsort(self.axes)), order="C")

    def _is_shifted(self, tensor: Tensor) -> bool:
        """Tell whether an optimiser has turned int8 steps into uint8 ones, or the reverse."""
        return {self.dtype, tensor.dtype} == {"int8", "uint8"} and not self.port.steps


def _shifted(steps: Array, dtype: str) -> Array:
    return np.asarray((steps.view(np.uint8) ^ 128).view(dtype))


class TensorSearch:
    """The search in one run. `ends` are the model's inputs and outputs, and `arrays` what the file gave for `ports`."""

    def __init__(self, judge: Judge, ends: Values, ports: Sequence[Tensor], arrays: Sequence[Array]) -> None:
        self.judge, self.values = judge, dict(ends)
        self.seen = {*ends}
        """The tensors that were found in the file."""
        self.doubts: dict[int, float] = {}
        """Operators whose fault may be that of a stand-in, and how far off their outputs were."""
        self.sources: dict[int, Source] = {}
        """For each of the model's tensors, the first of the file's that lies nearest to it."""
        self._rough: set[int] = set()
        """Stand-ins, where another value would have been legal too."""
        self._guesses: dict[int, list[_Guess]] = {}
        self._by_size: dict[int, list[tuple[Source, Array]]] = defaultdict(list)
        for port, array in zip(ports, arrays, strict=True):
            if array.dtype.kind in "fiub":
                for axes in (tuple(range(array.ndim)), *_LAYOUTS.get(array.ndim, [])):
                    view = array.transpose(axes)
                    self._by_size[array.size].append((Source(port, axes, array.dtype.name, view.shape), view))

    def emptied(self) -> Self:
        """Return the search without the file's tensors, which take much memory."""
        kept = copy.copy(self)
        kept.values, kept._guesses, kept._by_size = {}, {}, {}
        return kept

    @np.errstate(all="ignore")
    def nearest(self, unit: Unit) -> Values:
        """Return the file's tensors that lie nearest to an operator's right outputs. A file may lack unused ones."""
        trial, graph = self._try(unit, _Guess({}, frozenset())), unit.graph
        used = {*graph.outputs, *(tensor for op in graph.operators for tensor in op.given)}
        return trial.near | {t.index: trial.right[t.index] for t in unit.outputs if t not in used}

    @np.errstate(all="ignore")
    def step(self, unit: Unit) -> None:
        plain, *others = trials = [*self._trials(unit)]
        ends, exact = bool(self._outputs(unit)), bool(unit.entry and unit.entry.exact)
        if unit.entry and unit.entry.leads:  # a few detections that follow from a near miss as well don't clear it
            taken = min([*others, plain], key=lambda each: (not each.legal, 0 if each.legal else each.gap))
        elif plain.legal and (ends or exact or plain.gap < DRIFT):
            taken = plain
        elif ends:
            taken = min(trials, key=lambda each: (not each.legal, each.gap))
        else:
            borne_out = (each for each in others if not (exact or _is_a_copy(each)))
            taken = min((each for each in (plain, *borne_out) if each.legal), key=lambda each: each.gap, default=plain)
        self.values |= taken.guess.values
        self.seen |= taken.guess.seen
        self._rough -= {*taken.guess.values}
        rough = [tensor.index for tensor in unit.inputs if tensor.index in self._rough]
        unsure, made = not self.seen.issuperset(rough), [tensor.index for tensor in unit.outputs]
        if unsure or (rough and taken.gap < DRIFT):
            self.doubts[unit.op.index] = taken.gap
        # One that rounds nothing must be given its own result for a stand-in, however near the file's is to that.
        stands_in = not taken.legal or (bool(rough) and not self._is_legal(unit, self.values | taken.near))
        self.values |= (taken.right if stands_in else taken.near) | self._outputs(unit)
        self._rough.update(made if stands_in and (rough or not exact) else ())
        if taken.legal:
            self.seen.update(made)
        else:
            guesses = [_Guess(each.guess.values | each.right, each.guess.seen) for each in others][-_GUESSES:]
            guesses += [_Guess(plain.near, frozenset(made))] if plain.gap < _ALIKE and not unsure else []
            self._guesses |= dict.fromkeys(made, guesses)

    def _outputs(self, unit: Unit) -> Values:
        return {t.index: self.values[t.index] for t in unit.outputs if t in unit.graph.outputs}

    def _trials(self, unit: Unit) -> Iterator[_Trial]:
        """Try an operator on the values that stand in so far, and then on each near miss that was kept for its inputs.

        Several inputs may each be wrong, so the last trial takes the first near miss of all of them together.
        """
        yield self._try(unit, _Guess({}, frozenset()))
        inherited = [self._guesses.get(tensor.index, []) for tensor in unit.inputs]
        guesses, firsts = [each for listed in inherited for each in listed], [each[0] for each in inherited if each]
        if len(firsts) > 1:
            values = {index: value for each in firsts for index, value in each.values.items()}
            guesses.append(_Guess(values, frozenset().union(*(each.seen for each in firsts))))
        for guess in guesses[-2 * _GUESSES :]:
            try:
                yield self._try(unit, guess)
            except (*NO_ANSWER, InputError, UndecidedError):  # it isn't what this operator takes
                continue

    def _try(self, unit: Unit, guess: _Guess) -> _Trial:
        given = {t.index: guess.values.get(t.index, self.values[t.index]) for t in unit.inputs}
        right = self.judge.right(unit, given)
        found = ((t.index, self._nearest(t, right[t.index])) for t in unit.outputs if t not in unit.graph.outputs)
        near = {index: value for index, value in found if value is not None} | self._outputs(unit)
        if len(near) < len(right) or any(near[index].shape != right[index].shape for index in right):
            return _Trial(guess, right, near, math.inf, False)
        gap = max(_gap(t, near[t.index], right[t.index]) for t in unit.outputs)
        legal = all(_is_close(t, near[t.index], right[t.index]) for t in unit.outputs)
        if not legal and (gap < _ALIKE or len(right) > 1 or "float" not in unit.outputs[0].dtype):  # ties may differ
            legal = self._is_legal(unit, given | near)
        return _Trial(guess, right, near, gap, legal)

    def _is_legal(self, unit: Unit, values: Values) -> bool:
        return self.judge.marks(unit, [values])[0].right

    def _nearest(self, tensor: Tensor, right: Array) -> Array | None:
        def off(array: Array, other: Array) -> float:
            return distance(array, other).rms if array.dtype == tensor.dtype or tensor.steps else math.inf

        candidates = self._by_size[right.size]
        if right.size > _SAMPLE and not (tensor.steps and tensor.steps.per_channel):
            some = np.random.RandomState(0).randint(right.size, size=_SAMPLE)
            sample = right.ravel()[some]
            gaps = [off(source.from_file(tensor, view.flat[some]), sample) for source, view in candidates]
            limit = sorted(gaps)[:_FINALISTS][-1:]
            candidates = [
                each for each, gap in zip(candidates, gaps, strict=True) if gap <= limit[0] < math.inf or gap < limit[0]
            ]
        arrays = [source.from_file(tensor, view.reshape(right.shape)) for source, view in candidates]
        gaps = [off(array, right) for array in arrays]
        if min(gaps, default=math.inf) == math.inf:
            return None
        # A quantised tensor holds the same values as the float one after it, but couldn't be given just any.
        best = min(range(len(gaps)), key=lambda place: (gaps[place], candidates[place][0].dtype != tensor.dtype))
        self.sources.setdefault(tensor.index, candidates[best][0])
        return arrays[best]


def _is_a_copy(trial: _Trial) -> bool:
    """As where an activation was fused: applied again it changes nothing, and so bears nothing out."""
    return any(np.array_equal(a, b) for a in trial.near.values() for b in trial.guess.values.values())


def _gap(tensor: Tensor, value: Array, right: Array) -> float:
    """As a share of its own size."""
    real = tensor.real(right)
    return distance(tensor.real(value), real).rms / (distance(real, np.zeros_like(real)).rms or 1)


def _is_close(tensor: Tensor, value: Array, right: Array) -> bool:
    """Near enough to be that tensor, which leaves open whether it is right."""
    off = distance(value, right)
    if not tensor.steps:
        return off.max <= _ROUNDING * magnitude(right) * ("float" in tensor.dtype)
    if off.max <= 1:
        return True
    steps, ours = value.astype(np.float32), right.astype(np.float32)
    telling = (np.abs(steps - ours) <= 1)[np.abs(ours - np.median(ours)) > _TELLING]
    clamped = np.abs(steps - ours.clip(steps.min(), steps.max())).max() <= 1
    return not clamped and telling.size >= _ENOUGH and bool(telling.mean() >= _AGREEING)
