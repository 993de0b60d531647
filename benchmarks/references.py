"""Holds each reference against LiteRT's kernel sets on seeded random models.

Usage: python benchmarks/references.py [MODELS [KIND...]]
"""

import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

from tabulate import tabulate

from liteconform.adapters.tflite import KERNEL_SETS
from liteconform.explore.observe import Candidate
from liteconform.operators.common.builtin import Builtin
from liteconform.operators.registry import entries
from liteconform.reports.text import summary
from liteconform.results import Result
from liteconform.running.engine import Engine
from liteconform.running.matrix import default_jobs
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.spec import RuntimeSpec

BUILTINS = {entry.kinds[0]: entry for entry in entries().values() if isinstance(entry, Builtin) and entry.kinds}
SPECS = [RuntimeSpec.parse(f"litert:kernels={name}") for name in KERNEL_SETS]


def trials(engine: Engine, kind: str, count: int) -> Iterator[tuple[Candidate, Result]]:
    drawn = (Candidate.of(plan.keys(2)) for plan in BUILTINS[kind].space().plans(0))
    for candidate in islice(filter(None, drawn), count):
        yield from ((candidate, engine.judge(candidate.case, spec)) for spec in SPECS)


def tally(engine: Engine, count: int, kind: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for candidate, result in trials(engine, kind, count):
        counts[result.status] += 1
        if not result.ok:
            print(result.settings, candidate.space.without_defaults(candidate.keys), summary(result), file=sys.stderr)
    return counts


def main(count: int, kinds: list[str]) -> None:
    with Engine(None, False, Limits(), print) as engine, ThreadPoolExecutor(default_jobs()) as pool:
        counts = dict(zip(kinds, pool.map(partial(tally, engine, count), kinds), strict=True))
    counts["all"] = sum(counts.values(), Counter())
    print(tabulate([{"operator": kind, **each} for kind, each in counts.items()], "keys"))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000, sys.argv[2:] or [*BUILTINS])
