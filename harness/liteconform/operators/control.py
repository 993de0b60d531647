"""Operators that call subgraphs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from liteconform.model.case import Case
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph, Operator
from liteconform.model.options import options_table
from liteconform.model.tensors import Tensor
from liteconform.numerics.accuracies import Estimate
from liteconform.numerics.arrays import Array
from liteconform.operators.common.bodies import Run, bounded, can_be_run
from liteconform.operators.common.builtin import Builtin
from liteconform.operators.common.compare import Step
from liteconform.operators.common.entry import Built, Call, OnlyThese
from liteconform.operators.common.generate import form_of
from liteconform.operators.common.operands import ROWS, Form, Operands
from liteconform.operators.common.schemes import FLOAT, SIGNED
from liteconform.operators.common.space import Keys
from liteconform.operators.graphs.write import GraphSpec, write_graph
from liteconform.results import Judgement

_BODY = "decomposition_subgraph_index"
_EPSILON = 1e-5
_COUNT: Keys = {"kind": "input", "name": "count", "types": "int32", "shape": []}


@dataclass(eq=False, kw_only=True)
class _Calling(Builtin):
    assemble: Callable[[Form, Editor], tuple[Built, dict[str, Any], dict[str, list[Array]]]]
    """Adds the subgraphs. Returns one whose inputs and outputs are the operator's, the options, and other inputs."""
    composes = False

    def covers(self, op: Operator) -> bool:
        is_plain = op.given and op.outputs and all(op.inputs) and all(tensor.dtype.in_numpy for tensor in op.tensors)
        return bool(is_plain and op.bodies) and all(map(can_be_run, op.bodies.values()))

    def cannot_fail(self, step: Step) -> str:
        if condition := step.op.bodies.get("cond_subgraph_index"):
            given = [tensor.real(np.asarray(each)) for tensor, each in zip(step.op.given, step.inputs, strict=True)]
            if not bounded(lambda run: run(condition, given))[0].value.item():
                return "its body never ran on these inputs"
        return super().cannot_fail(step)

    def covers_roughly(self, op: Operator) -> bool:
        return False

    def _data_of(self, op: Operator) -> Tensor:
        return op.outputs[0]

    def build(self, keys: Keys, tensorflow: Callable[[], Sequence[str]]) -> Built:
        form, editor = form_of(self.kinds, self.keys, keys), Editor()
        body, options, special = self.assemble(form, editor)
        graph = Graph(body.model)
        runs = special | {key: special.get(key) or [each[key] for each in body.inputs] for key in graph.input_keys}
        steps = {tensor.name: tensor.steps for tensor in graph.inputs}
        inputs = [editor.input(key, each[0].dtype.name, each[0].shape, steps.get(key)) for key, each in runs.items()]
        outputs = [editor.tensor(f"output{i}", t.dtype, t.shape or (), t.steps) for i, t in enumerate(graph.outputs)]
        for tensor in editor.main.tensors:
            tensor.hasRank = not tensor.shape
        editor.builtin(self.name, inputs, outputs, options_table(self.table, options))
        arrays = tuple({key: each[run] for key, each in runs.items()} for run in range(len(body.inputs)))
        return Built(editor.finish(outputs), arrays, form.seed)


def _keys(**keys: Sequence[Any]) -> Operands:
    return Operands(lambda form: (), {"shape": ROWS, **keys})


def _steps(body: str, shape: Sequence[int]) -> list[Keys]:
    """Return operators that read `input`, and give a tensor of its shape."""
    along_rows = {"broadcast": "last-axis", "feed": "last-constant"}
    bodies: dict[str, list[Keys]] = {
        "affine": [{"kind": "mul", "reads": ["input", -0.75]}, {"kind": "add", **along_rows}],
        "dense": [
            {"kind": "fully-connected", "units": shape[-1], "keep_num_dims": True, "reads": ["input"]},
            {"kind": "tanh"},
        ],
        "rms-norm": [
            {"kind": "mul", "reads": ["input", "input"]},
            {"kind": "mean", "axes": "last", "keep_dims": True, "name": "mean"},
            {"kind": "add", "reads": ["mean", _EPSILON]},
            {"kind": "rsqrt", "name": "factor"},
            {"kind": "mul", "reads": ["input", "factor"]},
            {"kind": "mul", "broadcast": "last-axis"},
        ],
    }
    return [{"kind": "input", "name": "input"}, *bodies[body]]


def _write(form: Form, steps: list[Keys]) -> Built:
    return write_graph(GraphSpec(operators=steps, types=form.types, shape=form.shape, seed=form.seed))


def _composite(form: Form, editor: Editor) -> tuple[Built, dict[str, Any], dict[str, list[Array]]]:
    """Runtimes have a kernel of their own for some names, and use the body for any other."""
    body = _write(form, _steps(form.body, form.shape or [1]))
    attributes = np.frombuffer(flexbuffers.Dumps({"epsilon": _EPSILON}), np.uint8)
    name = "odml.rms_norm" if form.body == "rms-norm" else f"liteconform.{form.body}"
    return (
        body,
        {"name": name, "composite_attributes": attributes, _BODY: editor.subgraph("body", Graph(body.model))},
        {},
    )


def stablehlo_composite(*given: Array, op: Operator) -> list[Estimate]:
    """What its body gives, whatever its name says."""
    return bounded(lambda run: run(op.bodies[_BODY], given))


def _branches(form: Form, editor: Editor) -> tuple[Built, dict[str, Any], dict[str, list[Array]]]:
    first, second = (_write(form, _steps(body, form.shape or [1])) for body in ("affine", "dense"))
    options = {
        f"{name}_subgraph_index": editor.subgraph(name, Graph(body.model))
        for name, body in (("then", first), ("else", second))
    }
    return first, options, {"condition": [np.full([1] * form.condition_rank, truth) for truth in (True, False)]}


def _branch(truth: bool, given: Sequence[Array], op: Operator) -> list[Estimate]:
    return bounded(lambda run: run(op.bodies["then_subgraph_index" if truth else "else_subgraph_index"], given[1:]))


def if_(*given: Array, op: Operator) -> list[Estimate]:
    """The first operand is the condition, and the others go to the branch."""
    return _branch(given[0].item(), given, op)


def _always_then(*given: Array, op: Operator) -> list[Estimate]:
    return _branch(True, given, op)


def _loop(form: Form, editor: Editor) -> tuple[Built, dict[str, Any], dict[str, list[Array]]]:
    """It counts down, from `rounds` on the first run and from 1 on the second."""
    source, *operators = _steps(form.body, form.shape or [1])
    body = _write(form, [source, _COUNT, *operators, {"kind": "sub", "reads": ["count", 1]}])
    condition = _write(form, [source, _COUNT, {"kind": "greater", "reads": ["count", 0]}])
    options = {
        f"{name}_subgraph_index": editor.subgraph(name, Graph(each.model))
        for name, each in (("cond", condition), ("body", body))
    }
    first = {"input": [arrays["input"] for arrays in body.inputs]}
    return body, options, first | {"count": [np.array(count, np.int32) for count in (form.rounds, 1)]}


def while_(*given: Array, op: Operator) -> list[Estimate]:
    """The body is run on its own results for as long as the condition holds for them."""

    def loop(run: Run) -> Sequence[Array]:
        values: Sequence[Array] = given
        while run(op.bodies["cond_subgraph_index"], values)[0].item():
            values = run(op.bodies["body_subgraph_index"], values)
        return values

    return bounded(loop)


def _once(*given: Array, op: Operator) -> list[Estimate]:
    return bounded(lambda run: run(op.bodies["body_subgraph_index"], given))


COMPOSITE = _Calling(
    reference=stablehlo_composite,
    operands=_keys(body=("affine", "dense", "rms-norm")),
    table="StableHLOCompositeOptions",
    types=SIGNED,
    assemble=_composite,
)
IF = _Calling(
    reference=if_,
    operands=_keys(condition_rank=(0, 1)),
    table="IfOptions",
    types=FLOAT,
    assemble=_branches,
    hard=lambda call: [{call.op.given[0].index: ~call.value(call.op.given[0])}],
    named_quirks={"always-then": ("the condition were always true", _always_then)},
)
IF.branches = True
WHILE = _Calling(
    reference=while_,
    operands=_keys(body=("affine", "dense"), rounds=(3, 0, 10)),
    table="WhileOptions",
    types=FLOAT,
    assemble=_loop,
    named_quirks={"one-round": ("the body were run just once", _once)},
)


def judge_as_one(case: Case, outputs: Sequence[Sequence[Array]]) -> Judgement | None:
    """Judge a small model's outputs as if it were one operator's body. None if the references can't run it so."""
    graph = case.graph
    op = Operator(0, COMPOSITE.name, graph.inputs, graph.outputs, {}, bodies={_BODY: graph})
    if not COMPOSITE.covers(op) or any(len(arrays) != len(graph.outputs) for arrays in outputs):
        return None
    calls = [Call(graph, op, case.values(index), tuple(arrays)) for index, arrays in enumerate(outputs)]
    return COMPOSITE.judge(calls, OnlyThese())
