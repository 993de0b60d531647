"""An entry that follows from a reference, its operands and its options: `@builtin(...)`."""

import inspect
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from liteconform.model.case import Case
from liteconform.model.editor import Editor
from liteconform.model.graph import Operator
from liteconform.model.options import options_table, read_options
from liteconform.model.tensors import Tensor, Values
from liteconform.numerics.accuracies import POLYNOMIAL, Estimate
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.numerics.intervals import Interval
from liteconform.operators.common import generate, mistakes, search
from liteconform.operators.common.compare import Compared, Quirk, Step
from liteconform.operators.common.entry import Built, Call
from liteconform.operators.common.operands import Choices, Form, Operand, Operands
from liteconform.operators.common.schemes import ALL_NUMBERS, REALS, Scheme, scheme_name
from liteconform.operators.common.space import Keys, Space
from liteconform.results import Property

Reference: TypeAlias = Callable[..., Estimate | Sequence[Estimate]]
"""Its positional parameters are the operands, in the file's order. The main one is `x`, an optional one defaults to
None, and the names `y`, `weights` and `bias` bring their own quirks, properties and quantisation. Floats and quantised
values come as float64, and plain integers as they are.

By keyword only, it may take any option under the schema's name; `op`; and `answer`, the runtime's outputs, to follow
their order of ties. That is empty while a case is being built. An operator with state takes `before`: its `x` and
the runtime's outputs on each earlier run.

It returns an Estimate for each output, to which any fused activation is applied unless it takes that option itself. It
raises RejectedError where TFLite rejects the operands, and NumPy's own complaints about shapes count as that too.
"""

FUSED = "fused_activation_function"
LIMITS = {"NONE": (-math.inf, math.inf), "RELU": (0, math.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}
"""The least and the greatest value that each activation lets through."""
ACTIVATION = {FUSED: tuple(LIMITS)}
_WIDEST, _WIDEST_IN_STEPS = 0.02, 4
"""The most that the average element may be allowed, as a share of the largest, for a pass to mean something."""
PROPERTIES = {
    "types": "one of the operator's types",
    "input_rank": "of the main input",
    "output_rank": "of the first output",
    "output_dtype": "of the first output",
    "elements": "of the main input",
    "input_scale": "the largest scale among the operands of the main input's type, or 0",
    "rescaled": "whether any of those is quantised otherwise than the output",
    "broadcast": "whether the operands `x` and `y` differ in shape",
    "constant_operands": "a list, named as the reference's parameters are: `x`, `y`, `weights`, `bias` and so on",
    "run_time_operands": "likewise",
    "absent_operands": "likewise",
    "int64_operands": "likewise",
    "negative": "a list of the options, and the integer operands such as an axis, that hold a number under 0",
}


@dataclass(eq=False, kw_only=True)
class Builtin(Compared):
    reference: Reference
    operands: Operands
    """What the operator is given: `single`, `pair`, or a function under `@operands`."""
    table: str = ""
    """The name of its options' table in the schema."""
    options: Choices = field(default_factory=dict)
    """For each option that changes the answer, the values to try. The first is the default, and what a runtime that
    ignores the option is taken to use.
    """
    idle: Callable[[Form], Mapping[str, Any]] = lambda form: {}
    """Options that are written, but that the operands or the outputs settle anyway."""
    types: Sequence[Scheme] = REALS
    """Those that it is built in, the default first. It is judged in each quantised type that is among them, in any
    float type if one is, and likewise in plain integers.
    """
    weights: str = "weights"
    """The operand that a scheme stores as weights, if it is a constant."""
    scale: Literal["fitted", "kept", "shared", "ignored"] | tuple[float, int] = "fitted"
    """Of a quantised output. `fitted`: to the result, less a tenth so that some saturates. `kept`: as `x`, and the
    kernel reads no other. `shared`: built as `x`, but each tensor's own is read. `ignored`: none is read. Or a fixed
    scale, and a zero point counted from the type's least value, in 8 bits. int16 spans the same range.
    """
    output_type: Callable[[Form], str] | None = None
    """Where it isn't that of `x`. A result in integers or booleans keeps its own without this."""
    version: int | Callable[[Form], int] = 2
    """The operator's version in an int8 model, while others get 1; or a function from a form to the version."""
    bounds: tuple[float, float] | None = None
    """The least and the greatest result that it can give, unless it is one of the activations in `LIMITS`."""
    traits: Mapping[str, Callable[[Mapping[str, Array]], Property]] = field(default_factory=dict)
    """Further properties for known deviations, each a function of the operands by name."""
    textual: Collection[str] = ()
    """The traits that are text, though they may spell a number."""
    exact: bool = False
    """Whether it has one result, so that in a chain it can stand before the main operator. With a `scale` of `kept` or
    `ignored`, it is then judged in types beyond its own.
    """
    pointwise: bool = False
    """Whether its result lies between those for the ends of an input's interval, so that it can follow the main
    operator.
    """
    ignores_values: bool = False
    """Whether its answer follows from the shape of its input alone."""
    alone: bool = True
    """Whether it can be built as a model by itself, and so has a `kind`."""
    named_quirks: Mapping[str, tuple[str, Reference]] = field(default_factory=dict)
    """Mistakes that aren't derived: by name, the words after "behaves as if", and a reference that makes the mistake.
    """
    only: Callable[[Operator], bool] = lambda op: True
    """A test of an operator in a file, for forms that the reference doesn't cover."""
    selects: bool = False
    """Whether its work depends on the data, so that in a user's model it is always tried on hard inputs too."""
    memory: Callable[[Operator], int] = lambda op: 1
    """Of one that takes `before`: how many earlier runs it takes to fill its state."""
    hard: Callable[[Call], list[Values]] | None = None
    """Gives those inputs, where the whole range of its data, with ties, isn't enough."""

    def __post_init__(self) -> None:
        self.name = self.title = self.reference.__name__.upper().strip("_")
        self.kinds = (self.name.lower().replace("_", "-"),) if self.alone else ()
        self.keys: Choices = {"types": [*map(str, self.types)], **self.operands.keys, **self.options}
        self._parameters = inspect.signature(self.reference).parameters
        self.remembers = "before" in self._parameters
        self.textual = (*self.textual, *(name for name, each in self.options.items() if isinstance(each[0], list)))
        self.properties = (*(self._defaults or self.options), *self.traits, *PROPERTIES)

    @cached_property
    def mistakes(self) -> list[Quirk]:  # type: ignore[override]
        return mistakes.of(self)

    @cached_property
    def _defaults(self) -> dict[str, Any]:
        return read_options(options_table(self.table, {})) if self.table else {}

    @property
    def composes(self) -> bool:
        """Whether it can be a step of a generated graph."""
        return bool(self.kinds) and not self.remembers

    def options_of(self, op: Operator) -> dict[str, Any]:
        return self._defaults | op.options

    def operand_names(self, count: int) -> list[str]:
        """The reference's own. Where it takes any number, they are x, x1, x2 and so on."""
        names = [name for name, each in self._parameters.items() if each.kind == each.POSITIONAL_OR_KEYWORD]
        return names or ["x", *(f"x{place}" for place in range(1, count))]

    def operands_of(self, form: Form) -> dict[str, Operand | None]:
        made = self.operands.make(form)
        return dict(zip(self.operand_names(len(made)), made, strict=False))

    def tensors_of(self, op: Operator) -> dict[str, Tensor | None]:
        return dict(zip(names := self.operand_names(len(op.inputs)), (*op.inputs, *[None] * len(names)), strict=False))

    def covers(self, op: Operator) -> bool:
        """Data of any type can be moved. Arithmetic is held to the kinds of number that it was tested in."""
        if not self._has_form(op):
            return False
        if self.exact and self.scale in ("kept", "ignored"):
            return True
        data = self._data_of(op)
        if data.dtype.is_narrow and (data.steps or data.dtype is not DType.INT16):
            return self.covers_roughly(op) and any(scheme.data == data.dtype.held_as.name for scheme in self.types)
        kinds = {_kind(scheme.data) for scheme in self.types if not scheme.data.is_narrow}
        return _kind(data.dtype) in kinds and (data.dtype is DType.INT16 or self.covers_roughly(op))

    def covers_roughly(self, op: Operator) -> bool:
        return self._has_form(op) and all(tensor.steps for tensor in op.tensors if tensor.dtype.is_narrow)

    def cannot_fail(self, step: Step) -> str:
        """An error that is carried through many steps can grow until it hides a fault."""
        for tensor, legal in zip(step.op.outputs, step.legal, strict=True) if self.remembers or step.op.bodies else ():
            if legal.value.size and (tensor.steps or legal.value.dtype.kind == "f"):
                room = (legal.high.astype(np.float64) - legal.low).mean() / 2
                size = np.abs(legal.value.astype(np.float64) - (tensor.steps.zero_point if tensor.steps else 0)).max()
                if room > max(_WIDEST * size, _WIDEST_IN_STEPS if tensor.steps else POLYNOMIAL):
                    return "rounding adds up to so much in it that a wrong answer could pass too"
        return super().cannot_fail(step)

    def depth(self, op: Operator) -> int:
        return self.memory(op) if self.remembers else 0

    def hard_inputs(self, call: Call) -> list[Values]:
        return self.hard(call) if self.hard else super().hard_inputs(call)

    def _has_form(self, op: Operator) -> bool:
        """Tell whether the reference has this operator's operands and options, whatever their types."""
        tensors = self.tensors_of(op)
        required = [p.name for p in self._parameters.values() if p.name in tensors and p.default is p.empty]
        return (
            bool(op.outputs and len(op.inputs) <= len(tensors) and all(map(tensors.get, ["x", *required])))
            and all(t.dtype.in_numpy or (t.dtype.is_packed and t.steps and t.data is not None) for t in op.tensors)
            and op.options.get(FUSED, "NONE") in (*LIMITS, *self.options.get(FUSED, ()))
            and self.only(op)
        )

    def _data_of(self, op: Operator) -> Tensor:
        """Return the tensor whose type is the operator's."""
        return self.tensors_of(op)["x"] or op.outputs[0] if self.weights != "x" else op.outputs[0]

    def write(
        self, editor: Editor, form: Form, inputs: Sequence[int], outputs: Sequence[int], options: Mapping[str, Any]
    ) -> None:
        table = options_table(self.table, options) if self.table else None
        editor.builtin(self.name, inputs, outputs, table, self._version_of(form))

    def _version_of(self, form: Form) -> int:
        return self.version(form) if callable(self.version) else self.version if form.dtype == "int8" else 1

    @cached_property
    def int8_version(self) -> int:
        """The version that its plainest form has in an int8 model."""
        plainest = {key: choices[0] for key, choices in self.keys.items()}
        return self._version_of(Form(**plainest | {"types": Scheme.INT8, "dtype": DType.INT8}))

    def estimates(self, step: Step, reference: Reference | None = None) -> list[Estimate]:
        """In real numbers, after any fused activation."""
        reference, tensors = reference or self.reference, self.tensors_of(step.op)
        real = [
            None if value is None else self._real(name, value, tensors)
            for name, value in zip(tensors, step.inputs, strict=False)
        ]
        offered: dict[str, Any] = self.options_of(step.op) | {"op": step.op}
        wanted, outputs = _keywords(reference), [self._scaled_as(tensor, tensors) for tensor in step.op.outputs]
        if "answer" in wanted:
            offered["answer"] = [*map(Tensor.real, outputs, step.answer)]
        if "before" in wanted:
            earlier = ((each.inputs[[*tensors].index("x")], each.answer) for each in step.before)
            offered["before"] = [
                (self._real("x", np.asarray(x), tensors), [*map(Tensor.real, outputs, answer)]) for x, answer in earlier
            ]
        found = reference(*real, **{name: offered[name] for name in wanted})
        if FUSED not in wanted and (activation := offered.get(FUSED, "NONE")) != "NONE":
            assert isinstance(found, Estimate)
            found = found.clamped(*LIMITS[activation])
        return [found] if isinstance(found, Estimate) else [*found]

    def evaluate(self, step: Step, reference: Reference | None = None) -> list[Interval]:
        estimates, tensors = self.estimates(step, reference), self.tensors_of(step.op)
        outputs = (*step.op.outputs, *step.op.outputs[-1:] * len(estimates))
        return [
            estimate.interval(tensor.dtype, self._scaled_as(tensor, tensors).steps)
            for estimate, tensor in zip(estimates, outputs, strict=False)
        ]

    def _scaled_as(self, tensor: Tensor, tensors: Mapping[str, Tensor | None]) -> Tensor:
        """A kernel that keeps its input's scale doesn't read any other."""
        main = tensors["x"]
        return main if self.scale == "kept" and main and main.dtype == tensor.dtype else tensor

    def _real(self, name: str, value: Array, tensors: Mapping[str, Tensor | None]) -> Array:
        tensor, main, weights = tensors[name], tensors["x"], tensors.get("weights")
        assert tensor
        if name == "bias" and value.dtype.kind == "i" and main and main.steps and weights and weights.steps:
            return np.asarray(value * main.steps.scale * np.array(weights.steps.scales))  # whatever it declares
        if value.dtype.kind == "c":
            return value.astype(np.complex128)
        if value.dtype.kind != "f" and (self.scale == "ignored" or value.itemsize > 2):
            return value
        return self._scaled_as(tensor, tensors).real(value)

    def build(self, keys: Keys, tensorflow: Callable[[], Sequence[str]]) -> Built:
        return generate.build(self, keys)

    def space(self) -> Space:
        return self._space

    @cached_property
    def _space(self) -> Space:
        plain = Case("", *self.build({}, list)[:2])
        described = self.describe([Call(plain.graph, plain.graph.operators[-1], plain.values(0))])
        return search.space_of(self.kinds[0], self.keys, described)

    def describe(self, calls: Sequence[Call]) -> dict[str, Property]:
        call, options = calls[0], self.options_of(calls[0].op)
        tensors = self.tensors_of(call.op)
        present = {name: tensor for name, tensor in tensors.items() if tensor}
        values = {name: value for name, value in zip(tensors, call.inputs, strict=False) if value is not None}
        output, main = call.op.outputs[0], present["x"]
        alike = [name for name, tensor in present.items() if tensor.dtype == main.dtype]
        whole = {name: value for name, value in values.items() if value.dtype in ("int32", "int64") and name != "bias"}
        numbers = {name: options[name] for name in self.options if isinstance(options[name], int | float | list)}
        return {
            **{name: _as_property(options[name]) for name in self._defaults or self.options},
            **{name: trait(values) for name, trait in self.traits.items()},
            "types": scheme_name(call.graph, self._data_of(call.op), tensors.get(self.weights), [*present.values()]),
            "input_rank": values["x"].ndim,
            "output_rank": len(output.shape or ()),
            "output_dtype": str(output.dtype),
            "elements": values["x"].size,
            "input_scale": max(
                (t.steps.scale for t in present.values() if t.steps and t.dtype == main.dtype), default=0.0
            ),
            "rescaled": any(present[name].steps != output.steps for name in alike),
            "broadcast": "y" in values and values["x"].shape != values["y"].shape,
            "constant_operands": [name for name, tensor in present.items() if tensor not in call.graph.variable],
            "run_time_operands": [name for name, tensor in present.items() if tensor in call.graph.variable],
            "absent_operands": [name for name in tensors if name not in present],
            "int64_operands": [name for name, tensor in present.items() if tensor.dtype == "int64"],
            "negative": [n for n, v in (whole | numbers).items() if n not in alike and np.any(np.less(v, 0))],
        }


def builtin(operands: Operands, table: str = "", **fields: Any) -> Callable[[Reference], Builtin]:
    """Makes an entry of a reference, which is named as its operator is, in lower case, as `add` or `sum_`."""
    return lambda reference: Builtin(reference=reference, operands=operands, table=table, **fields)


def binary(operands: Operands, table: str = "", **fields: Any) -> Callable[[Reference], Builtin]:
    """Like `builtin`, for an operator whose `x` and `y` are broadcast against each other."""

    def both_ways(given: Mapping[str, Array]) -> bool:
        return max(given["x"].size, given["y"].size) < np.broadcast(given["x"], given["y"]).size

    return builtin(operands, table, traits={"broadcast_both_ways": both_ways}, **fields)


def moving(operands: Operands, table: str = "", **fields: Any) -> Callable[[Reference], Builtin]:
    """Like `builtin`, for an operator that only moves its data."""
    return builtin(operands, table, **{"types": ALL_NUMBERS, "scale": "kept", "exact": True} | fields)


def _kind(dtype: DType) -> str:
    """Return NumPy's letter for a type's kind, with one letter for all integers."""
    return dtype.held_as.kind.replace("u", "i")


def _keywords(reference: Reference) -> Sequence[str]:
    code = reference.__code__
    return code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]


def _as_property(value: Any) -> Property:
    return [*map(str, value or ())] if value is None or isinstance(value, list) else value
