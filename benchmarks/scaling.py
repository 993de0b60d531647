"""How judging grows with 10 times the anchors, detections or cases: python benchmarks/scaling.py."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from dataclasses import replace
from pathlib import Path

from tabulate import tabulate

from liteconform import ssd_model
from liteconform.operators.detection.compare import compare
from liteconform.operators.detection.detector import Detector
from liteconform.operators.detection.reference import outputs
from liteconform.operators.detection.verdict import judge_trials


def judging(anchors: int, detections: int, regular: bool) -> tuple[float, float]:
    """Seconds to judge TFLite's own answer, and to replay it, as any other answer would have to be."""
    keys = {"num_anchors": anchors, "max_detections": detections, "detections_per_class": detections}
    case = ssd_model(**keys, use_regular_nms=regular, inputs=["noise"])
    detector = Detector.find(case.graph)
    assert detector
    trial = detector.trial(case.values(0), outputs(detector.scenes(case.values(0)), detector.options))
    assert trial.outputs[3][0] == detections
    calls = lambda: judge_trials([replace(trial)], ()), lambda: compare(trial)  # a copy has nothing cached
    whole, replayed = (min(timeit.repeat(call, number=1, repeat=3)) for call in calls)
    return whole, replayed


def running(cases: int, anchors: int) -> tuple[float, float]:
    """The seconds and the parent's peak MB for `run -r litert --out` on so many cases."""
    with tempfile.TemporaryDirectory() as folder:
        keys = f"num_anchors = {anchors}\nnum_classes = 90\ninputs = ['sparse']\ngrid = {{ seed = {[*range(cases)]} }}"
        Path(folder, "many.toml").write_text(f"[[case]]\n{keys}")
        command = ["-m", "liteconform", "run", "-rlitert", "-j1", "--suite", folder, "--out", f"{folder}/out"]
        started, peak = time.monotonic(), 0.0
        with subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                resident = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
                peak = max(peak, resident * os.sysconf("SC_PAGE_SIZE") / 1e6)
                time.sleep(0.02)
        assert process.returncode == 0
    return time.monotonic() - started, peak


def main() -> None:
    rows: list[tuple[str, float, float]] = []
    for regular in (False, True):
        mode = "regular" if regular else "fast"
        for what, small, large in (("anchors", (5000, 100), (50_000, 100)), ("detections", (5000, 100), (5000, 1000))):
            pairs = zip(("judged", "replayed"), judging(*small, regular), judging(*large, regular), strict=True)
            rows += [(f"{what}, {mode} NMS, {how}, s", before, after) for how, before, after in pairs]
    rows.append(("100 and 1,000 cases, s", running(100, 48)[0], running(1000, 48)[0]))
    rows.append(("30 and 300 cases of 2 MB each, peak MB", running(30, 5000)[1], running(300, 5000)[1]))
    print(tabulate([(*row, row[2] / row[1]) for row in rows], ["", "1x", "10x", "ratio"], floatfmt=".3g"))


if __name__ == "__main__":
    main()
