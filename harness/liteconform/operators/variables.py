"""Resource variables, in which a streaming model keeps what it needs for its next run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from liteconform.errors import InputError
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph, Operator
from liteconform.model.options import options_table
from liteconform.numerics.arrays import Array
from liteconform.numerics.intervals import Interval
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.common import search
from liteconform.operators.common.compare import Compared, Quirk, Step
from liteconform.operators.common.entry import Built, Call, RejectedError
from liteconform.operators.common.generate import form_of
from liteconform.operators.common.operands import data
from liteconform.operators.common.space import Keys, Space
from liteconform.operators.common.writer import Value, Writer, as_data
from liteconform.results import Property

_READ, _WRITE, _HANDLE, _START = "READ_VARIABLE", "ASSIGN_VARIABLE", "VAR_HANDLE", "CALL_ONCE"
_RUNS = 4
KEYS: dict[str, Any] = {
    "types": ("float32", "int8", "int16", "int32"),
    "shape": ([1, 3, 4], [5], [2, 2, 3, 2]),
    "pattern": ("window", "delay", "echo"),
    "variables": (1, 2),
}
"""A `window` joins the input to the one before. `delay` gives the one before, and `echo` gives it back at once."""


def _initial(call: Call) -> Array | None:
    """Return what CALL_ONCE writes to a variable."""
    name, found = call.graph.variable_of(call.op), None
    for body in (body for op in call.graph.stateful for body in op.bodies.values()):
        for op in body.operators:
            if op.name == _WRITE and body.variable_of(op) == name:
                found = op.given[1].constant()
    return found


def _held(call: Call) -> Array | None:
    """Return what was last written to a variable, in this run or an earlier one."""
    held = _initial(call)
    for run in (*call.before, call):
        read: dict[int, Array | None] = {}
        for op in call.graph.sharing(call.op):
            if op is call.op and run is call:
                break
            if op.name == _READ:
                read[op.outputs[0].index] = held
            elif op.name == _WRITE:
                held = read[op.given[1].index] if op.given[1].index in read else run.value(op.given[1])
    return held


def _handle(editor: Editor, name: str) -> int:
    index = editor.tensor(f"{name}/handle", "resource", [])
    editor.builtin(_HANDLE, [], [index], options_table("VarHandleOptions", {"container": "", "shared_name": name}))
    return index


class _Variables(Compared):
    """READ_VARIABLE gives the bytes that were last written. The other operators are right if each read is."""

    properties = ()
    exact = remembers = True
    mistakes = (
        Quirk("state-lost", "its state were lost between runs", lambda step: replace(step, inputs=step.inputs[1:])),
    )

    def __init__(self, name: str) -> None:
        self.name = self.title = name
        self.kinds = ("read-variable",) if name == _READ else ()

    def covers(self, op: Operator) -> bool:
        """An initialiser may only write constants."""
        writes = [each for body in op.bodies.values() for each in body.operators if each.name != _HANDLE]
        is_plain = all(each.name == _WRITE and each.given[1].data is not None for each in writes)
        return is_plain and all(tensor.dtype.in_numpy for tensor in op.tensors if tensor.dtype != "resource")

    def step(self, call: Call) -> Step:
        """Its inputs are what the variable holds, and what it would hold if this were the first run."""
        return Step(call.op, (_held(call), _held(replace(call, before=()))), call.answer, self.evaluate)

    def evaluate(self, step: Step) -> list[Interval]:
        if step.inputs[0] is None:
            raise RejectedError("it reads a variable that was never written")
        return [Interval.only(step.inputs[0])]

    def depth(self, op: Operator) -> int:
        """A streaming model shifts its variable along one of the axes before the channels."""
        shape = op.outputs[0].shape or (1,)
        return max(shape[:-1] or shape)

    def describe(self, calls: Sequence[Call]) -> dict[str, Property]:
        return {}

    def space(self) -> Space:
        return search.space_of(self.kinds[0], KEYS, {})

    def build(self, keys: Keys, tensorflow: Callable[[], Sequence[str]]) -> Built:
        form = form_of(self.kinds, KEYS, keys)
        writer, start = Writer(np.random.RandomState(form.seed), _RUNS), Editor()
        if not (form.shape and min(form.shape) > 0 and 0 < form.variables < 9):
            raise InputError("`shape` needs sizes of 1 or more, and `variables` must be from 1 to 8")
        call, outputs = writer.editor.builtin(_START, [], [], options_table("CallOnceOptions", {})), []
        for name in (f"state{place}" for place in range(form.variables)):
            (initial, *runs), steps = as_data(
                [data(form.shape).draw(writer.random) for _ in range(_RUNS + 1)], form.dtype
            )
            start.builtin(_WRITE, [_handle(start, name), start.constant(f"{name}/initial", initial, steps)], [])
            outputs.append(_use(writer, name, runs, steps, form.pattern))
        call.builtinOptions.initSubgraphIndex = writer.editor.subgraph("start", Graph(start.finish([])))
        return writer.finish(outputs, form.seed)


def _use(writer: Writer, name: str, runs: Sequence[Array], steps: Quantisation | None, pattern: str) -> Value:
    """Add the operators that read and write one variable, and return what they give. Only its shape is right."""
    editor, x = writer.editor, writer.input(f"{name}/x", runs, steps).tensor.index
    handle, result = _handle(editor, name), writer.value(f"{name}/read", runs, steps)
    if pattern == "echo":
        editor.builtin(_WRITE, [handle, x], [])
    editor.builtin(_READ, [handle], [read := result.tensor.index])
    if pattern == "window":
        result = writer.value(f"{name}/window", [np.concatenate([each, each], -1) for each in runs], steps)
        table = options_table("ConcatenationOptions", {"axis": runs[0].ndim - 1})
        editor.builtin("CONCATENATION", [read, x], [result.tensor.index], table)
    if pattern != "echo":
        editor.builtin(_WRITE, [handle, x], [])
    return result


READ_VARIABLE, ASSIGN_VARIABLE, VAR_HANDLE, CALL_ONCE = map(_Variables, (_READ, _WRITE, _HANDLE, _START))
