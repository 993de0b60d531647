"""Declared layouts and packed outputs, and finding the one option behind many failures, on OpenCV."""

import shlex
from pathlib import Path

import numpy as np
import pytest

from liteconform import ssd_model
from liteconform.adapters import Packed
from liteconform.adapters.opencv import OpencvAdapter
from liteconform.runtimes.interface import interface_of
from liteconform.runtimes.worker.conventions import answers

BOXES = [[0.1, 0.2, 0.3, 0.5], [0.6, 0.1, 0.9, 0.3]]
SCENE = {"boxes": BOXES, "scores": [[0.1, 0.9], [0.8, 0.1]], "max_detections": 3, "omit": ["detections_per_class"]}
ROWS = [[0, 1, 0.8, 0.1, 0.6, 0.3, 0.9], [0, 2, 0.9, 0.2, 0.1, 0.5, 0.3], [0] * 7]


@pytest.mark.parametrize("keys", [{}, {"output_order": "tf2", "declared_shapes": "empty"}, {"background": False}])
def test_a_packed_output_is_read_as_the_four(session, keys):
    assert session.judge(ssd_model(**SCENE, **keys), "opencv").verdict == "pass"


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [
        (ROWS, "pass"),
        (ROWS[:1], "wrong"),
        (ROWS[:2] * 2, "wrong"),
        ([[1, *ROWS[0][1:]], *ROWS], "wrong"),
        ([[row[i] for i in (0, 1, 2, 4, 3, 6, 5)] for row in ROWS], "wrong"),
        ([row[:6] for row in ROWS], "wrong"),
    ],
)
def test_unpacking_repairs_nothing(session, rows, verdict):
    case, adapter = ssd_model(**SCENE), OpencvAdapter({})
    adapter.run = lambda inputs: [np.float32([[rows]])]
    (outputs,) = answers(adapter, interface_of(case.graph), [[]])
    if len(outputs) == 4:
        assert session.judge_outputs(case, [outputs]).verdict == verdict
    else:  # left as it came, which is one output too few
        assert (verdict, outputs[0].tolist()) == ("wrong", np.float32([[rows]]).tolist())


def test_a_declaration_needs_its_columns():
    with pytest.raises(ValueError, match="a column named 'xmax'"):
        Packed(("class", "score", "ymin", "xmin", "ymax"))


def test_the_option_behind_most_failures_is_named_and_can_be_left_out(cli):
    for folder in ("cases", "known"):
        Path(folder).mkdir()
    Path("cases/mine.toml").write_text(
        f"[[case]]\nboxes = {BOXES}\nscores = [[0.9], [0.8]]\nuse_regular_nms = true\nmax_detections = 2\n"
        "grid = { seed = [1, 2, 3, 4, 5, 6, 7, 8] }\n"
        "[[case]]\nname = 'needs-it'\ndetections_per_class = 1\nuse_regular_nms = true\nmax_detections = 1"
    )
    said = cli("run", "-r", "opencv", "--suite", "cases", "--known", "known", "--memory", 500, "--out", "out", status=1)
    assert "The trigger is `detections_per_class`, merely by being in the file" in said
    assert "seed=" not in said.partition("The least that shows it")[2]
    assert "NCHW. Detections are read from one output" in Path("out/report.md").read_text()
    assert "8 as expected." in cli(*shlex.split(said.splitlines()[-1].partition("liteconform ")[2]))
    assert "none of these cases" in cli("run", "-r", "opencv", "--suite", "cases", "--without", "nope", status=2)
