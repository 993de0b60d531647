"""Makes a case of a user's own model."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from liteconform.errors import InputError, naming
from liteconform.judging.describe import validate
from liteconform.model import metadata
from liteconform.model.case import Case
from liteconform.model.graph import Graph
from liteconform.model.metadata import Normalisation
from liteconform.model.tensors import Arrays, Tensor
from liteconform.numerics.arrays import Array
from liteconform.suite.arrays import read_inputs
from liteconform.suite.photos import DEFAULT, as_input, open_photo, picture_input
from liteconform.support import limits
from liteconform.support.files import read_download

SEEDED = "No input was given, so seeded noise was used. That is weak evidence: a detector sees little in noise."
_MOST_HELD = 8


class _OnDemand(Sequence[Arrays]):
    """Inputs that are read again each time, so that memory doesn't grow with their number."""

    def __init__(self, sources: Sequence[Callable[[], Arrays]], zeros: Arrays) -> None:
        self._sources, self._zeros = sources, zeros

    def __len__(self) -> int:
        return len(self._sources)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _OnDemand(self._sources[index], self._zeros)
        return self._zeros | self._sources[index]()


def own_case(
    path: Path,
    photos: Sequence[Path] = (),
    arrays: Sequence[Path] = (),
    case_id: str = "",
    normalisation: Normalisation | None = None,
) -> Case:
    """Its inputs are the photos and then the array files. Its `why` says how they were made."""
    model, notes, sources = read_download(path, limits.MODEL_BYTES), list[str](), list[Callable[[], Arrays]]()
    with naming(path):
        graph = Graph(model)
        keys = dict(zip(graph.inputs, graph.input_keys, strict=True))
        if photos:
            tensor = picture_input(graph)
            normalisation, note = _normalisation(graph, tensor, normalisation)
            notes.append(f"Photos were stretched to the model's size, and {note}.")

    def from_photo(file: Path) -> Arrays:
        photo = open_photo(file)
        with naming(path):
            return {keys[tensor]: as_input(photo, tensor, normalisation)}

    sources += (partial(from_photo, file) for file in photos)
    sources += (partial(read_inputs, file, graph) for file in arrays)
    given = [set(source()) for source in sources]  # so that a bad file is named before anything runs
    with naming(path):
        if not sources:
            random = np.random.RandomState(0)
            noise = {keys[tensor]: _noise(tensor, random) for tensor in graph.inputs}
            sources, notes = [lambda: noise], [SEEDED]
        if zeros := {key: _zeros(t) for t, key in keys.items() if any(key not in each for each in given)}:
            notes.append(f"Inputs that weren't given were filled with zeros: {', '.join(zeros)}.")
        inputs = _OnDemand(sources, zeros)
        case = Case(
            case_id or path.name, model, inputs if len(inputs) > _MOST_HELD else tuple(inputs), why=" ".join(notes)
        )
        validate(case)
    return case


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


def _zeros(tensor: Tensor) -> Array:
    """Real zeros, so a quantised tensor's zero point."""
    if tensor.dtype not in np.sctypeDict:
        raise InputError(f"the input {tensor.label!r} is {tensor.dtype}, which can't be given as an array")
    zero = tensor.steps.zero_point if tensor.steps else 0
    return np.full(tensor.shape or (), zero, tensor.dtype)


def _noise(tensor: Tensor, random: np.random.RandomState) -> Array:
    """Wider integers are likely to be sizes or indices, where noise means nothing."""
    shape = tensor.shape or ()
    if tensor.dtype in ("uint8", "int8", "int16"):
        limits = np.iinfo(tensor.dtype)
        return np.asarray(random.randint(limits.min, limits.max + 1, shape), tensor.dtype)
    return np.asarray(random.uniform(0, 1, shape), tensor.dtype) if "float" in tensor.dtype[:5] else _zeros(tensor)
