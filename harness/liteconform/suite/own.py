"""Makes a case of a user's own model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from liteconform.case import Case
from liteconform.errors import InputError, naming
from liteconform.files import read_bytes
from liteconform.judging.describe import validate
from liteconform.model.graph import Graph
from liteconform.model.tensors import Array, Tensor
from liteconform.suite.arrays import read_inputs
from liteconform.suite.photos import NORMALISATION, read_photo

SEEDED = "No input was given, so seeded noise was used. That is weak evidence: a detector sees little in noise."


def own_case(path: Path, photos: Sequence[Path] = (), arrays: Sequence[Path] = (), case_id: str = "") -> Case:
    """Its inputs are the photos and then the .npz files. Its `why` says how they were made."""
    model = read_bytes(path)
    with naming(path):
        graph = Graph(model)
    inputs = (*(read_photo(photo, graph) for photo in photos), *(read_inputs(file, graph) for file in arrays))
    with naming(path):
        why = NORMALISATION if photos else "" if inputs else SEEDED
        random = np.random.RandomState(0)
        inputs = inputs or ({tensor.name: _noise(tensor, random) for tensor in graph.inputs},)
        case = Case(case_id or path.name, model, inputs, why=why)
        validate(case)
    return case


def _noise(tensor: Tensor, random: np.random.RandomState) -> Array:
    shape = tensor.shape or ()
    if tensor.dtype in ("uint8", "int8", "int16"):
        return np.asarray(
            random.randint(np.iinfo(tensor.dtype).min, np.iinfo(tensor.dtype).max + 1, shape), tensor.dtype
        )
    if tensor.dtype in ("float16", "float32", "float64"):
        return np.asarray(random.uniform(0, 1, shape), tensor.dtype)
    raise InputError(f"no value can be made up for the {tensor.dtype} input {tensor.name!r}; give one in an .npz file")
