"""The accuracy of a smooth function, which an int16 kernel reads from a table."""

from collections.abc import Callable

import numpy as np

from liteconform.model.graph import Operator
from liteconform.numerics.accuracies import Estimate, tabulated
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType


def from_a_table(result: Estimate, function: Callable[[Array], Array], x: Array, op: Operator) -> Estimate:
    """Return a function's result with the error of a table added, if the operator is in int16."""
    given, wanted = op.given[0].steps, op.outputs[0].steps if op.outputs else None
    if not (given and wanted and op.given[0].dtype is DType.INT16):
        return result
    return tabulated(result, function, x, given.scale, wanted.real(np.array(op.outputs[0].dtype.limits)))
