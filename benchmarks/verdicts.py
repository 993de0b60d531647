"""The verdict of `check` on each pair of model and runtime, and how many of those that run are inconclusive.

python benchmarks/verdicts.py PHOTOS RUNTIMES MODEL...

RUNTIMES are separated by spaces, in one argument.
"""

import sys
import time
from collections import Counter
from pathlib import Path

from liteconform.deploy.check.inputs import read_own
from liteconform.judging.decide import decide
from liteconform.judging.engine import Engine
from liteconform.judging.runtime import Runtime
from liteconform.reports.answer import why
from liteconform.results import Verdict
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.spec import parse_runtimes


def main(photos: str, runtimes: str, *models: str) -> None:
    counts: Counter[Verdict] = Counter()
    for spec in parse_runtimes(runtimes.split()):
        with Engine(None, True, Limits(), print) as engine:
            for model in map(Path, models):
                case, started = read_own(model, [Path(photos)], [], "", "").case, time.monotonic()
                result = decide(engine.examine(case, Runtime(engine, spec, engine.possible(spec)), is_own=True))
                counts[result.verdict] += 1
                print(f"{spec}  {model.stem}  {time.monotonic() - started:.0f} s  {why(result)}", flush=True)
    passed, wrong, unproven = (counts[each] for each in (Verdict.PASS, Verdict.WRONG, Verdict.INCONCLUSIVE))
    print(
        f"Of {passed + wrong + unproven} pairs that run, {passed} pass, {wrong} are wrong and {unproven} inconclusive."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
