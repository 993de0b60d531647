"""Prints docs/benchmarks.md's table of what liteconform takes beside bare calls.

Usage: python benchmarks/speed.py SSD.tflite LARGE.tflite PHOTO_FOLDER

It needs the main four runtimes in this Python, and an idle machine. Each time is of whole processes, imports included.
No conversion is cached, but the generated cases are.
"""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from tabulate import tabulate

from liteconform import Case, load_suite
from liteconform.adapters import Interface
from liteconform.inputs.arrays import write_arrays
from liteconform.inputs.own import own_case
from liteconform.judging.known.entries import read_known
from liteconform.operators.describe import describe
from liteconform.runtimes.interface import tensor_info
from liteconform.support.files import BUNDLED_KNOWN

EVERY = {"litert": 1, "tflite": 1, "mnn": 2, "onnxruntime": 12, "tvm": 24}
"""The slow runtimes get only every so many of the cases."""
LITECONFORM, LOOP = ("-m", "liteconform"), Path(__file__).with_name("bare_loop.py")
Row = tuple[str, float, str, float, str]


def timed(*arguments: str | Path) -> float:
    shutil.rmtree(Path(os.environ["LITECONFORM_CACHE"], "conversions"), ignore_errors=True)
    started = time.monotonic()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, errors="replace", timeout=3600)
    if done.returncode:
        raise SystemExit(f"{arguments[:4]} exited with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return time.monotonic() - started


def saved(case: Case, folder: Path) -> Path:
    """Write a case as bare_loop.py reads it."""
    ends = (case.graph.inputs, case.graph.outputs)
    names, infos = (tuple(t.name for t in side) for side in ends), (tuple(map(tensor_info, side)) for side in ends)
    for index, arrays in enumerate(case.inputs):
        write_arrays(folder / f"input_{index}.npz", arrays)
    (folder / "model.tflite").write_bytes(case.model)
    (folder / "interface.pickle").write_bytes(pickle.dumps(Interface(*names, *infos)))
    return folder


def survivable(cases: Sequence[Case], runtime: str) -> list[int]:
    """Return the places of the cases that can't kill the bare loop."""
    deadly = [e for e in read_known(BUNDLED_KNOWN, runtime) if e.memory_unsafe or {"crash", "timeout"} & {*e.verdicts}]
    facts = (describe(case).properties for case in cases)
    return [i for i, each in enumerate(facts) if not (cases[i].twin or any(e.covers_case(each) for e in deadly))]


def of_the_suite(scratch: Path) -> Iterator[Row]:
    cases = load_suite()
    folders = [saved(case, scratch / str(number)) for number, case in enumerate(cases)]
    timed(*LITECONFORM, "run", "--full", "-r", "litert")  # which builds the cases once
    for runtime, every in EVERY.items():
        bare = timed(LOOP, runtime, *(folders[i] for i in survivable(cases, runtime) if not i % every))
        ours = timed(*LITECONFORM, "run", "--full", "-j1", "-r", runtime, "--shard", f"1/{every}")
        yield f"`run -j 1 -r {runtime}`, {len(cases[::every]):,} cases", ours, "a bare loop", bare, "4"


def of_whole_models(ssd: Path, large: Path, photos: Path, scratch: Path) -> Iterator[Row]:
    photo = min(photos.iterdir())
    bare = timed(LOOP, "litert", saved(own_case(large, [photo]), scratch / "large"))
    ours = timed(*LITECONFORM, "check", large, "-r", "litert", "--image", photo)
    yield f"`check` of {large.stem} on LiteRT, one photo", ours, "loading and running it", bare, "8"
    bare = timed(LOOP, "onnxruntime", saved(own_case(ssd, [photo]), scratch / "ssd"))
    ours = timed(*LITECONFORM, "convert", ssd, "--image", photos, "--agree-above", "0.4", "-o", scratch / "ssd.onnx")
    yield "the README's `convert`", ours, "tf2onnx and one run", bare, "1.5"


def main(ssd: Path, large: Path, photos: Path, scratch: Path) -> None:
    os.environ |= {"LITECONFORM_CACHE": str(scratch / "cache"), "OPENBLAS_NUM_THREADS": "1"}
    rows = [*of_the_suite(scratch), *of_whole_models(ssd, large, photos, scratch)]
    table = [
        [work, f"{ours:.1f} s", f"{bare:.1f} s, {how}", f"{ours / bare:.1f}", aim]
        for work, ours, how, bare, aim in rows
    ]
    print(tabulate(table, ["Work", "Ours", "Baseline", "Ratio", "Aim"], "github", disable_numparse=True))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(*map(Path, sys.argv[1:4]), scratch=Path(folder))  # type: ignore[misc]
