"""Prints docs/benchmarks.md's table: the suite's detection cases through each lowering, on each runtime.

Usage: python benchmarks/lowerings.py RESULTS.jsonl MINUTES RUNTIME...

A form gets MINUTES on each runtime, smallest case first.
Each result is added to RESULTS.jsonl as it finishes, and those that are there already aren't run again.
"""

import json
import sys
import time
from collections import Counter
from itertools import product
from pathlib import Path

from tabulate import tabulate

from liteconform import load_suite
from liteconform.deploy.fix.plan import Plan
from liteconform.deploy.fix.rewrites.postprocessing import LOWERINGS
from liteconform.judging.engine import Engine
from liteconform.model.case import Case
from liteconform.operators.detection.detector import Detector
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.spec import RuntimeSpec


def read(results: Path) -> dict[tuple[str, ...], str]:
    rows = map(json.loads, results.read_text().splitlines() if results.exists() else [])
    return {(runtime, form, case): verdict for runtime, form, case, verdict, _ in rows}


def main(results: Path, minutes: float, *runtimes: str) -> None:
    cases = [case for case in load_suite() if not case.twin and Detector.find(case.graph)]
    plans = {form.name: [Plan(case).then(form) for case in cases] for form in LOWERINGS}
    lowered: dict[str, list[Case]] = {form: [plan.case for plan in each if plan.steps] for form, each in plans.items()}
    done = read(results)
    with Engine(None, True, Limits(), print) as engine:
        for runtime, (form, each) in product(runtimes, lowered.items()):
            deadline = time.monotonic() + 60 * minutes
            for case in sorted(each, key=lambda case: len(case.model)):
                if (runtime, form, case.id) not in done and time.monotonic() < deadline:
                    result = engine.judge(case, RuntimeSpec.parse(runtime), ())
                    said = result.problems[0].message if result.problems else result.failure and result.failure.message
                    with results.open("a") as stream:
                        print(json.dumps([runtime, form, case.id, result.verdict, said]), file=stream)
    done = read(results)
    counts = [
        [Counter(done.get((r, form, case.id), "not run") for case in each) for form, each in lowered.items()]
        for r in runtimes
    ]
    cells = [[", ".join(f"{n} {verdict}" for verdict, n in cell.most_common()) for cell in row] for row in counts]
    print(tabulate([[runtime, *row] for runtime, row in zip(runtimes, cells, strict=True)], ["", *lowered], "github"))
    print(f"\n{len(cases)} valid cases, of which {min(map(len, lowered.values()))} can be lowered.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]), *sys.argv[3:])
