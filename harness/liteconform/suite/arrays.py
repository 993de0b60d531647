""".npz files, keyed by a model's tensor names. Nothing in them is ever unpickled."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from liteconform.errors import InputError, naming
from liteconform.files import read_bytes, write_atomically
from liteconform.judging.describe import check_inputs
from liteconform.model.graph import Graph
from liteconform.model.tensors import Array, Arrays


def read_inputs(path: Path, graph: Graph) -> Arrays:
    arrays = _read(path)
    with naming(path):
        check_inputs(graph.inputs, arrays)
    return arrays


def read_outputs(path: Path, graph: Graph) -> tuple[Array, ...]:
    """Shapes and types are left as they are, since those are to be judged."""
    arrays = _read(path)
    with naming(path):
        return in_graph_order(graph, arrays)


def write_arrays(path: Path, arrays: Arrays) -> None:
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, **arrays)
    write_atomically(path, content.getvalue())


def in_graph_order(graph: Graph, arrays: Mapping[str, Array] | Sequence[Array]) -> tuple[Array, ...]:
    if not isinstance(arrays, Mapping):
        return tuple(map(np.asarray, arrays))
    names = [tensor.name for tensor in graph.outputs]
    if set(arrays) != set(names):
        raise InputError(f"it holds the arrays {sorted(arrays)}, but the model's outputs are {names}")
    return tuple(np.asarray(arrays[name]) for name in names)


def _read(path: Path) -> Arrays:
    content = io.BytesIO(read_bytes(path))
    if not zipfile.is_zipfile(content):
        raise InputError(f"{path}: not an .npz file, or one that was cut short; write it with numpy.savez")
    try:
        with np.lib.npyio.NpzFile(content, allow_pickle=False) as archive:
            return {name: np.asarray(archive[name]) for name in archive}
    except Exception as error:  # damage surfaces from zipfile, zlib and NumPy alike
        raise InputError(f"{path}: can't be read: {error}") from error
