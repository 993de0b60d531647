"""Products of matrices."""

from dataclasses import replace

import numpy as np

from liteconform.model.graph import Operator
from liteconform.numerics.accuracies import Estimate
from liteconform.numerics.arrays import Array
from liteconform.operators.common.builtin import ACTIVATION, builtin
from liteconform.operators.common.linear import PAIRS_SATURATE, WEIGHTED, lost_in_pairs, weighted_sum
from liteconform.operators.common.operands import Form, Operand, bias, data, operands, weights


@operands(
    shape=([2, 8], [1, 17], [2, 3, 5], [1, 2, 2, 6]), units=(4, 1, 9), bias=(True, False), feed=("usual", "run-time")
)
def _dense(form: Form) -> list[Operand | None]:
    return [data(form.shape), weights([form.units, form.shape[-1]]), bias(form.units) if form.bias else None]


def _pairs_saturated(
    x: Array, weights: Array, bias: Array | None = None, *, op: Operator, keep_num_dims: bool
) -> Estimate:
    rows = x if keep_num_dims else x.reshape(-1, weights.shape[1])
    right = weighted_sum(lambda rows, weights: rows @ weights.T, rows, weights, bias, op)
    return replace(right, value=right.value + lost_in_pairs(rows, weights, op))


@builtin(
    _dense,
    "FullyConnectedOptions",
    options=ACTIVATION | {"keep_num_dims": (False, True)},
    idle=lambda form: {
        "asymmetric_quantize_inputs": form.types == "dynamic-range"
    },  # either way is within the accuracy
    types=WEIGHTED,
    version=lambda form: (
        12 if form.types == "dynamic-range" else 5 if form.keep_num_dims else 4 if form.dtype == "int8" else 1
    ),
    named_quirks={"pairs-saturate": (PAIRS_SATURATE, _pairs_saturated)},
    only=lambda op: op.options.get("weights_format", "DEFAULT") == "DEFAULT",
)
def fully_connected(
    x: Array, weights: Array, bias: Array | None = None, *, op: Operator, keep_num_dims: bool
) -> Estimate:
    """The weights are [units, depth]. The input is read as rows of that depth, whatever its shape."""
    rows = x if keep_num_dims else x.reshape(-1, weights.shape[1])
    return weighted_sum(lambda rows, weights: rows @ weights.T, rows, weights, bias, op)


@operands(
    shape=([2, 3, 4], [3, 5], [2, 2, 4, 4]),
    columns=(4, 1, 9),
    batch=("same", "none", "ones"),
    feed=("usual", "last-constant"),
)
def _matrices(form: Form) -> list[Operand]:
    *batch, rows, depth = form.shape
    other = {"same": batch, "none": [], "ones": [1] * len(batch)}[form.batch]
    left, right = [rows, depth][:: -1 if form.adj_x else 1], [depth, form.columns][:: -1 if form.adj_y else 1]
    return [data([*batch, *left]), data([*other, *right], -2, 1.5)]


@builtin(
    _matrices,
    "BatchMatMulOptions",
    options={"adj_x": (False, True), "adj_y": (False, True)},
    types=("float32", "int8"),
    traits={"broadcast_batch": lambda given: given["x"].shape[:-2] != given["y"].shape[:-2]},
)
def batch_matmul(x: Array, y: Array, *, op: Operator, adj_x: bool, adj_y: bool) -> Estimate:
    return weighted_sum(np.matmul, x.mT if adj_x else x, y.mT if adj_y else y, None, op)
