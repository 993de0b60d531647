"""What was released keeps working, and what it stored opens whole. Each sample was written by that release."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from liteconform import Session, load_suite, postprocess, ssd_model
from liteconform.judging.known.entries import read_known
from liteconform.operators.describe import describe
from liteconform.reports.encoding import encode
from liteconform.reports.migrations import migrate
from liteconform.reports.stored import read_run
from liteconform.runtimes import catalog
from surface import assert_kept

OLD = Path(__file__).with_name("6136ea5")
MINE = "--suite", OLD / "cases", "--known", OLD / "known"


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def as_named_today(result, *left_out):
    """All that a stored result holds, with its lone `culprit` where that is kept now."""
    kept = {key: value for key, value in result.items() if key not in ("culprit", *left_out)}
    return {"culprits": [result["culprit"]], **kept} if result.get("culprit") else kept


def lines(cases):
    return [f"{case.id} {case.hash} {describe(case).expect}" for case in cases]


@pytest.fixture(scope="module")
def old_suite():
    ids = [line.split()[0] for line in (OLD / "suite.txt").read_text().splitlines()]
    cases = {case.id: case for case in load_suite(keyword=" or ".join(ids))}
    return [cases[case_id] for case_id in ids]


def test_the_names_flags_and_fixtures_are_all_there():
    assert_kept(json.loads((OLD / "surface.json").read_text()))


def test_the_exit_statuses_mean_what_they_meant(cli, tmp_path):
    cli("run", *MINE, "-r", "mnn", status=0)
    cli("run", "--suite", OLD / "cases", "--known", tmp_path, "-r", "mnn", status=1)
    cli("run", *MINE, "-r", "abacus", status=2)
    cli("run", *MINE, "-r", f"mnn:python={tmp_path}/none", status=3)


def test_no_case_of_the_suite_is_edited(old_suite):
    assert lines(old_suite) == (OLD / "suite.txt").read_text().splitlines()
    assert len(old_suite) == 289


def test_case_files_give_the_same_cases():
    assert lines(load_suite(OLD / "cases")) == (OLD / "cases.txt").read_text().splitlines()


def test_known_deviations_cover_the_same_cases(old_suite):
    covered = {
        entry.id: [place for place, case in enumerate(old_suite) if entry.covers_case(describe(case).properties)]
        for entry in read_known(OLD / "known", "tflm")
    }
    assert covered == json.loads((OLD / "covered.json").read_text())


@pytest.mark.parametrize(
    "path", [OLD / "run.json", OLD / "check.json", OLD / "explore.json", OLD.parent / "earlier-run.json"]
)
def test_results_open_whole(cli, path):
    stored = json.loads(path.read_text())
    assert holds(json.loads(encode(read_run(path))), stored | {"results": [*map(as_named_today, stored["results"])]})
    cli("report", path, "--out", "out")
    written = json.loads(Path("out/results.json").read_text())["results"]
    assert holds(written, [as_named_today(result, "sighting") for result in stored["results"]])


def test_a_lone_culprit_is_kept(tmp_path):
    stored = json.loads((OLD / "run.json").read_text())
    culprit = {"part": "backbone", "operator": "PAD", "index": 3, "tensor": "t", "alone": "wrong", "feeders": ["CAST"]}
    stored["results"][0]["culprit"] = culprit
    (tmp_path / "run.json").write_text(json.dumps(stored))
    assert holds(json.loads(encode(read_run(tmp_path / "run.json").results[0].culprits)), [culprit])


def test_old_cases_get_the_operator_that_they_have_today(old_suite):
    today = [describe(case).properties for case in old_suite]
    stored = {"cases": [{"properties": {k: v for k, v in each.items() if k != "operator"}} for each in today]}
    migrate(stored)
    assert [case["properties"].get("operator") for case in stored["cases"]] == [p.get("operator") for p in today]


@pytest.mark.parametrize(
    ("kind", "message", "rule"),
    [
        ("count", "num_detections is 0, but anchor 0, with score 0.3, is missing", "choice"),
        ("values", "image 1: slot 1: anchor 1, with score 0.8 for class 0, should have been suppressed", "choice"),
        ("count", "num_detections is 2, not a whole number from 0 to 1", "count-range"),
        ("count", "num_detections is 2, expected 3", "count"),
        ("values", "slot 0: the box [0, 0, 1, 1] is not any anchor's box", "box"),
        ("values", "slot 0: score 0.5, but anchor 2 has 0.7 for class 1", "score"),
        ("values", "slot 0: class -1 is not a whole number from 0 to 2", "class"),
        ("shape", "num_detections is [1], expected [2]", "shape"),
        ("accepted", "it answered a malformed model", "accepted"),
    ],
)
def test_old_problems_get_the_rule_that_they_have_today(kind, message, rule):
    problem = {"kind": kind, "message": message}
    migrate({"result": {"problems": [problem]}})
    assert problem == {"kind": kind, "message": message, "rule": rule}


def test_a_journal_opens_whole():
    (path,) = OLD.glob("unfinished-*.jsonl")
    stored = [as_named_today(json.loads(line)["result"]) for line in path.read_text().splitlines()[1:]]
    run = read_run(path)
    assert (run.partial, len(stored) > 3) == (True, True)
    assert holds(json.loads(encode(run.results)), stored)


def test_a_run_of_today_goes_into_an_old_history_with_no_change(cli):
    shutil.copytree(OLD / "history", "history")
    cli("run", *MINE, "-r", "litert", "-r", "mnn", "--out", "out")
    said = cli("diff", OLD / "run.json", "out") + cli("report", "out", "--history", "history")
    assert said.count("No change: litert 2.4.1, mnn 3.6.1") == said.count("0 regressions in 10 results compared") == 2
    assert "edited" not in said
    assert len([*Path("history").iterdir()]) == 2


def test_an_exported_suite_is_judged_and_added_to(cli):
    shutil.copytree(OLD / "exported", "suite")
    assert "3 results" in cli("judge", "suite")
    cli("export", "--suite", OLD / "cases", "suite")
    listed = json.loads(Path("suite/manifest.json").read_text())["cases"]
    assert holds(listed[:3], json.loads((OLD / "exported/manifest.json").read_text())["cases"])


def test_saved_post_processing_gives_the_same_detections():
    found = postprocess(OLD / "cut.postprocess.json", dict(np.load(OLD / "cut.heads.npz")))
    stored = dict(np.load(OLD / "cut.detections.npz"))
    assert (list(found), stored["num_detections"].tolist()) == (list(stored), [3])
    for name, value in stored.items():
        np.testing.assert_allclose(found[name], value, rtol=1e-6, strict=True)


def test_an_adapter_keeps_working(monkeypatch):
    monkeypatch.syspath_prepend(OLD)
    from old_adapter import OldAdapter

    monkeypatch.setattr(catalog, "_BUILT_IN", (*catalog._BUILT_IN, OldAdapter))
    with Session() as session:
        assert session.judge(ssd_model(kind="ssd"), "old").verdict == "pass"
        assert session.judge(ssd_model(), "old:device=abacus").verdict == "unavailable"
