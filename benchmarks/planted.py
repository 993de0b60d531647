"""How soon `explore` finds and shrinks each fault of planted_runtime.py: python benchmarks/planted.py [SEED]."""

import sys
import time
from dataclasses import dataclass

from tabulate import tabulate

from liteconform.judging.engine import Engine
from liteconform.operators.detection import DETECTION
from liteconform.operators.reshape import RESHAPE
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.explore.observe import Observer
from liteconform.suite.explore.search import Discovery, Explorer
from planted_runtime import FAULTS, PlantedRuntime

BUDGET = 60


@dataclass(frozen=True)
class Hunt:
    seconds: float
    models: int
    finding: Discovery | None


def planted(fault: str) -> RuntimeSpec:
    return RuntimeSpec(PlantedRuntime, given=(("fault", fault),))


def hunt(fault: str, seed: int, budget: float = BUDGET) -> Hunt:
    """Search until the first finding is shrunk."""
    with Engine(None, False, Limits(), print) as engine:
        search, started = (
            Explorer(Observer(engine, planted(fault)), seed, [RESHAPE if "reshape" in fault else DETECTION]),
            time.monotonic(),
        )
        search.run(budget, lambda: bool(search.findings))
    return Hunt(time.monotonic() - started, search.models, next(iter(search.findings), None))


def main(seed: int) -> None:
    rows, shrunk = [], 0
    for fault in FAULTS:
        result = hunt(fault, seed)
        row: list[object] = [fault, round(result.seconds, 1), result.models, "MISSED", ""]
        if finding := result.finding:
            shrunk += finding.shrunk
            anchors = finding.smallest.candidate.info.properties.get("num_anchors", "")
            row[3:] = (
                finding.first.fault.quirk or finding.first.fault.symptom[:60],
                f"{anchors}{'+' * (not finding.shrunk)}",
            )
        rows.append(row)
    print(tabulate(rows, ["fault", "seconds", "models", "found as", "anchors"]))
    print(f"\n{shrunk} of {len(FAULTS)} were found and shrunk within {BUDGET} s each.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
