"""Holds a rewritten model to the one before: each old operator is judged on LiteRT's tensors of the new."""

from collections.abc import Sequence

import numpy as np

from liteconform.deploy.fix.rewrites.base import Applied, constant
from liteconform.deploy.fix.rewrites.floats import WEIGHTED
from liteconform.deploy.fix.rewrites.ranks import four_axes
from liteconform.errors import HarnessError, InputError
from liteconform.judging.litert import Probe, answers
from liteconform.judging.steps import Judge, Unit, as_stored, units
from liteconform.model.case import Case
from liteconform.model.cut import cut
from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor, Unrounded, Values, by_index
from liteconform.numerics.arrays import Array

_SLACK = 1.01
"""In steps, for a tensor that became float: it is no longer rounded, and may pass its range's end by one."""
_FLOAT_ERROR = 0.05
"""In steps: what float32's own rounding can add up to in a long sum."""


def carried(case: Case, applied: Applied) -> Case:
    """The case of the new model, on the same real inputs."""
    pairs = [*zip(applied.before.inputs, applied.after.inputs, strict=True)]
    if all(old.dtype == new.dtype for old, new in pairs):
        return case.with_model(applied.after)
    runs = (case.values(index) for index in range(len(case.inputs)))
    inputs = ([as_stored(new, old.real(values[old.index])) for old, new in pairs] for values in runs)
    keys = applied.after.input_keys
    return case.with_model(applied.after, tuple(dict(zip(keys, arrays, strict=True)) for arrays in inputs))


def verify(case: Case, applied: Applied, kernel_sets: Sequence[Probe]) -> None:
    """`case` is of the model before. Raises HarnessError unless the new one means the same."""
    try:
        broken = _broken(case, applied, kernel_sets)
    except InputError as error:
        raise HarnessError(
            f"LiteRT doesn't run the copy after the rewrite `{applied.rewrite.name}`, so nothing was written: {error}"
        ) from error
    if broken:  # unless LiteRT's own kernel is at fault, before as after
        same = applied._replace(after=applied.before, renumbered={t.index: t.index for t in applied.before.tensors})
        excused = {unit.op.index for unit in _broken(case, same, kernel_sets)}
        for op in (unit.op for unit in broken if unit.op.index not in excused):
            raise HarnessError(
                f"after the rewrite `{applied.rewrite.name}`, operator {op.index}, {op.name}, gives another answer on "
                "LiteRT, so nothing was written"
            )


def _broken(case: Case, applied: Applied, kernel_sets: Sequence[Probe]) -> list[Unit]:
    after, judge, copy = applied.after, Judge(case, kernel_sets), carried(case, applied)
    twins = {t: after.tensors[applied.renumbered[t.index]] for t in case.graph.tensors if t.index in applied.renumbered}
    every = [unit for unit in units(case.graph) if all(t in twins and t.dtype in np.sctypeDict for t in unit.tensors)]
    wanted = dict.fromkeys(twins[tensor] for unit in every for tensor in unit.tensors)
    inner = [tensor for tensor in wanted if tensor in after.variable and tensor not in after.inputs]
    fixed = {tensor.index: constant(after, tensor) for tensor in wanted if tensor not in after.variable}
    if not inner:
        return []
    outputs = next(answers(Case(case.id, cut(after, after.inputs, inner), copy.inputs), kernel_sets)).outputs
    broken = []
    for index, arrays in enumerate(outputs):
        new = copy.values(index) | by_index(inner, arrays) | {i: v for i, v in fixed.items() if v is not None}
        if applied.rewrite is four_axes:
            folded = (t for unit in every for t in unit.tensors if t.shape != twins[t].shape)
            new |= {twins[t].index: new[twins[t].index].reshape(t.shape or ()) for t in folded}
        for unit in every:
            leads = bool(unit.entry and unit.entry.leads)
            values = {t.index: _as_before(t, twins[t], new[twins[t].index], leads) for t in unit.tensors}
            if not _holds(judge, unit, values | _rounded_weights(unit, after, twins)):
                broken.append(unit)
    return broken


def _as_before(old: Tensor, new: Tensor, value: Array, leads: bool) -> Array:
    if not old.steps or old.dtype == new.dtype:
        return value
    if new.steps:
        return old.steps.quantise(new.real(value), old.dtype)
    return value if leads else old.steps.steps(value).view(Unrounded)


def _rounded_weights(unit: Unit, after: Graph, twins: dict[Tensor, Tensor]) -> Values:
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


def _holds(judge: Judge, unit: Unit, values: Values) -> bool:
    calls = judge.calls(unit, [values])
    if calls and unit.entry and not unit.entry.leads and any(isinstance(v, Unrounded) for v in values.values()):
        for tensor, legal, got in zip(unit.outputs, unit.entry.legal(calls[0]), calls[0].answer, strict=True):
            slack = (_SLACK if isinstance(got, Unrounded) else 0) + _FLOAT_ERROR * bool(tensor.steps)
            exact = legal.value if legal.unrounded is None else legal.unrounded
            if got.shape != exact.shape or not (legal.holds(got) | (np.abs(got - exact * 1.0) <= slack)).all():
                return False
        return True
    stored = {t.index: as_stored(t, values[t.index]) for t in unit.tensors if not calls}
    return (judge.used(unit, [values | stored])[0] or 0) <= 1
