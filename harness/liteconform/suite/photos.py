"""Turns a photo into a model's input."""

import io
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from liteconform.errors import InputError
from liteconform.model.graph import Graph
from liteconform.model.metadata import Normalisation
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array
from liteconform.support import limits
from liteconform.support.files import read_download

Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit, which turns down the photos of some phones, gives way to ours
DEFAULT = Normalisation((127.5,), (127.5,))


def list_photos(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the files in it that Pillow knows by their ending."""
    endings = {ending for ending, kind in Image.registered_extensions().items() if kind in Image.OPEN}
    photos = []
    for path in paths:
        inside = sorted(path.iterdir()) if path.is_dir() else []
        found = [each for each in inside if each.suffix.lower() in endings and not each.name.startswith(".")]
        if path.is_dir() and not found:
            raise InputError(f"{path}: there are no pictures in this folder")
        photos += found or [path]
    return photos


def open_photo(path: Path) -> Image.Image:
    """Upright and in RGB."""
    content = read_download(path)
    try:
        photo = Image.open(io.BytesIO(content))  # which reads only the header
        limits.require_at_most(photo.width * photo.height, limits.PHOTO_PIXELS, path, "pixels")
        upright = ImageOps.exif_transpose(photo)
        if upright.mode.startswith("I;16"):  # convert() would clip these at 255
            upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        return upright.convert("RGBA").convert("RGB")
    except InputError:
        raise
    except UnidentifiedImageError as error:
        raise InputError(f"{path}: not a picture in any format that Pillow knows") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"{path}: can't be read as a picture: {error}") from error


def picture_input(graph: Graph) -> Tensor:
    """The largest input that is shaped like a picture."""
    pictures: list[Tensor] = [t for t in graph.inputs if t.shape and len(t.shape) == 4 and t.shape[3] in (1, 3)]
    if not pictures:
        takes = ", ".join(f"{tensor.label} {list(tensor.shape or ())}" for tensor in graph.inputs)
        raise InputError(f"a photo needs an input of [batch, height, width, 1 or 3], and it takes {takes}; use --input")
    return max(pictures, key=lambda tensor: math.prod(tensor.shape or ()))


def as_input(photo: Image.Image, tensor: Tensor, normalisation: Normalisation | None) -> Array:
    """With no normalisation, a uint8 input gets the pixels as they are, and any other the default."""
    shape = list(tensor.shape or ())
    resized = photo.convert("RGB" if shape[3] == 3 else "L").resize((shape[2], shape[1]), Image.Resampling.BILINEAR)
    pixels = np.broadcast_to(np.asarray(resized).reshape(shape[1:]), shape)
    if normalisation is None and tensor.dtype == "uint8":
        return pixels.copy()
    mean, std = map(np.array, normalisation or DEFAULT)
    if not ({len(mean), len(std)} <= {1, shape[3]} and np.isfinite([*mean, *std]).all() and std.all()):
        raise InputError(f"the mean and the std need 1 or {shape[3]} numbers each, and no std may be 0")
    real = (pixels - mean) / std
    if tensor.dtype.startswith("float"):
        return np.asarray(real, tensor.dtype)
    if tensor.quantisation is None:
        raise InputError(f"the input {tensor.label} is {tensor.dtype} with no quantisation; use --input")
    return tensor.quantisation.quantise(real, tensor.dtype)
