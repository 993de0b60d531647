"""The usual ways of getting a builtin operator wrong, derived from its entry."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from liteconform.model.tensors import Tensor, Unrounded
from liteconform.numerics.dtypes import DType
from liteconform.numerics.intervals import Interval
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.common.compare import Quirk, Step

if TYPE_CHECKING:
    from liteconform.operators.common.builtin import Builtin


def of(entry: "Builtin") -> list[Quirk]:
    """In the order in which they are preferred when several fit."""
    named = (
        Quirk(name, text, partial(_by, partial(entry.evaluate, reference=reference)), pairs=True)
        for name, (text, reference) in entry.named_quirks.items()
    )
    return [*_ignored_options(entry), *_operands(entry), *_quantisation(entry), *named, *_misread_options(entry)]


def _by(evaluate: Any, step: Step) -> Step:
    return replace(step, evaluate=evaluate)


def _option(entry: "Builtin", name: str, value: Any, pairs: bool) -> Quirk:
    def change(step: Step) -> Step | None:
        options = entry.options_of(step.op)
        return None if options[name] == value else replace(step, op=replace(step.op, options=options | {name: value}))

    shown = str(value).lower() if isinstance(value, bool) else str(value).replace(" ", "")
    return Quirk(f"{name}={shown}", f"`{name}` were {shown}", change, pairs)


def _ignored_options(entry: "Builtin") -> Iterator[Quirk]:
    return (_option(entry, name, choices[0], pairs=True) for name, choices in entry.options.items())


def _misread_options(entry: "Builtin") -> Iterator[Quirk]:
    for name, choices in entry.options.items():
        if isinstance(choices[0], bool | str):  # a number that is misread could be any other
            yield from (_option(entry, name, value, isinstance(value, bool)) for value in choices[1:])


def _operands(entry: "Builtin") -> Iterator[Quirk]:
    names = entry.operand_names(2)

    def without_bias(step: Step) -> Step | None:
        place = names.index("bias")
        present = len(step.inputs) > place and step.inputs[place] is not None
        return replace(step, inputs=(*step.inputs[:place], None, *step.inputs[place + 1 :])) if present else None

    def swapped(step: Step) -> Step:
        return replace(step, op=replace(step.op, inputs=step.op.inputs[::-1]), inputs=step.inputs[::-1])

    if entry.remembers:
        yield Quirk("state-lost", "its state were lost between runs", lambda step: replace(step, before=()))
    if "bias" in names:
        yield Quirk("no-bias", "there were no bias", without_bias, pairs=True)
    if names == ["x", "y"]:
        yield Quirk("operands-swapped", "its two operands were swapped", swapped)


def _quantisation(entry: "Builtin") -> Iterator[Quirk]:
    def zeroed(steps: Quantisation, step: Step) -> Quantisation:
        return replace(steps, zero_points=(0,) * len(steps.scales))

    def first(steps: Quantisation, step: Step) -> Quantisation:
        return Quantisation.of(steps.scale, steps.zero_point)

    def as_output(steps: Quantisation, step: Step) -> Quantisation:
        return step.op.outputs[0].steps or steps

    for name, text, change, sides in (
        ("zero-points-ignored", "every zero point were 0", zeroed, ("inputs", "outputs")),
        ("input-zero-point-ignored", "the inputs' zero points were 0", zeroed, ("inputs",)),
        ("output-zero-point-ignored", "the output's zero point were 0", zeroed, ("outputs",)),
        ("first-scale-only", "the first scale held for all channels", first, ("inputs", "outputs")),
        ("not-rescaled", "the inputs had the output's scale and zero point", as_output, ("inputs",)),
    ):
        yield Quirk(name, text, partial(_requantised, change, sides), pairs=name != "not-rescaled")
    yield Quirk("not-saturated", "a quantised output could go past the range of its type", _unsaturated, True)
    yield Quirk("least-step-lost", "an int8 output could go no lower than -127", _symmetric, True)


def _symmetric(step: Step) -> Step | None:
    def evaluate(changed: Step) -> list[Interval]:
        ends = ((each.value, each.low, each.high, each.unrounded) for each in step.evaluate(changed))
        return [
            Interval(value.clip(-127), low.clip(-127), high.clip(-127), exact if exact is None else exact.clip(-127))
            for value, low, high, exact in ends
        ]

    return replace(step, evaluate=evaluate) if step.op.outputs[0].dtype == "int8" else None


def _unsaturated(step: Step) -> Step | None:
    if not any(isinstance(array, Unrounded) for array in step.answer):
        return None
    outputs = tuple(replace(tensor, dtype=DType.INT32) if tensor.steps else tensor for tensor in step.op.outputs)
    return replace(step, op=replace(step.op, outputs=outputs))


def _requantised(
    change: Callable[[Quantisation, Step], Quantisation], sides: tuple[str, ...], step: Step
) -> Step | None:
    def changed(tensor: Tensor | None) -> Tensor | None:
        if not (tensor and tensor.steps) or not tensor.dtype.is_narrow:
            return tensor
        steps = change(tensor.steps, step)
        return tensor if steps == tensor.steps else replace(tensor, quantisation=steps)

    tensors: dict[str, Any] = {side: tuple(map(changed, getattr(step.op, side))) for side in sides}
    same = all(tensors[side] == getattr(step.op, side) for side in sides)
    return None if same else replace(step, op=replace(step.op, **tensors))
