"""Prints docs/benchmarks.md's table: real models on every runtime, as they come.

Usage: python benchmarks/detectors.py PHOTO MODEL...
"""

import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tabulate import tabulate

from liteconform.results import Verdict
from liteconform.running.engine import Engine
from liteconform.running.matrix import default_jobs
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.spec import RuntimeSpec, parse_runtimes
from liteconform.suite.own import own_case


def measure(engine: Engine, specs: list[RuntimeSpec], photo: Path, model: Path) -> list[Verdict]:
    case = own_case(model, [photo])
    row = [engine.verdict(case, spec) for spec in specs]
    print(model.stem, *row, file=sys.stderr)
    return row


def main(photo: Path, *models: Path) -> None:
    specs = [spec for spec in parse_runtimes(["all"]) if not spec.settings]
    with Engine(None, True, Limits(), print) as engine, ThreadPoolExecutor(default_jobs()) as pool:
        rows = list(pool.map(partial(measure, engine, specs, photo), models))
    table = [[model.stem, *row] for model, row in zip(models, rows, strict=True)]
    print(tabulate(table, ["", *(spec.name for spec in specs)], "github"), end="\n\n")
    print(", ".join(f"{count} {verdict}" for verdict, count in Counter(v for row in rows for v in row).items()))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
