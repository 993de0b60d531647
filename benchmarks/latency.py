"""Prints docs/benchmarks.md's table: the latency of the files that `convert` writes, against the plain converters'.

Usage: python benchmarks/latency.py FOLDER PHOTO_FOLDER RUNTIME,... MODEL[=FLOAT_MODEL]...

The plain file is what the runtime's own converter makes of the float model, right or not. Both files are loaded in this
process through the runtime's adapter, on one thread. They are run in turns on the same noise, and each one's median CPU
time is taken. Files that are in FOLDER already aren't made again.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from tabulate import tabulate

import liteconform
from liteconform.adapters import Interface
from liteconform.adapters.base import converts
from liteconform.inputs.own import own_case
from liteconform.judging.engine import Engine
from liteconform.model.graph import Graph
from liteconform.numerics.arrays import Array
from liteconform.numerics.quantisation import Quantisation
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.spec import RuntimeSpec

SECONDS, LEAST_RUNS = 1.0, 9
PATIENCE = Limits(seconds=120)
Run = Callable[[], object]


def noise(shape: list[int], dtype: str = "float32", steps: dict[str, float] | None = None) -> Array:
    real = np.random.RandomState(0).uniform(-1, 1, shape)
    return (
        Quantisation.of(steps["scale"], int(steps["zero_point"])).quantise(real, dtype) if steps else real.astype(dtype)
    )


def loaded(spec: RuntimeSpec, path: Path, inputs: dict[str, Array], outputs: list[str]) -> Run:
    adapter = spec.adapter(spec.effective)
    adapter.load(path, Interface([*inputs], outputs))
    return partial(adapter.run, [*inputs.values()])


def ours(spec: RuntimeSpec, model: Path, photos: Path, path: Path) -> Run | None:
    if not (path.exists() or liteconform.convert_model(model, str(spec), path, images=photos).safe):
        return None
    record = json.loads(Path(f"{path}.json").read_text())
    inputs = {port["name"]: noise(port["shape"], port["dtype"], port["quantisation"]) for port in record["inputs"]}
    return loaded(spec, path, inputs, [port["name"] for port in record["outputs"]])


def plain(engine: Engine, spec: RuntimeSpec, model: Path, path: Path) -> Run | str:
    """Return the plain converter's file, or its verdict if it gives no answer."""
    failed = path.with_suffix(f"{path.suffix}.failed")
    if not (path.exists() or failed.exists()):
        outcome, conversion = engine.converted(spec, own_case(model, []))
        if outcome.failure:
            failed.write_text(outcome.failure.verdict)
        else:
            path.write_bytes(conversion.content if conversion and converts(spec.adapter) else model.read_bytes())
    if failed.exists():
        return failed.read_text()
    graph = Graph(model.read_bytes())
    inputs = {tensor.name: noise([*(tensor.shape or ())]) for tensor in graph.inputs}
    return loaded(spec, path, inputs, [tensor.name for tensor in graph.outputs])


def milliseconds(runs: list[Run]) -> list[float]:
    times: list[list[float]] = [[] for _ in runs]
    while len(times[0]) < LEAST_RUNS or sum(times[0]) < SECONDS:
        for run, taken in zip(runs, times, strict=True):
            started = time.process_time()
            run()
            taken.append(time.process_time() - started)
    return [1000 * statistics.median(taken) for taken in times]


def main(folder: Path, photos: Path, runtimes: list[str], models: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    with Engine(None, True, PATIENCE, print) as engine:
        for spec in map(RuntimeSpec.parse, runtimes):
            spec.adapter.start()
            for names in models:
                model, twin = Path(names.split("=")[0]), Path(names.split("=")[-1])
                path = folder / f"{model.stem}{spec.adapter.suffix}"
                first = ours(spec, model, photos, path)
                second = plain(engine, spec, twin, folder / f"{twin.stem}.plain{spec.adapter.suffix}")
                if first is None:
                    rows.append([model.stem, spec.name, "not written"])
                    continue
                mine, *theirs = milliseconds([first] if isinstance(second, str) else [first, second])
                against = [f"{theirs[0]:.1f}", f"{mine / theirs[0]:.2f}"] if theirs else [str(second), ""]
                size = f"{path.stat().st_size / model.stat().st_size:.2f}"
                rows.append([model.stem, spec.name, size, f"{mine:.1f}", *against])
    headers = ["Model", "Runtime", "Size against the .tflite", "Ours, ms", "Plain, ms", "Ratio"]
    print(tabulate(rows, headers, "github", disable_numparse=True))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3].split(","), sys.argv[4:])
