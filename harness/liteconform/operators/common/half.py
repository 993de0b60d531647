"""What is legal in half precision or bfloat16, where operands and results are rounded as well as the arithmetic."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from liteconform.model.tensors import Tensor, Unrounded
from liteconform.numerics.arrays import Array
from liteconform.numerics.intervals import Interval
from liteconform.numerics.precision import Precision, computing_in, precision_in_use

if TYPE_CHECKING:
    from liteconform.operators.common.compare import Step

CANNOT_FAIL = "half precision allows so much here that a constant would pass too"


def step_error() -> float:
    """Return how many steps are lost where they are held as real numbers: six roundings, each of up to 255 steps."""
    return 6 * precision_in_use().unit * 255


def evaluate(step: "Step") -> Sequence[Interval]:
    """The operator's own legal outputs, in the precision that is in force."""
    legal = step.evaluate(step)
    if not precision_in_use().is_reduced:
        return legal
    inputs = tuple(x if x is None or x.dtype.kind != "f" else precision_in_use().rounded(x) for x in step.inputs)
    rounded = step.evaluate(replace(step, inputs=inputs))
    answers = step.answer if len(step.answer) == len(legal) and not step.then else [None] * len(legal)
    either = [*map(_either, legal, rounded, answers)]
    stepped = [bool(tensor.steps) and tensor.dtype in ("int8", "uint8") for tensor in step.op.outputs]
    either = [_requantised(each) if any(stepped[i : i + 1]) else each for i, each in enumerate(either)]
    return [*map(_as_real, either, step.op.outputs, answers)] if len(either) == len(step.op.outputs) else either


def _as_real(legal: Interval, tensor: Tensor, answer: Array | None) -> Interval:
    """Allow for the rounding of a quantised result that a runtime gives as a real number, as MNN does."""
    if not (tensor.steps and isinstance(answer, Unrounded)):
        return legal
    low, high = (np.asarray(end, np.float64) for end in (legal.low, legal.high))
    slack = 2 * precision_in_use().unit * np.abs(legal.value.astype(np.float64) - tensor.steps.zero_point)
    return replace(legal, low=low - slack, high=high + slack)


def _requantised(legal: Interval) -> Interval:
    if legal.value.dtype.kind == "f":
        return legal
    exact = legal.value.astype(np.float64) if legal.unrounded is None else legal.unrounded
    ends = np.iinfo(legal.value.dtype)
    low, high = (np.rint(exact + each).clip(ends.min, ends.max) for each in (-step_error(), step_error()))
    return replace(legal, low=np.minimum(legal.low, low), high=np.maximum(legal.high, high))


def _either(given: Interval, rounded: Interval, answer: Array | None) -> Interval:
    if given.value.dtype.kind == "f":
        return _stored(given.hull(rounded))
    if given.unrounded is not None:
        return replace(given.hull(rounded), unrounded=given.unrounded)
    if answer is None or answer.shape != given.value.shape:
        return given
    taken = rounded.holds(answer)  # what lies between two legal indices is no legal index
    return Interval(given.value, np.where(taken, rounded.low, given.low), np.where(taken, rounded.high, given.high))


def _stored(legal: Interval) -> Interval:
    """Shaders may round either way, take a subnormal for zero, and overflow to the largest number or to infinity."""
    precision = precision_in_use()

    def outwards(end: Array, sign: int) -> Array:
        end = sign * end.astype(np.float64)
        moved = np.where(np.isfinite(end), end + 2 * precision.unit * np.abs(end) + precision.tiny, end)
        return np.asarray(sign * np.where(moved > precision.largest, np.inf, np.maximum(moved, -precision.largest)))

    return Interval(legal.value, outwards(legal.low, -1), outwards(legal.high, 1))


@np.errstate(all="ignore")
def cannot_fail(step: "Step") -> bool:
    """Whether half precision allows so much here that a constant would pass, which float32's wouldn't."""
    if not precision_in_use().is_reduced:
        return False
    for place, legal in enumerate(step.legal):
        for constant in (0, np.sort(legal.value, None)[legal.value.size // 2]) if legal.value.size > 1 else ():
            decoy = np.full_like(legal.value, constant)
            if legal.holds(decoy).all():
                with computing_in(Precision.SINGLE):
                    if not replace(step).legal[place].holds(decoy).all():
                        return True
    return False
