"""Finds photos, and reads them."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from liteconform.errors import InputError
from liteconform.support import activity, limits
from liteconform.support.files import read_download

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
