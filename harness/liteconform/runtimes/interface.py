"""What an adapter is told of a model."""

from dataclasses import replace

import numpy as np

from liteconform.adapters import Interface, TensorInfo
from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor
from liteconform.operators.detection.roles import roles


def interface_of(graph: Graph) -> Interface:
    by_index = roles(graph)
    return Interface(
        [tensor.name for tensor in graph.inputs],
        [tensor.name for tensor in graph.outputs],
        [*map(tensor_info, graph.inputs)],
        [replace(tensor_info(tensor), **by_index.get(tensor.index, {})) for tensor in graph.outputs],
    )


def tensor_info(tensor: Tensor) -> TensorInfo:
    if (steps := tensor.quantisation) is None:
        return TensorInfo(tensor.dtype, tensor.shape)
    if steps.per_channel:
        shape = [-1] + [1] * (len(tensor.shape or ()) - steps.axis - 1)
        lists = [np.reshape(each, shape).tolist() for each in (steps.scales, steps.zero_points)]
        return TensorInfo(tensor.dtype, tensor.shape, per_channel=lists)
    return TensorInfo(tensor.dtype, tensor.shape, steps.scale, steps.zero_point)
