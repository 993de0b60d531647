"""What each of the operator's outputs is, for a runtime that packs them into one."""

from typing import Any

from liteconform.errors import InputError
from liteconform.model.graph import Graph
from liteconform.operators.detection.answer import ROLES
from liteconform.operators.detection.options import OPERATOR, options_in, output_shapes


def roles(graph: Graph) -> dict[int, dict[str, Any]]:
    """By tensor index, the fields of a `TensorInfo`. A malformed model may have none."""
    op = next((op for op in graph.operators if op.name == OPERATOR), None)
    if op is None or len(op.given) < 2 or len(shape := op.given[1].shape or ()) != 3:
        return {}
    try:
        options = options_in(op.custom_options)
    except InputError:
        return {}
    shapes = output_shapes(shape[0], max(options.slots, 0))
    return {
        tensor.index: {
            "role": role,
            "role_shape": each,
            "first_class": shape[2] - options.num_classes if role == "classes" else 0,
        }
        for tensor, role, each in zip(op.outputs, ROLES, shapes, strict=False)
    }
