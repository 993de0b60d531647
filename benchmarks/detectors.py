"""Prints docs/detectors.md's table: real detectors on every runtime, before and after `fix`.

Usage: python benchmarks/detectors.py PHOTO MODEL...
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tabulate import tabulate

from liteconform.check.judge import check_model
from liteconform.fix.repair import repair
from liteconform.results import Result, Verdict
from liteconform.running.engine import Engine
from liteconform.running.matrix import default_jobs
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.spec import RuntimeSpec, parse_runtimes
from liteconform.suite.own import own_case


def cell(before: Verdict, after: Result) -> str:
    culprit = ", ".join(dict.fromkeys(c.operator if c.part == "backbone" else c.part for c in after.culprits))
    now = f"{after.verdict}: {culprit}" if culprit else after.verdict
    return now if before == after.verdict else f"{before} → **{now}**"


def measure(engine: Engine, specs: list[RuntimeSpec], photo: Path, model: Path) -> list[tuple[Verdict, Result]]:
    case = own_case(model, [photo])
    fixed = repair(engine, case, specs, cut=False, progress=lambda line: None).case
    row = [(engine.verdict(case, spec), check_model(engine, fixed, spec)) for spec in specs]
    print(model.stem, [cell(*pair) for pair in row], file=sys.stderr)
    return row


def main(photo: Path, *models: Path) -> None:
    specs = [spec for spec in parse_runtimes(["all"]) if not spec.settings]
    with Engine(None, True, Limits(), print) as engine, ThreadPoolExecutor(default_jobs()) as pool:
        rows = list(pool.map(partial(measure, engine, specs, photo), models))
    table = [[model.stem, *(cell(*pair) for pair in row)] for model, row in zip(models, rows, strict=True)]
    print(tabulate(table, ["", *(f"{after.runtime} {after.version}" for _, after in rows[0])], "github"), end="\n\n")
    for title, left_out in (("All runtimes", ()), ("Without tflite and litert", ("tflite", "litert"))):
        pairs = [(before, after.verdict) for row in rows for before, after in row if after.runtime not in left_out]
        passes = [sum(pair[side] == Verdict.PASS for pair in pairs) for side in (0, 1)]
        print(f"- {title}: {passes[0]} of {len(pairs)} pairs pass before, and {passes[1]} after.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
