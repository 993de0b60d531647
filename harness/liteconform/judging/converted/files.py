"""A converted file on its runtime, and which of its inputs and outputs is which of the model's."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np

from liteconform.adapters.converting import Contents, Converting, Port
from liteconform.errors import InputError
from liteconform.inputs.names import Side, match
from liteconform.judging.lab import Lab
from liteconform.judging.trace import exposed
from liteconform.judging.units import units
from liteconform.model.case import Case, Outcome
from liteconform.model.cut import cut
from liteconform.model.graph import Graph
from liteconform.model.tensors import Tensor, Unrounded, by_index
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.results import Failure
from liteconform.runtimes.cache import Conversion
from liteconform.runtimes.spec import RuntimeSpec

Runs: TypeAlias = Sequence[Sequence[Array]]
_CONVERTED = {".onnx": "onnxruntime", ".mnn": "mnn", ".so": "tvm", ".vmfb": "iree"}
_CHANNELS_FIRST = (0, 3, 1, 2)
_CHANNELS_LAST = (0, 2, 3, 1)


class File(NamedTuple):
    inputs: Sequence[Tensor]
    """In the types that they are fed as. A size that is left open is -1."""
    outputs: Sequence[Tensor]
    inner: Sequence[Tensor]
    run: Callable[[Sequence[Tensor], Sequence[Tensor], Runs], Outcome]
    """Takes the tensors to feed and those to read, which may be inner ones, and the arrays for each run."""


def runtime_for(path: Path) -> str:
    """The one whose format it has."""
    if path.suffix.lower() not in _CONVERTED:
        raise InputError(f"{path}: its ending doesn't tell which runtime it is for; name that with -r")
    return _CONVERTED[path.suffix.lower()]


def require_tflite(path: Path) -> None:
    """A converted file has nothing in it to be judged against."""
    if path.suffix.lower() in _CONVERTED:
        runtime = runtime_for(path)
        raise InputError(
            f"{path} isn't a .tflite model. To judge it against the one that it was made from, run:\n"
            f"  liteconform check MODEL.tflite --converted {shlex.quote(str(path))} -r {runtime}"
        )


def require_format(path: Path, spec: RuntimeSpec) -> None:
    if path.suffix.lower() != spec.adapter.suffix:
        raise InputError(f"{path}: {spec.name} loads {spec.adapter.suffix} files")


def is_fused(spec: RuntimeSpec, case: Case) -> bool:
    """Whether only the runtime's optimised graph shows what it computes."""
    fuses = issubclass(spec.adapter, Converting) and spec.adapter.fuses_int8
    return fuses and any(tensor.dtype == "int8" for tensor in case.graph.variable)


def optimised(lab: Lab, spec: RuntimeSpec, content: bytes) -> bytes | None:
    """Return the file with its graph as the runtime would run it."""
    file = Conversion(f"model{spec.adapter.suffix}", content, "")
    made = lab.pool(spec).run_file(file, (), (), (), spec.effective, task="optimise")[1]
    return made.content if made else None


def open_file(lab: Lab, spec: RuntimeSpec, case: Case, content: bytes) -> File | Failure:
    """Open a conversion of a case's model. One that can't be looked into is taken to have that model's interface."""
    if content[4:8] == b"TFL3":
        return _tflite(lab, spec, Case(case.id, content, ()))
    file, graph, pool = Conversion(f"model{spec.adapter.suffix}", content, ""), case.graph, lab.pool(spec)
    inputs, outputs, inner = [*graph.inputs], [*graph.outputs], list[Tensor]()
    if issubclass(spec.adapter, Converting):
        outcome, listed = pool.run_file(file, (), (), (), spec.effective, task="contents")
        if outcome.failure:
            return outcome.failure
        assert listed
        contents = msgspec.json.decode(listed.content, type=Contents)
        if contents.needs:
            raise InputError(f"its weights are in {contents.needs}; save it as one file")
        inputs = [*map(_tensor, contents.inputs)]
        outputs, inner = ([_tensor(Port(name)) for name in names] for names in (contents.outputs, contents.inner))

    def run(fed: Sequence[Tensor], read: Sequence[Tensor], runs: Runs) -> Outcome:
        typed = [replace(t, dtype=DType.of(array), shape=array.shape) for t, array in zip(fed, runs[0], strict=True)]
        is_plain = ([*fed], [*read]) == (inputs, outputs)
        return pool.run_file(file, typed, read, runs, spec.effective, task="" if is_plain else "expose")[0]

    return File(inputs, outputs, inner, run)


def _tensor(port: Port) -> Tensor:
    shape = None if port.shape is None else tuple(port.shape)
    return Tensor(0, port.name, DType.FLOAT32 if port.reals else DType(port.dtype), shape, None)


def _tflite(lab: Lab, spec: RuntimeSpec, copy: Case) -> File:
    graph = copy.graph

    def run(fed: Sequence[Tensor], read: Sequence[Tensor], runs: Runs) -> Outcome:
        inputs, outputs = (tuple(graph.tensors[tensor.index] for tensor in side) for side in (fed, read))
        if (inputs, outputs) == (graph.inputs, graph.outputs):
            return lab.run(spec, copy.part(copy.model, runs))
        return lab.run(spec, copy.part(cut(graph, inputs, outputs, by_index(inputs, runs[0])), runs))

    def keyed(tensors: Sequence[Tensor], keys: Sequence[str]) -> list[Tensor]:
        return [replace(tensor, name=key) for tensor, key in zip(tensors, keys, strict=True)]

    inner = exposed(graph, units(graph))[1][len(graph.outputs) :]
    return File(keyed(graph.inputs, graph.input_keys), keyed(graph.outputs, graph.output_keys), inner, run)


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
    if given.dtype.kind not in "fiub" or not tensor.dtype.in_numpy:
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
