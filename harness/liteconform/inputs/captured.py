"""Outputs as a phone dumps them: an .npz for each run, or an .npy or raw bytes for each output."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from liteconform.errors import InputError, naming
from liteconform.inputs.arrays import MAGICS, fit, in_graph_order, read_arrays
from liteconform.inputs.names import match
from liteconform.model.graph import Graph
from liteconform.numerics.arrays import Array
from liteconform.support.files import read_bytes


def by_run(paths: Sequence[Path], runs: int, outputs: int) -> list[list[Path]]:
    """Each run has one file, a folder of them, or as many in a row as there are outputs."""
    if len(paths) == runs:
        return [sorted(p for p in path.iterdir() if p.name[0] != ".") if path.is_dir() else [path] for path in paths]
    if len(paths) == runs * outputs:
        return [[*paths[start : start + outputs]] for start in range(0, len(paths), outputs)]
    raise InputError(
        f"there are {runs} input(s) and {len(paths)} --captured; for each input give an .npz, a folder, "
        f"or a file for each of the model's {outputs} output(s)"
    )


def read_captured(
    files: Sequence[Path], graph: Graph, like: Sequence[Array], mapping: Mapping[str, str]
) -> tuple[Array, ...]:
    """One run's. `like` are LiteRT's outputs, which give raw bytes their shapes and types."""
    offered: list[tuple[str, Array | bytes]] = []
    for path in files:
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
