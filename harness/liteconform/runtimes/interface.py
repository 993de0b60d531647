"""What an adapter is given of a case, and is told of its model."""

from dataclasses import replace

import numpy as np

from liteconform.adapters import Adapter, Interface, TensorInfo
from liteconform.model.case import Case
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.describe import describe
from liteconform.operators.detection.roles import roles


def as_given(case: Case, adapter: type[Adapter]) -> Case:
    """Return the case as a runtime gets it. One that takes no int8 input gets uint8, and a QUANTIZE that loses nothing.

    That lets a generated case reach the kernel that it is there for. Users' models and whole models stay as they are.
    """
    graph = case.graph
    signed = {t: t.steps for t in graph.inputs if t.dtype == "int8" and t.steps and not t.steps.per_channel}
    if adapter.int8_inputs or case.seed is None or not signed or describe(case).properties["whole_model"]:
        return case
    if not all(tensor.shape for tensor in signed):  # OpenCV's QUANTIZE takes no scalar
        return case
    editor, unsigned = Editor(graph), dict[Tensor, int]()
    with editor.replacing(graph.operators[0]):
        for tensor, steps in signed.items():
            shifted = Quantisation.of(steps.scale, steps.zero_point + 128)
            unsigned[tensor] = editor.tensor(tensor.name, "uint8", tensor.shape, shifted)
            editor.raw(tensor).name = f"{tensor.name}/int8"
            editor.builtin("QUANTIZE", [unsigned[tensor]], [tensor.index])
        editor.append(editor.raw(graph.operators[0]))
    editor.main.inputs = [unsigned.get(tensor, tensor.index) for tensor in graph.inputs]
    editor.model.signatureDefs = None
    keys = [key for key, tensor in zip(graph.input_keys, graph.inputs, strict=True) if tensor in signed]
    inputs = [arrays | {key: np.asarray(arrays[key].view(np.uint8) ^ 128) for key in keys} for arrays in case.inputs]
    return case.with_model(Graph(editor.finish()), inputs)


def interface_of(graph: Graph) -> Interface:
    by_index, nchw = roles(graph), _is_nchw(graph)
    return Interface(
        [tensor.name for tensor in graph.inputs],
        [tensor.name for tensor in graph.outputs],
        [replace(tensor_info(tensor), nchw=nchw) for tensor in graph.inputs],
        [
            replace(tensor_info(t), nchw=nchw and _turns(graph.producer(t), [0, 3, 1, 2]), **by_index.get(t.index, {}))
            for t in graph.outputs
        ],
    )


def _is_nchw(graph: Graph) -> bool:
    reader = next((op for op in graph.operators if graph.inputs and graph.inputs[0] in op.inputs), None)
    return _turns(reader, [0, 2, 3, 1])


def _turns(op: Operator | None, order: list[int]) -> bool:
    """Tell whether an operator is a TRANSPOSE by this constant order."""
    given = op.given[1:] if op and op.name == "TRANSPOSE" else ()
    return any(each.data is not None and each.constant().tolist() == order for each in given)


def tensor_info(tensor: Tensor) -> TensorInfo:
    if (steps := tensor.quantisation) is None:
        return TensorInfo(str(tensor.dtype), tensor.shape)
    if steps.per_channel:
        shape = [-1] + [1] * (len(tensor.shape or ()) - steps.axis - 1)
        lists = [np.reshape(each, shape).tolist() for each in (steps.scales, steps.zero_points)]
        return TensorInfo(str(tensor.dtype), tensor.shape, per_channel=lists)
    return TensorInfo(str(tensor.dtype), tensor.shape, steps.scale, steps.zero_point)
