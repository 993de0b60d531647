"""Few points that between them hold every pair of two keys' values."""

from collections.abc import Sequence
from itertools import combinations, product


def covering(sizes: Sequence[int]) -> list[tuple[int, ...]]:
    """Each point is an index for each key. It takes a key's first value wherever no pair needs another.

    The ids of cases follow from this, so it must always give the same points.
    """
    keys = sorted(range(len(sizes)), key=lambda key: -sizes[key])
    uncovered = {
        frozenset([(a, i), (b, j)]): None
        for a, b in combinations(keys, 2)
        for i, j in product(range(sizes[a]), range(sizes[b]))
    }
    points: list[tuple[int, ...]] = [(index,) for index in range(sizes[0])] if len(sizes) == 1 else []
    while uncovered:
        point = dict(next(iter(uncovered)))
        for key in (key for key in keys if key not in point):
            gains = [sum(frozenset([(key, i), item]) in uncovered for item in point.items()) for i in range(sizes[key])]
            point[key] = gains.index(max(gains))
        for pair in combinations(point.items(), 2):
            uncovered.pop(frozenset(pair), None)
        points.append(tuple(point[key] for key in range(len(sizes))))
    return points
