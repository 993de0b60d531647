"""The RESHAPEs that `explore` tries, and how one shrinks."""

import math
from collections.abc import Iterator

from hypothesis import strategies as st

from liteconform.model.case import Case
from liteconform.operators.common.space import Keys, Plan, Space, fewer_keys, subsets, without
from liteconform.operators.common.strategies import either, examples, rarely
from liteconform.operators.reshape.generate import ReshapeSpec
from liteconform.support.keys import fields_of

_SHAPES = ("input_shape", "shape", "new_shape", "shape_tensor", "declared_shape")


@st.composite
def _reshapes(draw: st.DrawFn) -> Plan:
    old = draw(st.lists(either(2, 3, 1, 4, 6, 5), max_size=6).filter(lambda shape: math.prod(shape) < 4000))
    if draw(rarely(10)) and old:
        old[draw(st.integers(0, len(old) - 1))] = 0
    shape, other = draw(_shapes_for(old)), draw(_shapes_for(old))
    encodings: list[Keys] = [{"shape": shape, "reshape_encoding": each} for each in ("both", "attribute", "tensor")]
    unusual: list[Keys] = [
        {"shape_tensor": shape, "new_shape": other},
        {"shape_tensor": shape, "new_shape": []},
        {"shape_inputs": [shape, shape[::-1], shape]},
        {"shape_tensor": other, "new_shape": shape, "shape_tensor_dtype": "int64"},
        {"shape_tensor": other, "new_shape": shape, "shape_tensor_rank": 2},
        {"shape_tensor": [math.prod(old)], "new_shape": shape, "shape_tensor_rank": 0},
        {"input_shape": [1] * len(old)} | draw(either({"new_shape": [0]}, {"new_shape": []}, {})),
    ]
    keys: Keys = {"kind": "reshape", "input_shape": old} | draw(either(*(unusual if draw(rarely(3)) else encodings)))
    if draw(rarely(3)):
        keys["dtype"] = draw(either("uint8", "int8", "int32"))
    if draw(rarely(8)):
        keys["dynamic_batch"] = True
    if draw(rarely(6)):
        keys["declared_shape"] = draw(either("absent", [], [max(size, 1) for size in other]))
    return Plan(keys)


@st.composite
def _shapes_for(draw: st.DrawFn, old: list[int]) -> list[int]:
    """As many elements in another arrangement, perhaps with a size left to be worked out."""
    shape = [1] * draw(st.integers(int(math.prod(old) != 1), 4) | st.integers(1, 8))
    for factor in (part for size in old for part in {4: (2, 2), 6: (2, 3), 1: ()}.get(size, (size,))):
        shape[draw(st.integers(0, len(shape) - 1))] *= factor
    if draw(rarely(3)) and shape:
        shape[draw(st.integers(0, len(shape) - 1))] = -1
    return shape


def _smaller_shapes(keys: Keys, case: Case) -> Iterator[Keys]:
    shapes = {key: shape for key in _SHAPES if isinstance(shape := keys.get(key), list)}
    at_run_time = keys.get("shape_inputs", [])
    for factor in (2, 3, 5):
        for end in (0, -1):
            divided = {key: _divided(shape, factor, end) for key, shape in shapes.items()}
            more = {"shape_inputs": [_divided(shape, factor, end) for shape in at_run_time]} if at_run_time else {}
            yield keys | divided | more
    for key, shape in shapes.items():
        for i, size in enumerate(shape):
            yield from (keys | {key: [*shape[:i], *new, *shape[i + 1 :]]} for new in ([], [1], [2], [size // 2]))
            yield keys | {key: [*shape[:i], math.prod(shape[i : i + 2]), *shape[i + 2 :]]}
        if -1 in shape and (rest := -math.prod(shape)):
            yield keys | {key: [math.prod(keys["input_shape"]) // rest if size == -1 else size for size in shape]}
    for kept in subsets(len(at_run_time)):
        yield keys | {"shape_inputs": [at_run_time[i] for i in kept]}
    if at_run_time:
        yield keys | {"shape_inputs": [[size for size in shape if size != 1] for shape in at_run_time]}
    for source in ("shape_tensor", "new_shape"):
        if source in keys:
            yield without(keys, "shape_tensor", "new_shape") | {"shape": keys[source]}


def _divided(shape: list[int], factor: int, end: int) -> list[int]:
    places = [i for i, size in enumerate(shape) if size > 0 and size % factor == 0]
    return [size // factor if places and i == places[end] else size for i, size in enumerate(shape)]


def _complexity(keys: Keys) -> tuple[int, ...]:
    sizes = [size for key in _SHAPES if isinstance(shape := keys.get(key), list) for size in shape]
    return len(keys), sum(abs(size) + 1 for size in sizes), len(repr(keys))


SPACE = Space(
    plans=lambda seed: examples(_reshapes(), seed),
    moves=(lambda keys, case: fewer_keys(keys, ("kind", "input_shape")), _smaller_shapes),
    complexity=_complexity,
    defaults={name: field.default for name, field in fields_of(ReshapeSpec).items()},
    plain={
        **dict.fromkeys(("empty", "inferred", "legacy_scalar", "zero_in_shape"), False),
        "declared_shapes": "right",
        "shape_attribute": "given",
        "shape_tensor": "constant",
        "shapes_agree": True,
    },
    usual_ranges={"input_rank": (1, 4), "output_rank": (1, 4)},
    share=2,
)
