"""What the harness adds to the runtimes' own work: python benchmarks/speed.py [N], on every Nth case.

It needs the main four in this Python, and an idle machine. Each time is of whole processes, imports included.
"""

import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

from liteconform import Case, load_suite
from liteconform.adapters import Interface
from liteconform.judging.engine import Engine
from liteconform.judging.known.entries import read_known
from liteconform.operators.describe import describe
from liteconform.runtimes.catalog import MAIN_FOUR
from liteconform.runtimes.interface import tensor_info
from liteconform.runtimes.pool import Limits
from liteconform.suite.exchange import export
from liteconform.support.files import BUNDLED_KNOWN

SAMPLE = 6
CONVERTING, QUICK = ("tvm", "onnxruntime"), ("tflite", "mnn")
LITECONFORM = ("-m", "liteconform", "run")


def timed(*arguments: str | Path) -> float:
    started = time.monotonic()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, errors="replace", timeout=3600)
    if done.returncode == 1 and arguments[0] == "-m":  # findings, which leave the time good
        print(done.stdout, file=sys.stderr)
    elif done.returncode:
        raise SystemExit(f"{arguments[:4]} exited with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return time.monotonic() - started


def may_crash(case: Case) -> bool:
    entries = (entry for runtime in MAIN_FOUR for entry in read_known(BUNDLED_KNOWN, runtime))
    return any("crash" in entry.verdicts and entry.covers_case(describe(case).properties) for entry in entries)


def main(every: int, scratch: Path) -> None:
    os.environ |= {"LITECONFORM_CACHE": str(scratch / "cache"), "OPENBLAS_NUM_THREADS": "1"}
    cases = [case for case in load_suite() if not may_crash(case)][::every]
    with Engine(None, False, Limits(), print) as engine:
        export(engine, cases, scratch)
    for case in cases:
        ends = (case.graph.inputs, case.graph.outputs)
        names, infos = (tuple(t.name for t in side) for side in ends), (tuple(map(tensor_info, side)) for side in ends)
        (scratch / case.id / "interface.pickle").write_bytes(pickle.dumps(Interface(*names, *infos)))
    folders, loop = [scratch / case.id for case in cases], Path(__file__).with_name("bare_loop.py")
    sample = folders[:: -(-len(folders) // SAMPLE)]

    def run(runtimes: tuple[str, ...], *options: str) -> float:
        return timed(*LITECONFORM, "-k", " or ".join(c.id for c in cases), *(f"-r{r}" for r in runtimes), *options)

    bare = {runtime: timed(loop, runtime, *folders) for runtime in MAIN_FOUR}
    apart = sum(timed(loop, runtime, each) for runtime in MAIN_FOUR for each in sample) * len(cases) / len(sample)
    converting = run(CONVERTING, "-j1", "--no-cache")
    one_job = converting + run(QUICK, "-j1", "--no-cache")
    two_jobs = run(MAIN_FOUR, "-j2", "--no-cache")
    run(CONVERTING)  # which fills the cache
    cached = run(CONVERTING, "-j1")
    in_turn = [(timed(*LITECONFORM, "-rlitert"), timed("-c", "import tensorflow")) for _ in range(9)]
    litert, tensorflow = map(statistics.median, zip(*in_turn, strict=True))
    rows = [
        (
            "one job, no cache, against a bare loop",
            one_job,
            sum(bare.values()),
            one_job / sum(bare.values()),
            "<= 1.1",
        ),
        ("a process for each case, against that", apart, one_job, apart / one_job, ">= 8"),
        ("one job against two", one_job, two_jobs, one_job / two_jobs, ">= 1.7"),
        ("TVM and ONNX Runtime, no cache against cached", converting, cached, converting / cached, ">= 5"),
        ("run -r litert against importing TensorFlow", litert, tensorflow, litert / tensorflow, "<= 1"),
    ]
    print(f"{len(cases)} cases. The bare loop took", ", ".join(f"{s:.1f} s on {name}" for name, s in bare.items()))
    print(tabulate(rows, ["", "seconds", "against", "ratio", "target"], floatfmt=("", ".1f", ".1f", ".2f")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(int(sys.argv[1]) if sys.argv[1:] else 1, Path(folder))
