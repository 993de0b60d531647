"""Reads a case from its model: the calls of its main operator, what it expects, and what kind it is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Self
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from liteconform.errors import InputError
from liteconform.model.case import Case
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Arrays, Tensor, Values, by_index
from liteconform.numerics.arrays import Array
from liteconform.numerics.intervals import Interval
from liteconform.operators.common.entry import Call, Entry
from liteconform.operators.registry import GRAPH, entries, entry_for, main_operator
from liteconform.results import CaseInfo, Expect, Property

MODEL_PROPERTIES = {
    "case": "its id",
    "malformed": "taken to be false unless the condition names it or `case`",
    "operators": "a list of their names",
    "whole_model": "whether the detection operator has a backbone, or the model is more than a chain",
    "input_dtype": "a list of its inputs' types",
    "weights_dtype": "a list of the types of its CONV_2D and DEPTHWISE_CONV_2D weights",
    "dynamic_batch": "whether an input's shape signature leaves a size open",
    "chain": "whether it is two or three operators in a row, not counting those that only make constants",
    "joins": "a list with `A>B` wherever an operator B reads what an operator A gives",
    "inner_outputs": "whether an operator reads one of the model's outputs",
    "resized": "whether an input's shape differs from one run to the next",
}
"""Those that every case has. The rest are its main operator's."""
_DESCRIBED: WeakKeyDictionary[Case, CaseInfo] = WeakKeyDictionary()
_VALID: WeakSet[Case] = WeakSet()


def describe(case: Case) -> CaseInfo:
    return _DESCRIBED.get(case) or _DESCRIBED.setdefault(case, _describe(case))


def remember(case: Case, info: CaseInfo) -> None:
    """Take the word of an earlier run that a case is valid, and what it is."""
    _DESCRIBED[case] = info
    _VALID.add(case)


def _describe(case: Case) -> CaseInfo:
    graph, main = case.graph, Main.of(case)
    weights = [tensor for op in graph.operators if op.name.endswith("CONV_2D") for tensor in op.inputs[1:2]]
    properties: dict[str, Property] = {
        "case": case.id,
        "malformed": case.twin is not None,
        "operators": sorted({part.name for op in graph.operators for part in op.parts or [op]}),
        "whole_model": bool(main.computed) if main else len(graph.operators) > 1,
        "input_dtype": sorted({str(tensor.dtype) for tensor in graph.inputs}),
        "weights_dtype": sorted({str(tensor.dtype) for tensor in weights if tensor}),
        "chain": bool(main and main.in_a_chain),
        "dynamic_batch": any(tensor.resizable for tensor in graph.inputs),
        "joins": sorted({f"{a.name}>{b.name}" for b in graph.operators for a in map(graph.producer, b.given) if a}),
        "inner_outputs": any(tensor in graph.outputs for op in graph.operators for tensor in op.given),
        "resized": case.is_resized,
    }
    if main and not main.op.parts:  # what is known of an operator says nothing of the builtin ones that stand for it
        properties |= {"operator": main.op.name, **main.entry.describe(main.calls())}
    elif case.seed is not None and not any(entry and entry.leads for entry in map(entry_for, graph.operators)):
        properties["operator"] = GRAPH
    is_extension = case.is_resized or (main and main.entry.extensions(properties))
    expect = Expect.ANSWER_OR_REFUSAL if is_extension else Expect.ANSWER
    expect = Expect.REFUSAL if case.twin else expect
    features = {
        "quantised": any(tensor.steps for tensor in graph.inputs),
        "whole-model": properties["whole_model"],
        "extension": expect == Expect.ANSWER_OR_REFUSAL,
    }
    tags = [*case.tags, *(main.entry.tags(properties) if main else ()), *filter(features.get, features)]
    return CaseInfo(case.id, case.hash, expect, (*dict.fromkeys(tags),), properties, case.seed, case.why, case.links)


def validate(case: Case) -> None:
    """Raise InputError unless there is a right way for a runtime to treat this case."""
    if case in _VALID:
        return
    if not case.inputs:
        raise InputError("a case needs at least one input")
    for arrays in case.inputs:
        check_inputs(case.graph, arrays)
    main = Main.of(case)
    reason = main and main.entry.rejection(main.calls())
    if reason and not case.twin:
        raise InputError(f"TFLite rejects this model: {reason}")
    if case.twin and not reason:
        raise InputError("`malformed` leaves the model valid")
    _VALID.add(case)


def check_inputs(graph: Graph, arrays: Arrays, all_of_them: bool = True) -> None:
    tensors = dict(zip(graph.input_keys, graph.inputs, strict=True))
    if arrays.keys() != tensors.keys() and (all_of_them or not arrays or arrays.keys() - tensors.keys()):
        raise InputError(f"it holds the arrays {sorted(arrays)}, but the model's inputs are {[*tensors]}")
    for key, value in arrays.items():
        dtype, shape = tensors[key].dtype, tensors[key].shape or ()
        if not isinstance(value, np.ndarray):
            raise InputError(f"{key!r} is a {type(value).__name__}, not a NumPy array")
        if not (value.dtype.name == dtype and value.dtype.isnative and tensors[key].takes(value.shape)):
            raise InputError(f"{key!r} is {value.dtype} {[*value.shape]}, but the model takes {dtype} {[*shape]}")


@dataclass(frozen=True)
class Main:
    case: Case
    op: Operator
    entry: Entry

    @classmethod
    def of(cls, case: Case) -> Self | None:
        found = main_operator(case.graph)
        return cls(case, *found) if found else None

    @property
    def computed(self) -> tuple[Tensor, ...]:
        return self.entry.computed(self.case.graph, self.op)

    @cached_property
    def after(self) -> list[Operator]:
        """The operators of a chain that follow it."""
        later = () if self.entry.leads else self.case.graph.operators[self.op.index + 1 :]
        return [op for op in later if self.case.graph.variable.intersection(op.inputs)]

    @property
    def in_a_chain(self) -> bool:
        variable = self.case.graph.variable
        return not self.entry.leads and sum(op.outputs[0] in variable for op in self.case.graph.operators) > 1

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        """The tensors by which it is judged."""
        return (self.op, *self.after)[-1].outputs

    def call(self, index: int, computed: Values | None = None, outputs: Sequence[Array] = ()) -> Call:
        """On one of the case's inputs. `outputs` are the model's."""
        before = tuple(map(self._call, range(index))) if self.entry.remembers else ()
        return replace(self._call(index, computed, outputs), before=before)

    def _call(self, index: int, computed: Values | None = None, outputs: Sequence[Array] = ()) -> Call:
        graph, values = self.case.graph, self.case.values(index) | (computed or {})
        for op in () if self.entry.leads else graph.operators:
            if op not in (self.op, *self.after):
                values |= by_index(op.outputs, [each.value for each in _legal(Call(graph, op, values))])
        answered = by_index(graph.outputs, outputs) if outputs else {}
        answer = tuple(answered[tensor.index] for tensor in self.outputs if answered)
        return Call(graph, self.op, values, answer, partial(self._follow, values) if self.after else None)

    def _follow(self, values: Values, legal: Sequence[Interval]) -> Sequence[Interval]:
        for before, op in pairwise([self.op, *self.after]):
            tensor, given = before.outputs[0], legal[0]
            ends = (np.asarray(end).astype(tensor.dtype) for end in (given.value, given.low, given.high))
            middle, low, high = (_legal(Call(self.case.graph, op, values | {tensor.index: end}))[0] for end in ends)
            legal = [middle.hull(low).hull(high)]
        return legal

    def calls(self, outputs: Sequence[Sequence[Array]] | None = None) -> list[Call]:
        """One for each input or, given the model's outputs, for each that was answered."""
        count = 1 if self.computed else len(self.case.inputs)  # what a backbone is given says nothing of this operator
        return self.entry.in_turn([self._call(i, None, each) for i, each in enumerate(outputs or [()] * count)])


def _legal(call: Call) -> Sequence[Interval]:
    try:
        return entries()[call.op.name].legal(call)
    except (ValueError, IndexError) as error:
        raise InputError(f"TFLite rejects this model's {call.op.name}: {error}") from error


def other_outputs(case: Case) -> tuple[Tensor, ...]:
    main = Main.of(case)
    return tuple(tensor for tensor in case.graph.outputs if not (main and tensor in main.outputs))


def is_whole_model(case: Case) -> bool:
    """Whether the references can't follow it from its inputs to its outputs, so that it has to be traced."""
    main = Main.of(case)
    return not case.twin and bool(other_outputs(case) or (main and main.computed))
