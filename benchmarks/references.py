"""Holds each reference against LiteRT's kernel sets on seeded random models.

Usage: python benchmarks/references.py [MODELS [KIND...]]

It calls LiteRT in its own processes, which is several times as fast as a worker. Models on which LiteRT is known to
crash are passed over.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

from tabulate import tabulate

from liteconform.adapters import Interface
from liteconform.adapters.tflite import KERNEL_SETS, LitertAdapter
from liteconform.judging.known.entries import in_force, read_known
from liteconform.judging.known.status import Expectation
from liteconform.model.case import Case
from liteconform.operators.common.builtin import Builtin
from liteconform.operators.common.entry import OnlyThese
from liteconform.operators.describe import Main
from liteconform.operators.registry import entries
from liteconform.results import Failure, Judgement, RuntimeInfo, Settings, Stage, Status, Verdict
from liteconform.suite.explore.observe import Candidate
from liteconform.suite.explore.search import plans
from liteconform.suite.matrix import default_jobs
from liteconform.support.files import BUNDLED_KNOWN

BUILTINS = {entry.kinds[0]: entry for entry in entries().values() if isinstance(entry, Builtin) and entry.kinds}


def judge(case: Case, settings: Settings, path: Path, quirks: Iterable[str]) -> Judgement:
    adapter, main = LitertAdapter(settings), Main.of(case)
    stage: Stage = "load"
    assert main
    try:
        adapter.load(path, Interface((), ()))
        stage = "run"
        outputs = [adapter.run([*case.values(index).values()]) for index in range(len(case.inputs))]
    except (RuntimeError, ValueError) as error:
        return Judgement(verdict=Verdict.REFUSED, failure=Failure(Verdict.REFUSED, stage, str(error)))
    return main.entry.judge(main.calls(outputs), OnlyThese(quirks))


def tally(count: int, kind: str) -> Counter[str]:
    """How many answers had each status. The new ones are printed."""
    version, known = LitertAdapter.start()["ai-edge-litert"], read_known(BUNDLED_KNOWN, "litert")
    sets: list[Settings] = [{"threads": 1, "kernels": name} for name in KERNEL_SETS]
    forces = [in_force(known, RuntimeInfo(name="litert", version=version, settings=each)) for each in sets]
    drawn = (Candidate.of(plan.keys(2)) for plan in plans([BUILTINS[kind]], 0))
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for candidate in islice(filter(None, drawn), count):
            (path := Path(folder, "model.tflite")).write_bytes(candidate.case.model)
            for settings, faults in zip(sets, forces, strict=True):
                if any("crash" in each.verdicts and each.covers_case(candidate.info.properties) for each in faults):
                    counts["passed over"] += 1
                    continue
                expected = Expectation([each.as_possible() for each in faults], candidate.info, version, settings)
                found = judge(candidate.case, settings, path, expected.quirks)
                status, _ = expected.status(found)
                counts[status] += 1
                if status == Status.NEW:
                    said = found.failure or found.problems[0]
                    print(settings, candidate.space.without_defaults(candidate.keys), said.message, flush=True)
    return counts


def main(count: int, kinds: list[str]) -> None:
    with ProcessPoolExecutor(default_jobs()) as pool:
        counts = dict(zip(kinds, pool.map(partial(tally, count), kinds), strict=True))
    counts["all"] = sum(counts.values(), Counter())
    print(tabulate([{"operator": kind, **each} for kind, each in counts.items()], "keys"))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000, sys.argv[2:] or [*BUILTINS])
