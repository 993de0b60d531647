"""Random cases of a builtin operator, and how one shrinks, both from the choices in its entry."""

import itertools
from collections.abc import Iterator
from functools import cache, partial
from random import Random
from typing import TYPE_CHECKING

from liteconform.model.case import Case
from liteconform.operators.common.entry import Call
from liteconform.operators.common.space import Keys, Plan, Space, fewer_keys

if TYPE_CHECKING:
    from liteconform.operators.common.builtin import Builtin

_SIZES = (1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9)
_ODD_ONES_OUT = (16, 17, 24, 33, 64)
"""Past the width of a vector, with a remainder and without."""


@cache
def space_of(entry: "Builtin") -> Space:
    plain = Case("", *entry.build({}, list)[:2])
    described = entry.describe([Call(plain.graph, plain.graph.operators[-1], plain.values(0))])
    return Space(
        draw=partial(_draw, entry),
        moves=(lambda keys, case: fewer_keys(keys, ("kind", "shape")), partial(_plainer, entry)),
        complexity=partial(_complexity, entry),
        defaults={"seed": 0} | {key: choices[0] for key, choices in entry.keys.items()},
        plain={
            name: value
            for name, value in described.items()
            if name not in ("elements", "input_rank", "output_rank", "input_scale")
        },
        usual_ranges={"input_rank": (1, 4)},
    )


def _draw(entry: "Builtin", random: Random) -> Plan:
    keys = {key: random.choice(choices) for key, choices in entry.keys.items()}
    shape = [random.choice(_SIZES) for _ in keys["shape"]]
    if shape and random.random() < 0.3:
        shape[random.choice([-1, random.randrange(len(shape))])] = random.choice(_ODD_ONES_OUT)
    return Plan({"kind": entry.kinds[0], **keys, "shape": shape, "seed": random.randrange(1000)})


def _shape(entry: "Builtin", keys: Keys) -> list[int]:
    return list(({"shape": entry.keys["shape"][0]} | keys)["shape"])


def _complexity(entry: "Builtin", keys: Keys) -> tuple[int, ...]:
    places = [
        choices.index(keys[key]) for key, choices in entry.keys.items() if key != "shape" and keys.get(key) in choices
    ]
    return len(places), sum(size + 1 for size in _shape(entry, keys)), sum(places), len(keys)


def _plainer(entry: "Builtin", keys: Keys, case: Case) -> Iterator[Keys]:
    shape = _shape(entry, keys)
    for axis, size in enumerate(shape):
        for new in ([], [1], [2], [size // 2 or 1], [size - 1 or 1]):
            yield keys | {"shape": [*shape[:axis], *new, *shape[axis + 1 :]]}
    for key, value in keys.items():
        for plainer in itertools.takewhile(value.__ne__, entry.keys.get(key, ())):
            yield keys | {key: plainer}
