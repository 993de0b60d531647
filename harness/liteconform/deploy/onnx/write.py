"""Writes a whole model, operator by operator."""

from liteconform.deploy.onnx import elementwise, moving, rows, windows  # noqa: F401  (which fill WRITERS)
from liteconform.deploy.onnx.nodes import Nodes
from liteconform.deploy.onnx.site import WRITERS, Site
from liteconform.deploy.onnx.tensors import Held, Tensors, UnwritableError
from liteconform.judging.reference import KernelSets, constant, is_foldable
from liteconform.model.blocks import drop_block
from liteconform.model.editor import pack
from liteconform.model.graph import Graph, Operator
from liteconform.operators.common.builtin import FUSED, LIMITS
from liteconform.operators.common.entry import NO_ANSWER
from liteconform.operators.registry import entry_for

__all__ = ["UnwritableError", "can_write", "computed", "port_names", "write_onnx"]
_LABEL_CHARS = 48


def port_names(graph: Graph) -> tuple[list[str], list[str]]:
    """Return the names of the file's inputs and outputs. They are the model's, unless those are empty or clash."""
    inputs = [key or f"input_{place}" for place, key in enumerate(graph.input_keys)]
    outputs = list[str]()
    for place, key in enumerate(graph.output_keys):
        outputs.append(key if key and key not in (*inputs, *outputs) else f"{key}#{place}")
    return inputs, outputs


def computed(graph: Graph) -> list[Operator]:
    """Return the operators that become nodes. All others make constants, which are worked out beforehand."""
    return [op for op in graph.operators if graph.variable.intersection(op.outputs)]


def can_write(graph: Graph, op: Operator) -> bool:
    """Tell whether an operator is of a kind that we write, in one type or another."""
    is_soft = op.name == "NON_MAX_SUPPRESSION_V5" and not (
        is_foldable(graph, op.given[-1]) and constant(graph, op.given[-1]) == 0
    )
    return op.name in WRITERS and bool(entry_for(op)) and not is_soft


def write_onnx(graph: Graph, kernel_sets: KernelSets) -> bytes:
    """Return the model as an .onnx file with the same interface. Raise UnwritableError if there is no way to."""
    flat, nodes = _flattened(graph), Nodes()
    tensors, (inputs, outputs) = Tensors(nodes, flat, kernel_sets), port_names(graph)
    for tensor, name in zip(flat.inputs, inputs, strict=True):
        tensors.take_in(tensor, Held(name))
    for op in computed(flat):
        nodes.label = op.outputs[0].label[:_LABEL_CHARS]
        try:
            if not can_write(flat, op):
                raise UnwritableError("it has no way to write that operator in this form")
            if flat.sized_by_values.intersection(op.outputs):
                raise UnwritableError("the size of its output depends on the input's values")
            _write(Site(nodes, tensors, op))
        except (UnwritableError, *NO_ANSWER) as error:  # the latter where the shapes that the file declares are wrong
            raise UnwritableError(f"liteconform can't write this {op.name} as ONNX: {error}") from error
    for tensor, name in zip(flat.outputs, outputs, strict=True):
        nodes.give(tensors.own(tensor), name)
    sides = (flat.inputs, inputs), (flat.outputs, outputs)
    return nodes.finish(*({n: (t.dtype, t.shape or ()) for t, n in zip(*side, strict=True)} for side in sides))


def _flattened(graph: Graph) -> Graph:
    """Return the graph with the parts of a lowered operator as operators of their own."""
    if not any(op.parts for op in graph.operators):
        return graph
    model = graph.unpack(())
    drop_block(model)
    return Graph(pack(model))


def _write(site: Site) -> None:
    op = site.op
    if op.name not in ("QUANTIZE", "DEQUANTIZE") and any(t.steps and t.dtype == "int16" for t in op.tensors):
        raise UnwritableError("ONNX Runtime has no int16 kernels")
    made = WRITERS[op.name](site)
    for tensor, each in zip(op.outputs, made if isinstance(made, list) else [made], strict=True):
        held = each if isinstance(each, Held) else Held(site.add.name_of(each))
        if (activation := site.options.get(FUSED, "NONE")) != "NONE":
            if activation not in LIMITS:
                raise UnwritableError(f"it has no way to write the fused activation {activation}")
            held = held._replace(name=site.clip(held.name, *LIMITS[activation]))
        if op.name == "CAST":
            site.tensors.take_in(tensor, held)
        else:
            site.tensors.put(tensor, held, site.steps_of(tensor))
