"""Finding places and values in a tensor."""

import numpy as np

from liteconform.numerics.accuracies import Estimate, exact
from liteconform.numerics.arrays import Array
from liteconform.operators.common.builtin import builtin, moving
from liteconform.operators.common.operands import INDEX_TYPES, ROWS, Form, Operand, data, operands
from liteconform.operators.common.schemes import PLAIN, Scheme


@operands(shape=ROWS)
def _few_values(form: Form) -> list[Operand]:
    return [data(form.shape, -1, 3, step=1)]


@builtin(_few_values, types=(Scheme.BOOL, *PLAIN), scale="ignored", exact=True)
def where(x: Array) -> Estimate:
    """The places of the elements that aren't zero, a row for each."""
    return exact(np.argwhere(x))


@operands(shape=([9], [40]), idx_out_type=INDEX_TYPES)
def _repeated(form: Form) -> list[Operand]:
    return [data(form.shape, step=1)]


def _sorted(x: Array, *, idx_out_type: str) -> list[Estimate]:
    values, places = np.unique(x, return_inverse=True)
    return [exact(values), exact(places.astype(idx_out_type))]


@moving(
    _repeated,
    "UniqueOptions",
    idle=lambda form: {"idx_out_type": form.idx_out_type},
    version=1,
    named_quirks={"values-sorted": ("it sorted the values", _sorted)},
)
def unique(x: Array, *, idx_out_type: str) -> list[Estimate]:
    """The values in the order in which they first come, and where each element is among them."""
    _, firsts, places = np.unique(x, return_index=True, return_inverse=True)
    return [exact(x[np.sort(firsts)]), exact(firsts.argsort().argsort()[places].astype(idx_out_type))]


def _ties_below(x: Array, *, boundaries: list[float] | None) -> Estimate:
    return exact(np.searchsorted(boundaries or [], x, "left").astype(np.int32))


@builtin(
    _few_values,
    "BucketizeOptions",
    options={"boundaries": ([0, 2], [1], [-1, 1, 3])},
    types=PLAIN,
    exact=True,
    named_quirks={"ties-below": ("a value on a boundary were in the bucket below", _ties_below)},
)
def bucketize(x: Array, *, boundaries: list[float] | None) -> Estimate:
    """How many of the boundaries each element reaches."""
    return exact(np.searchsorted(boundaries or [], x, "right").astype(np.int32))
