"""Finds photos, reads them, and finds the input of a model that takes them."""

import io
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from liteconform.errors import InputError
from liteconform.inputs.folders import files_in
from liteconform.inputs.sizes import open_axes
from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor
from liteconform.support import limits
from liteconform.support.files import read_download

pi_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit, which turns down the photos of some phones, gives way to ours
_NO_PHOTOS = ("BUFR", "EPS", "FITS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF")
"""Formats whose endings Pillow knows, such as .h5, but which hold data, drawings or film."""
_INSTEAD = "Save it in 8 bits as your app would scale it, or give the model's input with --input"


def list_photos(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the pictures directly in it. What that leaves out is told."""
    kinds = Image.registered_extensions()
    endings = {ending for ending, kind in kinds.items() if kind in Image.OPEN and kind not in _NO_PHOTOS} | {".mpo"}
    listed = (files_in(path, endings, "photo", "pictures", "--image") if path.is_dir() else [path] for path in paths)
    return [photo for photos in listed for photo in photos]


def open_photo(path: Path) -> Image.Image:
    """Upright and in RGB."""
    content = read_download(path)
    try:
        photo = Image.open(io.BytesIO(content))  # which reads only the header
        limits.require_at_most(photo.width * photo.height, limits.PHOTO_PIXELS, path, "pixels")
        if photo.mode == "F" or (photo.mode == "I" and photo.format != "PPM"):
            kind = "floats" if photo.mode == "F" else "signed or 32-bit integers"
            raise InputError(f"{path}: its pixels are {kind}, and it doesn't say which is black or white. {_INSTEAD}")
        deep_colour = re.search(r";16[BLN]|'RGB', 65535", str(photo.tile))  # of which Pillow keeps the top 8 bits
        upright = ImageOps.exif_transpose(photo)
        if deep_grey := upright.mode.startswith("I"):  # which convert() would clip at 255
            upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        rgb = upright.convert("RGBA").convert("RGB")
    except InputError:
        raise
    except UnidentifiedImageError as error:
        raise InputError(f"{path}: it is damaged, or not a picture in any format that Pillow knows") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise InputError(f"{path}: can't be read as a picture: {error}") from error
    if deep_colour or deep_grey:
        _require_full_range(path, rgb)
    return rgb


def upright_size(path: Path) -> tuple[int, int]:
    """Return the width and the height of a photo that is known to open, from its header."""
    with Image.open(path) as photo:
        is_turned = photo.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (photo.height, photo.width) if is_turned else photo.size


def _require_full_range(path: Path, photo: Image.Image) -> None:
    """A sensor's 10, 12 or 14 bits, or a thermal camera's narrow band, are often stored in 16 as they are."""
    pixels = np.asarray(photo)
    low, high = int(pixels.min()), int(pixels.max())
    if high <= 64 or high - low < 16:
        raise InputError(
            f"{path}: its 16-bit values lie only between {low << 8:,} and {(high + 1 << 8) - 1:,} of 65,535, "
            f"as a sensor's raw ones do, so it would come out nearly blank. {_INSTEAD}"
        )


class Picture(NamedTuple):
    """The input that takes a photo."""

    tensor: Tensor
    channels_first: bool

    @property
    def axes(self) -> tuple[int, int, int]:
        """Those of the height, the width and the channels."""
        return (2, 3, 1) if self.channels_first else (1, 2, 3)

    @property
    def shape(self) -> tuple[int, ...]:
        """The height, the width and the channels."""
        return tuple((self.tensor.shape or ())[axis] for axis in self.axes)


def picture_input(graph: Graph) -> Picture | None:
    """The largest input that is shaped like a picture, with its channels last or else first."""
    found = []
    for tensor, left_open in open_axes(graph).items():
        shape = tensor.shape or ()
        channels = [axis for axis in (3, 1) if len(shape) == 4 and shape[axis] in (1, 3)]
        if channels:
            size = math.prod(1000 if axis in left_open - {0} else each for axis, each in enumerate(shape))
            found.append((size, tensor, min(channels, key=left_open.__contains__) == 1))
    if not found:
        return None
    _, tensor, channels_first = max(found, key=lambda each: each[0])
    return Picture(tensor, channels_first)
