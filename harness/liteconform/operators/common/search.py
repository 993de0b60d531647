"""Random cases of one operator, and how one shrinks, both from the choices for its keys."""

import itertools
from collections.abc import Iterator, Mapping
from functools import partial
from random import Random

from liteconform.model.case import Case
from liteconform.operators.common.operands import Choices
from liteconform.operators.common.space import Keys, Plan, Space, fewer_keys, one_in
from liteconform.results import Property

_SIZES = (1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9)
_ODD_ONES_OUT = (15, 16, 17, 24, 31, 32, 33, 63, 64, 65)
"""On both sides of the usual widths of a vector."""
_LONG = (300, 1200, 2048)
"""Past what a narrow accumulator or a small buffer holds."""


def space_of(kind: str, choices: Choices, plain: Mapping[str, Property]) -> Space:
    """`plain` describes the case that has each key's default."""
    sizes = ("elements", "input_rank", "output_rank", "input_scale")
    return Space(
        draw=partial(_draw, kind, choices),
        moves=(lambda keys, case: fewer_keys(keys, ("kind", "shape")), partial(_plainer, choices)),
        complexity=partial(_complexity, choices),
        defaults={"seed": 0} | {key: each[0] for key, each in choices.items()},
        plain={name: value for name, value in plain.items() if name not in sizes},
        usual_ranges={"input_rank": (1, 4)},
    )


def _draw(kind: str, choices: Choices, random: Random) -> Plan:
    keys = {key: random.choice(each) for key, each in choices.items()}
    shape = [random.choice(_SIZES) for _ in keys["shape"]]
    if shape and random.random() < 0.35:
        sizes = _LONG if len(shape) < 4 and one_in(random, 6) else _ODD_ONES_OUT
        shape[random.choice([-1, random.randrange(len(shape))])] = random.choice(sizes)
    return Plan({"kind": kind, **keys, "shape": shape, "seed": random.randrange(1000)})


def _shape(choices: Choices, keys: Keys) -> list[int]:
    return list(keys["shape"] if "shape" in keys else choices["shape"][0])


def _complexity(choices: Choices, keys: Keys) -> tuple[int, ...]:
    places = [each.index(keys[key]) for key, each in choices.items() if key != "shape" and keys.get(key) in each]
    return len(places), sum(size + 1 for size in _shape(choices, keys)), sum(places), len(keys)


def _plainer(choices: Choices, keys: Keys, case: Case) -> Iterator[Keys]:
    shape = _shape(choices, keys)
    for axis, size in enumerate(shape):
        for new in ([], [1], [2], [size // 2 or 1], [size - 1 or 1]):
            yield keys | {"shape": [*shape[:axis], *new, *shape[axis + 1 :]]}
    for key, value in keys.items():
        for plainer in itertools.takewhile(value.__ne__, choices.get(key, ())):
            yield keys | {key: plainer}
