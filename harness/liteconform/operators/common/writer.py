"""Writes builtin operators into a new model as an exporter would, and computes what each gives on the way."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from liteconform.errors import InputError
from liteconform.model.editor import Editor
from liteconform.model.graph import Operator
from liteconform.model.tensors import Arrays, Tensor, sparsify
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.common.compare import Step
from liteconform.operators.common.entry import NO_ANSWER, Built
from liteconform.operators.common.operands import Form, Operand, Random
from liteconform.operators.common.schemes import Scheme, Weights, bias_steps, weight_steps
from liteconform.support import limits

if TYPE_CHECKING:
    from liteconform.operators.common.builtin import Builtin

_KEPT_RANGE = 0.9
"""The share of an output's values that its quantisation spans, so that the rest saturate."""


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor of the new model, and what it holds on each run."""

    tensor: Tensor
    runs: Sequence[Array]


class Writer:
    def __init__(self, random: Random, runs: int = 2) -> None:
        self.editor, self.random = Editor(), random
        self.inputs: tuple[Arrays, ...] = tuple({} for _ in range(runs))
        self.first: Value
        """The `x` of the last operator that read no other's output."""

    def finish(self, outputs: Sequence[Value], seed: int) -> Built:
        return Built(self.editor.finish([value.tensor.index for value in outputs]), self.inputs, seed)

    def add(
        self,
        entry: "Builtin",
        form: Form,
        earlier: Mapping[str, Value],
        prefix: str = "",
        steps: Quantisation | None = None,
    ) -> list[Value]:
        """Add an operator, and return its outputs. `earlier` are the operands that are in the model already.

        `steps` are for a quantised output, in place of those that fit it.
        """
        try:
            with np.errstate(all="ignore"):
                return self._add(entry, form, earlier, prefix, steps)
        except NO_ANSWER as error:
            raise invalid(entry, form, error) from error

    def input(self, name: str, runs: Sequence[Array], steps: Quantisation | None) -> Value:
        value = self.value(name, runs, steps)
        self.editor.main.inputs = [*self.editor.main.inputs, value.tensor.index]
        for inputs, array in zip(self.inputs, runs, strict=True):
            inputs[name] = array
        return value

    def value(self, name: str, runs: Sequence[Array], steps: Quantisation | None) -> Value:
        """Add a tensor that holds these arrays. A size that differs among them is left open."""
        dtype, shape = DType.of(runs[0]), runs[0].shape
        raw = self.editor.main.tensors[index := self.editor.tensor(name, dtype, shape, steps)]
        raw.hasRank = not shape  # as exporters mark a scalar. Otherwise an empty shape may mean an unknown rank
        if any(each.shape != shape for each in runs):
            sizes = zip(*(each.shape for each in runs), strict=True)
            raw.shapeSignature = [-1 if len({*each}) > 1 else each[0] for each in sizes]
        return Value(Tensor(index, name, dtype, shape, steps), runs)

    def constant(self, name: str, value: Array, steps: Quantisation | None, dtype: DType | None = None) -> Value:
        index = self.editor.constant(name, value, steps, dtype := dtype or DType.of(value))
        return Value(Tensor(index, name, dtype, value.shape, steps), [value] * len(self.inputs))

    def _add(
        self, entry: "Builtin", form: Form, earlier: Mapping[str, Value], prefix: str, wanted: Quantisation | None
    ) -> list[Value]:
        values = self._operands(entry, form, earlier, prefix)
        options = {name: getattr(form, name) for name in entry.options} | dict(entry.idle(form))
        typed = (Tensor(-1, "", DType(entry.output_type(form)), None, None),) if entry.output_type else ()
        op = Operator(0, entry.name, tuple(value.tensor if value else None for value in values), typed, options)
        steps: list[Step] = []
        for run in range(len(self.inputs)):
            given = tuple(value.runs[run] if value else None for value in values)
            steps.append(Step(op, given, (), entry.evaluate, before=tuple(steps)))
        op = replace(
            op, outputs=tuple(replace(t, quantisation=t.steps and (wanted or t.steps)) for t in _outputs(entry, steps))
        )
        results = zip(*([each.value for each in replace(step, op=op).legal] for step in steps), strict=True)
        names = ["output"] if len(op.outputs) == 1 else [f"output{place}" for place in range(len(op.outputs))]
        made = [self.value(prefix + n, runs, t.steps) for n, runs, t in zip(names, results, op.outputs, strict=True)]
        inputs = [tensor.index if tensor else -1 for tensor in op.inputs]
        entry.write(self.editor, form, inputs, [value.tensor.index for value in made], options)
        return made

    def _operands(self, entry: "Builtin", form: Form, earlier: Mapping[str, Value], prefix: str) -> list[Value | None]:
        operands, scheme = entry.operands_of(form), form.types
        for name, value in earlier.items():
            if (dtype := self._type_of(operands[name], scheme)) is not value.tensor.dtype:
                raise ValueError(f"its `{name}` must be {dtype}, and is {value.tensor.dtype}")
        present = {name: operand for name, operand in operands.items() if operand and name not in earlier}
        feed = vars(form).get("feed", "usual")
        fed = [name for name, operand in present.items() if operand.role in ("data", "fed")]
        others = {"last-constant": fed[:-1], "first-constant": fed[1:]}.get(feed, fed)
        varying = others if earlier else others or fed
        drawn = self._draw(entry, form, present, varying)
        shared = _shared_steps(entry, form, present, drawn, earlier)
        if scheme is Scheme.INT8_PER_CHANNEL and not any(each.role == "weights" for each in present.values()):
            present = {n: replace(each, role="weights", axis=drawn[n][0].ndim - 1) for n, each in present.items()}
        values = dict(earlier)
        for name in sorted(present, key=lambda name: present[name].role == "bias"):
            operand, label = present[name], prefix + name
            dtype, steps = _storage(operand, drawn[name], scheme, shared, values)
            runs = [
                _converted(run, dtype, steps) if operand.role not in ("fed", "given") else run for run in drawn[name]
            ]
            if operand.role == "state":
                values[name] = self._state(label, runs[0], steps)
            elif operand.role in ("weights", "bias") and scheme.weights and scheme.weights.dequantised:
                values[name] = self._dequantised(label, drawn[name][0], operand, scheme.weights)
            elif name in varying or (feed == "run-time" and not (scheme.is_hybrid or dtype.is_packed)):
                values[name] = self.input(label, (runs * len(self.inputs))[: len(self.inputs)], steps)
            else:
                values[name] = self.constant(label, runs[0], steps, dtype)
        if not earlier:
            self.first = values["x"]
        return [values.get(name) for name in operands]

    def _type_of(self, operand: Operand | None, scheme: Scheme) -> DType | None:
        if operand and operand.role in ("fed", "given"):
            return DType.of(operand.draw(Random(0)))
        return scheme.data if operand and operand.role == "data" and not operand.stored else None

    def _draw(
        self, entry: "Builtin", form: Form, operands: Mapping[str, Operand], varying: Collection[str]
    ) -> dict[str, list[Array]]:
        """Return each operand's values on each run, or just once if it is the same on all."""
        by_run: list[Mapping[str, Operand | None]] = [operands] * len(self.inputs)
        if form.resized != "no":
            axis = 0 if form.resized == "batch" else 1
            larger = [*form.shape[:axis], form.shape[axis] + 3, *form.shape[axis + 1 :]]
            by_run[1] = entry.operands_of(Form(**vars(form) | {"shape": larger}))
        return {
            name: [(run[name] or operand).draw(self.random) for run in (by_run if name in varying else by_run[:1])]
            for name, operand in operands.items()
        }

    def _state(self, name: str, zeros: Array, steps: Quantisation | None) -> Value:
        value = self.value(name, [zeros] * len(self.inputs), steps)
        self.editor.main.tensors[value.tensor.index].isVariable = True
        return value

    def _dequantised(self, name: str, value: Array, operand: Operand, stored: Weights) -> Value:
        """Add weights or a bias behind a DEQUANTIZE. A bias stays in float32 beside integer weights."""
        if stored.dtype is DType.FLOAT16:
            source = self._half(name, value, stored.sparse and operand.role == "weights")
        elif operand.role == "bias":
            return self.constant(name, value.astype(np.float32), None)
        else:
            steps = weight_steps(value, operand.axis, stored)
            source = self.constant(f"{name}/{stored.dtype}", steps.quantise(value, stored.dtype), steps, stored.dtype)
        made = Tensor(self.editor.tensor(name, "float32", value.shape), name, DType.FLOAT32, value.shape, None)
        version = 3 if stored.dtype is DType.FLOAT16 else 1
        self.editor.builtin("DEQUANTIZE", [source.tensor.index], [made.index], version=version)
        return Value(made, [made.stored(source.tensor.real(source.runs[0]))] * len(self.inputs))

    def _half(self, name: str, value: Array, sparse: bool) -> Value:
        """Add a constant in float16. A sparse one has its smaller half left out, and is made dense by an operator."""
        half = np.where(np.abs(value) >= sparse * np.median(np.abs(value)), value, 0).astype(np.float16)
        if not sparse:
            return self.constant(f"{name}/float16", half, None)
        kept, layout = sparsify(half)
        raw = self.editor.main.tensors[stored := self.editor.constant(f"{name}/float16", kept)]
        raw.shape, raw.sparsity = [*half.shape], layout
        dense = self.value(f"{name}/dense", [half] * len(self.inputs), None)
        self.editor.builtin("DENSIFY", [stored], [dense.tensor.index])
        return dense


def invalid(entry: "Builtin", form: Form, error: Exception) -> InputError:
    """Return the error for keys that give no operator. NumPy's own words say little of a shape of the wrong rank."""
    ranks = sorted({len(shape) for shape in entry.keys["shape"]})
    is_unfit = len(form.shape) not in ranks and (isinstance(error, IndexError) or "to unpack" in str(error))
    needs = f"it takes a shape of {' or '.join(map(str, ranks))} axes, and is given {form.shape}"
    return InputError(f"these keys give no valid {entry.name}: {needs if is_unfit else error}")


def as_data(runs: Sequence[Array], dtype: DType) -> tuple[list[Array], Quantisation | None]:
    """Return real numbers as data of this type, with steps that span them if it is quantised."""
    steps = _covering(runs, dtype)
    return [_converted(run, dtype, steps) for run in runs], steps


def _covering(runs: Sequence[Array], dtype: DType) -> Quantisation | None:
    return Quantisation.covering(np.concatenate([[0.01], *map(np.ravel, runs)]), dtype) if dtype.is_narrow else None


def _shared_steps(
    entry: "Builtin",
    form: Form,
    operands: Mapping[str, Operand],
    drawn: Mapping[str, Sequence[Array]],
    earlier: Mapping[str, Value],
) -> Quantisation | None:
    """Return the quantisation of all the data, if the operator needs it to be the same."""
    scales = vars(form).get("scales", "shared" if entry.scale in ("kept", "shared") else "own")
    if scales != "shared" or not form.dtype.is_narrow:
        return None
    if given := {value.tensor.steps for value in earlier.values() if value.tensor.dtype == form.dtype}:
        if len(given) > 1:
            raise ValueError("its operands must be quantised alike")
        return given.pop()
    together = [run.ravel() for name, runs in drawn.items() if operands[name].role == "data" for run in runs]
    return Quantisation.covering(np.concatenate(together), form.dtype) if together else None


def _storage(
    operand: Operand, runs: Sequence[Array], scheme: Scheme, shared: Quantisation | None, others: Mapping[str, Value]
) -> tuple[DType, Quantisation | None]:
    """Return the type and the quantisation of an operand."""
    if operand.stored:
        return operand.stored
    if operand.role in ("fed", "given"):
        return DType.of(runs[0]), None
    if operand.role == "weights" and scheme.weights and not scheme.weights.dequantised:
        return scheme.weights.dtype, weight_steps(runs[0], operand.axis, scheme.weights)
    if operand.role == "bias" and (main := others["x"].tensor.steps) and (kernel := others["weights"].tensor.steps):
        return DType.INT64 if scheme.data is DType.INT16 else DType.INT32, bias_steps(main, kernel)
    return scheme.data, shared or _covering(runs, scheme.data)


def _converted(real: Array, dtype: DType, steps: Quantisation | None) -> Array:
    if steps:
        return steps.quantise(real, dtype)
    if dtype is DType.BOOL:
        return np.asarray(real > 1)
    return np.asarray(np.rint(real * 10) if "int" in dtype else real, dtype)


def _outputs(entry: "Builtin", steps: Sequence[Step]) -> tuple[Tensor, ...]:
    """Return the type and the quantisation of each output, as tensors that aren't in the model yet."""
    op, outputs = steps[0].op, []
    main = entry.tensors_of(op)["x"]
    assert main
    for estimates in zip(*map(entry.estimates, steps), strict=True):
        value, quantisation = estimates[0].value, None
        if any(np.isnan(each.value).any() for each in estimates):
            raise ValueError("it isn't defined for these numbers")
        limits.require_at_most(value.size, limits.GENERATED_VALUES, "its output", "values")
        dtype = op.outputs[0].dtype if op.outputs else main.dtype if value.dtype == np.float64 else DType.of(value)
        if dtype.is_narrow and entry.scale != "ignored":
            real = np.concatenate([each.value.ravel() for each in estimates])  # before any activation
            quantisation = _output_steps(entry, main, dtype, real)
        outputs.append(Tensor(-1, "", dtype, value.shape, quantisation))
    return tuple(outputs)


def _output_steps(entry: "Builtin", main: Tensor, dtype: DType, real: Array) -> Quantisation | None:
    if isinstance(entry.scale, tuple) and dtype is DType.INT16:
        scale, zero = entry.scale
        return Quantisation.of(scale * max(zero, 256 - zero) / 2**15, 0)
    if isinstance(entry.scale, tuple):
        return Quantisation.of(entry.scale[0], entry.scale[1] + dtype.limits[0])
    if entry.scale == "fitted":
        return Quantisation.covering(np.append(real[np.isfinite(real)], 0) * _KEPT_RANGE, dtype)
    return main.steps
