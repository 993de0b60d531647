"""Judges each operator of a graph on the inputs that a runtime itself gave it, so that nothing compounds."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from liteconform.errors import CannotFailError, InputError, UndecidedError
from liteconform.judging.ranges import with_true_cause
from liteconform.judging.reference import KernelSets, answers, evaluate, plainest_first, with_constants
from liteconform.judging.stand_in import Compared, against, by_litert
from liteconform.judging.units import Unit
from liteconform.judging.verdict import judge_calls
from liteconform.model.case import Case
from liteconform.model.tensors import Tensor, Unrounded, Values
from liteconform.numerics.arrays import Array
from liteconform.numerics.precision import Precision, computing_in
from liteconform.operators.common.entry import NO_ANSWER, Call
from liteconform.operators.common.half import step_error
from liteconform.operators.registry import entries
from liteconform.results import Judgement, Verdict

_FLOAT_ERROR = 0.05
"""In steps: what float32's own rounding adds up to in a long sum, where a quantised operator is computed in float."""
_SAMPLES = 64
"""How many values of each channel it takes to tell how far the rounding of an operator's inputs can move them."""
WORSE = (Verdict.PASS, Verdict.INCONCLUSIVE, Verdict.WRONG)


class Mark(NamedTuple):
    """How an operator did on one input, or on all."""

    used: float = 0.0
    """The largest share of its allowance that an element took. It is over 1 just where the answer is wrong."""
    doubt: str = ""
    """Why the answer can be called neither right nor wrong, if it can't."""
    weak: bool = False
    """Whether the answer is legal, but so much is allowed that it could hardly have failed."""

    @property
    def right(self) -> bool:
        return self.used <= 1 and not self.doubt

    def merged(self, other: "Mark") -> "Mark":
        return Mark(max(self.used, other.used), self.doubt or other.doubt, self.weak and other.weak)


@dataclass(frozen=True)
class Judge:
    """Judges units. Each run that it is given holds a unit's inputs and outputs."""

    case: Case
    kernel_sets: KernelSets
    precision: Precision = Precision.SINGLE
    own_kernels: str = ""
    """The kernel set of LiteRT that the target is, if it is one."""
    floated: bool = False
    """Whether the target may compute quantised operators in float, as a repaired or converted file may."""

    @np.errstate(all="ignore")
    def marks(self, unit: Unit, runs: Sequence[Values]) -> list[Mark]:
        """Return a mark for each run."""
        try:
            with computing_in(self.precision):
                if unit.entry:
                    return [*map(partial(self._by_reference, unit), runs, self._calls(unit, runs))]
                return [*map(_mark, self._by_litert(unit, runs))]
        except NO_ANSWER as error:  # what came before left it inputs that have no right answer
            return [Mark(doubt=f"it has no right answer on the inputs that it was given ({error})")] * len(runs)

    @np.errstate(all="ignore")
    def judge(self, unit: Unit, runs: Sequence[Values], suspects: Collection[str]) -> Judgement:
        """Return the verdict on all the runs, with a diagnosis. `suspects` are the quirks to try first."""
        with computing_in(self.precision):
            if not unit.entry:
                found = [each.judgement for each in self._by_litert(unit, runs)]
                index = max(range(len(found)), key=lambda place: WORSE.index(found[place].verdict))
                return msgspec.structs.replace(found[index], input=index)
            judgement = with_true_cause(unit.op, judge_calls(unit.entry, self._calls(unit, runs), suspects))
        if unit.derived and judgement.verdict == Verdict.WRONG:  # which may be only the rounding of its constants
            marks = self.marks(unit, runs)
            if all(mark.used <= 1 for mark in marks):
                return Judgement(verdict=Verdict.PASS if all(mark.right for mark in marks) else Verdict.INCONCLUSIVE)
        return judgement

    def right(self, unit: Unit, values: Values) -> Values:
        """Return one legal answer."""
        return evaluate(unit, [values], self.kernel_sets)[0]

    def call(self, unit: Unit, values: Values) -> Call:
        answer = tuple(values[tensor.index] for tensor in unit.outputs if tensor.index in values)
        call = Call(unit.graph, unit.op, with_constants(unit, values, self.kernel_sets), answer)
        if unit.entry and unit.leads and (reason := unit.entry.rejection([call])):
            raise InputError(reason)
        return call

    def is_misreported(self, unit: Unit, values: Values) -> bool:
        """Tell whether an answer is right for inputs that a trace in half precision would report as these.

        A GPU passes quantised tensors on as real numbers, and rounds them to steps only to report them. So each
        channel of the answer may move as far as the reference's does when the inputs move by that rounding.
        """
        inner = [t.index for t in unit.inputs if t.steps and t.dtype in ("int8", "uint8") and unit.graph.producer(t)]
        if not (self.precision.is_reduced and inner and unit.entry) or unit.selects or unit.remembers:
            return False
        rng, spreads = np.random.default_rng(0), [0.0] * len(unit.outputs)
        with computing_in(self.precision):
            legal = unit.entry.legal(self.call(unit, values))
            in_a_channel = math.prod(legal[0].value.shape[:-1]) or 1
            for signs in ([1], [-1], *[[-1, 1]] * math.ceil(_SAMPLES / in_a_channel)):
                errors = {index: step_error() * rng.choice(signs, values[index].shape) for index in inner}
                moved = {index: (values[index] + error).view(Unrounded) for index, error in errors.items()}
                for place, other in enumerate(unit.entry.legal(self.call(unit, values | moved))):
                    gaps = np.abs(other.value.astype(np.float64) - legal[place].value)
                    spreads[place] = np.maximum(spreads[place], gaps.max(axis=(*range(gaps.ndim - 1),), initial=0))
        return all(
            got.shape == each.value.shape and ((each.low - spread <= got) & (got <= each.high + spread)).all()
            for got, each, spread in zip((values[t.index] for t in unit.outputs), legal, spreads, strict=True)
        )

    def _calls(self, unit: Unit, runs: Sequence[Values]) -> list[Call]:
        assert unit.entry
        return unit.entry.in_turn([self.call(unit, values) for values in runs])

    def _by_reference(self, unit: Unit, values: Values, call: Call) -> Mark:
        assert unit.entry
        try:
            used = unit.entry.used(call)
        except CannotFailError:
            return Mark(weak=True)
        except UndecidedError as error:
            return Mark(doubt=str(error))
        if used <= 1:
            return Mark(used)
        if self.floated and not unit.leads and _is_right_in_float(unit, call):
            return Mark(1.0)
        if any(not np.isfinite(call.values[tensor.index]).all() for tensor in (*unit.inputs, *unit.derived)):
            return Mark(doubt="it was given NaN or infinity, on which correct kernels differ")
        if any(tensor.index not in values for tensor in unit.derived):
            right = self.right(unit, values)
            source = "the reference, on the reference's own constants"
            return _mark(_worst([against(t, values[t.index], right[t.index], source) for t in unit.outputs]))
        return Mark(used)

    def _by_litert(self, unit: Unit, runs: Sequence[Values]) -> list[Compared]:
        given = [with_constants(unit, values, self.kernel_sets) for values in runs]
        outcomes = dict(answers(unit.opened().alone(self.case, given), plainest_first(self.kernel_sets)))
        found = []
        for run, values in enumerate(given):
            samples = {name: unit.outputs_of(outcome.outputs[run]) for name, outcome in outcomes.items()}
            found.append(_worst([self._one_output(unit, tensor, values, samples) for tensor in unit.outputs]))
        return found

    def _one_output(self, unit: Unit, tensor: Tensor, values: Values, samples: dict[str, Values]) -> Compared:
        arrays, actual = {name: each[tensor.index] for name, each in samples.items()}, values[tensor.index]
        found = by_litert(tensor, actual, arrays, self.own_kernels, _rough(unit, tensor, values))
        is_index = tensor.dtype in ("int32", "int64") and not tensor.steps
        data = (values[each.index] for each in unit.inputs if each.dtype != tensor.dtype)
        if found.used > 1 and is_index and any(len(np.unique(each)) < each.size for each in data):  # ties may differ
            return found._replace(judgement=msgspec.structs.replace(found.judgement, verdict=Verdict.INCONCLUSIVE))
        return found


def _mark(found: Compared) -> Mark:
    judgement = found.judgement
    return Mark(doubt=judgement.problems[0].what) if judgement.verdict == Verdict.INCONCLUSIVE else Mark(found.used)


def _worst(found: Sequence[Compared]) -> Compared:
    return max(found, key=lambda each: (WORSE.index(each.judgement.verdict), each.used))


def _rough(unit: Unit, tensor: Tensor, values: Values) -> Array | None:
    """Return the operator's answer in real numbers, if it has a reference that only lacks this quantised type."""
    entry = entries().get(unit.op.name)
    if not (entry and entry.covers_roughly(unit.op)):
        return None
    try:
        return entry.legal(Call(unit.graph, unit.op, values))[unit.outputs.index(tensor)].value
    except NO_ANSWER:
        return None


def _is_right_in_float(unit: Unit, call: Call) -> bool:
    """Tell whether a quantised operator that was computed in float32 is right, but for float32's rounding."""
    assert unit.entry
    if not any(isinstance(value, Unrounded) for value in (*call.inputs, *call.answer)):
        return False
    for tensor, legal, got in zip(unit.outputs, unit.entry.legal(call), call.answer, strict=True):
        if tensor.steps:
            # It is no longer rounded, and may pass the end of its range by one step.
            exact, slack = legal.value if legal.unrounded is None else legal.unrounded, isinstance(got, Unrounded)
            low, high = np.minimum(legal.low, exact * 1.0 - slack), np.maximum(legal.high, exact * 1.0 + slack)
            legal = replace(legal, low=low - _FLOAT_ERROR, high=high + _FLOAT_ERROR)
        if got.shape != legal.value.shape or not legal.holds(got).all():
            return False
    return True
