"""Which of a converted file's inputs and outputs is which of the model's, and in what form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from liteconform.errors import InputError
from liteconform.inputs.names import Side, match
from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor, Unrounded
from liteconform.numerics.arrays import Array

_CHANNELS_FIRST = (0, 3, 1, 2)
_CHANNELS_LAST = (0, 2, 3, 1)


@dataclass(frozen=True)
class Wire:
    tensor: Tensor
    """The model's."""
    port: Tensor
    """The file's, with the shape and type that it has when it runs."""
    position: int
    """Among the file's."""
    axes: tuple[int, ...] | None
    """The model's axes in the file's order, where that is another."""

    def to_file(self, stored: Array) -> Array:
        if self.tensor.steps and self.port.dtype.startswith("float"):
            stored = self.tensor.real(stored)
        elif self.port.steps and self.port.steps != self.tensor.steps:
            stored = self.port.steps.quantise(self.tensor.real(stored), self.port.dtype)
        return np.asarray(stored.transpose(self.axes) if self.axes else stored, self.port.dtype, order="C")

    def from_file(self, given: Array) -> Array:
        turned = self.axes and given.ndim == len(self.axes)
        return as_tensor(self.tensor, self.port, given.transpose(np.argsort(self.axes or ())) if turned else given)


@np.errstate(all="ignore")
def as_tensor(tensor: Tensor, port: Tensor, given: Array) -> Array:
    """In the model's type, where that loses nothing. Real numbers stand for a quantised tensor's steps, unrounded."""
    if port.steps and port.steps != tensor.steps:
        given = np.asarray(port.real(given), np.float32)
    if tensor.steps and given.dtype.kind == "f" and not isinstance(given, Unrounded):
        given = tensor.unrounded(given.astype(np.float32))
    if given.dtype.kind not in "fiub" or tensor.dtype not in np.sctypeDict:
        return given
    stored = np.asarray(given).astype(tensor.dtype)
    alike = isinstance(given, Unrounded) or (given.dtype.kind == "f") == (stored.dtype.kind == "f")
    return stored if alike and np.array_equal(stored, given, equal_nan=True) else given


def wires(
    graph: Graph, side: Side, like: Sequence[Array], ports: Sequence[Tensor], mapping: Mapping[str, str]
) -> list[Wire]:
    """One for each of the model's, of which `like` are examples."""
    tensors = graph.inputs if side == "input" else graph.outputs

    def fit(i: int, j: int) -> int:
        if not (_axes(like[i], ports[j]) or _has_shape(ports[j], like[i].shape)):
            return 0
        return 2 if ports[j].dtype == like[i].dtype.name else 1

    found = []
    for i, j in enumerate(match(graph, side, [port.name for port in ports], fit, mapping)):
        if side == "input" and not (fit(i, j) and _can_take(ports[j], tensors[i])):
            raise InputError(
                f"its input {ports[j].label!r} is {ports[j].dtype} {[*(ports[j].shape or ())]}, which can't be made "
                f"from the model's {tensors[i].label!r}, {like[i].dtype} {[*like[i].shape]}"
            )
        found.append(Wire(tensors[i], ports[j], j, _axes(like[i], ports[j])))
    if side == "input" and (more := [p.name for j, p in enumerate(ports) if all(w.position != j for w in found)]):
        raise InputError(f"it has inputs that the model lacks: {more}")
    return found


def _can_take(port: Tensor, tensor: Tensor) -> bool:
    """Steps mean nothing without their scale, which only a .tflite declares."""
    return bool(port.dtype == tensor.dtype or port.steps or port.dtype not in ("int8", "uint8"))


def _has_shape(port: Tensor, shape: Sequence[int]) -> bool:
    sizes = port.shape
    return sizes is None or (len(sizes) == len(shape) and all(a in (b, -1) for a, b in zip(sizes, shape, strict=True)))


def _axes(like: Array, port: Tensor) -> tuple[int, ...] | None:
    orders = () if like.ndim != 4 or _has_shape(port, like.shape) else (_CHANNELS_FIRST, _CHANNELS_LAST)
    return next((axes for axes in orders if _has_shape(port, like.transpose(axes).shape)), None)
