"""Translates between a file's tensors and the conventions that an adapter declares for its runtime."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liteconform.adapters import Adapter, Interface, Packed, TensorInfo

_ROLES = ("boxes", "classes", "scores", "num_detections")


def answers(
    adapter: Adapter, interface: Interface, runs: Iterable[Sequence[NDArray[Any]]]
) -> Iterator[Sequence[NDArray[Any]]]:
    """For each set of inputs, the outputs as the file would have them. What fits no convention is left as it came."""
    if turns_inputs(type(adapter), interface):
        runs = ([np.ascontiguousarray(x.transpose(0, 3, 1, 2)) if x.ndim == 4 else x for x in each] for each in runs)
    if adapter.pairs_complex:
        runs = ([np.stack([x.real, x.imag], -1) if x.dtype == "complex64" else x for x in each] for each in runs)
    for outputs in adapter.run_all(runs):
        if adapter.packed_detections:
            outputs = _unpacked(adapter.packed_detections, interface.output_info, outputs)
        if adapter.channels_first and len(outputs) == len(interface.output_info):
            pictures = any(len(info.shape or ()) == 4 for info in interface.input_info)
            outputs = [
                _channels_last(x, info, pictures and not info.nchw) for x, info in zip(outputs, interface.output_info)
            ]
        if len(outputs) == len(interface.output_info):
            outputs = [_as_declared(adapter, x, info.dtype) for x, info in zip(outputs, interface.output_info)]
        yield outputs


def turns_inputs(adapter: type[Adapter], interface: Interface) -> bool:
    """Tell whether a model's inputs of four dimensions are transposed by [0, 3, 1, 2] for this runtime."""
    return adapter.channels_first and not (adapter.keeps_nchw and any(info.nchw for info in interface.input_info))


def in_words(adapter: type[Adapter]) -> list[str]:
    """For reports."""
    said = ["Tensors of four dimensions go in and come out as NCHW."] if adapter.channels_first else []
    if adapter.keeps_nchw:
        said.append("A model that begins by transposing its first input from NCHW takes its inputs as declared.")
    if packed := adapter.packed_detections:
        order = "" if packed.by_score else ", in any order"
        background = ", and a class counts the background column" if packed.counts_background else ""
        said.append(f"Detections are read from one output, in rows of {', '.join(packed.columns)}{order}{background}.")
    return said


def _as_declared(adapter: Adapter, array: NDArray[Any], dtype: str) -> NDArray[Any]:
    """Give back a type that the runtime lacks, and holds in float32."""
    if dtype == "float16" and adapter.widens_float16 and array.dtype == "float32":
        return array.astype("float16")
    if dtype == "complex64" and adapter.pairs_complex and array.dtype == "float32" and array.shape[-1:] == (2,):
        return np.ascontiguousarray(array).view("complex64")[..., 0]
    return array


def _channels_last(array: NDArray[Any], info: TensorInfo, pictures: bool) -> NDArray[Any]:
    """A tensor that comes from no picture has no channels, and may be given as it is. The declared shape tells."""
    if array.ndim != 4:
        return array
    turned = np.ascontiguousarray(array.transpose(0, 2, 3, 1))
    likely, other = (turned, array) if pictures else (array, turned)
    return other if likely.shape != tuple(info.shape or ()) == other.shape else likely


def _unpacked(packed: Packed, infos: Sequence[TensorInfo], outputs: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
    """The table stands in the place of the first output that has a role. A row of zeros is no detection."""
    roles = {info.role: info for info in infos if info.role}
    if not roles or len(outputs) != sum(not info.role for info in infos) + 1:
        return outputs
    others = list(outputs)
    table = others.pop(next(place for place, info in enumerate(infos) if info.role))
    if table.shape[-1:] != (len(packed.columns),):
        return outputs
    table = table.reshape(-1, len(packed.columns))
    column = dict(zip(packed.columns, table[table.any(axis=1)].T))
    order = np.arange(len(column["score"])) if packed.by_score else np.argsort(-column["score"], kind="stable")
    shape = next(iter(roles.values())).role_shape
    images = [order[column.get("image", 0 * order)[order] == image] for image in range(shape[0])]
    if sum(map(len, images)) < len(order):  # rows of an image that there isn't
        return outputs
    slots = max(*map(len, images), *(size for info in roles.values() for size in info.role_shape[1:2]), 0)
    first = roles["classes"].first_class if packed.counts_background and "classes" in roles else 0
    corners = np.stack([column[name] for name in ("ymin", "xmin", "ymax", "xmax")], axis=1)
    found = {"num_detections": np.array([len(rows) for rows in images], table.dtype)}
    for role, values in zip(_ROLES, (corners, column["class"] - first, column["score"])):
        found[role] = np.zeros((len(images), slots, *values.shape[1:]), table.dtype)
        for image, rows in enumerate(images):
            found[role][image, : len(rows)] = values[rows]
    return [found[info.role] if info.role else others.pop(0) for info in infos]
