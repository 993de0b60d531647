"""The operator's options, which a file holds as a FlexBuffer map."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, Self

import numpy as np
from flatbuffers import flexbuffers

from liteconform.errors import InputError

OPERATOR = "TFLite_Detection_PostProcess"


@dataclass(frozen=True)
class Options:
    """The defaults are what TFLite reads for a key that is absent."""

    num_classes: int = 0
    max_detections: int = 0
    max_classes_per_detection: int = 0
    detections_per_class: int = 100
    use_regular_nms: bool = False
    nms_score_threshold: float = 0.0
    nms_iou_threshold: float = 0.0
    y_scale: float = 0.0
    x_scale: float = 0.0
    h_scale: float = 0.0
    w_scale: float = 0.0

    @classmethod
    def read(cls, written: Mapping[str, Any]) -> Self:
        """Unknown keys are ignored; numbers take the option's type, and floats are rounded to float32."""
        values: dict[str, Any] = {}
        for option in fields(cls):
            if (value := written.get(option.name)) is not None:
                try:
                    values[option.name] = _CASTS[option.type](value)
                except (TypeError, ValueError, OverflowError) as error:
                    raise InputError(f"the option `{option.name}` is {value!r}, which is no usable number") from error
        return cls(**values)

    @property
    def scales(self) -> tuple[float, float, float, float]:
        return self.y_scale, self.x_scale, self.h_scale, self.w_scale

    @property
    def slots(self) -> int:
        return self.max_detections * self.max_classes_per_detection

    @property
    def classes_per_box(self) -> int:
        """How many slots one counted detection fills."""
        return 1 if self.use_regular_nms else min(self.max_classes_per_detection, self.num_classes)

    @property
    def stride(self) -> int:
        """How far apart the first slots of two detections lie."""
        return 1 if self.use_regular_nms else self.max_classes_per_detection


def output_shapes(batch: int, slots: int) -> tuple[tuple[int, ...], ...]:
    """Of the boxes, classes, scores and num_detections."""
    return (batch, slots, 4), (batch, slots), (batch, slots), (batch,)


def _float32(value: float) -> float:
    return float(np.float32(value))


_CASTS: dict[Any, Any] = {int: int, bool: lambda value: int(value) != 0, float: _float32}
OPTION_NAMES = tuple(option.name for option in fields(Options))


def check_writable(written: Mapping[str, bool | int | float | str]) -> None:
    for key, value in written.items():
        if not key.isascii() or "\0" in key:
            raise InputError(f"`raw_options` has the key {key!r}, but FlexBuffer keys are ASCII")
        if isinstance(value, float) and not abs(value) <= float(np.finfo(np.float32).max):
            raise InputError(f"`{key}` is {value}, but must be a finite float32")


def encode(written: Mapping[str, bool | int | float | str]) -> bytes:
    """Floats go in as float32, which makes every value four bytes wide, as in real exports."""
    check_writable(written)
    return bytes(flexbuffers.Dumps({k: _float32(v) if isinstance(v, float) else v for k, v in written.items()}))


@lru_cache(64)
def decode(content: bytes) -> Mapping[str, Any]:
    try:
        return dict(flexbuffers.Loads(content)) if content else {}
    except Exception as error:  # the reader has no verifier, so damage surfaces as any error
        raise InputError(f"the options of {OPERATOR} are not a FlexBuffer map ({error})") from error


@lru_cache(512)
def options_in(content: bytes) -> Options:
    return Options.read(decode(content))


@lru_cache(64)
def _has_wide_offsets(content: bytes) -> bool:
    return bool(decode(content)) and bool(flexbuffers.GetRoot(content).AsMap.Keys.ByteWidth > 1)


def unusual_traits(content: bytes) -> list[str]:
    """How the options are written otherwise than by the usual exporters."""
    written, defaults = decode(content), vars(Options())
    traits = {
        "text": any(isinstance(value, str) for value in written.values()),
        "long-names": _has_wide_offsets(content),
        "other-types": any(type(written.get(name, usual)) is not type(usual) for name, usual in defaults.items()),
    }
    return [name for name, holds in traits.items() if holds]
