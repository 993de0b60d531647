"""Holds a convolution that a repair turned to float32 to the accuracy that it had in the quantised original.

Rounding to a step already puts the original's result up to half a step from the exact one. A float kernel that errs by
less, as Winograd's method does, is as right as the original could be, and needs no slower form.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from liteconform.deploy.fix.rewrites.floats import WEIGHTED, is_quantised
from liteconform.judging.converted.model import Converted
from liteconform.judging.runtime import Runtime
from liteconform.judging.steps import Judge, Mark
from liteconform.judging.units import Unit
from liteconform.model.case import Case
from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor, Values
from liteconform.results import Judgement, Verdict

_SATURATING = ("MAXIMUM", "MINIMUM", "QUANTIZE")
"""What the rewrite `float` puts between an operator and the tensor that it used to write."""


@dataclass(frozen=True, kw_only=True)
class _CoarseJudge(Judge):
    original: Graph

    def marks(self, unit: Unit, runs: Sequence[Values]) -> list[Mark]:
        marks = zip(super().marks(unit, runs), runs, strict=True)
        return [Mark(1.0) if mark.used > 1 and self._is_near(unit, values) else mark for mark, values in marks]

    def judge(self, unit: Unit, runs: Sequence[Values], suspects: Collection[str]) -> Judgement:
        found = super().judge(unit, runs, suspects)
        is_excused = (
            found.verdict == Verdict.WRONG and self._as_it_was(unit) and all(m.right for m in self.marks(unit, runs))
        )
        return Judgement(verdict=Verdict.PASS) if is_excused else found

    def _is_near(self, unit: Unit, values: Values) -> bool:
        was, output = self._as_it_was(unit), unit.outputs[0]
        if not (was and was.steps):
            return False
        got, right = values[output.index], self.right(unit, values)[output.index]
        is_alike = (got.shape, got.dtype) == (right.shape, right.dtype)
        return is_alike and bool((np.abs(got - right) <= min(was.steps.scales) / 2).all())

    def _as_it_was(self, unit: Unit) -> Tensor | None:
        """Return the original's quantised tensor that a float32 operator with weights now computes, if there is one."""
        tensor = unit.outputs[0]
        if unit.op.name not in WEIGHTED or tensor.dtype != "float32":
            return None
        while tensor.name not in self._by_name:
            readers = [op for op in unit.graph.operators if tensor in op.given]
            if len(readers) != 1 or readers[0].name not in _SATURATING:
                return None
            tensor = readers[0].outputs[0]
        return self._by_name[tensor.name]

    @cached_property
    def _by_name(self) -> dict[str, Tensor | None]:
        """The original's tensors, with None for all but the quantised ones that their names tell apart."""
        counts = Counter(tensor.name for tensor in self.original.tensors)
        return {t.name: t if counts[t.name] == 1 and is_quantised(t) else None for t in self.original.tensors}


def _coarse(judge: Judge, original: Graph | None) -> Judge:
    given = {field.name: getattr(judge, field.name) for field in fields(judge)}
    return _CoarseJudge(**given, original=original) if original else judge


@dataclass
class RepairedOn(Runtime):
    """A runtime that is given repaired copies. With no `original`, it is judged as any other."""

    original: Graph | None = None

    def judge(self, case: Case) -> Judge:
        return _coarse(super().judge(case), self.original)


class RepairedFile(Converted):
    """The same for a converted file."""

    original: Graph | None = None

    def judge(self, case: Case) -> Judge:
        return _coarse(super().judge(case), self.original)
