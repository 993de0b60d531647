"""Products of matrices."""

from dataclasses import replace

import numpy as np

from liteconform.model.graph import Operator
from liteconform.numerics.accuracies import Estimate
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.operators.common.builtin import ACTIVATION, builtin
from liteconform.operators.common.linear import PAIRS_SATURATE, lost_in_pairs, weighted_sum
from liteconform.operators.common.operands import Form, Operand, bias, data, operands, weights
from liteconform.operators.common.schemes import FOUR_BITS, SIGNED, WEIGHTED_TODAY, Scheme


@operands(
    shape=([2, 8], [1, 17], [2, 3, 5], [1, 2, 2, 6], [3, 64]),
    units=(4, 1, 9),
    bias=(True, False),
    feed=("usual", "run-time"),
    signs=("mixed", "positive"),
)
def _dense(form: Form) -> list[Operand | None]:
    """With no negative term, a sum grows as fast as it can."""
    x, kernel = data(form.shape), weights([form.units, form.shape[-1]])
    if form.signs == "positive":
        large, sizes = data([form.units, form.shape[-1]], 0.7, 1).draw, np.linspace(0.7, 1, form.units)[:, None]
        x, kernel = data(form.shape, 4, 5), replace(kernel, draw=lambda random: large(random) * sizes)
    return [x, kernel, bias(form.units) if form.bias else None]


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
        "asymmetric_quantize_inputs": form.types is Scheme.DYNAMIC_RANGE
    },  # either is within the accuracy
    types=(*WEIGHTED_TODAY, *FOUR_BITS, Scheme.BLOCKWISE_INT4, Scheme.FLOAT16),
    traits={"depth": lambda given: given["weights"].shape[-1], "units": lambda given: len(given["weights"])},
    version=lambda form: (
        12 if form.types is Scheme.DYNAMIC_RANGE else 5 if form.keep_num_dims else 4 if form.dtype == "int8" else 1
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
    if form.types in (*SIGNED, Scheme.FLOAT16):
        return [data([*batch, *left]), data([*other, *right], -2, 1.5)]
    return [data([*batch, *left]), weights([*other, *right], len(other) + (not form.adj_y))]


def _columns_saturated(x: Array, y: Array, *, op: Operator, adj_x: bool, adj_y: bool) -> Estimate:
    rows, columns = x.mT if adj_x else x, y if adj_y else y.mT
    right = weighted_sum(np.matmul, rows, columns.mT, None, op)
    batch = right.value.shape[:-2]
    rows, columns = (np.broadcast_to(each, (*batch, *each.shape[-2:])) for each in (rows, columns))
    lost = [lost_in_pairs(rows[index], columns[index], op) for index in np.ndindex(batch)]
    return replace(right, value=right.value + np.reshape(lost, right.value.shape))


@builtin(
    _matrices,
    "BatchMatMulOptions",
    options={"adj_x": (False, True), "adj_y": (False, True)},
    types=(
        *SIGNED,
        Scheme.INT8_PER_CHANNEL,
        Scheme.DYNAMIC_RANGE,
        Scheme.WEIGHT_ONLY,
        Scheme.WEIGHT_ONLY_INT4,
        Scheme.FLOAT16,
    ),
    weights="y",
    named_quirks={"pairs-saturate": (PAIRS_SATURATE, _columns_saturated)},
    only=lambda op: op.outputs[0].dtype is not DType.INT32,  # which holds the sums of steps, and no real numbers
    traits={"broadcast_batch": lambda given: given["x"].shape[:-2] != given["y"].shape[:-2]},
)
def batch_matmul(x: Array, y: Array, *, op: Operator, adj_x: bool, adj_y: bool) -> Estimate:
    return weighted_sum(np.matmul, x.mT if adj_x else x, y.mT if adj_y else y, None, op)
