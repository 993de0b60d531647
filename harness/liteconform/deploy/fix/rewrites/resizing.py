"""Rewrites of a resize that leave a runtime no options to misread."""

import numpy as np

from liteconform.deploy.fix.rewrites.base import Cost, Site, replaces, same_steps
from liteconform.deploy.fix.rewrites.moving import MOVING, take
from liteconform.model.graph import Graph, Operator
from liteconform.numerics.arrays import Array
from liteconform.operators.common.sketch import Value
from liteconform.operators.resize import scale_of


def _positions(site: Site, axis: int) -> Array:
    """Of each new pixel among the old ones, in float32 as TFLite has them."""
    new, scale = site.shape[axis], scale_of(site.input().shape[axis], site.shape[axis], site.option("align_corners"))
    centres = np.arange(new, dtype=np.float32) + np.float32(0.5 * site.option("half_pixel_centers"))
    return np.asarray(centres * (np.float32(scale.numerator) / np.float32(scale.denominator)), np.float64)


def _repeats_pixels(graph: Graph, op: Operator) -> bool:
    """Tell whether it enlarges by whole factors, at which `half_pixel_centers` makes no difference."""
    old, new = op.given[0].shape or (), op.outputs[0].shape or ()
    is_whole = len(old) == len(new) == 4 and not any(np.remainder(new, old))
    return is_whole and op.options.get("half_pixel_centers", False) and not op.options.get("align_corners")


@replaces(
    ["RESIZE_NEAREST_NEIGHBOR"],
    "RESIZE_NEAREST_NEIGHBOR by whole factors, with half_pixel_centers",
    "one without that option",
    constants=[1],
    when=_repeats_pixels,
)
def plain_resize(site: Site) -> Value:
    return site.again({}, half_pixel_centers=False)


@replaces(
    ["RESIZE_NEAREST_NEIGHBOR"],
    "RESIZE_NEAREST_NEIGHBOR",
    "SLICE and CONCATENATION",
    MOVING,
    constants=[1],
    when=same_steps,
)
def resize_nearest(site: Site) -> Value:
    x = site.input()
    for axis in 2, 1:
        pixels = np.floor(_positions(site, axis) + 0.5 * site.option("align_corners"))
        x = take(x, axis, pixels.astype(int).clip(0, x.shape[axis] - 1))
    return x


@replaces(
    ["RESIZE_BILINEAR"],
    "RESIZE_BILINEAR",
    "SLICE, CONCATENATION, MUL and ADD",
    [*MOVING, "MUL", "ADD"],
    Cost.ARITHMETIC,
    constants=[1],
    floats=True,
)
def resize_bilinear(site: Site) -> Value:
    x = site.input()
    for axis in 2, 1:
        positions = (_positions(site, axis) - 0.5 * site.option("half_pixel_centers")).clip(0, x.shape[axis] - 1)
        before, shares = np.floor(positions).astype(int), (positions % 1).reshape(-1, *[1] * (3 - axis))
        mixed = take(x, axis, before)
        if shares.any():
            mixed = mixed * (1 - shares) + take(x, axis, np.minimum(before + 1, x.shape[axis] - 1)) * shares
        x = mixed
    return x
