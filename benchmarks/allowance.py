"""Prints docs/detectors.md's figures on the drift allowance: runs that didn't define it, and planted faults.

Usage: python benchmarks/allowance.py PHOTO_FOLDER MODEL...
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from tabulate import tabulate

from liteconform.fix.rewrites import SAFE, rewrite
from liteconform.judging import drift
from liteconform.judging.backbone import Backbone
from liteconform.judging.locate import locate
from liteconform.judging.verdict import judge
from liteconform.model.case import Case, Outcome
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph
from liteconform.results import Verdict
from liteconform.running.engine import Engine
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.own import own_case
from liteconform.suite.photos import list_photos

PERCENTS = (0.01, 0.1, 1, 3, 10, 30, 60)


def left_out(engine: Engine, case: Case) -> str:
    """Judge each kernel set as a runtime, against the other two: the most of its allowance used, and the verdicts."""
    shares: list[float] = []
    verdicts = set()
    for probe in engine.kernel_sets:
        others = [other for other in engine.kernel_sets if other is not probe]
        backbone = Backbone.of(case, others)
        judgement = judge(case, probe(case), {case: backbone}.__getitem__, probe)
        shares += map(drift.share, judgement.drift)
        verdicts.add(locate(judgement, backbone, probe, others).verdict if judgement.problems else judgement.verdict)
    return f"{max(shares):.2f}: {', '.join(sorted(verdicts))}"


def on_tflm(engine: Engine, backbone: Backbone) -> str:
    own = backbone.run_on(lambda part: engine.run(RuntimeSpec.parse("tflm"), part))
    if isinstance(own, str):
        return "doesn't run"
    found = [d for i, values in enumerate(own) for t in backbone.tensors for d in backbone.drift(i, t, values[t.index])]
    return f"{max(map(drift.share, found)):.2f}"


def smallest_planted(engine: Engine, case: Case) -> list[str]:
    """By how much the middle convolution's weights must shrink to be noticed, and to be called wrong there."""
    convolutions = [op for op in case.graph.operators if op.name == "CONV_2D"]
    layer, smallest = convolutions[len(convolutions) // 2].outputs[0].name, dict[str, str]()
    for percent in PERCENTS:

        def probe(part: Case, factor: float = 1 - percent / 100) -> Outcome:
            return engine.kernel_sets[0](replace(part, model=planted(part.model, layer, factor)))

        judgement = judge(case, probe(case), engine.backbone, probe)
        if judgement.verdict != Verdict.PASS:
            smallest.setdefault("noticed", f"{percent}%")
            found = locate(judgement, engine.backbone(case), probe, engine.kernel_sets)
            if found.verdict == Verdict.WRONG and found.culprit and found.culprit.tensor == layer:
                smallest["wrong"] = f"{percent}%"
                break
    return [smallest.get(key, f"over {PERCENTS[-1]}%") for key in ("noticed", "wrong")]


def planted(model: bytes, layer: str, factor: float) -> bytes:
    editor = Editor(graph := Graph(model))
    for op in graph.operators:
        if op.outputs[0].name == layer and (weights := op.inputs[1]):
            zero = weights.quantisation.zero_point if weights.quantisation else 0
            scaled = (weights.constant().astype(np.float64) - zero) * factor + zero
            stored = (scaled if weights.dtype == "float32" else np.rint(scaled)).astype(weights.dtype)
            editor.model.buffers[editor.raw(weights).buffer].data = np.frombuffer(stored.tobytes(), np.uint8)
    return editor.finish()


def main(photos: Path, *models: Path) -> None:
    rows = []
    with Engine(None, True, Limits(), print) as engine:
        for model in models:
            case = own_case(model, list_photos([photos]))
            case = replace(case, model=rewrite(case.model, SAFE)[0])  # so that TFLite Micro runs more of them
            backbone, first = engine.backbone(case), replace(case, inputs=case.inputs[:1])
            rows.append(
                [model.stem, left_out(engine, case), on_tflm(engine, backbone), *smallest_planted(engine, first)]
            )
            print(rows[-1], file=sys.stderr)
    print(
        tabulate(
            rows,
            ["", "Kernel set left out", "TFLite Micro", "Noticed at", "`wrong` at"],
            "github",
            disable_numparse=True,
        )
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
