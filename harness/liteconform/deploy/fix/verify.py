"""Holds a rewritten model to the one before it: operator by operator, and by its outputs on LiteRT."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from typing import NamedTuple

import numpy as np

from liteconform.deploy.fix.rewrites.base import Applied, constant
from liteconform.deploy.fix.rewrites.floats import WEIGHTED
from liteconform.deploy.fix.rewrites.ranks import four_axes
from liteconform.errors import HarnessError, InputError
from liteconform.judging.engine import Engine
from liteconform.judging.reference import KernelSets, answers, ending_in, reference_run, runs_on_litert
from liteconform.judging.steps import Judge
from liteconform.judging.units import Unit, all_units, as_stored
from liteconform.model.case import Case
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor, Unrounded, Values, by_index
from liteconform.numerics.arrays import Array
from liteconform.operators.describe import Main, other_outputs
from liteconform.operators.detection.postprocess import postprocess
from liteconform.reports.text import cause
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.support import activity

_LITERT = "litert:kernels=optimised"
"""With no delegate, whose fusing a rewrite could change."""


def carried(case: Case, applied: Applied) -> Case:
    """The case of the new model, on the same real inputs."""
    pairs = [*zip(applied.before.inputs, applied.after.inputs, strict=True)]
    if all(old.dtype == new.dtype for old, new in pairs):
        return case.with_model(applied.after)
    runs = (case.values(index) for index in range(len(case.inputs)))
    inputs = ([as_stored(new, old.real(values[old.index])) for old, new in pairs] for values in runs)
    keys = applied.after.input_keys
    return case.with_model(applied.after, tuple(dict(zip(keys, arrays, strict=True)) for arrays in inputs))


def verify(case: Case, applied: Applied, kernel_sets: KernelSets) -> None:
    """Raise HarnessError unless the new model is shown to mean what the one before it, the case's, does.

    One kernel set is enough to show that for an operator, since another may have a fault of its own.
    """
    activity.doing(f"Verifying the rewrite `{applied.rewrite.name}`")
    after, judge, copy = applied.after, Judge(case, kernel_sets, floated=True), carried(case, applied)
    twins = {t: after.tensors[applied.renumbered[t.index]] for t in case.graph.tensors if t.index in applied.renumbered}
    placed = [unit for unit in all_units(case.graph) if unit.can_be_exposed and all(t in twins for t in unit.tensors)]
    derived = {tensor for unit in placed for tensor in unit.derived}
    still_made = {t for unit in placed for t in unit.outputs if t in derived and after.producer(twins[t])}
    left = _Twins(case.graph, after, twins, case.graph.variable | still_made)
    kept = [unit for unit in placed if left.computed.intersection(unit.outputs)]
    scaled = [unit for unit in kept if any(tensor.index in applied.rewrite.scales for tensor in unit.tensors)]
    reasons = dict.fromkeys((left.opened(unit) for unit in kept if unit in scaled or not left.has_unit(unit)), "")
    wanted = [*dict.fromkeys(twins[tensor] for unit in reasons for tensor in unit.tensors)]
    try:
        for runs in _runs(case, copy, wanted, kernel_sets) if reasons else ():
            old = [_as_they_were(reasons, twins, values, applied) for values in runs]
            found = {unit: _objection(judge, unit, old, after, twins) for unit in reasons}
            if not (reasons := {unit: reason for unit, reason in found.items() if reason}):
                break
    except InputError as error:
        raise HarnessError(
            f"LiteRT doesn't run the copy after the rewrite `{applied.rewrite.name}`, so nothing was written: {error}"
        ) from error
    for unit, reason in reasons.items():
        raise HarnessError(
            f"after the rewrite `{applied.rewrite.name}`, operator {unit.op.index}, {unit.op.name}, {reason}, so "
            "nothing was written"
        )


def _runs(case: Case, copy: Case, wanted: Sequence[Tensor], kernel_sets: KernelSets) -> Iterator[list[Values]]:
    """Yield the copy's tensors on each kernel set, or by the reference run if LiteRT can't run the original either."""
    after = copy.graph
    fixed = {t.index: value for t in wanted if (value := constant(after, t)) is not None}
    inner = [tensor for tensor in wanted if tensor.index not in fixed and tensor not in after.inputs]
    outputs = [*dict.fromkeys((*after.outputs, *inner))]
    try:
        for _, outcome in answers(ending_in(copy, outputs), kernel_sets):
            yield [copy.values(i) | by_index(outputs, arrays) | fixed for i, arrays in enumerate(outcome.outputs)]
    except InputError:
        if runs_on_litert(case, kernel_sets):
            raise
        yield reference_run(copy, wanted, kernel_sets)


class _Twins(NamedTuple):
    """Tells what a rewrite left as it was."""

    before: Graph
    after: Graph
    tensors: Mapping[Tensor, Tensor]
    computed: set[Tensor]
    """The old tensors whose makers are verified. Constants are among them if both models compute them with rounding."""

    def has_unit(self, unit: Unit) -> bool:
        """Tell whether the new model has the very same operator, on the same tensors and constants."""
        is_placed = all(self.same(t, self.tensors[t]) for t in unit.outputs if t in self.computed)
        return is_placed and self._same_operator(unit.op, self.after.producer(self.tensors[unit.outputs[0]]))

    def opened(self, unit: Unit) -> Unit:
        """Return a unit with those of its derived constants as inputs that the new model still computes.

        LiteRT may round them otherwise than our reference does, which is none of the rewrite's doing.
        """
        kept = [tensor for tensor in unit.derived if tensor in self.computed]
        return replace(unit, inputs=(*unit.inputs, *kept), derived=tuple(t for t in unit.derived if t not in kept))

    def same(self, old: Tensor | None, new: Tensor | None) -> bool:
        if not (old and new) or self.tensors.get(old) is not new:
            return old is new
        is_alike = (old.dtype, old.shape, old.steps) == (new.dtype, new.shape, new.steps)
        if old in self.computed or not is_alike:
            return is_alike
        makers = self.before.producer(old), self.after.producer(new)
        return self._same_operator(*makers) if any(makers) else np.array_equal(old.data, new.data)  # type: ignore[arg-type]

    def _same_operator(self, old: Operator | None, new: Operator | None) -> bool:
        if not (old and new):
            return False
        facts = [(op.name, op.options, op.custom_options, len(op.parts), len(op.inputs)) for op in (old, new)]
        return facts[0] == facts[1] and all(map(self.same, old.inputs, new.inputs))


def _as_they_were(
    among: Iterable[Unit], twins: Mapping[Tensor, Tensor], new: Values, applied: Applied
) -> dict[Unit, Values]:
    """Return each unit's tensors, from the new model's, in the old ones' shapes and quantisation."""

    def value(tensor: Tensor, unit: Unit) -> Array:
        array = new[twins[tensor].index]
        if tensor.index in applied.rewrite.scales:
            array = array / np.float32(applied.rewrite.scales[tensor.index])
        if applied.rewrite is four_axes and tensor.shape != twins[tensor].shape:
            array = array.reshape(tensor.shape or ())
        array = _as_before(tensor, twins[tensor], array, unit.leads)
        return array if unit.entry else as_stored(tensor, array)

    return {unit: {tensor.index: value(tensor, unit) for tensor in unit.tensors} for unit in among}


def _objection(
    judge: Judge, unit: Unit, runs: Sequence[Mapping[Unit, Values]], after: Graph, twins: Mapping[Tensor, Tensor]
) -> str:
    """Return why an old operator isn't shown to be right on the new model's tensors, or nothing if it is."""
    weights = _rounded_weights(unit, after, twins)
    marks = judge.marks(unit, [values[unit] | weights for values in runs])
    if any(mark.used > 1 for mark in marks):
        return "gives another answer on LiteRT"
    return next((f"couldn't be verified, since {cause(mark.doubt)}" for mark in marks if mark.doubt), "")


def _as_before(old: Tensor, new: Tensor, value: Array, leads: bool) -> Array:
    if old.dtype == "int64" and new.dtype == "int32":
        return value.astype(np.int64)
    if not old.steps or old.dtype == new.dtype:
        return value
    if new.steps:
        return old.steps.quantise(new.real(value), old.dtype)
    return value if leads else old.steps.steps(value).view(Unrounded)


def _rounded_weights(unit: Unit, after: Graph, twins: Mapping[Tensor, Tensor]) -> Values:
    """uint8 weights as they are in int8, if each lies within half a step of what it was."""
    if unit.op.name not in WEIGHTED or unit.op.given[1].dtype != "uint8":
        return {}
    op, old = after.producer(twins[unit.outputs[0]]), unit.op.given[1]
    op = after.producer(op.given[0]) if op and op.name == "QUANTIZE" else op
    new = op.given[1] if op and op.name == unit.op.name else old
    if not (new.dtype == "int8" and new.steps and old.steps and old.data is not None):
        return {}
    near = np.abs(new.steps.steps(old.real(old.constant())) - new.constant()).max() <= 0.501
    return {old.index: old.steps.steps(new.real(new.constant())).view(Unrounded)} if near else {}


def require_same(engine: Engine, original: Case, copy: Case, saved: bytes | None) -> None:
    """The outputs keep their order, but for the operator's own, which a cut model has two heads in place of."""
    mains = Main.of(original), Main.of(copy)
    for index, (old, new) in enumerate(zip(_on_litert(engine, original), _on_litert(engine, copy), strict=True)):
        before = [old[original.graph.outputs.index(tensor)] for tensor in other_outputs(original)]
        after = [new[copy.graph.outputs.index(tensor)] for tensor in other_outputs(copy)][2 if saved else 0 :]
        if mains[0] and mains[0].entry.leads:
            call = mains[0].call(index, None, old)
            answer = mains[1].call(index, None, new).answer if mains[1] and not saved else ()
            answer = tuple(postprocess(saved, new).values()) if saved else answer
            valid = mains[0].entry.counted(call)
            before += map(np.where, valid, call.answer, repeat(0))
            after += map(np.where, valid, answer, repeat(0))
        else:
            before, after = list(old), list(new)
        if len(before) != len(after) or not all(map(_same, before, after, repeat(not saved))):
            raise HarnessError("the copy's outputs on LiteRT differ from the original's, so nothing was written")


def _same(a: Array, b: Array, exactly: bool) -> bool:
    """NumPy's exp may round otherwise than the C library's."""
    return a.shape == b.shape and bool(
        np.allclose(a, b, rtol=0 if exactly else 1e-6, atol=0 if exactly else 1e-6, equal_nan=True)
    )


def _on_litert(engine: Engine, case: Case) -> Sequence[Sequence[Array]]:
    outcome = engine.run(RuntimeSpec.parse(_LITERT), case)
    if outcome.failure:
        raise InputError(f"{case.id}: LiteRT can't run it, so a copy can't be verified: {outcome.failure.message}")
    return outcome.outputs
