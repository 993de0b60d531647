"""Oriented boxes. After the upright box around it, a row has the y and x of each of its own four corners."""

import numpy as np

from liteconform.deploy.gate.rows import Samples
from liteconform.numerics.arrays import Array

_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
_BLUR = 1e-10
"""Added to each variance, so that a box with no area still overlaps its like."""


def outlined(boxes: Array, angles: Array, samples: Samples, divisors: Array) -> Array:
    """Return those twelve columns, for rows of centre and size. An angle is in radians, and is one among pixels."""
    sides = np.array(samples.size or (1, 1))[::-1]
    centres, sizes = (boxes[:, start : start + 2] / divisors[[1, 0]] * sides for start in (0, 2))
    along, across = (_CORNERS * sizes[:, None]).transpose(2, 0, 1)
    cos, sin = np.cos(angles)[:, None], np.sin(angles)[:, None]
    points = ((centres[:, None] + np.dstack([along * cos - across * sin, along * sin + across * cos])) / sides)[
        ..., ::-1
    ]
    return np.hstack([points.min(axis=1), points.max(axis=1), points.reshape(-1, 8)])


@np.errstate(all="ignore")
def oriented_overlaps(box: Array, others: Array) -> Array:
    """Return ProbIoU, which is Ultralytics' measure: 1 less the Hellinger distance between the boxes as Gaussians."""
    if not len(others):
        return np.empty(0)
    points = np.vstack([box, others])[:, 4:].reshape(-1, 4, 2)
    centres = points.mean(axis=1)
    offsets = points - centres[:, None]
    spreads = offsets.swapaxes(1, 2) @ offsets / 12 + _BLUR * np.eye(2)
    (yy, yx), (_, xx) = ((spreads[0] + spreads[1:]) / 2).transpose(1, 2, 0)
    (dy, dx), joint, own = (centres[1:] - centres[0]).T, yy * xx - yx**2, np.linalg.det(spreads)
    apart = (xx * dy**2 - 2 * yx * dy * dx + yy * dx**2) / joint / 8 + np.log(joint / np.sqrt(own[0] * own[1:])) / 2
    return np.asarray(np.nan_to_num(1 - np.sqrt(1 - np.exp(-np.maximum(apart, 0)))))
