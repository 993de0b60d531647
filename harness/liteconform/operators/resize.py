"""Changing a picture's size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np

from liteconform.model.graph import Operator
from liteconform.numerics.accuracies import Estimate, accumulated, exact
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.operators.common.builtin import builtin
from liteconform.operators.common.entry import RejectedError
from liteconform.operators.common.operands import Form, Operand, data, given, operands

_SAMPLING = {"align_corners": (False, True), "half_pixel_centers": (False, True)}
_FIXED_POINT = 1024
"""TFLite's signed bilinear kernel holds the scale in this many parts, so its positions drift across a picture."""
_TRAITS = {"shrinks": lambda given: bool((given["size"] < given["x"].shape[1:3]).any())}


@operands(
    shape=([1, 3, 4, 2], [2, 5, 3, 3], [1, 4, 4, 8]),
    size=("double", "odd", "triple", "smaller", "one"),
    feed=("usual", "run-time"),
)
def _resized(form: Form) -> list[Operand]:
    _, height, width, _ = form.shape
    sizes = {
        "double": [2 * height, 2 * width],
        "odd": [2 * height + 1, width + 3],
        "triple": [3 * height, 3 * width],
        "smaller": [height // 2 + 1, max(width - 1, 1)],
        "one": [1, 1],
    }
    return [data(form.shape), given(sizes[form.size])]


def scale_of(old: int, new: int, align_corners: bool) -> Fraction:
    return Fraction(old - 1, new - 1) if align_corners and new > 1 else Fraction(old, new)


@builtin(
    _resized,
    "ResizeBilinearOptions",
    options=_SAMPLING,
    scale="kept",
    version=lambda form: 3 if form.half_pixel_centers else 2 if form.dtype == "int8" else 1,
    traits=_TRAITS,
)
def resize_bilinear(x: Array, size: Array, *, op: Operator, align_corners: bool, half_pixel_centers: bool) -> Estimate:
    if align_corners and half_pixel_centers:
        raise RejectedError("align_corners and half_pixel_centers can't both be true")

    is_fine = op.given[0].dtype is DType.INT16  # so that it shows how the first position is cut to those parts too

    def sampled(parts: int | None) -> Array:
        picture, centre = x, 0.5 * half_pixel_centers
        for axis, new in enumerate(size.ravel().tolist(), 1):
            scale = float(scale_of(x.shape[axis], new, align_corners))
            scale = math.floor(scale * parts + 0.5) / parts if parts else scale
            start = math.floor(centre * scale * parts) / parts if parts and is_fine else centre * scale
            position = (np.arange(new) * scale + start - centre).clip(0, x.shape[axis] - 1)
            before, after = (picture.take(end(position).astype(int), axis) for end in (np.floor, np.ceil))
            picture = before + (after - before) * (position % 1).reshape(-1, *[1] * (3 - axis))
        return picture

    # A position is rounded as well, by more the further along it lies.
    result = accumulated(sampled(None), np.abs(x).max(axis=(1, 2), keepdims=True) * (1 + sum(x.shape[1:3]) / 2), 4)
    if op.given[0].dtype in (DType.INT8, DType.INT16):
        result = replace(result, error=np.abs(sampled(_FIXED_POINT) - result.value))
    return result


def _nearest(
    x: Array, size: Array, answer: Sequence[Array], corners: bool, half: bool, pixel: Callable[[Array], Array]
) -> Estimate:
    """Where a position lies just between two pixels and float32 can't hold the scale, either may be taken."""

    def sources(old: int, new: int) -> list[Array]:
        scale = scale_of(old, new, corners)
        position = (np.arange(new) + 0.5 * half) * scale.numerator / scale.denominator
        doubt = 0.125 / scale.denominator * (scale.denominator.bit_count() > 1)  # which only tips a tie
        return [pixel(position + each).astype(int).clip(0, old - 1) for each in (doubt, -doubt)]

    value, *others = (
        x[:, rows][:, :, columns] for rows, columns in product(*map(sources, x.shape[1:3], size.tolist()))
    )
    for other in others if answer and answer[0].shape == value.shape else ():
        value = np.where(answer[0] == other, other, value)
    return exact(value)


def _to_even(
    x: Array, size: Array, *, answer: Sequence[Array], align_corners: bool, half_pixel_centers: bool
) -> Estimate:
    return _nearest(x, size, answer, align_corners, half_pixel_centers, np.rint if align_corners else np.floor)


def _rounded_down(
    x: Array, size: Array, *, answer: Sequence[Array], align_corners: bool, half_pixel_centers: bool
) -> Estimate:
    corners = align_corners and not half_pixel_centers
    return _nearest(x, size, answer, corners, half_pixel_centers, lambda at: np.floor(at - 0.5 * half_pixel_centers))


def _rounded(
    x: Array, size: Array, *, answer: Sequence[Array], align_corners: bool, half_pixel_centers: bool
) -> Estimate:
    corners = align_corners and not half_pixel_centers
    return _nearest(x, size, answer, corners, half_pixel_centers, lambda at: np.floor(at + 0.5))


@builtin(
    _resized,
    "ResizeNearestNeighborOptions",
    options=_SAMPLING,
    scale="kept",
    version=lambda form: 3 if form.half_pixel_centers or form.align_corners else 2 if form.dtype == "int8" else 1,
    traits=_TRAITS,
    named_quirks={
        "halves-to-even": ("with `align_corners`, a position between two pixels went to the even one", _to_even),
        "position-rounded-down": ("it took a bilinear resize's position, and rounded that down", _rounded_down),
        "position-rounded": ("it rounded each position, and `half_pixel_centers` overrode `align_corners`", _rounded),
    },
)
def resize_nearest_neighbor(
    x: Array, size: Array, *, answer: Sequence[Array], align_corners: bool, half_pixel_centers: bool
) -> Estimate:
    return _nearest(x, size, answer, align_corners, half_pixel_centers, lambda at: np.floor(at + 0.5 * align_corners))
