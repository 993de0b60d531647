"""Makes a case of a user's own model."""

from collections.abc import Sequence
from pathlib import Path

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


def own_case(
    path: Path,
    photos: Sequence[Path] = (),
    arrays: Sequence[Path] = (),
    case_id: str = "",
    normalisation: Normalisation | None = None,
) -> Case:
    """Its inputs are the photos and then the array files. Its `why` says how they were made."""
    model, notes, inputs = read_download(path, limits.MODEL_BYTES), list[str](), list[Arrays]()
    with naming(path):
        graph = Graph(model)
    keys = dict(zip(graph.inputs, graph.input_keys, strict=True))
    for photo in map(open_photo, photos):
        with naming(path):
            tensor = picture_input(graph)
            if not inputs:
                normalisation, note = _normalisation(graph, tensor, normalisation)
                notes.append(f"Photos were stretched to the model's size, and {note}.")
            inputs.append({keys[tensor]: as_input(photo, tensor, normalisation)})
    inputs += [read_inputs(file, graph) for file in arrays]
    with naming(path):
        if not inputs:
            random = np.random.RandomState(0)
            inputs, notes = [{keys[tensor]: _noise(tensor, random) for tensor in graph.inputs}], [SEEDED]
        if missing := [tensor for tensor in graph.inputs if any(keys[tensor] not in given for given in inputs)]:
            notes.append(
                f"Inputs that weren't given were filled with zeros: {', '.join(map(keys.__getitem__, missing))}."
            )
        filled = tuple({keys[tensor]: _zeros(tensor) for tensor in missing} | given for given in inputs)
        case = Case(case_id or path.name, model, filled, why=" ".join(notes))
        validate(case)
    return case


def _normalisation(graph: Graph, tensor: Tensor, given: Normalisation | None) -> tuple[Normalisation | None, str]:
    source = "as you asked"
    if given is None and tensor.dtype == "uint8":  # whose quantisation undoes any normalisation
        return None, "given to it as raw pixels"
    if given is None:
        given, source = metadata.normalisation(graph, graph.inputs.index(tensor)), "as its metadata says"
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
