"""Prints docs/benchmarks.md's table of how often `check --against` names the layer whose range was spoiled.

Usage: python benchmarks/spoiled.py PHOTO_FOLDER MODEL[=FLOAT_MODEL]...

A model that comes without a float one is held against itself with every tensor in float32.
"""

import sys
from pathlib import Path

import numpy as np
from tabulate import tabulate

from liteconform.deploy.check.inputs import read_own
from liteconform.deploy.fix.plan import Plan
from liteconform.deploy.fix.rewrites.floats import float_interface, to_float
from liteconform.deploy.signal.quantised import against_float, float_case
from liteconform.judging.engine import Engine
from liteconform.model.case import Case
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph, Operator
from liteconform.numerics.quantisation import Quantisation
from liteconform.runtimes.pool import Limits

WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
PLACES = {"early": 0.15, "middle": 0.55, "late": 0.85}
FACTORS = {"clipped": 1 / 8, "wasted": 32.0}
"""By the cause that should be named: what the layer's range is multiplied by."""


def spoilable(graph: Graph) -> list[Operator]:
    """Return the layers whose range no other tensor has to share."""

    def is_free(op: Operator) -> bool:
        readers = [other.name for other in graph.operators if op.outputs[0] in other.given]
        return bool(readers) and all(name in (*WEIGHTED, "ADD", "MUL") for name in readers)

    return [op for op in graph.operators if op.name in WEIGHTED and op.outputs[0].steps and is_free(op)]


def spoiled(graph: Graph, op: Operator, factor: float) -> Graph:
    """Return the model as a quantiser would write it, had it measured that layer's range wrongly."""
    editor, tensor = Editor(graph), op.outputs[0]
    assert tensor.steps
    editor.retype(tensor.index, tensor.dtype, Quantisation.of(tensor.steps.scale * factor, tensor.steps.zero_point))
    for reader in graph.operators:  # a bias is counted in steps of the input times steps of the weights
        if reader.name in WEIGHTED and reader.given[0] is tensor and reader.given[2:] and reader.given[2].steps:
            bias, old = reader.given[2], reader.given[2].steps
            steps = Quantisation(tuple(np.multiply(old.scales, factor)), old.zero_points, old.axis)
            editor.set_constant(bias.index, steps.quantise(bias.real(bias.constant()), bias.dtype), steps)
    return Graph(editor.finish())


def in_float(case: Case) -> Graph:
    return Plan(case).then(to_float).then(float_interface).case.graph


def main(photos: Path, models: list[str]) -> None:
    rows, named, explained = [], list[bool](), list[bool]()
    with Engine(None, True, Limits(), print) as engine:
        for names in models:
            model, _, twin = names.partition("=")
            case = read_own(Path(model), [photos], []).case
            floating = float_case(case, "float", Graph(Path(twin).read_bytes()) if twin else in_float(case))
            layers, cells = spoilable(case.graph), []
            for cause, factor in FACTORS.items():
                for op in (layers[int(share * len(layers))] for share in PLACES.values()):
                    signal = against_float(
                        case.with_model(spoiled(case.graph, op, factor)), floating, engine.kernel_sets
                    )
                    order = [suspect.index for suspect in signal.suspects]
                    named.append(order[:1] == [op.index])
                    explained.append(named[-1] and signal.suspects[0].cause == cause)
                    cells.append(("first", "second", "third")[order.index(op.index)] if op.index in order else "missed")
            rows.append([Path(model).stem, *cells])
    print(tabulate(rows, ["model", *(f"{cause}, {place}" for cause in FACTORS for place in PLACES)], "github"))
    print(f"Named first {sum(named)} times of {len(named)}, and with the right cause {sum(explained)} times.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
