"""Finds photos, reads them, and makes a model's input of them."""

import io
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from liteconform.errors import InputError
from liteconform.inputs.sizes import open_axes
from liteconform.model import metadata
from liteconform.model.graph import Graph
from liteconform.model.metadata import Normalisation
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array
from liteconform.support import activity, limits
from liteconform.support.files import read_download

DEFAULT = Normalisation((127.5,), (127.5,))


pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit, which turns down the photos of some phones, gives way to ours
_NO_PHOTOS = ("BUFR", "EPS", "FITS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF")
"""Formats whose endings Pillow knows, such as .h5, but which hold data, drawings or film."""
_MOST_NAMED = 3
_INSTEAD = "Save it in 8 bits as your app would scale it, or give the model's input with --input"


def list_photos(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the pictures directly in it. What that leaves out is told."""
    return [photo for path in paths for photo in (_in_folder(path) if path.is_dir() else [path])]


def _in_folder(folder: Path) -> list[Path]:
    kinds = Image.registered_extensions()
    endings = {ending for ending, kind in kinds.items() if kind in Image.OPEN and kind not in _NO_PHOTOS} | {".mpo"}
    try:
        inside = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error
    folders, files = [each for each in inside if each.is_dir()], [each for each in inside if not each.is_dir()]
    photos = [each for each in files if each.suffix.lower() in endings and not each.name.startswith(".")]
    skipped = f"{_counted(sorted({*files} - {*photos}), 'other file(s)')} skipped"
    if folders:
        skipped += f", and {_counted(folders, 'subfolder(s)')}, which would each need an --image"
    if not photos:
        raise InputError(f"{folder}: there are no pictures in this folder; {skipped}")
    activity.tell(f"{folder}: {len(photos)} photo(s) used, {skipped}.")
    return photos


def _counted(paths: Sequence[Path], what: str) -> str:
    names = ", ".join([path.name for path in paths[:_MOST_NAMED]] + ["..."] * (len(paths) > _MOST_NAMED))
    return f"{len(paths)} {what}" + (f" ({names})" if paths else "")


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
        raise InputError(f"{path}: not a picture in any format that Pillow knows") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise InputError(f"{path}: can't be read as a picture: {error}") from error
    if deep_colour or deep_grey:
        _require_full_range(path, rgb)
    return rgb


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
    tensor: Tensor
    normalisation: Normalisation | None
    """None for raw pixels."""
    channels_first: bool
    how: str
    """The normalisation and where it is from, to follow "the photos were"."""

    @property
    def axes(self) -> tuple[int, int, int]:
        """Those of the height, the width and the channels."""
        return (2, 3, 1) if self.channels_first else (1, 2, 3)

    @property
    def shape(self) -> tuple[int, ...]:
        """The height, the width and the channels."""
        return tuple((self.tensor.shape or ())[axis] for axis in self.axes)

    def pixels(self, photo: Image.Image) -> bytes:
        height, width, channels = self.shape
        return (
            photo.convert("RGB" if channels == 3 else "L").resize((width, height), Image.Resampling.BILINEAR).tobytes()
        )

    def as_input(self, pixels: bytes) -> Array:
        tensor, values = self.tensor, np.frombuffer(pixels, np.uint8).reshape(self.shape)
        if self.normalisation:
            mean, std = map(np.array, self.normalisation)
            if not ({len(mean), len(std)} <= {1, self.shape[2]} and np.isfinite([*mean, *std]).all() and std.all()):
                raise InputError(f"the mean and the std need 1 or {self.shape[2]} numbers each, and no std may be 0")
            values = (values - mean) / std
        values = np.broadcast_to(values.transpose(2, 0, 1) if self.channels_first else values, tensor.shape or ())
        if tensor.dtype.startswith("float") or not self.normalisation:
            return np.array(values, tensor.dtype, order="C")
        if tensor.quantisation is None:
            raise InputError(f"the input {tensor.label} is {tensor.dtype} with no quantisation; use --input")
        return np.ascontiguousarray(tensor.quantisation.quantise(values, tensor.dtype))


def picture_input(graph: Graph, given: Normalisation | None = None) -> Picture | None:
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
    normalisation, how = _normalisation(graph, tensor, given)
    return Picture(tensor, normalisation, channels_first, how)


def _normalisation(graph: Graph, tensor: Tensor, given: Normalisation | None) -> tuple[Normalisation | None, str]:
    source = "as you asked"
    if given is None and tensor.dtype == "uint8":  # whose quantisation undoes any normalisation
        return None, "given to it as raw pixels"
    if given is None:
        given, source = metadata.normalisation(graph, graph.inputs.index(tensor)), "as its metadata says"
    if given is None and tensor.steps and tensor.dtype == "int8":
        low, high = tensor.real(np.array([-128, 127], np.int8)).tolist()
        if not np.allclose([low, high], [-1, 1], atol=0.1):  # the default would fill little of it, or be clipped
            std = 255 / (high - low)
            return Normalisation((-low * std,), (std,)), f"scaled from {low:.3g} to {high:.3g}, the input's own range"
    if given is None:
        return DEFAULT, "scaled from -1 to 1, which is the default; --mean and --std change that"
    mean, std = (",".join(f"{value:g}" for value in values) for values in given)
    return given, f"normalised with mean {mean} and std {std}, {source}"
