"""Builds a model of a builtin operator from the keys of a case, as an exporter would write it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from liteconform.errors import InputError
from liteconform.model.editor import Editor
from liteconform.model.graph import Operator
from liteconform.model.options import options_table
from liteconform.model.tensors import Arrays, Tensor
from liteconform.numerics.arrays import Array
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.common.compare import Step
from liteconform.operators.common.entry import Built
from liteconform.operators.common.operands import Form, Operand, Random
from liteconform.operators.common.space import Keys
from liteconform.support import limits
from liteconform.support.keys import unknown_key

if TYPE_CHECKING:
    from liteconform.operators.common.builtin import Builtin

_RUNS = 2
_KEPT_RANGE = 0.9
"""The share of an output's values that its quantisation spans, so that the rest saturate."""
_DTYPES = {"int8-per-channel": "int8", "float16-weights": "float32", "dynamic-range": "float32"}
_MOST_VALUES = limits.GENERATED_VALUES // 50


@dataclass(frozen=True)
class _Value:
    tensor: Tensor
    runs: Sequence[Array]


def build(entry: "Builtin", keys: Keys) -> Built:
    form = _form(entry, keys)
    writer = _Writer(np.random.RandomState(form.seed))
    try:
        outputs = writer.add(entry, form)
    except InputError:
        raise
    except (ValueError, IndexError, ZeroDivisionError) as error:
        raise InputError(f"these keys give no valid {entry.name}: {error}") from error
    return Built(writer.editor.finish([value.tensor.index for value in outputs]), writer.inputs, form.seed)


def _form(entry: "Builtin", keys: Keys) -> Form:
    choices = {"kind": entry.kinds, "seed": (0,), **entry.keys}
    for key, value in keys.items():
        if key not in choices:
            raise InputError(unknown_key(key, list(choices)))
        usual = choices[key][0]
        if isinstance(usual, str) and value not in choices[key]:
            raise InputError(f"`{key}` is {value!r}; the choices are {', '.join(choices[key])}")
        if not _is_like(value, usual):
            raise InputError(f"`{key}` is {value!r}, but must be like {str(usual).lower()}")
    form = Form(**{key: keys.get(key, values[0]) for key, values in choices.items()})
    limits.require_at_most(math.prod(vars(form).get("shape", ())), _MOST_VALUES, "`shape`", "values")
    if not 0 <= form.seed < 2**32:
        raise InputError("`seed` must be from 0 to 2**32 - 1")
    form.dtype = _DTYPES.get(form.types, form.types)
    return form


def _is_like(value: Any, usual: Any) -> bool:
    if isinstance(usual, list):
        return isinstance(value, list) and len(value) <= 16 and all(_is_like(each, 0) for each in value)
    if type(value) is int and abs(value) >= 2**32:
        return False
    return type(value) is type(usual) or (type(value), type(usual)) == (int, float)


class _Writer:
    def __init__(self, random: Random) -> None:
        self.editor, self.random = Editor(), random
        self.inputs: tuple[Arrays, ...] = tuple({} for _ in range(_RUNS))

    def add(self, entry: "Builtin", form: Form) -> list[_Value]:
        form.random = self.random
        operands = entry.operands.make(form)
        values = self._operands(entry, form, dict(zip(entry.operand_names(len(operands)), operands, strict=False)))
        options = {name: getattr(form, name) for name in entry.options} | dict(entry.idle(form))
        op = Operator(0, entry.name, tuple(value.tensor if value else None for value in values), (), options)
        steps = [
            Step(op, tuple(v.runs[run] if v else None for v in values), (), entry.evaluate) for run in range(_RUNS)
        ]
        op = replace(op, outputs=self._outputs(entry, form, steps))
        self.editor.builtin(
            entry.name,
            [tensor.index if tensor else -1 for tensor in op.inputs],
            [tensor.index for tensor in op.outputs],
            options_table(entry.table, options) if entry.table else None,
            entry.version(form),
        )
        runs = zip(*([each.value for each in replace(step, op=op).legal] for step in steps), strict=True)
        return [*map(_Value, op.outputs, runs)]

    def _operands(self, entry: "Builtin", form: Form, operands: dict[str, Operand | None]) -> list[_Value | None]:
        present = {name: operand for name, operand in operands.items() if operand}
        fed = [name for name, operand in present.items() if operand.role in ("data", "fed")]
        feed = vars(form).get("feed", "usual")
        varying = {"last-constant": fed[:-1] or fed, "first-constant": fed[1:] or fed}.get(feed, fed)
        drawn = {
            name: [operand.draw(self.random) for _ in range(_RUNS)] if name in varying else [operand.draw(self.random)]
            for name, operand in present.items()
        }
        together = [run.ravel() for name, runs in drawn.items() if present[name].role == "data" for run in runs]
        shared = np.concatenate(together) if together and entry.scale in ("kept", "shared") else None
        values: dict[str, _Value] = {}
        for name in sorted(present, key=lambda name: present[name].role == "bias"):
            runs, steps = _stored(present[name], drawn[name], form, shared, values)
            if name in varying or feed == "run-time":
                values[name] = self._input(name, [*runs, *runs][:_RUNS], steps)
            else:
                values[name] = self._constant(name, runs[0], steps)
        return [values.get(name) for name in operands]

    def _input(self, name: str, runs: Sequence[Array], steps: Quantisation | None) -> _Value:
        index = self.editor.input(name, runs[0].dtype.name, runs[0].shape, steps)
        for inputs, value in zip(self.inputs, runs, strict=True):
            inputs[name] = value
        return _Value(Tensor(index, name, runs[0].dtype.name, runs[0].shape, steps), runs)

    def _constant(self, name: str, value: Array, steps: Quantisation | None) -> _Value:
        index = self.editor.constant(name, value, steps)
        return _Value(Tensor(index, name, value.dtype.name, value.shape, steps), [value] * _RUNS)

    def _outputs(self, entry: "Builtin", form: Form, steps: Sequence[Step]) -> tuple[Tensor, ...]:
        main, outputs = entry.tensors_of(steps[0].op)["x"], []
        assert main
        with np.errstate(all="ignore"):
            results = [*zip(*map(entry.estimates, steps), strict=True)]
        for place, estimates in enumerate(results):
            value, quantisation = estimates[0].value, None
            dtype = main.dtype if value.dtype == np.float64 else value.dtype.name
            dtype = entry.output_type(form) if entry.output_type else dtype
            if dtype in ("int8", "uint8") and entry.scale != "ignored":
                real = np.concatenate([each.value.ravel() for each in estimates])  # before any activation
                quantisation = _output_steps(entry, main, dtype, real)
            name = "output" if len(results) == 1 else f"output{place}"
            outputs.append(
                Tensor(
                    self.editor.tensor(name, dtype, value.shape, quantisation), name, dtype, value.shape, quantisation
                )
            )
        return tuple(outputs)


def _stored(
    operand: Operand, runs: list[Array], form: Form, shared: Array | None, others: dict[str, _Value]
) -> tuple[list[Array], Quantisation | None]:
    dtype, steps = form.dtype, None
    if operand.role in ("fed", "given"):
        return runs, None
    if operand.role == "weights" and (dtype == "int8" or form.types == "dynamic-range"):
        across = tuple(axis for axis in range(runs[0].ndim) if axis != operand.axis or form.types == "int8")
        scales = np.ravel(np.abs(runs[0]).max(axis=across).clip(0.001) / 127)
        dtype, steps = "int8", Quantisation((*scales,), (0,) * len(scales), operand.axis if len(scales) > 1 else 0)
    elif operand.role == "bias" and (main := others["x"].tensor.steps) and (kernel := others["weights"].tensor.steps):
        dtype, steps = "int32", Quantisation((*(main.scale * s for s in kernel.scales),), (0,) * len(kernel.scales))
    elif dtype in ("int8", "uint8"):
        steps = Quantisation.covering(np.concatenate([[0], *map(np.ravel, runs)]) if shared is None else shared, dtype)
    if steps:
        return [steps.quantise(run, dtype) for run in runs], steps
    if dtype == "bool":
        return [np.asarray(run > 1) for run in runs], None
    return [np.asarray(run if "float" in dtype else np.rint(run * 10), dtype) for run in runs], None


def _output_steps(entry: "Builtin", main: Tensor, dtype: str, real: Array) -> Quantisation | None:
    if isinstance(entry.scale, tuple):
        return Quantisation.of(entry.scale[0], entry.scale[1] + int(np.iinfo(dtype).min))
    if entry.scale == "fitted":
        return Quantisation.covering(np.append(real[np.isfinite(real)], 0) * _KEPT_RANGE, dtype)
    return main.steps
