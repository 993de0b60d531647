"""Prints docs/detectors.md's table: real models on every runtime and, with --fix, after `fix` too.

Usage: python benchmarks/detectors.py [--fix] PHOTO MODEL...
"""

import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tabulate import tabulate

from liteconform.fix.repair import repair
from liteconform.results import Verdict
from liteconform.running.engine import Engine
from liteconform.running.matrix import default_jobs
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.spec import RuntimeSpec, parse_runtimes
from liteconform.suite.own import own_case


def measure(engine: Engine, specs: list[RuntimeSpec], fix: bool, photo: Path, model: Path) -> list[list[Verdict]]:
    cases = [own_case(model, [photo])]
    if fix:
        cases.append(repair(engine, cases[0], specs, cut=False, progress=lambda line: None).case)
    row = [[engine.verdict(case, spec) for case in cases] for spec in specs]
    print(model.stem, *map("/".join, row), file=sys.stderr)
    return row


def main(fix: bool, photo: Path, *models: Path) -> None:
    specs = [spec for spec in parse_runtimes(["all"]) if not spec.settings]
    with Engine(None, True, Limits(), print) as engine, ThreadPoolExecutor(default_jobs()) as pool:
        rows = list(pool.map(partial(measure, engine, specs, fix, photo), models))
    table = [[m.stem, *(" → ".join(dict.fromkeys(cell)) for cell in row)] for m, row in zip(models, rows, strict=True)]
    print(tabulate(table, ["", *(spec.name for spec in specs)], "github"), end="\n\n")
    for side in range(1 + fix):
        counts = Counter(cell[side] for row in rows for cell in row)
        print(
            "After:" if side else "As they come:", ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        )


if __name__ == "__main__":
    main("--fix" in sys.argv, *(Path(each) for each in sys.argv[1:] if each != "--fix"))
