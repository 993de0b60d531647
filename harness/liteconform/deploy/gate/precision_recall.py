"""Works out mAP with pycocotools, photo by photo, and keeps only a few bytes of each detection."""

import contextlib
import io
import threading
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from liteconform.numerics.arrays import Array

_GROUPS, _MANY_PHOTOS, _FEWEST_PHOTOS = 20, 1000, 3
_SIDE = 1000
"""Boxes are scaled to a photo of this size, which changes no IoU."""
_MATCH = np.dtype([("photo", "u4"), ("score", "f8"), ("hit", "?", 10), ("ignored", "?", 10)])
_PRINTING = threading.Lock()


class Tally:
    """The matches of one model's detections with the true objects."""

    def __init__(self) -> None:
        self.photos = 0
        self._matches: dict[int, bytearray] = defaultdict(bytearray)
        self._objects: dict[int, list[int]] = defaultdict(list)
        """By class: the photo of each true object."""

    def add(self, objects: Array, detections: Array) -> None:
        """Add a photo. Both have rows of class, crowd or score, and corners, as `Truth` does."""
        with _quiet():
            evaluation = _evaluation(_as_coco(objects, "iscrowd"), _as_coco(detections, "score"))
            evaluation.params.catIds = [*map(int, {*objects[:, 0], *detections[:, 0]})]
            evaluation.evaluate()
        for each in filter(None, evaluation.evalImgs):
            rows = np.empty(len(each["dtScores"]), _MATCH)
            rows["photo"], rows["score"] = self.photos, each["dtScores"]
            rows["hit"], rows["ignored"] = each["dtMatches"].T > 0, each["dtIgnore"].T
            self._matches[each["category_id"]] += rows.tobytes()
            self._objects[each["category_id"]] += [self.photos] * int(np.sum(each["gtIgnore"] == 0))
        self.photos += 1

    def averages(self, without: int = -1) -> tuple[float, float]:
        """Return mAP and mAP50, perhaps `without` one of the groups into which the photos are dealt."""
        found = []
        for label, photos in self._objects.items():
            rows = np.frombuffer(self._matches[label], _MATCH)
            rows, count = rows[rows["photo"] % _GROUPS != without], sum(each % _GROUPS != without for each in photos)
            found += [_precisions(rows, count)] if count else []
        return (float(np.mean(found)), float(np.mean(found, axis=0)[0])) if found else (0.0, 0.0)


def margin(first: Tally, second: Tally) -> float | None:
    """Return two standard errors of the difference in mAP, by leaving out each group of photos in turn."""
    if not _FEWEST_PHOTOS <= first.photos < _MANY_PHOTOS:
        return None
    gaps = [first.averages(group)[0] - second.averages(group)[0] for group in range(min(first.photos, _GROUPS))]
    return 2 * float(np.sqrt((len(gaps) - 1) * np.var(gaps)))


def _precisions(rows: Array, objects: int) -> Array:
    """Return one class's average precision at each IoU. pycocotools is given all its matches as those of one photo."""
    with _quiet():
        evaluation = _evaluation(None, None)
        evaluation.params.catIds, evaluation.params.maxDets = [0], [len(rows)]
        evaluation._paramsEval = evaluation.params
        matches = {"dtScores": rows["score"], "dtMatches": rows["hit"].T, "dtIgnore": rows["ignored"].T}
        evaluation.evalImgs = [matches | {"gtIgnore": np.zeros(objects)}]
        evaluation.accumulate()
    return np.asarray(evaluation.eval["precision"].mean(axis=(1, 2, 3, 4)))


def _evaluation(objects: Any, detections: Any) -> Any:
    evaluation = COCOeval(objects, detections, "bbox")
    evaluation.params.imgIds, evaluation.params.areaRng = [0], [[-np.inf, np.inf]]
    return evaluation


def _as_coco(rows: Array, second: str) -> Any:
    coco, corners = COCO(), rows[:, [3, 2, 5, 4]] * _SIDE
    boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).tolist()
    coco.dataset = {
        "images": [{"id": 0}],
        "categories": [],
        "annotations": [
            {"id": number, "image_id": 0, "category_id": int(row[0]), second: row[1], "bbox": box, "area": 1}
            for number, (row, box) in enumerate(zip(rows.tolist(), boxes, strict=True), 1)
        ],
    }
    coco.createIndex()
    return coco


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    with _PRINTING, contextlib.redirect_stdout(io.StringIO()):
        yield
