"""Operators that keep a state from one step of a sequence to the next, and from one run to the next.

Each step is judged on the runtime's own output for the step before, so errors don't compound. Only what can't be
seen, such as an LSTM's cell, is carried along, with a bound on its error.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from liteconform.model.editor import Editor
from liteconform.model.graph import Operator
from liteconform.model.options import options_table
from liteconform.numerics.accuracies import POLYNOMIAL, Estimate, accumulated
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.numerics.precision import precision_in_use
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.common.builtin import FUSED, LIMITS, Builtin, builtin
from liteconform.operators.common.operands import Form, Operand, bias, data, operands, state, weights
from liteconform.operators.common.schemes import FLOAT, Scheme

History: TypeAlias = Sequence[tuple[Array, Sequence[Array]]]
"""For each run, the operator's input and the runtime's outputs, of which there may be none."""

_TYPES = (*FLOAT, Scheme.DYNAMIC_RANGE)
_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "TANH": np.tanh,
    "RELU": lambda x: x.clip(0),
    "RELU6": lambda x: x.clip(0, 6),
    "NONE": lambda x: x,
}
_GATES = 4
_GATE_STEP = 2.0**-12
"""An integer LSTM holds the input of each gate in int16, with this step."""
_INPUT_STEPS, _HIDDEN_STEPS = (0.032, -34), (1 / 128, 0)


class _Bounded(NamedTuple):
    value: Array
    error: Array | float = 0.0

    def times(self, other: "_Bounded") -> "_Bounded":
        error = abs(self.value) * other.error + abs(other.value) * self.error + self.error * other.error
        return _Bounded(self.value * other.value, error + 2 * _unit() * abs(self.value * other.value))

    def plus(self, other: "_Bounded") -> "_Bounded":
        error = self.error + other.error + 2 * _unit() * (abs(self.value) + abs(other.value))
        return _Bounded(self.value + other.value, error)

    def through(self, function: Callable[[Array], Array], slack: float) -> "_Bounded":
        """Apply a function that never falls, and that a kernel computes to within `slack`."""
        value, low, high = (function(self.value + each) for each in (0, -self.error, self.error))
        return _Bounded(value, np.maximum(value - low, high - value) + slack + 8 * _unit() * abs(value))


def _unit() -> float:
    return precision_in_use().unit


def _product(x: _Bounded, weights: Array, is_hybrid: bool) -> _Bounded:
    """Return `x @ weights.T`. A hybrid kernel rounds `x` to 8 bits first."""
    error = (x.error + (4 + weights.shape[1]) * _unit() * np.abs(x.value)) @ np.abs(weights).T
    return _Bounded(x.value @ weights.T, error + (_lost_in_8_bits(x, weights) if is_hybrid else 0))


def _lost_in_8_bits(x: _Bounded, weights: Array) -> Array:
    """Return how far rounding each row can move a product.

    The worst case would grow past any use in a long sequence. So where `x` is known, this rounds it in each of
    TFLite's two ways, and leaves room for a few values that fall to the other side.
    """
    low, high = x.value.min(-1, keepdims=True, initial=0), x.value.max(-1, keepdims=True, initial=0)
    step = np.maximum(-low, high) / 127
    worst = np.asarray(step / 2 * np.abs(weights).sum(axis=1))
    if np.any(x.error):
        return worst
    misses = (np.nan_to_num(np.rint(x.value / each) * each) - x.value for each in (step, (high - low) / 255))
    found = np.maximum(*(np.abs(miss @ weights.T) for miss in misses))
    return np.asarray(np.minimum(worst, found + 2 * step * np.abs(weights).max(axis=1)))


def _is_hybrid(op: Operator) -> bool:
    return op.given[0].dtype is DType.FLOAT32 and any(tensor.steps for tensor in op.given)


def _stepwise(
    step: Callable[[Array, Array], _Bounded], start: Array, runs: History, time_axis: int | None, op: Operator
) -> Estimate:
    """Return the last run's outputs. `step` takes an input and the output before it, and is called for each in turn."""
    last, outputs = start, list[_Bounded]()
    for x, answer in runs:
        inputs, *claims = (
            each[None] if time_axis is None else np.moveaxis(each, time_axis, 0)
            for each in (x, *answer)
            if each.ndim == x.ndim
        )
        outputs = []
        for place, each in enumerate(inputs):
            outputs.append(step(each, last))
            last = outputs[-1].value
            if claims and claims[0].shape == (len(inputs), *last.shape) and np.isfinite(claims[0][place]).all():
                last = claims[0][place]
            elif op.outputs:
                last = op.outputs[0].real(op.outputs[0].stored(last))
    value, error = (np.stack(each, time_axis or 0) for each in zip(*outputs, strict=True))
    return Estimate(value[0], error=error[0]) if time_axis is None else Estimate(value, error=error)


def _batch(form: Form) -> int:
    return int(form.shape[1] if len(form.shape) == 3 and form.time_major else form.shape[0])


def _cell_operands(form: Form) -> list[Operand | None]:
    kernels = [weights([form.units, form.shape[-1]]), weights([form.units, form.units])]
    kernels = [each.stored_as(DType.INT8, 0.008) for each in kernels] if form.types.is_hybrid else kernels
    return [data(form.shape, -1, 1.5), *kernels, bias(form.units), state([_batch(form), form.units])]


def _simple(given: Sequence[Array], runs: History, time_axis: int | None, op: Operator) -> Estimate:
    weights, recurrent, bias, start = given

    def step(x: Array, last: Array) -> _Bounded:
        total = _product(_Bounded(x), weights, _is_hybrid(op)).plus(_product(_Bounded(last), recurrent, _is_hybrid(op)))
        return total.plus(_Bounded(np.asarray(0) if bias is None else bias)).through(
            _ACTIVATIONS[op.options[FUSED]], POLYNOMIAL
        )

    return _stepwise(step, start, runs, time_axis, op)


def _is_usual(op: Operator) -> bool:
    """Tell whether we have its activation, and its weights have one scale each, which is all that TFLite reads."""
    return op.options.get(FUSED) in _ACTIVATIONS and not any(t.steps and t.steps.per_channel for t in op.given)


_STEP: dict[str, Any] = {"shape": ([2, 5], [1, 17]), "units": (4, 1, 9)}
_SEQUENCE: dict[str, Any] = _STEP | {"shape": ([2, 3, 5], [1, 6, 8], [3, 3, 4])}
_ACTIVATION = {FUSED: tuple(_ACTIVATIONS)}
_TIME_MAJOR = {"time_major": (False, True)}
_recurrent = partial(builtin, types=_TYPES, only=_is_usual)


@_recurrent(operands(**_STEP)(_cell_operands), "RNNOptions", options=_ACTIVATION)
def rnn(
    x: Array,
    weights: Array,
    recurrent: Array,
    bias: Array,
    start: Array,
    *,
    op: Operator,
    before: History,
    answer: Sequence[Array],
    fused_activation_function: str,
) -> Estimate:
    return _simple([weights, recurrent, bias, start], [*before, (x, answer)], None, op)


@_recurrent(operands(**_SEQUENCE)(_cell_operands), "SequenceRNNOptions", options=_ACTIVATION | _TIME_MAJOR)
def unidirectional_sequence_rnn(
    x: Array,
    weights: Array,
    recurrent: Array,
    bias: Array,
    start: Array,
    *,
    op: Operator,
    before: History,
    answer: Sequence[Array],
    fused_activation_function: str,
    time_major: bool,
) -> Estimate:
    return _simple([weights, recurrent, bias, start], [*before, (x, answer)], int(not time_major), op)


def _lstm_operands(form: Form) -> list[Operand | None]:
    """The gates come in the order input, forget, cell and output. Only TFLite's float kernel has every extra."""
    units, is_integer = form.units, form.dtype is DType.INT8
    extra = "none" if is_integer else form.extra
    width = units + 1 if extra == "projection" else units
    gates = [extra != "coupled", True, True, True]
    x, offset = data(form.shape), bias(units)
    forward, recurrent = (data([units, depth], -0.4, 0.4) for depth in (form.shape[-1], width))
    forward, recurrent = replace(forward, role="weights"), replace(recurrent, role="weights")
    hidden, cell = state([_batch(form), width]), state([_batch(form), units])
    if form.types is not Scheme.FLOAT32:
        forward, recurrent = (each.stored_as(DType.INT8, 0.004) for each in (forward, recurrent))
    if is_integer:
        form.fused_activation_function = "TANH"
        x, offset = x.stored_as(DType.INT8, *_INPUT_STEPS), offset.stored_as(DType.INT32, 0.004 * _INPUT_STEPS[0])
        hidden, cell = hidden.stored_as(DType.INT8, *_HIDDEN_STEPS), cell.stored_as(DType.INT16, 2.0**-11)
    peephole = replace(forward, draw=data([units], -0.4, 0.4).draw) if extra == "peephole" else None
    projection = replace(forward, draw=data([width, units], -0.4, 0.4).draw)
    projected = (
        [projection, replace(bias(width), draw=data([width], -0.7, 0.7).draw)]
        if extra == "projection"
        else [None, None]
    )
    forwards, recurrents, offsets = ([each if has else None for has in gates] for each in (forward, recurrent, offset))
    return [x, *forwards, *recurrents, *[peephole] * 3, *offsets, *projected, hidden, cell, *[None] * _GATES]


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def _long_short(given: Sequence[Any], runs: History, time_axis: int | None, op: Operator) -> Estimate:
    forward, recurrent, biases = (given[start : start + _GATES] for start in (1, 5, 12))
    peepholes, (projection, projection_bias, start) = [*given[9:11], None, given[11]], given[16:19]
    activation, is_hybrid, cell = _ACTIVATIONS[op.options[FUSED]], _is_hybrid(op), _Bounded(given[19])
    cell_limit, limit = (op.options.get(name) or np.inf for name in ("cell_clip", "proj_clip"))
    gate_step, cell_step, slack = 0.0, 0.0, POLYNOMIAL
    if (x_steps := op.given[0].steps) and (cell_tensor := op.inputs[19]) and cell_tensor.steps:
        kernels = (tensor.steps.scale if tensor and tensor.steps else 0 for tensor in op.inputs[1 : 1 + _GATES])
        biases = [
            None if each is None else each * x_steps.scale * scale for each, scale in zip(biases, kernels, strict=True)
        ]
        gate_step, cell_step, slack = _GATE_STEP, cell_tensor.steps.scale, _GATE_STEP
        cell_limit = min(cell_limit, 2**15 * cell_step)

    def gate(place: int, x: Array, last: Array, function: Callable[[Array], Array]) -> _Bounded:
        first = _product(_Bounded(x), forward[place], is_hybrid).plus(_Bounded(np.asarray(biases[place])))
        total = first.plus(_product(_Bounded(last), recurrent[place], is_hybrid))
        if peepholes[place] is not None:
            total = total.plus(cell.times(_Bounded(np.asarray(peepholes[place]))))
        if gate_step:  # each of the two sums is rounded, and the first saturates by itself
            lost = np.abs(first.value) - 2**15 * gate_step
            total = _Bounded(total.value, total.error + 2 * gate_step + lost.clip(0))
            return total.through(lambda each: function(each.clip(-(2**15) * gate_step, 2**15 * gate_step)), slack)
        return total.through(function, slack)

    def step(x: Array, last: Array) -> _Bounded:
        nonlocal cell
        forget = gate(1, x, last, _sigmoid)
        admit = _Bounded(1 - forget.value, forget.error) if forward[0] is None else gate(0, x, last, _sigmoid)
        updated = forget.times(cell).plus(admit.times(gate(2, x, last, activation)))
        cell = updated.through(lambda each: each.clip(-cell_limit, cell_limit), cell_step)
        output = gate(3, x, last, _sigmoid).times(cell.through(activation, slack))
        if projection is None:
            return output
        output = _product(output, projection, is_hybrid).plus(
            _Bounded(np.asarray(0) if projection_bias is None else projection_bias)
        )
        return output.through(lambda each: each.clip(-limit, limit), 0)

    return _stepwise(step, start, runs, time_axis, op)


def _is_plain_lstm(op: Operator) -> bool:
    """Tell whether an LSTM has no layer normalisation and, if it is in integers, is of the usual kind with no extra."""
    if len(op.inputs) not in (20, 24) or any(op.inputs[20:]) or not _is_usual(op) or op.options[FUSED] == "NONE":
        return False
    if op.options.get("kernel_type", "FULL") != "FULL" or op.options.get("diagonal_recurrent_tensors"):
        return False
    if not op.given[0].steps:
        return True
    hidden = op.intermediates[-1].steps if len(op.intermediates) == _GATES + 1 else None
    is_alike = hidden == op.outputs[0].steps and op.inputs[18] is not None and hidden == op.inputs[18].steps
    return is_alike and op.options[FUSED] == "TANH" and not any((*op.inputs[9:12], op.inputs[16]))


class _Lstm(Builtin):
    def write(
        self, editor: Editor, form: Form, inputs: Sequence[int], outputs: Sequence[int], options: Mapping[str, Any]
    ) -> None:
        raw = editor.builtin(self.name, inputs, outputs, options_table(self.table, options))
        if form.dtype is DType.INT8:  # only the last is read unless there is layer normalisation
            gates = [
                editor.tensor(f"gate{place}", "int16", [0], Quantisation.of(_GATE_STEP, 0)) for place in range(_GATES)
            ]
            raw.intermediates = [*gates, editor.tensor("hidden", "int8", [0], Quantisation.of(*_HIDDEN_STEPS))]


def lstm(
    *given: Array, op: Operator, before: History, answer: Sequence[Array], fused_activation_function: str
) -> Estimate:
    return _long_short(given, [*before, (given[0], answer)], None, op)


def unidirectional_sequence_lstm(
    *given: Array,
    op: Operator,
    before: History,
    answer: Sequence[Array],
    fused_activation_function: str,
    time_major: bool,
) -> Estimate:
    return _long_short(given, [*before, (given[0], answer)], int(not time_major), op)


_EXTRA = {"extra": ("none", "coupled", "peephole", "projection")}
_CLIPPED = {FUSED: ("TANH", "RELU", "RELU6"), "cell_clip": (0.0, 0.5), "proj_clip": (0.0, 0.5)}
_lstm = partial(_Lstm, scale=(_HIDDEN_STEPS[0], 128), weights="x2", only=_is_plain_lstm)

LSTM = _lstm(
    reference=lstm,
    operands=operands(**_STEP, **_EXTRA)(_lstm_operands),
    table="LSTMOptions",
    options=_CLIPPED,
    types=_TYPES,
)
SEQUENCE_LSTM = _lstm(
    reference=unidirectional_sequence_lstm,
    operands=operands(**_SEQUENCE, **_EXTRA)(_lstm_operands),
    table="UnidirectionalSequenceLSTMOptions",
    options=_CLIPPED | _TIME_MAJOR,
    types=(*_TYPES, Scheme.INT8),
)


@operands(shape=([2, 5], [1, 17]), units=(4, 1, 9), memory=(3, 1, 8), bias=(True, False))
def _filters(form: Form) -> list[Operand | None]:
    filters = form.units * form.rank
    features, time = weights([filters, form.shape[1]]), weights([filters, form.memory])
    offset, memory = bias(form.units), state([form.shape[0], filters * form.memory])
    if form.types is not Scheme.FLOAT32:
        features, time = (each.stored_as(DType.INT8, 0.008) for each in (features, time))
    if form.dtype is DType.INT8:
        form.fused_activation_function = "RELU"
        time, memory = time.stored_as(DType.INT16, 0.001), memory.stored_as(DType.INT16, 0.004)
        offset = offset.stored_as(DType.INT32, 0.001 * 0.004)
    return [data(form.shape), features, time, offset if form.bias else None, memory]


@builtin(
    _filters,
    "SVDFOptions",
    options={"rank": (1, 2), FUSED: ("NONE", "RELU")},
    types=(*_TYPES, Scheme.INT8),
    weights="features",
    version=3,
    only=lambda op: len(op.inputs) == 5,
    memory=lambda op: (op.given[2].shape or (1,))[-1],
)
def svdf(
    x: Array,
    features: Array,
    time: Array,
    offset: Array | None = None,
    memory: Array | None = None,
    *,
    op: Operator,
    before: History,
    rank: int,
    fused_activation_function: str,
) -> Estimate:
    """Each filter weighs what it made of the last inputs, the latest last. Each unit adds up `rank` filters.

    The integer kernel holds those in the steps of its state, and applies no activation but its output's range.
    """
    recent = [*(each for each, _ in before), x][-time.shape[1] :]
    made = [_product(_Bounded(each), features, _is_hybrid(op)) for each in recent]
    values, errors = (np.stack(each, -1) for each in zip(*made, strict=True))
    offset, held = np.asarray(0) if offset is None else offset, op.given[-1]
    if held.steps and (kernel := op.given[2].steps):
        values, errors = values.clip(*held.real(np.array(held.dtype.limits))), errors + held.steps.scale / 2 * 1.01
        offset, fused_activation_function = offset * held.steps.scale * kernel.scale, "NONE"

    def total(terms: Array, weights: Array) -> Array:
        return np.asarray((terms * weights[:, -len(recent) :]).sum(axis=-1).reshape(len(x), -1, rank).sum(axis=-1))

    magnitude = total(np.abs(values), np.abs(time)) + np.abs(offset)
    result = accumulated(total(values, time) + offset, magnitude, time.shape[1] * rank)
    return replace(result, error=total(errors, np.abs(time))).clamped(*LIMITS[fused_activation_function])
