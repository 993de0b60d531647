"""Builds a model of a builtin operator from the keys of a case, as an exporter would write it."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from liteconform.errors import InputError
from liteconform.model.editor import Editor
from liteconform.model.graph import Operator
from liteconform.model.tensors import Arrays, Tensor, sparsify
from liteconform.numerics.arrays import Array
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.common import builtin
from liteconform.operators.common.compare import Step
from liteconform.operators.common.entry import Built
from liteconform.operators.common.linear import bias_steps, symmetric_steps
from liteconform.operators.common.operands import Form, Operand, Random
from liteconform.operators.common.space import Keys, without
from liteconform.operators.registry import LONGEST_CHAIN, builder_of
from liteconform.support.keys import unknown_key
from liteconform.support.limits import NUMBERS_IN_A_KEY

if TYPE_CHECKING:
    from liteconform.operators.common.builtin import Builtin

_RUNS = 2
_DRAWS = 16
_KEPT_RANGE = 0.9
"""The share of an output's values that its quantisation spans, so that the rest saturate."""
_DTYPES = {
    "int8-per-channel": "int8",
    "float16-weights": "float32",
    "sparse-weights": "float32",
    "dynamic-range": "float32",
}


@dataclass(frozen=True)
class _Value:
    tensor: Tensor
    runs: Sequence[Array]


def dtype_of(types: str) -> str:
    """That of the data."""
    return _DTYPES.get(types, types)


def build(entry: "Builtin", keys: Keys) -> Built:
    """`then` lists the keys of operators that follow, each of which takes the last one's output as its `x`."""
    form, later = _form(entry, without(keys, "then")), keys.get("then", [])
    if not (isinstance(later, list) and len(later) < LONGEST_CHAIN and all(isinstance(each, dict) for each in later)):
        raise InputError(f"`then` must be a list of at most {LONGEST_CHAIN - 1} tables of keys")
    random = np.random.RandomState(form.seed)
    for _ in range(_DRAWS):  # an answer that no input changes, such as all zeros after a RELU, tests little
        writer = _Writer(random)
        outputs = _chain(writer, entry, copy(form), later)
        if not all(np.array_equal(value.runs[0], value.runs[1]) for value in outputs):
            break
    return Built(writer.editor.finish([value.tensor.index for value in outputs]), writer.inputs, form.seed)


def _chain(writer: "_Writer", entry: "Builtin", form: Form, later: Sequence[Keys]) -> list[_Value]:
    outputs, types = writer.add(entry, form, {}), form.types
    for each in later:
        follower = builder_of(each)
        if not isinstance(follower, builtin.Builtin) or "shape" in each:
            raise InputError("`then` takes the `kind` of a builtin operator other than RESHAPE, and no `shape`")
        fitting = [t for t in (f"{types}-per-channel", types, outputs[0].tensor.dtype) if t in follower.types]
        inherited = {"types": next(iter(fitting), types), "shape": [*outputs[0].runs[0].shape]}
        earlier = {"x": outputs[0]} | ({"y": writer.first} if each.get("y") == "input" else {})
        outputs = writer.add(follower, _form(follower, inherited | without(each, "y")), earlier)
    return outputs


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
    if not 0 <= form.seed < 2**32:
        raise InputError("`seed` must be from 0 to 2**32 - 1")
    form.dtype = dtype_of(form.types)
    return form


def _is_like(value: Any, usual: Any) -> bool:
    if isinstance(usual, list):
        return isinstance(value, list) and len(value) <= NUMBERS_IN_A_KEY and all(_is_like(each, 0) for each in value)
    if type(value) is int and abs(value) >= 2**32:
        return False
    return type(value) is type(usual) or (type(value), type(usual)) == (int, float)


class _Writer:
    def __init__(self, random: Random) -> None:
        self.editor, self.random = Editor(), random
        self.inputs: tuple[Arrays, ...] = tuple({} for _ in range(_RUNS))
        self.first: _Value
        self._prefix = ""

    def add(self, entry: "Builtin", form: Form, earlier: dict[str, _Value]) -> list[_Value]:
        """`earlier` are the operands that other operators make."""
        try:
            with np.errstate(all="ignore"):
                return self._add(entry, form, earlier)
        except (ValueError, IndexError, ZeroDivisionError) as error:
            raise InputError(f"these keys give no valid {entry.name}: {error}") from error
        finally:
            self._prefix += "then_"

    def _add(self, entry: "Builtin", form: Form, earlier: dict[str, _Value]) -> list[_Value]:
        operands = entry.operands.make(form)
        values = self._operands(
            entry, form, dict(zip(entry.operand_names(len(operands)), operands, strict=False)), earlier
        )
        options = {name: getattr(form, name) for name in entry.options} | dict(entry.idle(form))
        op = Operator(0, entry.name, tuple(value.tensor if value else None for value in values), (), options)
        steps = [
            Step(op, tuple(v.runs[run] if v else None for v in values), (), entry.evaluate) for run in range(_RUNS)
        ]
        op = replace(op, outputs=self._outputs(entry, form, steps))
        inputs = [tensor.index if tensor else -1 for tensor in op.inputs]
        entry.write(self.editor, form, inputs, [tensor.index for tensor in op.outputs], options)
        runs = zip(*([each.value for each in replace(step, op=op).legal] for step in steps), strict=True)
        return [*map(_Value, op.outputs, runs)]

    def _operands(
        self, entry: "Builtin", form: Form, operands: dict[str, Operand | None], earlier: dict[str, _Value]
    ) -> list[_Value | None]:
        present = {name: operand for name, operand in operands.items() if operand and name not in earlier}
        fed = [name for name, operand in present.items() if operand.role in ("data", "fed")]
        feed = vars(form).get("feed", "usual")
        others = {"last-constant": fed[:-1], "first-constant": fed[1:]}.get(feed, fed)
        varying = others if earlier else others or fed
        drawn = {
            name: [operand.draw(self.random) for _ in range(_RUNS)] if name in varying else [operand.draw(self.random)]
            for name, operand in present.items()
        }
        together = [run.ravel() for name, runs in drawn.items() if present[name].role == "data" for run in runs]
        scales = vars(form).get("scales", "shared" if entry.scale in ("kept", "shared") else "own")
        shared = np.concatenate(together) if together and scales == "shared" else None
        values = dict(earlier)
        for name in sorted(present, key=lambda name: present[name].role == "bias"):
            runs, steps = _stored(present[name], drawn[name], form, shared, values, [*present])
            if form.types in ("float16-weights", "sparse-weights") and present[name].role in ("weights", "bias"):
                sparse = (form.types, name) == ("sparse-weights", "weights")
                values[name] = self._packed(self._prefix + name, runs[0], sparse)
            elif name in varying or (feed == "run-time" and form.types != "dynamic-range"):
                values[name] = self._input(self._prefix + name, [*runs, *runs][:_RUNS], steps)
            else:
                values[name] = self._constant(self._prefix + name, runs[0], steps)
        self.first = self.first if earlier else values["x"]
        return [values.get(name) for name in operands]

    def _input(self, name: str, runs: Sequence[Array], steps: Quantisation | None) -> _Value:
        index = self.editor.input(name, runs[0].dtype.name, runs[0].shape, steps)
        self._ranked(index)
        for inputs, value in zip(self.inputs, runs, strict=True):
            inputs[name] = value
        return _Value(Tensor(index, name, runs[0].dtype.name, runs[0].shape, steps), runs)

    def _ranked(self, index: int) -> int:
        """As exporters mark a scalar. Without that, the schema lets an empty shape mean an unknown rank."""
        self.editor.main.tensors[index].hasRank = not self.editor.main.tensors[index].shape
        return index

    def _constant(self, name: str, value: Array, steps: Quantisation | None) -> _Value:
        index = self.editor.constant(name, value, steps)
        return _Value(Tensor(index, name, value.dtype.name, value.shape, steps), [value] * _RUNS)

    def _packed(self, name: str, value: Array, sparse: bool) -> _Value:
        """In float16 behind a DEQUANTIZE and, if it is to be sparse, with its smaller half left out."""
        half = np.where(np.abs(value) >= sparse * np.median(np.abs(value)), value, 0).astype(np.float16)
        stored = self.editor.constant(f"{name}/float16", sparsify(half)[0] if sparse else half)
        if sparse:
            tensor = self.editor.main.tensors[stored]
            tensor.shape, tensor.sparsity = [*half.shape], sparsify(half)[1]
            self.editor.builtin(
                "DENSIFY", [stored], [stored := self.editor.tensor(f"{name}/dense", "float16", half.shape)]
            )
        index = self.editor.tensor(name, "float32", half.shape)
        self.editor.builtin("DEQUANTIZE", [stored], [index], version=3)
        return _Value(Tensor(index, name, "float32", half.shape, None), [half.astype(np.float32)] * _RUNS)

    def _outputs(self, entry: "Builtin", form: Form, steps: Sequence[Step]) -> tuple[Tensor, ...]:
        main, outputs = entry.tensors_of(steps[0].op)["x"], []
        assert main
        results = [*zip(*map(entry.estimates, steps), strict=True)]
        for place, estimates in enumerate(results):
            value, quantisation = estimates[0].value, None
            dtype = main.dtype if value.dtype == np.float64 else value.dtype.name
            dtype = entry.output_type(form) if entry.output_type else dtype
            if dtype in ("int8", "uint8") and entry.scale != "ignored":
                real = np.concatenate([each.value.ravel() for each in estimates])  # before any activation
                quantisation = _output_steps(entry, main, dtype, real)
            name = self._prefix + ("output" if len(results) == 1 else f"output{place}")
            index = self._ranked(self.editor.tensor(name, dtype, value.shape, quantisation))
            outputs.append(Tensor(index, name, dtype, value.shape, quantisation))
        return tuple(outputs)


def _stored(
    operand: Operand,
    runs: list[Array],
    form: Form,
    shared: Array | None,
    others: dict[str, _Value],
    names: Sequence[str],
) -> tuple[list[Array], Quantisation | None]:
    dtype, steps = form.dtype, None
    if operand.role in ("fed", "given"):
        return runs, None
    if form.types == "int8-per-channel" and "weights" not in names:  # so it is the data that has its channels
        operand = replace(operand, role="weights", axis=runs[0].ndim - 1)
    if operand.role == "weights" and (dtype == "int8" or form.types == "dynamic-range"):
        dtype, steps = "int8", symmetric_steps(runs[0], None if form.types == "int8" else operand.axis, 0.001 / 127)
    elif operand.role == "bias" and (main := others["x"].tensor.steps) and (kernel := others["weights"].tensor.steps):
        dtype, steps = "int32", bias_steps(main, kernel)
    elif dtype in ("int8", "uint8"):
        steps = Quantisation.covering(
            np.concatenate([[0.01], *map(np.ravel, runs)]) if shared is None else shared, dtype
        )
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
