"""What a deployer would notice: the confident detections that are missing, extra or moved. No verdict rests on this."""

import numpy as np

from liteconform.operators.detection import reference
from liteconform.operators.detection.answer import Trial
from liteconform.operators.detection.compare import valid_rows
from liteconform.results import CONFIDENT, Match

_SAME, _MOVED = 0.8, 0.3
"""The IoUs from which two boxes of a class are in the same place, and are the same object."""
_MOST = 100


def differences(trial: Trial, index: int) -> list[Match]:
    """For the batch's first image. A partner may score anything, so that crossing the line is no difference."""
    wanted, given = (
        valid_rows(trial.options, reference.outputs(trial.scenes[:1], trial.options)),
        valid_rows(trial.options, trial.outputs),
    )
    found, free = [], np.ones(len(given), bool)
    for label, score, *box in wanted.tolist():
        overlap = np.nan_to_num(reference.iou(np.array(box), given[:, 2:])) * (free & (given[:, 0] == label))
        partner = int(overlap.argmax()) if (overlap >= _MOVED).any() else None
        if partner is not None:
            free[partner] = False
        if score > CONFIDENT:
            kind = "missing" if partner is None else "same" if overlap[partner] >= _SAME else "moved"
            found.append(
                Match(
                    index,
                    kind,
                    int(label),
                    score,
                    tuple(box),
                    None if partner is None else tuple(given[partner, 2:].tolist()),
                )
            )
    found += [
        Match(index, "extra", int(label), score, None, tuple(box))
        for label, score, *box in given[free].tolist()
        if score > CONFIDENT
    ]
    return found[:_MOST]
