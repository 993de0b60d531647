"""Tells which of someone else's arrays is which of a model's inputs or outputs, and never guesses."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal

from liteconform.errors import InputError
from liteconform.model.graph import Graph

Side = Literal["input", "output"]
_POSITION = re.compile(r"(?:arr|in|input|out|output)?[_-]?(\d+)")


def parse_map(texts: Iterable[str]) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts]
    for theirs, equals, ours in pairs:
        if not (theirs and ours):
            raise InputError(
                f"--map takes THEIRS=NAME, with a name in the .tflite last, and not {theirs + equals + ours!r}"
            )
    return {theirs: ours for theirs, _, ours in pairs}


def known_names(graph: Graph, side: Side) -> list[list[str]]:
    """For each, its key and then its names in any signature."""
    tensors, keys = (graph.inputs, graph.input_keys) if side == "input" else (graph.outputs, graph.output_keys)
    signatures = [each for each in graph.unpack().signatureDefs or () if each.subgraphIndex == 0]
    listed = [entry for each in signatures for entry in getattr(each, f"{side}s") or () if entry.name]
    return [
        [key, *(entry.name.decode(errors="replace") for entry in listed if entry.tensorIndex == tensor.index)]
        for tensor, key in zip(tensors, keys, strict=True)
    ]


def match(
    graph: Graph,
    side: Side,
    offered: Sequence[str],
    fit: Callable[[int, int], int],
    mapping: Mapping[str, str],
    by_position: bool = False,
) -> list[int]:
    """For each of the model's, its place among those offered: by `mapping`, name, signature, and then shape and type.

    `fit` says how well one of the model's goes with an offered one: 2 exactly, 1 in another form, and 0 not at all.
    With `by_position`, names that are just the numbers from 0, as NumPy's arr_0 and arr_1 are, give the order.
    """
    names, found = known_names(graph, side), dict[int, int]()
    found |= _mapped(graph, side, names, offered, mapping)
    numbers = [int(m[1]) if (m := _POSITION.fullmatch(name)) else -1 for name in offered]
    numbered = by_position and sorted(numbers) == [*range(len(names))]
    rules: list[Callable[[int, int], bool]] = [
        lambda i, j: offered[j] == names[i][0],
        lambda i, j: offered[j] in names[i][1:],
        lambda i, j: _plain(offered[j]) in map(_plain, names[i]),
        lambda i, j: f"{offered[j]}:0" == names[i][0] or offered[j] in (f"{name}:0" for name in names[i]),
        lambda i, j: numbered and numbers[j] == i,
        lambda i, j: fit(i, j) == 2,
        lambda i, j: fit(i, j) > 0,
        lambda i, j: len(offered) == len(names) == len(found) + 1,
    ]
    for rule in rules:
        free = [j for j in range(len(offered)) if j not in found.values()]
        pairs = [(i, j) for i in range(len(names)) if i not in found for j in free if rule(i, j)]
        found |= {i: j for i, j in pairs if sum(i == a or j == b for a, b in pairs) == 1}
    for i, (key, *_) in enumerate(names):
        if (first := names.index(names[i])) in found:  # a tensor may be listed twice
            found.setdefault(i, found[first])
        elif rivals := [name for j, name in enumerate(offered) if j not in found.values() and fit(i, j)]:
            example = shlex.quote(f"{rivals[0]}={key}")
            left = [each[0] for k, each in enumerate(names) if k not in found]
            raise InputError(
                f"it isn't clear which of {rivals} is which of the model's {side}s {left}; "
                f"say so with --map THEIRS=NAME, as in --map {example}"
            )
        else:
            raise InputError(f"it has {[*offered]}, and none of them is the model's {side} {key!r}; --map can name it")
    return [found[i] for i in range(len(names))]


def _mapped(
    graph: Graph, side: Side, names: Sequence[Sequence[str]], offered: Sequence[str], mapping: Mapping[str, str]
) -> dict[int, int]:
    """A pair may be given either way round. Those for the other side are passed over."""
    found: dict[int, int] = {}
    others = {name for each in known_names(graph, "output" if side == "input" else "input") for name in each}
    for pair in mapping.items():
        places = (
            (i, offered.index(theirs))
            for theirs, ours in (pair, pair[::-1])
            for i, each in enumerate(names)
            if ours in each and theirs in offered
        )
        if place := next(places, None):
            if place[0] in found or place[1] in found.values():
                raise InputError(f"--map {'='.join(pair)} names a tensor that another --map has named")
            found[place[0]] = place[1]
        elif others.isdisjoint(pair):
            keys = [each[0] for each in names]
            raise InputError(
                f"--map {'='.join(pair)} must pair one of {[*offered]} with one of the model's {side}s {keys}"
            )
    return found


def _plain(name: str) -> str:
    """As it would be in a file's name."""
    return re.sub(r"\W", "_", name)
