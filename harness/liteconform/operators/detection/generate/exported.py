"""The small SSD as TensorFlow's own converter writes it."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from liteconform.errors import HarnessError
from liteconform.model.graph import Graph
from liteconform.model.tensors import Arrays
from liteconform.operators.detection.generate.anchors import PER_CELL
from liteconform.operators.detection.generate.network import design
from liteconform.operators.detection.generate.spec import SsdSpec

_SECONDS = 300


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
