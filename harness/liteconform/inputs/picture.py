"""The input of a model that takes a photo, and how a photo becomes it."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from liteconform.errors import InputError
from liteconform.inputs.sizes import open_axes
from liteconform.model import metadata
from liteconform.model.graph import Graph
from liteconform.model.metadata import Normalisation
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array

DEFAULT = Normalisation((127.5,), (127.5,))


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
