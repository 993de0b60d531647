"""Comparing, logic, and choosing by a condition, element by element."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from liteconform.model.graph import Operator
from liteconform.model.tensors import Tensor
from liteconform.numerics.accuracies import Estimate, exact
from liteconform.numerics.arrays import Array
from liteconform.operators.common.builtin import binary, builtin
from liteconform.operators.common.operands import (
    SHAPES,
    Form,
    Operand,
    broadcast_shapes,
    data,
    operands,
    pair,
    single,
    truths,
)
from liteconform.operators.common.schemes import ALL_NUMBERS, WITH_HALF, Scheme

_COMPARED_TO = 1 / 256
"""TFLite compares quantised values as whole numbers of this, so it can't tell closer ones apart."""


@operands(**pair.keys, scales=("own", "shared"), spread=(1, 100))
def _often_equal(form: Form) -> list[Operand]:
    first, second = broadcast_shapes(form)
    return [
        data(first, -2 * form.spread, 3 * form.spread, form.spread),
        data(second, -form.spread, 1.4 * form.spread, form.spread),
    ]


_comparison = partial(binary, _often_equal, types=(*WITH_HALF, Scheme.INT64))


def _compared(result: Array, x: Array, y: Array, op: Operator) -> Estimate:
    first, second = (tensor.steps for tensor in op.given)
    if not first:
        return exact(result)
    tied = (x == y) & ((x == 0) | (first == second))  # zero is exact at any scale
    return replace(exact(result), counted=(abs(x - y) > _COMPARED_TO) | tied)


def _miscompared(compare: np.ufunc, on_ties: np.ufunc | None = None) -> dict[str, Any]:
    """Return the named quirks of a comparison. `on_ties` is the one that differs from it only on equal values."""

    def by_bits(x: Array, y: Array) -> Estimate:
        return exact(compare(*(v.astype(np.float32).view(np.int32) if v.dtype.kind == "f" else v for v in (x, y))))

    def by_steps(x: Array, y: Array, *, op: Operator) -> Estimate:
        return exact(compare(op.given[0].stored(x), op.given[1].stored(y)))

    def by_signs(x: Array, y: Array, *, op: Operator) -> Estimate:
        def seen(real: Array, tensor: Tensor) -> Array:
            coarse = tensor.steps and tensor.steps.scale >= 1
            return np.where(real < 0, -1, 1) if coarse else np.rint(real / _COMPARED_TO)

        return exact(compare(*map(seen, (x, y), op.given)) if op.given[0].steps else compare(x, y))

    quirks: dict[str, Any] = {}
    if on_ties:
        name, text = ("or-equal", "passed") if on_ties(0, 0) else ("strictly", "failed")
        quirks[name] = f"equal values {text} the comparison", lambda x, y: exact(on_ties(x, y))
    quirks["bits-compared"] = "the bits of floats were compared as int32", by_bits
    quirks["signs-compared"] = "only the sign were left of an operand with a scale of 1 or more", by_signs
    return quirks | {"steps-compared": ("the stored integers were compared, whatever their scales", by_steps)}


@_comparison(named_quirks=_miscompared(np.greater, np.greater_equal))
def greater(x: Array, y: Array, *, op: Operator) -> Estimate:
    return _compared(x > y, x, y, op)


@_comparison(named_quirks=_miscompared(np.less, np.less_equal))
def less(x: Array, y: Array, *, op: Operator) -> Estimate:
    return _compared(x < y, x, y, op)


@_comparison(named_quirks=_miscompared(np.greater_equal, np.greater))
def greater_equal(x: Array, y: Array, *, op: Operator) -> Estimate:
    return _compared(x >= y, x, y, op)


@_comparison(named_quirks=_miscompared(np.less_equal, np.less))
def less_equal(x: Array, y: Array, *, op: Operator) -> Estimate:
    return _compared(x <= y, x, y, op)


_EQUATED = (*WITH_HALF, Scheme.INT64, Scheme.BOOL)


@_comparison(types=_EQUATED, named_quirks=_miscompared(np.equal))
def equal(x: Array, y: Array, *, op: Operator) -> Estimate:
    return _compared(x == y, x, y, op)


@_comparison(types=_EQUATED, named_quirks=_miscompared(np.not_equal))
def not_equal(x: Array, y: Array, *, op: Operator) -> Estimate:
    return _compared(x != y, x, y, op)


@operands(**pair.keys)
def _two_truths(form: Form) -> list[Operand]:
    return [*map(truths, broadcast_shapes(form))]


@binary(_two_truths, types=(Scheme.BOOL,), exact=True)
def logical_and(x: Array, y: Array) -> Estimate:
    return exact(x & y)


@binary(_two_truths, types=(Scheme.BOOL,), exact=True)
def logical_or(x: Array, y: Array) -> Estimate:
    return exact(x | y)


@builtin(single, types=(Scheme.BOOL,), exact=True)
def logical_not(x: Array) -> Estimate:
    return exact(~x)


@operands(shape=SHAPES, condition=("full", "first-axis", "scalar"), feed=("usual", "last-constant"))
def _alternatives(form: Form) -> list[Operand]:
    shape = {"full": form.shape, "first-axis": form.shape[:1], "scalar": []}[form.condition]
    return [truths(shape), data(form.shape), data(form.shape)]


@builtin(
    _alternatives, types=ALL_NUMBERS, scale="kept", traits={"condition_rank": lambda given: given["condition"].ndim}
)
def select(condition: Array, x: Array, y: Array) -> Estimate:
    """A condition that is a vector goes with the first axis."""
    return exact(np.where(condition.reshape(condition.shape + (1,) * (x.ndim - condition.ndim)), x, y))


@operands(**pair.keys, condition=("full", "last-axis", "scalar"))
def _choices(form: Form) -> list[Operand]:
    shape = {"full": form.shape, "last-axis": form.shape[-1:], "scalar": []}[form.condition]
    return [truths(shape), *map(data, broadcast_shapes(form))]


@builtin(_choices, types=WITH_HALF, scale="kept", version=1)
def select_v2(condition: Array, x: Array, y: Array) -> Estimate:
    return exact(np.where(condition, x, y))
