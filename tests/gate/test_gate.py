"""The detections that an app would show, against the original's."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import damage
import detectors
from liteconform import InputError, ssd_model
from liteconform.deploy.fix.rewrites import postprocessing
from liteconform.deploy.fix.rewrites.base import apply
from liteconform.deploy.gate.compare import Gate
from liteconform.judging.runtime import Runtime
from liteconform.judging.targets import Captured
from liteconform.model.case import Case, Outcome
from liteconform.model.editor import Editor
from liteconform.operators.detection.matching import paired
from liteconform.operators.detection.postprocess import cut_off
from liteconform.reports.agreement import change, changes, headline
from liteconform.results import Failure, Match, Verdict
from liteconform.runtimes.spec import RuntimeSpec
from small_models import relu_model

SSD = ssd_model(kind="ssd")
IMAGE = ({"image": np.random.RandomState(0).uniform(-1, 1, (1, 32, 32, 3)).astype(np.float32)},)
BOX = [0.1, 0.1, 0.5, 0.5]


def kinds(wanted, given, above=0.4):
    return [match.kind for match in paired(np.reshape(wanted, (-1, 6)), np.reshape(given, (-1, 6)), above, 0)]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([1, 0.9, *BOX], ["same"]),
        ([1, np.float32(0.4), *BOX], ["same"]),
        ([1, 0.398, *BOX], ["missing"]),
        ([1, 0.5, 0.1, 0.1, 0.5, 0.7], ["moved"]),
        ([1, 0.5, 0.3, 0.1, 0.7, 0.5], ["missing", "extra"]),
        ([2, 0.5, *BOX], ["missing", "extra"]),
        ([[1, 0.5, *BOX]] * 2, ["same", "extra"]),
        ([[1, 0.3, *BOX], [1, 0.5, 0.1, 0.1, 0.5, 0.7]], ["moved"]),
        ([], ["missing"]),
    ],
)
def test_pairing(given, expected):
    assert kinds([1, 0.418, *BOX], given) == expected


def test_a_score_of_exactly_the_line_is_shown_and_a_flat_box_is_where_its_like_is():
    row = [0, np.float32(0.7), 0.2, 0.2, 0.2, 0.6]
    assert kinds(row, row, 0.7) == ["same"]


def test_the_nearest_partner_gives_way_where_that_pairs_all():
    wanted, given = ([[0, 0.9, 0, x, 1, x + 1] for x in each] for each in ((0, 0.3), (0.05, -0.3)))
    assert kinds(wanted, given) == ["moved", "moved"]


def test_a_change_names_both_scores_each_on_its_own_side_of_the_line():
    lost = Match(0, "missing", 16, 0.418, (*BOX,), (*BOX,), 0.39996, "cat", disputed=True)
    assert change(lost, 0.4) == (
        "missing detection: cat, score 0.418 in the original "
        "(this runtime gives it 0.39996; LiteRT's own kernel sets disagree about it too)"
    )


def lowered():
    rewrite = postprocessing.LOWERINGS[0]
    return apply(rewrite, SSD.graph, rewrite.targets(SSD.graph)).after.content


KINDS = {
    "operator": lambda: (SSD.model, None),
    "lowered": lambda: (lowered(), None),
    "cut": lambda: cut_off(SSD.graph),
    "yolo": lambda: (detectors.yolo(), None),
    "yolo in pixels": lambda: (detectors.yolo(pixels=True), None),
    "nms": lambda: (detectors.with_nms(), None),
    "nms with indices": lambda: (detectors.with_nms("indices"), None),
    "nms as a table": lambda: (detectors.with_nms("packed"), None),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_detector_holds_when_right_and_fails_when_damaged(session, kind):
    model, saved = KINDS[kind]()
    case, engine = Case("m", model, IMAGE), session._engine
    gate, litert = (
        Gate(engine, case, 0.7, saved=saved),
        partial(engine.run, RuntimeSpec.parse("litert:kernels=reference")),
    )
    right = gate.compare(Captured(engine, litert(case)))
    assert right.matches
    assert {match.kind for match in right.matches} == {"same"}
    assert all(0.7 <= match.score <= 1 and np.abs(match.expected).max() < 9 for match in right.matches)
    editor = Editor(case.graph)
    damage.scaled(0.2)(editor, case.graph, case.graph.operators[0])
    assert gate.compare(Captured(engine, litert(Case("m", editor.finish(), case.inputs)))).fails


def test_a_yolo_head_is_decoded_and_suppressed_within_each_class(session):
    case, head = Case("m", detectors.yolo(), IMAGE), np.zeros((1, 7, 16), np.float32)
    head[0, :, :3] = np.transpose([[0.5, 0.4, 0.2, 0.6, *scores] for scores in ([0, 0.9, 0], [0, 0.8, 0], [0, 0, 0.7])])
    found = Gate(session._engine, case, 0.5, labels="abc").compare(Captured(session._engine, Outcome(((head,),))))
    gained = [match for match in found.matches if match.kind == "extra"]
    assert [(match.name, round(match.score, 3)) for match in gained] == [("b", 0.9), ("c", 0.7)]
    assert gained[0].actual == pytest.approx((0.1, 0.4, 0.7, 0.6))


def test_it_says_where_literts_own_kernel_sets_disagree(session):
    case, engine = ssd_model(kind="ssd", dtype="int8").only([0]), session._engine
    default, _, reference = (run(case).outputs[0][2].ravel() for run in engine.kernel_sets.values())
    line = float(np.maximum(default, reference)[default != reference][0])
    found = Gate(engine, case, line).compare(Runtime(engine, RuntimeSpec.parse("litert:kernels=reference")))
    assert found.fails
    assert all(match.disputed for match in found.differences)
    halved = [
        array * (0.5 if place == 2 else 1) for place, array in enumerate(engine.kernel_sets["xnnpack"](case).outputs[0])
    ]
    assert not Gate(engine, case, 0.6).compare(Captured(engine, Outcome(((*halved,),)))).differences[0].disputed


def test_every_input_counts_however_many_there_are(session):
    case = Case("m", SSD.model, SSD.inputs[:1] * 11)
    *right, last = session._engine.kernel_sets["xnnpack"](case).outputs
    gate = Gate(session._engine, case, 0.95)
    lost = Captured(session._engine, Outcome((*right, (*last[:3], last[3] * 0))))
    assert [match.input for match in gate.compare(lost).differences] == [10]
    crashed = gate.compare(Captured(session._engine, Outcome((*right,), Failure(Verdict.CRASH, "run", ""))))
    assert crashed.verdict == Verdict.CRASH


def test_a_model_with_no_detections_gets_distances_and_no_gate(session):
    x = np.array([[1, 2]], np.float32)
    case = Case("m", relu_model([1, 2]), ({"x": x},))
    found = Gate(session._engine, case, names=["a.npy"]).compare(Captured(session._engine, Outcome(((x + 0.5,),))))
    assert headline(found) == "y0 moves by up to 0.5 (it spans 1 to 2)"
    assert changes(found)[0].startswith("a.npy: y0 moves")
    with pytest.raises(InputError, match="--agree-above needs detections"):
        Gate(session._engine, case, 0.4)


@pytest.mark.parametrize("kind", ["cut", "yolo", "nms"])
def test_check_draws_each_kind(cli, kind):
    model, saved = KINDS[kind]()
    Path("m.tflite").write_bytes(model)
    if saved:
        Path("m.postprocess.json").write_bytes(saved)
    output = cli(
        "check", "m.tflite", "-r", "litert", "--image", detectors.save_photo(), "--agree-above", 0.6, "--out", "o"
    )
    assert "detections at or above 0.6" in output
    (picture,) = json.loads(Path("o/results.json").read_text())["results"][0]["agreement"]["photos"]
    assert Path("o", picture).is_file()
