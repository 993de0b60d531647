"""Reads array files: a model's inputs, and its outputs as a phone dumps them. Nothing is ever unpickled."""

import io
import math
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from liteconform.errors import InputError, naming
from liteconform.inputs.folders import files_in
from liteconform.inputs.held import Held
from liteconform.inputs.names import known_names, match
from liteconform.inputs.recipe import clipping
from liteconform.model.graph import Graph
from liteconform.model.tensors import Arrays, Tensor
from liteconform.numerics.arrays import Array
from liteconform.operators.describe import check_inputs
from liteconform.support import limits
from liteconform.support.files import read_bytes, read_download, write_atomically

RAW = (".bin", ".raw", ".dat")
MAGICS = (b"PK\3\4", b"PK\5\6", np.lib.format.MAGIC_PREFIX)
"""How an .npz, an empty one and an .npy begin."""


def list_arrays(given: Sequence[Path | Held]) -> list[Path | Held]:
    """A folder stands for the array files directly in it. What that leaves out is told."""
    found: list[Path | Held] = []
    for each in given:
        if isinstance(each, Path) and each.is_dir():
            found += files_in(each, (".npz", ".npy", *RAW), "array file", ".npz, .npy or .bin files", "--input")
        else:
            found.append(each)
    return found


def read_inputs(path: Path | Held, graph: Graph) -> Arrays:
    """Some or all of a model's inputs. An array with no name, or raw bytes, is for the one input that it fits.

    Floats for a quantised input are real numbers, and are quantised.
    """
    given = _raw_input(path, graph) if isinstance(path, Path) and path.suffix.lower() in RAW else read_arrays(path)
    tensors = dict(zip(graph.input_keys, graph.inputs, strict=True))
    with naming(path):
        if isinstance(given, dict) and not set(given) <= set(tensors):
            given = _by_key(graph, given)
        if not isinstance(given, dict):
            shaped = [key for key, tensor in tensors.items() if (tensor.shape or ()) == given.shape]
            fitting = [key for key in shaped if tensors[key].dtype == given.dtype.name]
            fitting = fitting or [key for key in shaped if tensors[key].steps and given.dtype.kind == "f"]
            if len(fitting) > 1 or not tensors:
                raise InputError(f"it fits {len(fitting)} of the model's inputs; use an .npz or a dict, with names")
            given = {(fitting or graph.input_keys)[0]: given}
        given = {key: _stored(tensors[key], array) if key in tensors else array for key, array in given.items()}
        check_inputs(graph, given, all_of_them=False)
    return given


def _stored(tensor: Tensor, array: Array) -> Array:
    """Quantise real numbers for a quantised input, and return any other array as it is."""
    if not (tensor.steps and array.dtype.kind == "f" and array.shape == (tensor.shape or ())):
        return array
    if not np.isfinite(array).all():
        raise InputError(f"it holds NaN or infinity, which the quantised input {tensor.label!r} can't take")
    if reason := clipping(tensor, array):
        raise InputError(
            f"its floats run from {array.min():.4g} to {array.max():.4g}, but {reason}. "
            f"Normalise them as your app does or, if they are quantised already, save them as {tensor.dtype}"
        )
    return tensor.steps.quantise(array, tensor.dtype)


def _by_key(graph: Graph, given: Arrays) -> Arrays:
    """From their names in a signature, or from NumPy's for positions."""
    names = enumerate(known_names(graph, "input"))
    keys = {name: key for place, (key, *others) in names for name in (f"arr_{place}", *others)}
    return {name if name in graph.input_keys else keys.get(name, name): value for name, value in given.items()}


def _raw_input(path: Path, graph: Graph) -> Array:
    content = read_bytes(path)
    forms = [(t.dtype, t.shape or ()) for t in graph.inputs if t.dtype in np.sctypeDict]
    sizes = [np.dtype(dtype).itemsize * math.prod(shape) for dtype, shape in forms]
    if sizes.count(len(content)) != 1:
        raise InputError(f"{path}: its {len(content)} raw bytes must fit just one input, and those take {sizes}")
    dtype, shape = forms[sizes.index(len(content))]
    return np.frombuffer(content, dtype).reshape(shape)


def read_outputs(path: Path, graph: Graph) -> tuple[Array, ...]:
    """Shapes and types are left as they are, since those are to be judged."""
    arrays = read_arrays(path)
    with naming(path):
        return in_graph_order(graph, arrays if isinstance(arrays, dict) else [arrays])


def write_arrays(path: Path, arrays: Arrays) -> None:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:  # savez would take `file` for its argument
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
    write_atomically(path, content.getvalue())


def in_graph_order(graph: Graph, arrays: Mapping[str, Array] | Sequence[Array]) -> tuple[Array, ...]:
    if not isinstance(arrays, Mapping):
        return tuple(map(np.asarray, arrays))
    names, values = [*arrays], [*map(np.asarray, arrays.values())]
    if set(names) == set(graph.output_keys):
        return tuple(values[names.index(key)] for key in graph.output_keys)

    def fits(i: int, j: int) -> int:
        return fit(values[j], graph.outputs[i].shape or (), graph.outputs[i].dtype)

    return tuple(values[place] for place in match(graph, "output", names, fits, {}, by_position=True))


def fit(array: Array, shape: Sequence[int], dtype: str) -> int:
    """As `names.match` asks."""
    return 2 if (array.shape, array.dtype.name) == (tuple(shape), dtype) else int(array.size == math.prod(shape))


def read_arrays(path: Path | Held) -> Arrays | Array:
    if isinstance(path, Held):
        return path.load()
    content = read_download(path)
    if path.suffix.lower() in RAW and not content.startswith(MAGICS):
        return np.frombuffer(content, np.uint8)
    if not content.startswith(MAGICS):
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


def by_run(paths: Sequence[Path | Held], runs: int, outputs: int) -> list[list[Path | Held]]:
    """Each run has one file, a folder of them, or as many in a row as there are outputs."""
    if len(paths) == runs:
        return [
            [*sorted(p for p in each.iterdir() if p.name[0] != ".")]
            if isinstance(each, Path) and each.is_dir()
            else [each]
            for each in paths
        ]
    if len(paths) == runs * outputs:
        return [[*paths[start : start + outputs]] for start in range(0, len(paths), outputs)]
    raise InputError(
        f"there are {runs} input(s) and {len(paths)} --captured; for each input give an .npz, a folder, "
        f"or a file for each of the model's {outputs} output(s)"
    )


def read_captured(
    files: Sequence[Path | Held], graph: Graph, like: Sequence[Array], mapping: Mapping[str, str]
) -> tuple[Array, ...]:
    """One run's. `like` are LiteRT's outputs, which give raw bytes their shapes and types."""
    offered: list[tuple[str, Array | bytes]] = []
    for place, path in enumerate(files):
        if isinstance(path, Held):
            arrays = path.load()
            offered += arrays.items() if isinstance(arrays, dict) else [(f"arr_{place}", arrays)]
            continue
        content = read_bytes(path)
        in_numpy = path.suffix.lower() in (".npz", ".npy") or content.startswith(MAGICS)
        given = read_arrays(path) if in_numpy else content
        offered += (
            given.items()
            if isinstance(given, dict)
            else [(path.name if path.name in (*mapping, *mapping.values()) else path.stem, given)]
        )
    with naming(", ".join(map(str, files)) or "the folder"):
        if len(offered) == 1 and isinstance(joined := offered[0][1], bytes) and len(like) > 1:
            return in_graph_order(graph, _split(joined, like))

        def fits(i: int, j: int) -> int:
            value = offered[j][1]
            return (
                2 * (len(value) == like[i].nbytes)
                if isinstance(value, bytes)
                else fit(value, like[i].shape, like[i].dtype.name)
            )

        places = match(graph, "output", [name for name, _ in offered], fits, mapping, by_position=True)
        chosen = zip((offered[place][1] for place in places), like, strict=True)
        return tuple(_split(value, [each])[0] if isinstance(value, bytes) else value for value, each in chosen)


def _split(content: bytes, like: Sequence[Array]) -> list[Array]:
    """One after another, little-endian."""
    starts = np.cumsum([0, *(each.nbytes for each in like)]).tolist()
    if len(content) != starts[-1]:
        forms = " and ".join(f"{each.dtype} {[*each.shape]}" for each in like)
        raise InputError(f"there are {len(content)} raw bytes, but {forms} would be {starts[-1]}")
    return [
        np.frombuffer(content, each.dtype, each.size, start).reshape(each.shape)
        for each, start in zip(like, starts, strict=False)
    ]
