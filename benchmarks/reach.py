"""Prints docs/benchmarks.md's figures on what the trace catches, and what it lets be.

Usage: python benchmarks/reach.py planted|sound PHOTO_FOLDER MODEL...
"""

import sys
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path

from tabulate import tabulate

import damage
from liteconform.adapters.tflite import KERNEL_SETS
from liteconform.inputs.own import own_case
from liteconform.inputs.photos import list_photos
from liteconform.judging.engine import Engine
from liteconform.model.graph import Operator
from liteconform.results import Verdict
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.spec import RuntimeSpec

QUANTISED_PERCENTS, FLOAT_PERCENTS = (0.3, 1, 3), (0.001, 0.01, 0.1)
Row = dict[str, str]


def planted(photos: Sequence[Path], model: Path) -> Iterator[Row]:
    """The least scaling of the first, middle and last CONV_2D that is `wrong` there alone; and other faults."""
    case = own_case(model, photos[:1])
    convolutions = [op for op in case.graph.operators if op.name == "CONV_2D"]
    layers = {"first": convolutions[0], "middle": convolutions[len(convolutions) // 2], "last": convolutions[-1]}
    with damage.DamagingEngine(None, False, Limits(), print) as engine:

        def caught(op: Operator, fault: damage.Damage) -> bool:
            engine.damage = {op.outputs[0].name: fault}
            result = engine.judge(case, damage.DAMAGED)
            return result.verdict == Verdict.WRONG and [each.indices for each in result.culprits] == [(op.index,)]

        def least(op: Operator) -> str:
            percents = (*(QUANTISED_PERCENTS if op.given[1].steps else FLOAT_PERCENTS), 10, 30)
            place = bisect_left(percents, True, key=lambda percent: caught(op, damage.scaled(1 + percent / 100)))
            return f"{percents[place]}%" if place < len(percents) else "missed"

        middle, windows = layers["middle"], (op for op in case.graph.operators if op.name.endswith("CONV_2D"))
        others = {
            "no bias": (middle, damage.dropped_bias),
            "zero point": (middle if middle.given[0].steps else None, damage.zero_point_off_by_two),
            "padding": (next(filter(damage.uneven_padding, windows), None), damage.swapped_padding),
        }
        row = {name: least(op) for name, op in layers.items()}
        yield row | {name: ("caught" if caught(op, f) else "missed") if op else "" for name, (op, f) in others.items()}


def sound(photos: Sequence[Path], model: Path) -> Iterator[Row]:
    """Each kernel set's verdict on all the photos, and the largest share of an allowance that it used."""
    case, row = own_case(model, photos), {}
    with Engine(None, False, Limits(), print) as engine:
        for settings in (*(f"kernels={name}" for name in KERNEL_SETS), "threads=2", "threads=4"):
            result = engine.judge(case, RuntimeSpec.parse(f"litert:{settings}"))
            used = max(step.used or 0 for step in result.trace.steps) if result.trace else 0
            row[settings] = f"{result.verdict}, {used:.2f}"
    yield row


def main(what: str, folder: str, *models: str) -> None:
    measure, rows = {"planted": planted, "sound": sound}[what], []
    for model in map(Path, models):
        for row in measure(list_photos([Path(folder)]), model):
            rows.append({"model": model.stem} | row)
            print(rows[-1], file=sys.stderr)
    print(tabulate(rows, "keys", "github", disable_numparse=True))


if __name__ == "__main__":
    main(*sys.argv[1:])
