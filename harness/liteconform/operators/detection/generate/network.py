"""A small SSD with seeded weights and pictures for it, which TensorFlow's own converter can export too."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from liteconform.errors import HarnessError
from liteconform.model.graph import Graph
from liteconform.model.tensors import Arrays
from liteconform.numerics.arrays import Array
from liteconform.operators.detection.generate import scenes as grids
from liteconform.operators.detection.generate.scenes import PER_CELL
from liteconform.operators.detection.generate.spec import SsdSpec

SIDE = 32
_PATCHES = {"crowded": (24, 12), "tied": (1, SIDE), "sparse": (2, 9), "empty": (0, 0), "noise": (0, 0)}
"""How many coloured squares a picture has, and how wide."""
_CLASS_BIAS = -2.5
"""Keeps a blank picture's scores under the default threshold."""
_SECONDS = 300


class Conv(NamedTuple):
    name: str
    source: str
    weights: Array
    """[out, height, width, in], or [1, height, width, channels] if depthwise, as TFLite has them."""
    bias: Array
    stride: int
    depthwise: bool
    relu6: bool
    output: Array
    """On the calibration pictures."""


@dataclass(frozen=True)
class Network:
    trunk: tuple[Conv, ...]
    box_heads: tuple[Conv, ...]
    class_heads: tuple[Conv, ...]
    anchors: Array
    pictures: Array
    """[inputs, batch, SIDE, SIDE, 3], from -1 to 1."""


def design(spec: SsdSpec) -> Network:
    random = np.random.RandomState(spec.seed)
    values = {"image": np.array([_picture(style, random) for style in ("crowded",) * 4 + ("sparse", "noise")])}

    def conv(
        name: str, source: str, kernel: int, stride: int, channels: int = 0, head_bias: float | None = None
    ) -> Conv:
        given, depthwise = values[source], not channels
        weights = random.normal(size=(channels or 1, kernel, kernel, given.shape[-1]))
        response = _convolve(given, weights, stride, depthwise)
        gain = 1 / response.std()
        if head_bias:  # every class responds to something, and one score in seven ends up over a half
            signs = np.sign(response.mean(axis=(0, 1, 2)))
            weights, gain = weights * signs[:, None, None, None], -head_bias / np.quantile(response * signs, 6 / 7)
        weights = (weights * float(f"{gain:.2g}")).astype(np.float32)  # rounded, to be the same on any machine
        bias = (random.normal(0, 0.03, channels or given.shape[-1]) + (head_bias or 0)).astype(np.float32)
        output = _convolve(given, weights, stride, depthwise) + bias
        values[name] = output.clip(0, 6) if head_bias is None else output
        return Conv(name, source, weights, bias, stride, depthwise, head_bias is None, values[name])

    trunk = [
        conv("stem", "image", 3, 2, 8),
        conv("depthwise1", "stem", 3, 2),
        conv("pointwise1", "depthwise1", 1, 1, 16),
        conv("depthwise2", "pointwise1", 3, 2),
        conv("map0", "depthwise2", 1, 1, 16),
    ]
    trunk += [conv(f"map{i}", f"map{i - 1}", 3, 2, 16) for i in range(1, spec.feature_maps)]
    maps = [layer.name for layer in trunk[-spec.feature_maps :]]
    box_columns, class_columns = 4 + spec.keypoint_columns, spec.class_count + spec.background
    return Network(
        tuple(trunk),
        tuple(conv(f"{m}/boxes", m, 1, 1, grids.PER_CELL * box_columns, 0.0) for m in maps),
        tuple(conv(f"{m}/classes", m, 1, 1, grids.PER_CELL * class_columns, _CLASS_BIAS) for m in maps),
        grids.grid([(values[m].shape[1], grids.PER_CELL) for m in maps], 0.3, 0.7),
        np.array([[_picture(str(style), random) for style in images] for images in spec.images], np.float32),
    )


def _picture(style: str, random: np.random.RandomState) -> Array:
    picture = random.uniform(-1, 1, (SIDE, SIDE, 3)) * (style == "noise")
    patches, width = _PATCHES[style]
    for _ in range(patches):
        top, left = random.randint(0, SIDE - width + 1, 2)
        picture[top : top + width, left : left + width] = random.uniform(-1, 1, 3)
    return picture


def _convolve(given: Array, weights: Array, stride: int, depthwise: bool) -> Array:
    """With SAME padding, on sides that the stride divides."""
    kernel = weights.shape[1]
    extra = max(kernel - stride, 0)
    padded = np.pad(given, [(0, 0), *[(extra // 2, extra - extra // 2)] * 2, (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (kernel, kernel), (1, 2))[:, ::stride, ::stride]
    return np.asarray(np.einsum("nyxchw,ohwc->nyxc" if depthwise else "nyxchw,ohwc->nyxo", windows, weights))


def build_exported(spec: SsdSpec, python: Sequence[str]) -> tuple[bytes, tuple[Arrays, ...]]:
    """The weights and pictures are those of kind "ssd" with the same keys. `python` must have TensorFlow."""
    network = design(spec)
    layers = (*network.trunk, *network.box_heads, *network.class_heads)
    plan = {
        "options": spec.written_options,
        "shape": network.pictures.shape[1:],
        "layers": [(c.name, c.source, c.stride, c.depthwise, c.relu6) for c in layers],
        "heads": [([c.name for c in h], len(h[0].bias) // PER_CELL) for h in (network.box_heads, network.class_heads)],
    }
    arrays = {f"{layer.name}/{part}": getattr(layer, part) for layer in layers for part in ("weights", "bias")}
    with tempfile.TemporaryDirectory(prefix="liteconform-") as folder:
        Path(folder, "plan.json").write_text(json.dumps(plan))
        np.savez(Path(folder, "arrays.npz"), anchors=network.anchors, **arrays)
        # -P keeps this folder, whose operator.py would hide the standard library's, off the path.
        command = [*python, "-P", str(Path(__file__).with_name("tensorflow_script.py")), folder]
        done = subprocess.run(command, capture_output=True, errors="replace", timeout=_SECONDS)
        if done.returncode:
            raise HarnessError(f"TensorFlow's converter failed:\n{done.stderr[-2000:]}")
        model = Path(folder, "model.tflite").read_bytes()
    return model, tuple({Graph(model).input_keys[0]: picture} for picture in network.pictures)
