"""A converted file on its runtime, in the file's own names, shapes and types."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

import msgspec

from liteconform.adapters.converting import Contents, Converting, Port
from liteconform.errors import InputError
from liteconform.judging.lab import Lab
from liteconform.judging.trace import exposed
from liteconform.judging.units import units
from liteconform.model.case import Case, Outcome
from liteconform.model.cut import cut
from liteconform.model.tensors import Tensor, by_index
from liteconform.numerics.arrays import Array
from liteconform.results import Failure
from liteconform.runtimes.cache import Conversion
from liteconform.runtimes.spec import RuntimeSpec

Runs: TypeAlias = Sequence[Sequence[Array]]
_CONVERTED = {".onnx": "onnxruntime", ".mnn": "mnn", ".so": "tvm", ".vmfb": "iree"}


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
        typed = [replace(t, dtype=array.dtype.name, shape=array.shape) for t, array in zip(fed, runs[0], strict=True)]
        is_plain = ([*fed], [*read]) == (inputs, outputs)
        return pool.run_file(file, typed, read, runs, spec.effective, task="" if is_plain else "expose")[0]

    return File(inputs, outputs, inner, run)


def _tensor(port: Port) -> Tensor:
    shape = None if port.shape is None else tuple(port.shape)
    return Tensor(0, port.name, "float32" if port.reals else port.dtype, shape, None)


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
