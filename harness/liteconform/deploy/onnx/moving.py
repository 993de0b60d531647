"""Operators that only move values. All sizes are the ones that the file declares."""

import math
from collections.abc import Sequence

import numpy as np

from liteconform.deploy.onnx.nodes import Operand, sizes
from liteconform.deploy.onnx.site import Site, arranged, writes
from liteconform.deploy.onnx.tensors import PLANAR, Held, UnwritableError
from liteconform.numerics.arrays import Array

_BEFORE_THE_FIRST = -(2**62)


@writes("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
def _reshape(site: Site) -> str:
    return site.add.reshape(site.input(), site.shape)


@writes("SHAPE")
def _shape(site: Site) -> Array:
    return np.array(site.shape_of(), site.op.outputs[0].dtype)


@writes("TRANSPOSE")
def _transpose(site: Site) -> Held | str:
    """One between NCHW and NHWC needs no node, since a tensor can be held either way."""
    had, rank = site.tensors.order_of(site.op.given[0]), len(site.shape)
    perm = [(had or range(rank)).index(axis % rank) for axis in site.constant(1).tolist()]
    x, order = site.add.name_of(site.input(0, had)), tuple(np.argsort(perm).tolist())
    if order in (PLANAR, tuple(range(rank))):
        return Held(x, PLANAR if order == PLANAR else None)
    return site.add("Transpose", x, perm=perm)


def _sliced(site: Site, x: Operand, places: Sequence[range]) -> str:
    """Return these places along each axis."""
    ends = [each.stop if each.stop >= 0 else _BEFORE_THE_FIRST for each in places]
    starts, steps = [each.start for each in places], [each.step for each in places]
    return site.add("Slice", x, sizes(starts), sizes(ends), sizes(range(len(places))), sizes(steps))


@writes("SLICE")
def _slice(site: Site) -> Held:
    places = [range(start, start + size) for start, size in zip(site.constant(1).tolist(), site.shape, strict=True)]
    return Held(_sliced(site, site.input(0, site.order), arranged(places, site.order)), site.order)


@writes("STRIDED_SLICE")
def _strided_slice(site: Site) -> str:
    begin, end, strides = (site.constant(place).tolist() for place in (1, 2, 3))
    shape, places = site.shape_of(), list[range]()

    def has(mask: str, place: int) -> bool:
        return bool(site.option(f"{mask}_mask") >> place & 1)

    named = [place for place in range(len(begin)) if has("ellipsis", place) or not has("new_axis", place)]
    for place in named:
        first = None if has("begin", place) else begin[place]
        last = None if has("end", place) else end[place] + (first or 0) * site.option("offset")
        if has("ellipsis", place):
            places += map(range, shape[len(places) : len(places) + len(shape) - len(named) + 1])
        elif has("shrink_axis", place):
            only = range(shape[len(places)])[first or 0]
            places.append(range(only, only + 1))
        else:
            places.append(range(shape[len(places)])[first : last : strides[place]])
    return site.add.reshape(_sliced(site, site.input(), places) if places else site.input(), site.shape)


@writes("REVERSE_V2")
def _reverse(site: Site) -> str:
    axes = {axis % len(site.shape) for axis in site.constant(1).ravel().tolist()}
    return _sliced(site, site.input(), [range(n)[:: -1 if axis in axes else 1] for axis, n in enumerate(site.shape)])


@writes("CONCATENATION")
def _concatenation(site: Site) -> Held:
    parts = (site.input(place, site.order) for place in range(len(site.op.inputs)))
    return Held(site.add("Concat", *parts, axis=site.axis(site.option("axis"))), site.order)


@writes("PACK")
def _pack(site: Site) -> str:
    axis = site.option("axis") % len(site.shape)
    parts = (site.add("Unsqueeze", site.input(place), sizes([axis])) for place in range(len(site.op.inputs)))
    return site.add("Concat", *parts, axis=axis)


@writes("UNPACK")
def _unpack(site: Site) -> list[str]:
    parts = site.add.several(len(site.op.outputs), "Split", site.input(), axis=site.option("axis"))
    return [site.add.reshape(part, site.shape) for part in parts]


@writes("SPLIT", "SPLIT_V")
def _split(site: Site) -> list[Held]:
    data, axis = (1, site.constant(0).item()) if site.op.name == "SPLIT" else (0, site.constant(2).item())
    lengths = sizes([(tensor.shape or ())[axis] for tensor in site.op.outputs])
    parts = site.add.several(len(lengths), "Split", site.input(data, site.order), lengths, axis=site.axis(axis, data))
    return [Held(part, site.order) for part in parts]


@writes("TILE")
def _tile(site: Site) -> str:
    return site.add("Tile", site.input(), sizes(site.shape) // sizes(site.shape_of()))


@writes("BROADCAST_TO")
def _broadcast_to(site: Site) -> str:
    return site.add("Expand", site.input(), sizes(site.shape))


@writes("FILL")
def _fill(site: Site) -> str:
    return site.add("Expand", site.input(1), sizes(site.shape))


@writes("PAD", "PADV2")
def _pad(site: Site) -> Held:
    widths = sizes(arranged(site.constant(1).tolist(), site.order))
    fill = site.add.reshape(site.input(2), []) if site.op.name == "PADV2" else ""
    return Held(site.add("Pad", site.input(0, site.order), widths.T.ravel(), fill), site.order)


@writes("MIRROR_PAD")
def _mirror_pad(site: Site) -> Held:
    x = site.input(0, site.order)
    for axis, widths in enumerate(site.constant(1).tolist()):
        if any(widths):
            places = np.pad(sizes(range(site.shape_of()[axis])), widths, site.option("mode").lower())
            x = site.add("Gather", x, places, axis=site.axis(axis))
    return Held(site.add.name_of(x), site.order)


def _shuffled(site: Site, x: Operand, split: Sequence[int], perm: Sequence[int], shape: Sequence[int]) -> str:
    return site.add.reshape(site.add("Transpose", site.add.reshape(x, split), perm=perm), shape)


@writes("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def _blocks(site: Site) -> str:
    side, to_space = site.option("block_size"), site.op.name == "DEPTH_TO_SPACE"
    batch, height, width, _ = site.shape_of() if to_space else site.shape
    split = [batch, height, *([width, side] if to_space else [side, width]), -1]
    return _shuffled(site, site.input(), split, [0, 1, 3, 2, 4], site.shape)


@writes("SPACE_TO_BATCH_ND")
def _space_to_batch(site: Site) -> str:
    block, widths = site.constant(1).tolist(), sizes([(0, 0), *site.constant(2).tolist(), (0, 0)])
    split = [site.shape_of()[0], *(n for pair in zip(site.shape[1:-1], block, strict=True) for n in pair), -1]
    last = 2 * len(block) + 1
    perm = [*range(2, last, 2), 0, *range(1, last, 2), last]
    return _shuffled(site, site.add("Pad", site.input(), widths.T.ravel()), split, perm, site.shape)


@writes("BATCH_TO_SPACE_ND")
def _batch_to_space(site: Site) -> str:
    block, (_, *sides, depth) = site.constant(1).tolist(), site.shape_of()
    count, starts = len(block), [0, *site.constant(2)[:, 0].tolist(), 0]
    perm = [count, *(axis for place in range(count) for axis in (count + 1 + place, place)), 2 * count + 1]
    joined = _shuffled(site, site.input(), [*block, -1, *sides, depth], perm, [-1, *np.multiply(sides, block), depth])
    return _sliced(site, joined, [range(start, start + size) for start, size in zip(starts, site.shape, strict=True)])


@writes("GATHER")
def _gather(site: Site) -> str:
    add, shape, picks = site.add, site.shape_of(), site.shape_of(1)
    axis, batches = site.option("axis") % len(shape), site.option("batch_dims")
    batches += len(picks) * (batches < 0)
    if not batches:
        return add("Gather", site.input(), add.cast(site.input(1), "int64"), axis=axis)
    count, between, after = (math.prod(each) for each in (shape[:batches], shape[batches:axis], shape[axis + 1 :]))
    starts = sizes(range(count * between)).reshape(count, between, 1) * shape[axis]
    rows = add("Add", add.reshape(add.cast(site.input(1), "int64"), [count, 1, -1]), starts)
    return add.reshape(add("Gather", add.reshape(site.input(), [-1, after]), rows), site.shape)


@writes("GATHER_ND")
def _gather_nd(site: Site) -> str:
    return site.add("GatherND", site.input(), site.add.cast(site.input(1), "int64"))


@writes("EMBEDDING_LOOKUP")
def _embedding_lookup(site: Site) -> str:
    if site.op.outputs[0].steps and (steps := site.op.given[1].steps) and steps.per_channel:
        raise UnwritableError("its table has a scale for each row, and its output is quantised")
    return site.add("Gather", site.input(1), site.input())


@writes("ONE_HOT")
def _one_hot(site: Site) -> str:
    add, axis = site.add, site.option("axis") % len(site.shape)
    places = sizes(range(site.shape[axis])).reshape(-1, *[1] * (len(site.shape) - axis - 1))
    is_hot = add("Equal", add("Unsqueeze", add.cast(site.input(), "int64"), sizes([axis])), places)
    return add(
        "Gather", add("Concat", *(add.reshape(site.input(i), [1]) for i in (3, 2)), axis=0), add.cast(is_hot, "int64")
    )
