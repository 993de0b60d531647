"""Shards, and merging."""

import json
import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from liteconform.reports.columns import columns
from liteconform.reports.kinds import Kind
from liteconform.reports.stored import read_run

CASES = """
[[case]]
grid = { batch = [1, 2], max_detections = [1, 2] }
[[case]]
name = "regular"
use_regular_nms = true
"""
KNOWN = """
[[deviation]]
id = "in-one-shard-only"
title = "Regular NMS is refused"
component = "MNN"
versions = ["3.6.1"]
when = { use_regular_nms = true }
verdict = "refused"
message = "TODO"
[[deviation]]
id = "first-image"
title = "Only the first image"
component = "MNN"
versions = ["3.6.1"]
when = {}
verdict = "wrong"
quirk = "first-image-only"
[[deviation]]
id = "in-no-shard"
title = "Never seen"
component = "MNN"
versions = ["3.6.1"]
when = { max_detections = 99 }
verdict = "refused"
message = "never"
"""
RUN = "run", "--isolate", "-r", "mnn", "-r", "litert", "--suite", "cases", "--known", "known", "-j1"


def write_suite(folder):
    for name, content in (("cases/a.toml", CASES), ("known/mnn.toml", KNOWN)):
        (folder / name).parent.mkdir()
        (folder / name).write_text(content)


def timeless(folder, *ignored):
    """All but timings, and what invalid slots happened to hold."""

    def steady(tree):
        dropped = ("started", "seconds", "cached", "padding", *ignored)
        return None if tree.get("valid") is False else {key: tree[key] for key in tree if key not in dropped}

    return json.loads(Path(folder, "results.json").read_text(), object_hook=steady)


def test_merged_shards_equal_a_single_run(cli, tmp_path):
    write_suite(tmp_path)
    cli(*RUN, "--out", "whole")
    assert [entry["id"] for entry in timeless("whole")["unmatched"]] == ["in-no-shard"]
    for index in (1, 2, 3):
        output = cli(*RUN, "--shard", f"{index}/3", "--shuffle", index, "--out", index)
        assert f"This is shard {index}/3" in output
        assert "matched nothing" not in output
    cli("report", 3, 1, 2, "--out", "merged")
    assert timeless("merged") == timeless("whole")

    assert "PARTIAL: there is only shard 1/3, 3/3 of mnn 3.6.1, litert" in cli("report", 3, 1, "--out", "some")
    assert (timeless("some")["partial"], timeless("some")["unmatched"]) == (True, [])
    assert "gone" not in cli("diff", "whole", "some") + cli("diff", "whole", 2)
    assert "added" not in cli("diff", 2, "whole")
    cli("report", "some", 2, 2, "--out", "later")
    assert timeless("later") == timeless("whole")


def test_pytest_deals_the_same_shards(pytester, cli, tmp_path):
    write_suite(tmp_path)
    cli(*RUN, "--out", "whole")
    cli(*RUN, "--shard", "2/2", "--out", "second")
    options = ["--runtime=mnn", "--runtime=litert", f"--liteconform-suite={tmp_path}/cases"]
    options += [f"--liteconform-known={tmp_path}/known", f"--liteconform-out={tmp_path}/first", "-n2"]
    done = pytester.runpytest_subprocess(
        "--pyargs", "liteconform.testing.test_suite", *options, "--liteconform-shard=1/2"
    )
    done.assert_outcomes(passed=4, xfailed=2)
    assert {path.name for path in (tmp_path / "first").iterdir()} == {p.name for p in (tmp_path / "whole").iterdir()}
    cli("report", tmp_path / "first", tmp_path / "second", "--out", tmp_path / "merged")
    # pytest's cases share a process, so its first log lines and the memory that MNN leaves unwritten may differ.
    ignored = "command", "rerun", "log", "actual"
    assert timeless(tmp_path / "merged", *ignored) == timeless(tmp_path / "whole", *ignored)


def test_a_shard_may_be_empty(cli):
    for index in (1, 2):
        cli("run", "-r", "litert", "-k", "random/plain", "--shard", f"{index}/2", "--out", index)
    assert "1 as expected.\n" in cli("report", 2, 1)


@pytest.mark.parametrize("shard", ["0/2", "3/2", "1/0", "2", "a/b", ""])
def test_a_bad_shard_exits_2(cli, shard):
    assert "a shard is i/n" in cli("run", "--shard", shard, status=2)


def test_a_shard_does_not_rewrite_known_deviations(cli):
    assert "can't go with --shard" in cli("run", "-k", "random/plain", "--shard=1/2", "--update-known", status=2)


@pytest.fixture
def merged(cli, save):
    def run(*runs):
        output = cli("report", *map(save, runs), "--out", "out")
        return read_run(Path("out/results.json")), output

    return run


def test_runtimes_versions_and_settings_keep_their_own_columns(merged, real, edit):
    mnn = edit.only(real, "mnn")
    threads = {"threads": 2}
    threaded = replace(
        mnn,
        runtimes=(replace(mnn.runtimes[0], settings=threads),),
        results=tuple(replace(result, settings=threads) for result in mnn.results),
    )
    assert merged(edit.only(real, "litert"), mnn)[0].results == real.results
    run, _ = merged(mnn, edit.version(mnn, "mnn", "4.0"), threaded)
    assert [(r.version, r.settings) for r in run.runtimes] == [("3.6.1", {}), ("4.0", {}), ("3.6.1", threads)]
    assert len(run.results) == 3 * len(mnn.results)


@pytest.mark.parametrize("other", [{"platform": "Linux aarch64"}, {"packages": {"MNN": "3.6.1", "converter": "2"}}])
def test_two_builds_of_one_version_are_not_mixed(cli, save, real, other):
    elsewhere = replace(real, runtimes=tuple(replace(runtime, **other) for runtime in real.runtimes))
    assert "can't share a column" in cli("report", save(real), save(elsewhere), status=2)


def test_of_two_results_the_later_judged_one_is_kept(merged, real, edit):
    crashed = edit.on(edit.failing(real, "random/plain", "mnn"), 2)
    lost = edit.on(edit.failing(real, "random/plain", "mnn", "error", status="not-judged"), 3)
    for runs in ((crashed, edit.on(real, 1), lost), (lost, edit.on(real, 1), crashed)):
        run, _ = merged(*runs)
        (result,) = [r for r in run.results if (r.case, r.runtime) == ("random/plain", "mnn")]
        assert (result.verdict, result.notes) == ("crash", ("Not repeatable: two runs gave pass and crash.",))
        assert len(run.results) == len(real.results)


def test_results_of_an_edited_case_stay_with_the_model_that_they_ran(merged, real, edit):
    cases = tuple(replace(case, hash="0123456789") if case.id == "random/plain" else case for case in real.cases)
    run, output = merged(edit.on(replace(real, cases=cases), 1), edit.on(edit.only(real, "mnn"), 2))
    assert "such as random/plain, differ" in output
    assert [(r.runtime, r.case) for r in run.results if r.case.startswith("random/plain")] == [
        ("litert", "random/plain @01234567"),
        ("mnn", "random/plain"),
    ]


def test_a_stopped_run_is_partial_until_the_rest_is_there(merged, real, edit):
    stopped = replace(real, partial=True, results=real.results[:-2])
    assert merged(stopped, edit.only(real, "litert"))[0].partial
    assert not merged(stopped, edit.only(real, "mnn"))[0].partial


def test_different_kinds_of_run_are_not_merged(cli, save, real):
    assert "can't share a report" in cli("report", save(real), save(replace(real, command="explore")), status=2)


def test_a_runtime_that_ran_fewer_cases_is_named_and_gets_no_score_for_a_kind_of_model(cli):
    cli("run", "-r", "litert", "-k", "add/plain,types=float32 or mul/plain,types=float32", "--out", "both")
    cli("run", "-r", "mnn", "-k", "add/plain,types=float32", "--out", "one")
    cli("report", "both", "one", "--out", "merged")
    assert re.search(r"Not every runtime ran every case: mnn \S+ ran 1\.", Path("merged/report.md").read_text())
    run = read_run(Path("merged/results.json"))
    kind = Kind("sums", "Sums", {case.id: [case] for case in run.cases})
    assert [len(kind.grades(column)) for column in columns(run)] == [len(run.cases), 0]
