"""OpenCV's DNN module."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liteconform.adapters.base import Adapter, Interface, Packed, Setting


class OpencvAdapter(Adapter):
    name = "opencv"
    packages = ("opencv-python-headless",)
    arm_packages = packages
    modules = ("cv2",)
    valid_settings = {"threads": Setting(1)}  # noqa: RUF012
    channels_first = True
    resizes = True
    shares_process = True
    widens_float16 = True
    keeps_nchw = True
    int8_inputs = False
    packed_detections = Packed(
        ("image", "class", "score", "xmin", "ymin", "xmax", "ymax"), by_score=False, counts_background=True
    )

    @classmethod
    def start(cls) -> dict[str, str]:
        import cv2

        cls.keeps_nchw = (cv2.getVersionMajor(), cv2.getVersionMinor()) >= (5, 1)
        return {"opencv": cv2.__version__}

    def load(self, path: Path, interface: Interface) -> None:
        import cv2

        cv2.setNumThreads(self.settings["threads"])
        self.net, self.interface = cv2.dnn.readNetFromTFLite(str(path)), interface

    def run(self, inputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
        import cv2

        for name, array in zip(self.interface.inputs, inputs):
            # Or a third dimension is taken for a picture's channels.
            self.net.setInput(cv2.Mat(array, wrap_channels=False), name)
        names = self.net.getUnconnectedOutLayersNames()
        given = dict(zip(names, self.net.forward(names)))
        declared = zip(self.interface.outputs, self.interface.output_info)
        return [_decode(given[name], info.dtype) for name, info in declared if name in given] or [*given.values()]


def _decode(array: NDArray[Any], dtype: str) -> NDArray[Any]:
    """Give an output its declared type if that loses nothing. OpenCV holds inputs as float32, and integers as int64."""
    carried = array.dtype == "float32" or (array.dtype == "int64" and "int" in dtype)
    if not carried or dtype not in np.sctypeDict or dtype == array.dtype.name:
        return array
    with np.errstate(all="ignore"):
        stored = array.astype(dtype)
    return stored if np.array_equal(stored, array, equal_nan=True) else array
