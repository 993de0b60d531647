"""The RESHAPEs that `explore` tries, and how one shrinks."""

import math
from collections.abc import Iterator
from random import Random

from liteconform.model.case import Case
from liteconform.operators.common.space import Keys, Plan, Space, fewer_keys, one_in, subsets, without
from liteconform.operators.reshape.generate import ReshapeSpec
from liteconform.support.keys import fields_of

_SHAPES = ("input_shape", "shape", "new_shape", "shape_tensor", "declared_shape")


def _reshape(random: Random) -> Plan:
    old = random.choices((2, 3, 1, 4, 6, 5), k=random.randint(0, 6))
    if math.prod(old) >= 4000:
        old.pop()
    if old and one_in(random, 10):
        old[random.randrange(len(old))] = 0
    shape, other = _shape_for(random, old), _shape_for(random, old)
    encodings: list[Keys] = [{"shape": shape, "reshape_encoding": each} for each in ("both", "attribute", "tensor")]
    scalars: list[Keys] = [{"new_shape": [0]}, {"new_shape": []}, {}]
    unusual: list[Keys] = [
        {"shape_tensor": shape, "new_shape": other},
        {"shape_tensor": shape, "new_shape": []},
        {"shape_inputs": [shape, shape[::-1], shape]},
        {"shape_tensor": other, "new_shape": shape, "shape_tensor_dtype": "int64"},
        {"shape_tensor": other, "new_shape": shape, "shape_tensor_rank": 2},
        {"shape_tensor": [math.prod(old)], "new_shape": shape, "shape_tensor_rank": 0},
        {"input_shape": [1] * len(old)} | random.choice(scalars),
    ]
    keys: Keys = {"kind": "reshape", "input_shape": old} | random.choice(unusual if one_in(random, 3) else encodings)
    if one_in(random, 3):
        keys["dtype"] = random.choice(("uint8", "int8", "int32"))
    if one_in(random, 8):
        keys["dynamic_batch"] = True
    if one_in(random, 6):
        keys["declared_shape"] = random.choice(("absent", [], [max(size, 1) for size in other]))
    return Plan(keys)


def _shape_for(random: Random, old: list[int]) -> list[int]:
    """Draw another arrangement of as many elements, perhaps with a size left to be worked out."""
    shape = [1] * random.choice([random.randint(int(math.prod(old) != 1), 4), random.randint(1, 8)])
    for factor in (part for size in old for part in {4: (2, 2), 6: (2, 3), 1: ()}.get(size, (size,))):
        shape[random.randrange(len(shape))] *= factor
    if shape and one_in(random, 3):
        shape[random.randrange(len(shape))] = -1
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
    draw=_reshape,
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
