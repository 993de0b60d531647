"""Choosing the best. Ties may be broken in any order, so each reference follows the answer's where that is legal."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from liteconform.model.graph import Operator
from liteconform.model.tensors import Values, by_index
from liteconform.numerics.accuracies import Estimate, approximated, exact, replayed
from liteconform.numerics.arrays import Array
from liteconform.operators.common.builtin import Builtin, builtin
from liteconform.operators.common.entry import Call, RejectedError
from liteconform.operators.common.operands import Form, Operand, Random, data, fed, given, operands
from liteconform.operators.common.schemes import ALL_NUMBERS, FLOAT, NUMBERS

_ROUNDING = 1e-6
"""How far float32 can move an IoU, or a score that one has lowered."""
_SLOTS = {"more_slots_than_boxes": lambda given: given["max_output_size"].item() > len(given["x"])}


def _ranked(form: Form) -> Operand:
    return data(form.shape, step=2 if form.ties else 0.001)


def _claimed(answer: Sequence[Array], place: int, shape: Sequence[int], size: int) -> Array:
    """The indices that an answer gives, or zeros where it gives none that could be."""
    if len(answer) <= place or answer[place].shape != tuple(shape):
        return np.zeros(shape, int)
    return np.asarray(np.nan_to_num(answer[place]).clip(0, size - 1), int)


@operands(
    shape=([2, 3, 7], [9], [4, 6], [1, 3, 4, 5]), axis=(-1, 0, 1), ties=(False, True), output_type=("int32", "int64")
)
def _along_an_axis(form: Form) -> list[Operand]:
    return [_ranked(form), given(form.axis)]


def _read_as_uint8(x: Array, op: Operator) -> Array:
    return np.asarray(np.rint(steps.steps(x)) % 256) if (steps := op.given[0].steps) else x


def _finds_an_index(options: str, as_uint8: Callable[..., Any]) -> Callable[[Callable[..., Any]], Builtin]:
    return builtin(
        _along_an_axis,
        options,
        idle=lambda form: {"output_type": form.output_type},
        types=NUMBERS,
        selects=True,
        named_quirks={"read-as-uint8": ("an int8 input were read as uint8", as_uint8)},
    )


def _as_uint8(x: Array, axis: Array, *, op: Operator, answer: Sequence[Array], output_type: str) -> Any:
    return arg_max.reference(_read_as_uint8(x, op), axis, answer=answer, output_type=output_type)


@_finds_an_index("ArgMaxOptions", _as_uint8)
def arg_max(x: Array, axis: Array, *, answer: Sequence[Array], output_type: str) -> Estimate:
    along = axis.item()
    first = np.asarray(x.argmax(along))
    claimed = _claimed(answer, 0, first.shape, x.shape[along])
    as_good = np.take_along_axis(x, np.expand_dims(claimed, along), along).squeeze(along) == x.max(along)
    return exact(np.where(as_good, claimed, first).astype(output_type))


def _least_as_uint8(x: Array, axis: Array, *, op: Operator, answer: Sequence[Array], output_type: str) -> Any:
    return arg_min.reference(_read_as_uint8(x, op), axis, answer=answer, output_type=output_type)


@_finds_an_index("ArgMinOptions", _least_as_uint8)
def arg_min(x: Array, axis: Array, *, answer: Sequence[Array], output_type: str) -> Any:
    return arg_max.reference(-x.astype(np.float64), axis, answer=answer, output_type=output_type)


@operands(shape=([2, 7], [9], [2, 3, 6], [1, 2, 3, 20]), k=(3, 1, 6), ties=(False, True), feed=("usual", "run-time"))
def _top(form: Form) -> list[Operand]:
    return [_ranked(form), given(min(form.k, form.shape[-1]))]


@builtin(_top, types=ALL_NUMBERS, scale="kept", selects=True)
def topk_v2(x: Array, k: Array, *, answer: Sequence[Array]) -> list[Estimate]:
    """The greatest values along the last axis, in descending order, and their indices."""
    count = k.item()
    if not 0 <= count <= x.shape[-1]:
        raise RejectedError(f"k is {count}, and there are {x.shape[-1]} values")
    preference = np.full(x.shape, count)
    if answer:
        np.put_along_axis(preference, _claimed(answer, 1, (*x.shape[:-1], count), x.shape[-1]), np.arange(count), -1)
    indices = np.lexsort((preference, -x.astype(np.float64)))[..., :count]
    return [exact(np.take_along_axis(x, indices, -1)), exact(indices.astype(np.int32))]


def _crowd(random: Random, count: int, flipped: bool = False) -> Array:
    """Return boxes that lie in four groups."""
    centres = random.uniform(0.2, 0.8, (4, 2))[random.randint(4, size=count)] + random.normal(0, 0.04, (count, 2))
    halves = random.uniform(0.1, 0.16, (count, 2)) * (random.choice([-1, 1], (count, 2)) if flipped else 1)
    return np.hstack([centres - halves, centres + halves]).round(3).astype(np.float32)


def _hard_scenes(call: Call) -> list[Values]:
    """Return crowded scenes, and sparse ones with overlaps and scores just on either side of their thresholds."""
    given, _, _, iou_threshold, score_threshold, *_ = (np.asarray(each) for each in call.inputs)
    count, limit, least = len(given), iou_threshold.item(), score_threshold.item()
    random, floor, scenes = np.random.RandomState(0), max(least, 0), []
    span = max(1 - floor, 0.1)
    for _ in range(3):
        scenes.append((_crowd(random, count), floor + span * random.uniform(-0.3, 1, count)))
    for side in (-0.01, 0.01):
        shift = (1 - limit - side) / (1 + limit + side)
        boxes = np.resize([[0, 0, 1, 1], [0, shift, 1, 1 + shift], [3, 0, 4, 1]], (count, 4)) / 4
        scores = np.array([floor + span, floor + 0.9 * span, floor + side * span, *[floor - span] * count])
        scenes.append((boxes, scores[:count]))
    return [by_index(call.op.given[:2], [each.astype(np.float32) for each in scene]) for scene in scenes]


@operands(
    shape=([12], [40]),
    max_output_size=(6, 3, 20),
    iou_threshold=(0.5, 0.2, 0.8),
    score_threshold=(0.25, 0.0, 0.75),
    ties=(False, True),
    flipped=(False, True),
    feed=("usual", "run-time"),
)
def _candidates(form: Form) -> list[Operand]:
    (count,) = form.shape

    limits = given(form.max_output_size), given(form.iou_threshold, "float32"), given(form.score_threshold, "float32")
    return [
        fed(lambda random: _crowd(random, count, form.flipped)),
        data([count], 0, 1, step=0.25 if form.ties else 0.001),
        *limits,
    ]


@operands(**_candidates.keys, sigma=(0.0, 0.5, 0.1))
def _soft_candidates(form: Form) -> list[Operand | None]:
    return [*_candidates.make(form), given(form.sigma, "float32")]


def _overlaps(box: Array, boxes: Array) -> Array:
    """Corners may come in either order, and a box with no area overlaps nothing."""
    (low, high), (lows, highs) = (np.moveaxis(np.sort(each.reshape(-1, 2, 2), 1), 1, 0) for each in (box, boxes))
    shared = (np.minimum(high, highs) - np.maximum(low, lows)).clip(0).prod(axis=1)
    return np.asarray(np.nan_to_num(shared / ((high - low).prod() + (highs - lows).prod(axis=1) - shared)))


def _suppress(
    x: Array,
    scores: Array,
    slots: Array,
    iou_threshold: Array,
    score_threshold: Array,
    sigma: Array,
    answer: Sequence[Array],
) -> list[Estimate]:
    """The best box that scores over the threshold is kept, again and again.

    It removes those whose IoU with it reaches the threshold and, if sigma is over 0, lowers the others' scores.
    """
    size, limit, least, soft = slots.item(), iou_threshold.item(), score_threshold.item(), sigma.item() > 0
    claimed, slack = _claimed(answer, 0, [size], len(scores)), _ROUNDING * 10 * soft
    counted = int(_claimed(answer, len(answer) - 1, [], size + 1)) if answer else 0
    indices, kept, count = np.zeros(size, np.int32), np.zeros(size), 0
    may, must = scores > least, scores > least
    for slot in range(size):
        best, pick = scores[must].max(initial=-np.inf), claimed[slot]
        if not (slot < counted and len(scores) and may[pick] and scores[pick] >= best - slack):
            if not must.any():
                break
            pick = np.where(must, scores, -np.inf).argmax()
        indices[slot], kept[slot], count = pick, scores[pick], slot + 1
        overlaps = _overlaps(x[pick], x)
        scores = scores * np.exp(-0.5 * overlaps**2 / sigma.item()) if soft else scores
        margin = slack * (overlaps > 0)
        may &= (overlaps < limit + _ROUNDING) & (scores > least - margin)
        must &= (overlaps < limit - _ROUNDING) & (scores > least + margin)
        may[pick] = must[pick] = False
    lowered = approximated(kept, 0, 2.0**-14) if soft else exact(kept)
    return [replayed(exact(indices), count), replayed(lowered, count), exact(np.array(count, np.int32))]


def _as_tensorflow(
    x: Array,
    scores: Array,
    max_output_size: Array,
    iou_threshold: Array,
    score_threshold: Array,
    sigma: Array,
    *,
    answer: Sequence[Array],
) -> list[Estimate]:
    return _suppress(x, scores, max_output_size, iou_threshold + 9 * (sigma > 0), score_threshold, sigma, answer)


def _hard(
    x: Array,
    scores: Array,
    max_output_size: Array,
    iou_threshold: Array,
    score_threshold: Array,
    sigma: Array,
    *,
    answer: Sequence[Array],
) -> list[Estimate]:
    return _suppress(x, scores, max_output_size, iou_threshold, score_threshold, sigma * 0, answer)


@builtin(_candidates, types=FLOAT, traits=_SLOTS, selects=True, hard=_hard_scenes)
def non_max_suppression_v4(
    x: Array,
    scores: Array,
    max_output_size: Array,
    iou_threshold: Array,
    score_threshold: Array,
    *,
    answer: Sequence[Array],
) -> list[Estimate]:
    """The indices of the boxes that are kept, and how many there are."""
    return _suppress(x, scores, max_output_size, iou_threshold, score_threshold, np.array(0), answer)[::2]


@builtin(
    _soft_candidates,
    types=FLOAT,
    selects=True,
    hard=_hard_scenes,
    traits=_SLOTS | {"soft": lambda given: bool(given["sigma"] > 0)},
    named_quirks={
        "sigma-ignored": ("soft_nms_sigma were 0", _hard),
        "soft-never-removes": ("soft NMS only lowered scores, and took no notice of the IoU threshold", _as_tensorflow),
    },
)
def non_max_suppression_v5(
    x: Array,
    scores: Array,
    max_output_size: Array,
    iou_threshold: Array,
    score_threshold: Array,
    sigma: Array,
    *,
    answer: Sequence[Array],
) -> list[Estimate]:
    """The same, with their scores in between."""
    return _suppress(x, scores, max_output_size, iou_threshold, score_threshold, sigma, answer)
