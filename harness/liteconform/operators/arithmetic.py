"""Arithmetic on two operands, element by element, with broadcasting."""

from liteconform.numerics.accuracies import Estimate, accumulated
from liteconform.numerics.arrays import Array
from liteconform.operators.common.builtin import ACTIVATION, NUMBERS, builtin
from liteconform.operators.common.operands import pair


@builtin(pair, "AddOptions", options=ACTIVATION, types=NUMBERS)
def add(x: Array, y: Array) -> Estimate:
    return accumulated(x + y, abs(x) + abs(y))
