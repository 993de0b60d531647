"""Pairs the detections of one input with those that are expected."""

import numpy as np

from liteconform.numerics.arrays import Array
from liteconform.operators.detection.reference import iou
from liteconform.results import Match

SAME_PLACE, SAME_OBJECT = 0.8, 0.5
"""The IoUs from which two boxes of a class are these. The second is PASCAL VOC's."""


@np.errstate(all="ignore")
def overlaps(box: Array, others: Array) -> Array:
    """Return the IoU of a box with each of the others. Equal boxes get 1, even if they have no area."""
    return np.where(np.isclose(box, others, atol=1e-4).all(axis=1), 1, np.nan_to_num(iou(box, others)))


def paired(wanted: Array, given: Array, above: float, index: int) -> list[Match]:
    """Match two tables of detections, whose rows hold a class, a score and four corners.

    Those that score at least `above` on both sides are paired first. One that is left is missing or extra, and takes
    any partner that scores less, so that a report can show both scores.
    """
    shown = [rows[:, 1].astype(np.float32) >= np.float32(above) for rows in (wanted, given)]
    table = np.reshape(
        [overlaps(row[2:], given[:, 2:]) * (given[:, 0] == row[0]) for row in wanted], (len(wanted), len(given))
    )
    partners = _most_pairs(table * np.outer(*shown))
    for i, j in sorted(np.argwhere(table >= SAME_OBJECT).tolist(), key=lambda pair: -table[*pair]):
        if shown[0][i] != shown[1][j] and j not in partners and i not in partners.values():
            partners[j] = i

    def match(kind: str, i: int | None, j: int | None) -> Match:
        sides = [None if k is None else rows[k].tolist() for rows, k in ((wanted, i), (given, j))]
        own, other = reversed(sides) if kind == "extra" else sides
        assert own
        expected, actual = (row and tuple(row[2:]) for row in sides)
        return Match(index, kind, int(own[0]), own[1], expected, actual, other and other[1])

    found, chosen = [], {i: j for j, i in partners.items()}
    for i in np.flatnonzero(shown[0]).tolist():
        k = chosen.get(i)
        there = k is not None and shown[1][k]
        found.append(match("missing" if not there else "same" if table[i, k] >= SAME_PLACE else "moved", i, k))
    left = (j for j in np.flatnonzero(shown[1]).tolist() if j not in partners or not shown[0][partners[j]])
    return found + [match("extra", partners.get(j), j) for j in left]


def _most_pairs(table: Array) -> dict[int, int]:
    """Each column's row. The nearest go together, and part again only where that makes room for another pair."""
    partners: dict[int, int] = {}

    def place(i: int, tried: set[int]) -> bool:
        for j in sorted(np.flatnonzero(table[i] >= SAME_OBJECT).tolist(), key=lambda j: (j in partners, -table[i, j])):
            if j not in tried:
                tried.add(j)
                if j not in partners or place(partners[j], tried):
                    partners[j] = i
                    return True
        return False

    for i in np.argsort(-table.max(axis=1, initial=0), kind="stable").tolist():
        place(i, set())
    return partners
