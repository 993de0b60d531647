""".npz files, keyed by a model's tensor names, and .npy files. Nothing in them is ever unpickled."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from liteconform.errors import InputError, naming
from liteconform.judging.describe import check_inputs
from liteconform.model.graph import Graph
from liteconform.model.tensors import Arrays
from liteconform.numerics.arrays import Array
from liteconform.support import limits
from liteconform.support.files import read_download, write_atomically


def read_inputs(path: Path, graph: Graph) -> Arrays:
    """Some or all of a model's inputs. An .npy file is for the one input that it fits."""
    given = _read(path)
    with naming(path):
        if not isinstance(given, dict):
            form = given.shape, given.dtype.name
            fitting = [
                k for k, t in zip(graph.input_keys, graph.inputs, strict=True) if (t.shape or (), t.dtype) == form
            ]
            if len(fitting) > 1 or not graph.inputs:
                raise InputError(f"it fits {len(fitting)} of the model's inputs; use an .npz, which has names")
            given = {(fitting or graph.input_keys)[0]: given}
        check_inputs(graph, given, all_of_them=False)
    return given


def read_outputs(path: Path, graph: Graph) -> tuple[Array, ...]:
    """Shapes and types are left as they are, since those are to be judged."""
    arrays = _read(path)
    with naming(path):
        return in_graph_order(graph, arrays if isinstance(arrays, dict) else [arrays])


def write_arrays(path: Path, arrays: Arrays) -> None:
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, **arrays)
    write_atomically(path, content.getvalue())


def in_graph_order(graph: Graph, arrays: Mapping[str, Array] | Sequence[Array]) -> tuple[Array, ...]:
    if not isinstance(arrays, Mapping):
        return tuple(map(np.asarray, arrays))
    names = list(graph.output_keys)
    if set(arrays) != set(names):
        raise InputError(f"it holds the arrays {sorted(arrays)}, but the model's outputs are {names}")
    return tuple(np.asarray(arrays[name]) for name in names)


def _read(path: Path) -> Arrays | Array:
    content = read_download(path)
    if not content.startswith((b"PK", np.lib.format.MAGIC_PREFIX)):
        raise InputError(f"{path}: not an .npz or .npy file; write it with numpy.savez")
    try:
        loaded = np.load(io.BytesIO(content), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        unpacked = sum(member.file_size for member in loaded.zip.infolist())
        limits.require_at_most(unpacked, limits.FILE_BYTES, path, "bytes when it is unpacked")
        return {name: np.asarray(loaded[name]) for name in loaded}
    except InputError:
        raise
    except Exception as error:  # damage surfaces from zipfile, zlib and NumPy alike
        raise InputError(f"{path}: damaged, cut short or not plain arrays: {error}") from error
