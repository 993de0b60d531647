"""Turns a photo into a model's input."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from liteconform.errors import InputError
from liteconform.model.graph import Graph
from liteconform.model.tensors import Array, Arrays, Tensor

NORMALISATION = "Photos were stretched to the model's size: raw pixels for a uint8 input, and from -1 to 1 otherwise."


def read_photo(path: Path, graph: Graph) -> Arrays:
    shape = list(graph.inputs[0].shape or ()) if len(graph.inputs) == 1 else []
    if len(shape) != 4 or shape[3] not in (1, 3):
        takes = ", ".join(f"{tensor.name} {list(tensor.shape or ())}" for tensor in graph.inputs)
        raise InputError(
            f"{path}: a photo needs a model with one input, of [batch, height, width, 1 or 3], "
            f"and this one takes {takes}; use --input"
        )
    try:
        with Image.open(path) as opened:
            upright = ImageOps.exif_transpose(opened)
            if upright.mode.startswith("I;16"):  # convert() would clip these at 255
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            picture = upright.convert("RGB" if shape[3] == 3 else "L").resize(
                (shape[2], shape[1]), Image.Resampling.BILINEAR
            )
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: can't be read as a picture: {getattr(error, 'strerror', None) or error}") from error
    pixels = np.broadcast_to(np.asarray(picture).reshape(shape[1:]), shape)
    return {graph.inputs[0].name: _normalise(pixels, graph.inputs[0])}


def _normalise(pixels: Array, tensor: Tensor) -> Array:
    if tensor.dtype == "uint8":
        return pixels.copy()
    real = pixels / 127.5 - 1
    if tensor.dtype.startswith("float"):
        return np.asarray(real, tensor.dtype)
    if tensor.quantisation is None:
        raise InputError(
            f"the input {tensor.name} is {tensor.dtype} with no quantisation, so a photo has no meaning; use --input"
        )
    return tensor.quantisation.quantise(real, tensor.dtype)
