"""Prints docs/benchmarks.md's table: each real model repaired for each runtime, and judged on all the photos.

Usage: python benchmarks/repairs.py RESULTS.jsonl PHOTO_FOLDER RUNTIME,... MODEL...

Each pair is added to RESULTS.jsonl as it finishes, and pairs that are there already aren't run again.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path

from tabulate import tabulate

from liteconform.deploy.fix.repair import repair
from liteconform.inputs.own import own_case
from liteconform.judging.engine import Engine
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.spec import RuntimeSpec


def measure(engine: Engine, model: Path, photos: Path, runtime: str) -> dict[str, object]:
    started, case = time.monotonic(), own_case(model, sorted(photos.glob("*.png")))
    done = repair(engine, case, [RuntimeSpec.parse(runtime)], cut=False, progress=print)
    (target,) = done.targets
    return {
        "model": model.stem,
        "runtime": runtime,
        "before": target.before.verdict,
        "after": target.after.verdict,
        "rewrites": done.rewrites,
        "changes": done.changes,
        "remarks": target.remarks,
        "seconds": round(time.monotonic() - started),
    }


def read(results: Path) -> dict[tuple[str, str], dict[str, str]]:
    rows = map(json.loads, results.read_text().splitlines() if results.exists() else [])
    return {(row["model"], row["runtime"]): row for row in rows}


def main(results: Path, photos: Path, runtimes: list[str], models: list[Path]) -> None:
    with Engine(None, True, Limits(), print) as engine:
        for runtime, model in ((runtime, model) for runtime in runtimes for model in models):
            if (model.stem, runtime) not in read(results):
                line = json.dumps(measure(engine, model, photos, runtime))
                with results.open("a") as stream:
                    print(line, file=stream)
    found = read(results)
    rows = [[found[model.stem, runtime] for runtime in runtimes] for model in models]
    cells = [[" → ".join(dict.fromkeys([pair["before"], pair["after"]])) for pair in row] for row in rows]
    print(
        tabulate([[m.stem, *row] for m, row in zip(models, cells, strict=True)], ["", *runtimes], "github"), end="\n\n"
    )
    for side in "before", "after":
        print(f"{side}:", dict(Counter(pair[side] for row in rows for pair in row)))
    for pair in (pair for row in rows for pair in row if pair["after"] != "pass"):
        print(f"- {pair['model']} on {pair['runtime']}:", *pair["remarks"])


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3].split(","), [*map(Path, sys.argv[4:])])
