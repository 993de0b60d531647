"""Rewrites of operators that rearrange a tensor, in SLICE, CONCATENATION and RESHAPE."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from liteconform.deploy.fix.rewrites.base import Cost, Site, constant, replaces, same_steps
from liteconform.model.graph import Graph, Operator
from liteconform.numerics.arrays import Array
from liteconform.operators.common.entry import Call
from liteconform.operators.common.sketch import Value
from liteconform.operators.registry import entries, entry_for

MOVING = ("SLICE", "CONCATENATION", "RESHAPE")
_IN_MOVING = "SLICE, CONCATENATION and RESHAPE"
_MOST_PICKS = 64


def take(x: Value, axis: int, indices: Sequence[int] | Array) -> Value:
    """As NumPy's. A run of neighbours is one slice, and repeats at a steady pace are whole copies, interleaved."""
    wanted, before, after = np.asarray(indices), math.prod(x.shape[:axis]), math.prod(x.shape[axis + 1 :])
    slices: dict[tuple[int, int], Value] = {}

    def runs(some: Array) -> Value:
        spans = [(int(run[0]), int(run[-1]) + 1) for run in np.split(some, np.flatnonzero(np.diff(some) != 1) + 1)]
        slices.update({span: x.part(axis, *span) for span in dict.fromkeys(spans) if span not in slices})
        return x.sketch.join([slices[span] for span in spans], axis)

    pace, rest = divmod(len(wanted), x.shape[axis])
    if rest or pace < 2:
        return runs(wanted)
    phases = [runs(wanted[phase::pace]).reshape([1, before * x.shape[axis], 1, after]) for phase in range(pace)]
    return x.sketch.join(phases, 3).reshape([*x.shape[:axis], len(wanted), *x.shape[axis + 1 :]])


def filled(x: Value, axis: int, size: int, real: float = 0) -> Value:
    """A constant to set beside `x` along an axis."""
    return x.sketch.like(x, np.full([size if place == axis else each for place, each in enumerate(x.shape)], real))


def padded(x: Value, widths: Sequence[Sequence[int]], real: float = 0) -> Value:
    for axis, (before, after) in enumerate(widths):
        head, tail = ([filled(x, axis, size, real)] if size else [] for size in (before, after))
        x = x.sketch.join([*head, x, *tail], axis)
    return x


@replaces(["SPLIT", "SPLIT_V", "UNPACK"], "SPLIT, SPLIT_V or UNPACK", "SLICE", MOVING, when=same_steps)
def split(site: Site) -> list[Value]:
    x, shapes = site.input(int(site.op.name == "SPLIT")), [tensor.shape or () for tensor in site.op.outputs]
    if site.op.name == "UNPACK":
        axis = site.option("axis") % len(x.shape)
        return [x.part(axis, place, place + 1).reshape(shape) for place, shape in enumerate(shapes)]
    axis = next((place for place, size in enumerate(shapes[0]) if size != x.shape[place]), 0)
    ends = accumulate(shape[axis] for shape in shapes)
    return [x.part(axis, end - shape[axis], end) for end, shape in zip(ends, shapes, strict=True)]


def _places(site: Site) -> list[Array]:
    """Along each axis, the places that an operator picks: its reference is run on each element's own place."""
    tensor, entry = site.op.given[0], entries()[site.op.name]
    shape, found = tensor.shape or (), []
    for axis, size in enumerate(shape):
        places = np.broadcast_to(np.arange(size).reshape(-1, *[1] * (len(shape) - axis - 1)), shape)
        values = {t.index: site.constant(i) for i, t in enumerate(site.op.given) if i} | {tensor.index: places}
        picked = entry.estimates(entry.step(Call(site.graph, site.op, values)))[0].value.ravel()  # type: ignore[attr-defined]
        found.append(picked[np.sort(np.unique(picked, return_index=True)[1])])
    return found


def _is_plain_slice(graph: Graph, op: Operator) -> bool:
    return bool(entry_for(op)) and same_steps(graph, op) and 0 < len(op.given[0].shape or ()) <= 5


@replaces(["STRIDED_SLICE"], "STRIDED_SLICE", _IN_MOVING, MOVING, constants=(1, 2, 3), when=_is_plain_slice)
def strided_slice(site: Site) -> Value:
    x = site.input()
    for axis, places in enumerate(_places(site)):
        step = int(places[1] - places[0]) if len(places) > 1 else 1
        if step < 2:
            x = take(x, axis, places)
            continue
        # As rows of one stride each, of which the first column is wanted. A last row may be cut short.
        whole, after = places[places + step <= x.shape[axis]], math.prod(x.shape[axis + 1 :])
        rows = x.part(axis, int(whole[0]), int(whole[-1]) + step).reshape(
            [1, math.prod(x.shape[:axis]) * len(whole), step, after]
        )
        parts = [rows.part(2, 0, 1).reshape([*x.shape[:axis], len(whole), *x.shape[axis + 1 :]])]
        x = x.sketch.join([*parts, *(x.part(axis, last, last + 1) for last in places[len(whole) :].tolist())], axis)
    return x.reshape(site.shape)


def _has_few_picks(graph: Graph, op: Operator) -> bool:
    few = math.prod(op.given[1].shape or ()) <= _MOST_PICKS
    return few and op.given[0] in graph.variable and not op.options.get("batch_dims") and same_steps(graph, op)


@replaces(["GATHER"], "GATHER with a few constant indices", _IN_MOVING, MOVING, constants=[1], when=_has_few_picks)
def gather(site: Site) -> Value:
    x = site.input()
    return take(x, site.option("axis") % len(x.shape), site.constant(1).ravel()).reshape(site.shape)


@replaces(
    ["GATHER"],
    "GATHER with batch_dims",
    "one GATHER for each item",
    ["GATHER", *MOVING],
    when=lambda graph, op: (
        op.options.get("batch_dims") == 1
        and same_steps(graph, op)
        and op.given[0] in graph.variable
        and op.given[1] in graph.variable
    ),
)
def batched_gather(site: Site) -> Value:
    x, indices = site.input(), site.input(1)
    axis = site.option("axis") % len(x.shape)
    items = (
        {0: x.part(0, item, item + 1), 1: indices.part(0, item, item + 1).reshape([math.prod(indices.shape[1:])])}
        for item in range(x.shape[0])
    )
    shape = [1, *x.shape[1:axis], math.prod(indices.shape[1:]), *x.shape[axis + 1 :]]
    return site.sketch.join([site.again({**item}, shape, axis=axis, batch_dims=0) for item in items], 0).reshape(
        site.shape
    )


@replaces(["TILE"], "TILE", "CONCATENATION", ["CONCATENATION", "RESHAPE"], when=same_steps)
def tile(site: Site) -> Value:
    x = site.input()
    for axis, size in enumerate(site.shape):
        x = site.sketch.join([x] * (size // x.shape[axis]), axis)
    return x


def broadcast(site: Site, place: int) -> Value:
    """Return an operand in the shape of the operator's output."""
    x = site.input(place)
    if x.shape == site.shape:
        return x
    if (value := constant(site.graph, site.op.given[place])) is not None:
        return site.sketch.constant(np.broadcast_to(value, site.shape), x.steps)
    x = x.reshape((1,) * (len(site.shape) - len(x.shape)) + x.shape)
    counts = np.floor_divide(site.shape, x.shape, dtype=np.int32)
    return x if x.shape == site.shape else site.sketch.op("TILE", [x, counts], site.shape)


@replaces(["BROADCAST_TO"], "BROADCAST_TO", "TILE", ["TILE", "RESHAPE"], constants=[1], when=same_steps)
def broadcast_to(site: Site) -> Value:
    return broadcast(site, 0)


@replaces(
    ["REVERSE_V2", "MIRROR_PAD"],
    "REVERSE_V2 or MIRROR_PAD",
    "GATHER",
    ["GATHER", "RESHAPE"],
    constants=[1],
    when=same_steps,
)
def mirror(site: Site) -> Value:
    x, given = site.input(), site.constant(1)
    for axis, size in enumerate(site.input().shape):
        places = np.arange(size, dtype=np.int32)
        if site.op.name == "MIRROR_PAD":
            places = np.pad(places, given[axis], site.option("mode", "REFLECT").lower())
        elif axis in given % len(x.shape):
            places = places[::-1]
        if places.tolist() != [*range(size)]:
            x = site.sketch.op("GATHER", [x, places], [*x.shape[:axis], len(places), *x.shape[axis + 1 :]], axis=axis)
    return x


@replaces(
    ["EMBEDDING_LOOKUP"],
    "EMBEDDING_LOOKUP",
    "GATHER",
    ["GATHER"],
    when=lambda graph, op: (op.given[1].dtype, op.given[1].steps) == (op.outputs[0].dtype, op.outputs[0].steps),
    fixes_sizes=False,
)
def embedding(site: Site) -> Value:
    return site.input(1).rows(site.input())


def _pads_with_a_constant(graph: Graph, op: Operator) -> bool:
    return same_steps(graph, op) and all(tensor.data is not None for tensor in op.given[2:])


@replaces(
    ["PAD", "PADV2"], "PAD or PADV2", "CONCATENATION", MOVING[1:], Cost.SIZE, constants=[1], when=_pads_with_a_constant
)
def pad(site: Site) -> Value:
    fill = site.op.given[2].real(site.constant(2)).item() if site.op.name == "PADV2" else 0
    return padded(site.input(), site.constant(1).tolist(), fill)


@replaces(["DEPTH_TO_SPACE", "SPACE_TO_DEPTH"], "DEPTH_TO_SPACE or SPACE_TO_DEPTH", _IN_MOVING, MOVING, when=same_steps)
def blocks(site: Site) -> Value:
    """Either way, two neighbouring axes change places, and one of them is as short as a block."""
    x, side = site.input(), site.option("block_size")
    to_space = site.op.name == "DEPTH_TO_SPACE"
    batch, height, width, depth = x.shape if to_space else site.shape
    apart, beside = (2, 1) if to_space else (1, 2)
    rows = x.reshape([batch * height, *([width, side] if to_space else [side, width]), depth // side])
    shape = [batch * height, *([1, width] if to_space else [width, 1]), depth // side]
    parts = [rows.part(apart, row, row + 1).reshape(shape) for row in range(side)]
    return site.sketch.join(parts, beside).reshape(site.shape)
