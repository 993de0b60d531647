"""How a photo becomes a model's input, and where each step of that is known from."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from PIL import Image

from liteconform.errors import InputError
from liteconform.inputs.photos import Picture
from liteconform.model import metadata
from liteconform.model.graph import Graph
from liteconform.model.metadata import Normalisation
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array

Source: TypeAlias = Literal["option", "metadata", "model", "outputs", "default"]
"""Where a fact is from: the user, the file's metadata, its tensors and operators, their values, or our assumption."""
Fit: TypeAlias = Literal["stretch", "letterbox", "crop"]

PADDING = 114
"""The grey of a letterbox's bars, as in Ultralytics and YOLOX."""
_DEFAULT, _ZERO_TO_ONE = Normalisation((127.5,), (127.5,)), Normalisation((0.0,), (255.0,))
_MOST_CLIPPED = 0.25
"""The share of an input that may lie outside its quantised range. Calibration leaves out far less."""
_NARROWEST, _WIDEST, _FEWEST_STEPS = 0.05, 300, 16
"""The least and the most that black and white may lie apart, and the least in a quantised input."""
_FITTED = {
    "stretch": "stretched to the model's size",
    "letterbox": "letterboxed to the model's size",
    "crop": "cropped to the model's size",
}
_BECAUSE = {"option": "as you asked", "metadata": "as its metadata says", "default": "by default"}


class Preparation(NamedTuple):
    """What the user said of how their app prepares photos. None leaves a step to the model's metadata."""

    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    letterbox: bool | None = None
    bgr: bool = False


class Window(NamedTuple):
    """Where a photo lies in the model's input. One that is cropped reaches past its edges."""

    top: float
    left: float
    height: float
    width: float


@dataclass(frozen=True)
class Recipe:
    picture: Picture
    fit: Fit
    antialias: bool
    """Whether it resizes as Pillow does. If not, it does as OpenCV's INTER_LINEAR."""
    bgr: bool
    normalisation: Normalisation | None
    """None for raw pixels."""
    sources: dict[str, Source]
    """For "resize", "antialias", "colours", "mean" and "std"."""

    @property
    def in_words(self) -> str:
        why = ", as its metadata says" if self.sources["resize"] == "metadata" != self.sources["std"] else ""
        return f"Photos were {_FITTED[self.fit]}{why}, {'put in BGR order, ' * self.bgr}and {self._scaled}."

    @property
    def _scaled(self) -> str:
        if self.normalisation is None:
            return "given to it as raw pixels"
        sources = self.sources["mean"], self.sources["std"]
        if sources == ("default", "default"):
            return "scaled from -1 to 1, which is the default; --mean and --std change that"
        if "model" in sources:
            low, high = _ends(self.picture.tensor)
            return f"scaled from {low:.3g} to {high:.3g}, the input's own range"
        mean, std = map(_listed, self.normalisation)
        first = f" ({_BECAUSE[sources[0]]})" if sources[0] != sources[1] else ""
        return f"normalised with mean {mean}{first} and std {std}, {_BECAUSE[sources[1]]}"

    def window(self, size: tuple[int, int]) -> Window:
        """Return where a photo of this width and height lies, in shares of the input's sides."""
        (top, left, height, width), (rows, columns, _) = self._place(size), self.picture.shape
        return Window(top / rows, left / columns, height / rows, width / columns)

    def pixels(self, photo: Image.Image) -> bytes:
        """Return an RGB photo at the model's size, in its order of colours."""
        (top, left, height, width), (rows, columns, channels) = self._place(photo.size), self.picture.shape
        photo = photo.convert("RGB" if channels == 3 else "L")
        if self.antialias:
            resized = photo.resize((width, height), Image.Resampling.BILINEAR)
        else:
            resized = Image.fromarray(_interpolated(np.asarray(photo), height, width))
        canvas = Image.new(photo.mode, (columns, rows), (PADDING,) * channels)
        canvas.paste(resized, (left, top))
        return np.asarray(canvas)[..., ::-1].tobytes() if self.bgr else canvas.tobytes()

    def as_input(self, pixels: bytes) -> Array:
        """Normalise and quantise what `pixels` gave, and put it in every slot of the batch."""
        tensor, values = self.picture.tensor, np.frombuffer(pixels, np.uint8).reshape(self.picture.shape)
        if self.normalisation:
            values = (values - np.array(self.normalisation.mean)) / np.array(self.normalisation.std)
        values = values.transpose(2, 0, 1) if self.picture.channels_first else values
        values = np.broadcast_to(values, tensor.shape or ())
        if tensor.dtype.startswith("float") or not self.normalisation:
            return np.array(values, tensor.dtype, order="C")
        if tensor.quantisation is None:
            raise InputError(f"the input {tensor.label} is {tensor.dtype} with no quantisation; use --input")
        return np.ascontiguousarray(tensor.quantisation.quantise(values, tensor.dtype))

    def require_sensible(self) -> None:
        """Raise InputError if the mean and the std are plainly not the ones that the model was made for."""
        if self.normalisation is None:
            return
        tensor, channels = self.picture.tensor, self.picture.shape[2]
        mean, std = map(np.array, self.normalisation)
        if not ({len(mean), len(std)} <= {1, channels} and np.isfinite([*mean, *std]).all() and std.all()):
            raise InputError(f"the mean and the std need 1 or {channels} numbers each, and no std may be 0")
        values, spans = (np.arange(256)[:, None] - mean) / std, 255 / np.abs(std)
        said = (
            f"with mean {_listed(mean)} and std {_listed(std)}, pixels would run from {values.min():.4g} to "
            f"{values.max():.4g}"
        )
        is_share = self.sources["mean"] == "option" and ((mean > 0) & (mean < 1)).all()
        if is_share or spans.max() > _WIDEST:
            meant = [
                f"--{name} {_listed(numbers * 255 if np.abs(numbers).max() < 1 else numbers)}"
                for name, numbers in (("mean", mean), ("std", std * 255 if is_share and (std == 1).all() else std))
            ]
            hint = " ".join(meant) if mean.any() or std.max() > 0.01 else f"--mean 0 --std {_listed(1 / std)}"
            raise InputError(
                f"{said}. Each pixel, from 0 to 255, becomes (pixel - mean) / std, so numbers that are meant for "
                f"pixels from 0 to 1, as torchvision's are, don't fit. You probably want {hint}"
            )
        if reason := clipping(tensor, values):
            raw = ", or neither for raw pixels" if tensor.dtype == "uint8" else ""
            raise InputError(f"{said}, but {reason}. Give the --mean and --std that your app uses{raw}")
        if spans.min() < (_FEWEST_STEPS * tensor.steps.scale if tensor.steps else _NARROWEST):
            raise InputError(
                f"{said}, so every photo would be nearly blank to the model. "
                "Give the --mean and --std that your app uses, for pixels from 0 to 255"
            )

    def _place(self, size: tuple[int, int]) -> tuple[int, int, int, int]:
        """Return a photo's top, left, height and width in pixels, rounded as Ultralytics and torchvision round them."""
        (rows, columns, _), (width, height) = self.picture.shape, size
        if self.fit == "letterbox":
            gain = min(rows / height, columns / width)
            height, width = max(round(height * gain), 1), max(round(width * gain), 1)
            return (rows - height) // 2, (columns - width) // 2, height, width
        if self.fit == "crop":
            height, width = max(rows, columns * height // width), max(columns, rows * width // height)
            return -round((height - rows) / 2), -round((width - columns) / 2), height, width
        return 0, 0, rows, columns


def recipe_for(graph: Graph, picture: Picture, given: Preparation) -> Recipe:
    """Take each step from the user, or else from the model's metadata, or else from the defaults."""
    try:
        export = metadata.ultralytics(graph)
    except InputError as error:
        if not (given.mean and given.std):
            raise InputError(f"{error}; give --mean and --std") from error
        export = None
    usual: Source = "metadata" if export else "default"
    fit: Fit = "stretch"
    if given.letterbox is not None:
        fit = "letterbox" if given.letterbox else "stretch"
    elif export and not export.is_rtdetr:  # whose predictor stretches
        fit = "crop" if export.task == "classify" else "letterbox"
    normalisation, source = _normalisation(graph, picture.tensor, given, bool(export))
    sources: dict[str, Source] = {
        "resize": usual if given.letterbox is None else "option",
        "antialias": usual,
        "colours": "model" if picture.shape[2] == 1 else "option" if given.bgr else usual,
        "mean": "option" if given.mean else source,
        "std": "option" if given.std else source,
    }
    antialias = not export or export.task == "classify"
    return Recipe(picture, fit, antialias, given.bgr and picture.shape[2] == 3, normalisation, sources)


def clipping(tensor: Tensor, values: Array) -> str:
    """Say how much of these real numbers a quantised input would clip, if that is plainly too much. Else return ""."""
    if not tensor.steps or tensor.steps.per_channel or not values.size:
        return ""
    (low, high), step = _ends(tensor), tensor.steps.scale
    slack = max(step, (high - low) / 50)
    share = np.mean((values < low - slack) | (values > high + slack))
    if share <= _MOST_CLIPPED:
        return ""
    return f"the input {tensor.label!r} holds only {low:.3g} to {high:.3g}, so {share:.0%} of them would be clipped"


def _normalisation(
    graph: Graph, tensor: Tensor, given: Preparation, is_ultralytics: bool
) -> tuple[Normalisation | None, Source]:
    """Return it, with the source of whatever part of it the user didn't give."""
    if given.mean and given.std:
        return Normalisation(given.mean, given.std), "option"
    if tensor.dtype == "uint8" and not (given.mean or given.std):  # whose quantisation undoes any normalisation
        return None, "metadata" if is_ultralytics else "default"
    declared = _ZERO_TO_ONE if is_ultralytics else metadata.normalisation(graph, graph.inputs.index(tensor))
    if not (declared or given.mean or given.std) and tensor.steps and tensor.dtype == "int8":
        low, high = _ends(tensor)
        if not np.allclose([low, high], [-1, 1], atol=0.1):  # the default would fill little of it, or be clipped
            std = 255 / (high - low)
            return Normalisation((-low * std,), (std,)), "model"
    mean, std_each = declared or _DEFAULT
    return Normalisation(given.mean or mean, given.std or std_each), "metadata" if declared else "default"


def _ends(tensor: Tensor) -> tuple[float, float]:
    """Return the least and the greatest real number that a quantised tensor holds."""
    limits = np.iinfo(tensor.dtype)
    low, high = tensor.real(np.array([limits.min, limits.max], tensor.dtype)).tolist()
    return low, high


def _listed(numbers: tuple[float, ...] | Array) -> str:
    return ",".join(f"{number:g}" for number in numbers)


def _interpolated(pixels: Array, height: int, width: int) -> Array:
    """Resize by mixing only the four nearest pixels. Pillow's bilinear filter widens as a photo shrinks."""
    for axis, size in enumerate((height, width)):
        last = pixels.shape[axis] - 1
        places = np.clip((np.arange(size) + 0.5) * (last + 1) / size - 0.5, 0, last)
        before = places.astype(int)
        weights = (places - before).reshape(-1, *[1] * (pixels.ndim - axis - 1))
        pixels = pixels.take(before, axis) * (1 - weights) + pixels.take(np.minimum(before + 1, last), axis) * weights
    return np.asarray(pixels + 0.5, np.uint8)
