"""MNN as `convert` uses it on a quantised model, with its converter asked to store the weights as integers."""

from __future__ import annotations

from pathlib import Path
from typing import ClassVar

from liteconform.adapters.mnn import MnnAdapter


class EightBitMnnAdapter(MnnAdapter):
    """The weights are widened to float32 as the file loads."""

    weight_bits: ClassVar[int] = 8

    def convert(self, model: Path) -> Path:
        import _tools

        converted = model.with_suffix(self.suffix)
        files = ["-f", "TFLITE", "--modelFile", str(model), "--MNNModel", str(converted), "--bizCode", "x"]
        _tools.mnnconvert(["mnnconvert", *files, f"--weightQuantBits={self.weight_bits}", "--weightQuantAsymmetric=0"])
        if not converted.exists():
            raise RuntimeError("the converter wrote no model")
        return converted


class FourBitMnnAdapter(EightBitMnnAdapter):
    weight_bits = 4
