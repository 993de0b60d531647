"""What `explore` needs of an operator. It works on the keys of a case file, so that a find can be written down."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, TypeAlias

from liteconform.model.case import Case
from liteconform.results import Property

Keys: TypeAlias = dict[str, Any]
Move: TypeAlias = Callable[[Keys, Case], Iterator[Keys]]
"""Ways of making a case simpler. One may well be invalid, or no simpler."""


@dataclass(frozen=True)
class Plan:
    """A model, which may be given any number of inputs."""

    model: Keys

    def keys(self, inputs: int) -> Keys:
        return self.model


@dataclass(frozen=True, kw_only=True)
class Space:
    draw: Callable[[Random], Plan]
    """Draws one model at random."""
    moves: Sequence[Move]
    """Those that gain most come first."""
    complexity: Callable[[Keys], tuple[int, ...]]
    defaults: Mapping[str, Any]
    plain: Mapping[str, Property]
    """The properties of a case with nothing unusual about it."""
    usual_ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    share: int = 1
    """Of the models that are tried, against that of other operators."""

    def without_defaults(self, keys: Keys) -> Keys:
        return {key: value for key, value in keys.items() if value not in (self.defaults.get(key, {}), {})}


def one_in(random: Random, odds: int) -> bool:
    return random.randrange(odds) == 0


def without(keys: Keys, *names: str) -> Keys:
    return {key: value for key, value in keys.items() if key not in names}


def subsets(count: int) -> Iterator[list[int]]:
    """The indices that are left when a half is cut out, then a quarter, and so on down to one."""
    size = count
    while size > 1:
        size = math.ceil(size / 2)
        for start in reversed(range(0, count, size)):
            yield [*range(start), *range(start + size, count)]


def fewer_keys(keys: Keys, essential: Sequence[str]) -> Iterator[Keys]:
    optional = [key for key in keys if key not in essential]
    for kept in itertools.chain([[]], subsets(len(optional))):
        yield without(keys, *(key for i, key in enumerate(optional) if i not in kept))
