"""A converted file on its runtime, in the file's own names, shapes and types."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

import msgspec

from liteconform.adapters.converting import Contents, Converting, Port
from liteconform.errors import InputError
from liteconform.judging.litert import Probe
from liteconform.judging.steps import units
from liteconform.judging.trace import exposed
from liteconform.model.case import Case, Outcome
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array
from liteconform.results import Failure
from liteconform.runtimes.cache import Conversion
from liteconform.runtimes.pool import Pool
from liteconform.runtimes.spec import RuntimeSpec

Runs: TypeAlias = Sequence[Sequence[Array]]
_CONVERTED = {".onnx": "onnxruntime", ".mnn": "mnn", ".so": "tvm", ".vmfb": "iree"}


class Host(NamedTuple):
    """A runtime, and the LiteRT that it is judged with."""

    spec: RuntimeSpec
    pool: Pool
    run: Probe
    kernel_sets: Sequence[Probe]


class File(NamedTuple):
    inputs: Sequence[Tensor]
    """In the types that they are fed as. A size that is left open is -1."""
    outputs: Sequence[Tensor]
    inner: Sequence[Tensor]
    run: Callable[[Runs, bool], Outcome]
    """Gives the outputs and then, if asked, the inner tensors."""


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


def optimised(host: Host, content: bytes) -> bytes | None:
    file = Conversion(f"model{host.spec.adapter.suffix}", content, "")
    made = host.pool.run_file(file, (), (), (), host.spec.effective, task="optimise")[1]
    return made.content if made else None


def open_file(host: Host, case: Case, content: bytes) -> File | Failure:
    """`case` is the .tflite. A format that can't be looked into is taken to have that one's inputs and outputs."""
    if content[4:8] == b"TFL3":
        return _tflite(host.run, Case(case.id, content, ()))
    spec, pool, *_ = host
    file, graph = Conversion(f"model{spec.adapter.suffix}", content, ""), case.graph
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

    def run(runs: Runs, more: bool) -> Outcome:
        fed = [replace(t, dtype=array.dtype.name, shape=array.shape) for t, array in zip(inputs, runs[0], strict=True)]
        asked = [*outputs, *inner] if more else outputs
        return pool.run_file(file, fed, asked, runs, spec.effective, task="expose" if more else "")[0]

    return File(inputs, outputs, inner, run)


def _tensor(port: Port) -> Tensor:
    shape = None if port.shape is None else tuple(port.shape)
    return Tensor(0, port.name, "float32" if port.reals else port.dtype, shape, None)


def _tflite(probe: Probe, copy: Case) -> File:
    graph = copy.graph
    model, tensors = exposed(graph, units(graph))

    def run(runs: Runs, more: bool) -> Outcome:
        return probe(copy.part(model if more else copy.model, runs))

    def keyed(tensors: Sequence[Tensor], keys: Sequence[str]) -> list[Tensor]:
        return [replace(tensor, name=key) for tensor, key in zip(tensors, keys, strict=True)]

    inputs, outputs = keyed(graph.inputs, graph.input_keys), keyed(graph.outputs, graph.output_keys)
    return File(inputs, outputs, tensors[len(outputs) :], run)
