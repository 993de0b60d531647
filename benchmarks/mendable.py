"""Prints docs/benchmarks.md's table: how many of the known faults in builtin operators `fix` mends, each on one case.

Usage: python benchmarks/mendable.py RESULTS.jsonl FULL_RUN/results.json RUNTIME...

Each fault is added to RESULTS.jsonl as it finishes, and those that are there already aren't tried again.
"""

import json
import sys
from pathlib import Path

from tabulate import tabulate

from liteconform.fix.repair import repair
from liteconform.reports.stored import read_run
from liteconform.running.engine import Engine
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.load import load_cases

KINDS = "wrong", "crash", "refused"


def read(results: Path) -> dict[tuple[str, str], list[str]]:
    rows = map(json.loads, results.read_text().splitlines() if results.exists() else [])
    return {(runtime, fault): rest for runtime, fault, *rest in rows}


def main(results: Path, full_run: Path, *runtimes: str) -> None:
    run = read_run(full_run)
    ordinary = {
        case.id for case in run.cases if case.expect == "answer" and str(case.properties.get("operator")).isupper()
    }
    faults = {
        (result.runtime, result.known[0]): result
        for result in reversed(run.results)
        if result.runtime in runtimes and result.known and result.case in ordinary and result.verdict in KINDS
        if not result.settings and not result.case.startswith("reshape/")
    }
    with Engine(None, True, Limits(), print) as engine:
        for key in sorted(faults.keys() - read(results), key=lambda key: (runtimes.index(key[0]), key)):
            (case,) = load_cases(None, [faults[key].case])
            done = repair(engine, case, [RuntimeSpec.parse(key[0])], cut=False, progress=lambda line: None)
            (target,) = done.targets
            row = [*key, faults[key].verdict, target.after.verdict, case.id, *done.rewrites, *target.remarks]
            with results.open("a") as stream:
                print(json.dumps(row), file=stream)
    found = read(results)

    def cell(runtime: str, kind: str) -> str:
        after = [row[1] for key, row in found.items() if key in faults and (key[0], row[0]) == (runtime, kind)]
        return f"{after.count('pass')} of {len(after)}" if after else ""

    print(tabulate([[name, *(cell(name, kind) for kind in KINDS)] for name in runtimes], ["", *KINDS], "github"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
