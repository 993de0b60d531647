"""The kinds of head that can be named, and what a user says of how their app reads the outputs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from liteconform.errors import InputError

HEADS = {
    "yolo": "candidates of a box's centre and size and a score for each class, as YOLOv8 and later give",
    "yolov5": "candidates of a box's centre and size, an objectness and a score for each class, as in YOLOv5",
    "yolo-pose": "YOLO's candidates, with keypoints after the scores",
    "yolo-obb": "YOLO's candidates, with an angle after the scores",
    "yolo-seg": "YOLO's candidates, with mask coefficients after the scores, and an output of mask prototypes",
    "queries": "rows of a box's centre and size and a score for each class, which need no NMS",
    "corners": "a table of xmin, ymin, xmax, ymax, score and class, or three outputs that hold those",
    "centres": "a table of a box's centre and size, score and class, or three outputs that hold those",
    "oriented": "a table of a box's centre and size, score, class and angle",
    "detr-softmax": "boxes, and logits for a softmax whose last column is for no object, as in DETR and YOLOS",
    "detr-sigmoid": "boxes, and logits for a sigmoid, as in RT-DETR, D-FINE, RF-DETR and Deformable DETR",
}


@dataclass(frozen=True)
class Decoding:
    head: str | None = None
    nms_iou: float | None = None
    decoder: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        if self.head is not None and self.head not in HEADS:
            raise InputError(f"the head must be one of {', '.join(HEADS)}, not {self.head!r}")
        if self.head and self.decoder:
            raise InputError("give --head or --decoder, not both")
        if self.nms_iou is not None and not 0 <= self.nms_iou <= 1:
            raise InputError(f"the IoU of NMS must be from 0 to 1, not {self.nms_iou}")


@dataclass(frozen=True)
class Standards:
    """What a model's detections are held to, besides its own on LiteRT."""

    against: Path | None = None
    """The float model."""
    truth: Path | None = None
    most_drop: float | None = None

    def __post_init__(self) -> None:
        if self.most_drop is not None and not self.truth:
            raise InputError("--max-map-drop needs --truth, with the objects that are in the photos")
        if self.most_drop is not None and not 0 <= self.most_drop < 1:
            raise InputError(f"mAP runs from 0 to 1, so give a drop of one point as 0.01, and not {self.most_drop:g}")


class UnclearHeadError(InputError):
    """The outputs look like a detector's, but nothing tells which kind."""

    def __init__(self, doubt: str, *heads: str) -> None:
        choices = "".join(f"\n  --head {head}: {HEADS[head]}" for head in heads)
        super().__init__(f"{doubt}. Say which it is:{choices}\n  --decoder FILE.py:FUNCTION: anything else")
