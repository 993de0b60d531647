"""The history, `nightly`, and the workflows that call it."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from msgspec.structs import replace

from liteconform.reports import history
from liteconform.reports.stored import read_run
from liteconform.reports.terminal import closing_lines
from liteconform.runtimes.catalog import FULL_MATRIX
from liteconform.runtimes.releases import find_release
from liteconform.suite.nightly import newest

WORKFLOWS = Path(__file__).parents[2] / ".github/workflows"
PLAIN = "random/plain"


def badge(name):
    return ElementTree.parse(f"site/badges/{name}.svg").findtext("{*}title")


def test_every_runtime_is_taken_at_its_newest_unless_it_is_pinned_down():
    assert [str(spec) for spec in newest([]) if spec.version != "latest"] == ["armnn"]
    assert len(newest([])) == len(FULL_MATRIX)
    assert [*map(str, newest(["mnn", "mnn==3.0.0", "mnn:ssh=board"]))] == ["mnn==latest", "mnn==3.0.0", "mnn:ssh=board"]


@pytest.mark.usefixtures("with_fakes")
def test_a_night_runs_the_newest_release_and_outlives_a_missing_runtime(cli):
    missing = f"broken:python={sys.executable}"
    output = cli("nightly", "-r", missing, "-r", "mnn", "-k", PLAIN, "--history", "history", status=3)
    assert "libbroken.so" in output
    assert "no earlier run" in output
    version, (kept,) = find_release("MNN", "latest").version, Path("history").iterdir()
    assert kept.read_bytes() == Path("site/results.json").read_bytes()
    lost, judged = read_run(kept).results
    assert (lost.verdict, judged.verdict, judged.version) == ("unavailable", "pass", version)
    assert judged.rerun == f"liteconform run -k {PLAIN} -r mnn=={version}"
    assert badge("mnn") == f"mnn {version}: 1/1 valid models right"


def test_jobs_are_merged_and_one_that_died_costs_only_its_own_runtime(cli, real, edit, save):
    night = "nightly", "-r", "litert", "-r", "mnn", "--history", "history"
    cli(*night, save(edit.on(edit.only(real, "mnn"), 1)), save(edit.on(edit.only(real, "litert"), 1)))
    assert read_run(Path("site/results.json")).results == real.results
    assert badge("mnn").endswith(" wrong")

    Path("cut.json").write_text('{"format": 1, "res')
    output = cli(*night, save(edit.on(edit.only(real, "litert"), 2)), "cut.json", status=3)
    assert "Passing over cut.json" in output
    assert "mnn became unavailable" in Path("site/diff.md").read_text()
    assert badge("mnn") == "mnn: unavailable"

    broken = save(edit.on(edit.failing(real, PLAIN, "mnn"), 3))
    for _ in range(2):  # a second attempt is not compared with the first, nor kept twice
        assert "1 regression in" in cli(*night, broken, status=1)
    assert "1 regression in" in Path("site/report.md").read_text()
    assert len(list(Path("history").iterdir())) == 3
    assert "0 regressions" in cli(*night, save(edit.on(edit.failing(real, PLAIN, "mnn"), 4)))


def test_a_bad_file_in_the_history_is_named_and_passed_over(cli, real, edit, save):
    history.add(Path("history"), edit.on(real, 1))
    Path("history/cut.json").write_text('{"format": 1, "res')
    Path("history/future.json").write_text('{"format": 7}')
    output = cli("report", save(edit.on(real, 2)), "--history", "history", "--out", "site")
    assert "Passing over history/cut.json: damaged" in output
    assert "history/future.json: `format` is 7, but this liteconform reads up to 1; upgrade it" in output
    assert f"0 regressions in {len(real.results)} results" in output
    assert "Passed over cut.json" in Path("site/index.html").read_text()


def test_only_whole_earlier_runs_of_a_suite_make_the_trend(real, edit, tmp_path):
    mnn = edit.only(real, "mnn")
    others = [
        replace(mnn, partial=True, results=mnn.results[:2]),
        replace(mnn, selection="some"),
        replace(mnn, command="explore"),
        replace(mnn, command="check"),
    ]
    for day, run in enumerate([edit.version(mnn, "mnn", "3.0"), edit.unavailable(mnn, "mnn"), *others, mnn], 1):
        history.add(tmp_path, edit.on(run, day))
    history.add(tmp_path, edit.on(mnn, 20))
    past = history.look_back(tmp_path, edit.on(mnn, 10), pytest.fail)
    assert [point.score and point.version for point in past.points] == ["3.0", None, "3.6.1"]


def test_a_part_of_a_run_earns_no_score_on_a_badge(cli, real, save):
    cli("report", save(replace(real, partial=True, results=real.results[:-1])), "--history", "h", "--out", "site")
    assert badge("mnn") == "mnn 3.6.1: incomplete"


def test_the_workflows_pass_actionlint(program):
    done = subprocess.run([program("actionlint"), *WORKFLOWS.iterdir()], capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@pytest.mark.parametrize("name", ["pinned.yml", "nightly.yml"])
def test_the_workflows_have_a_job_for_each_runtime(name):
    strategy = yaml.safe_load((WORKFLOWS / name).read_text())["jobs"]["judge"]["strategy"]
    assert strategy == {"fail-fast": False, "matrix": {"runtime": list(FULL_MATRIX)}}


def test_the_nightly_runs_natively_on_arm():
    job = yaml.safe_load((WORKFLOWS / "nightly.yml").read_text())["jobs"]["arm"]
    matrix = job["strategy"]["matrix"]
    texts = [f"{name}:{matrix['settings'][0]}" for name in matrix["runtime"]]
    specs = newest([*texts, *("{runtime}:{settings}".format(**each) for each in matrix["include"])])
    assert job["runs-on"].endswith("-arm")
    assert {spec.cpu for spec in specs} == {"neoverse-n2"}
    assert {(spec.name, spec.precision) for spec in specs} == {(s.name, s.precision) for s in newest(["arm"])}


def test_the_workflows_own_commands_keep_the_history_between_nights(real, edit, tmp_path):
    steps = yaml.safe_load((WORKFLOWS / "nightly.yml").read_text())["jobs"]["publish"]["steps"]
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
        "GIT_CONFIG_GLOBAL": os.devnull,
    }
    subprocess.run(["git", "init", "-q", "--bare", tmp_path / "origin"], check=True)
    statuses = []
    for day, run in enumerate([real, edit.failing(real, PLAIN, "mnn")], 1):
        clone = tmp_path / f"night-{day}"
        subprocess.run(["git", "clone", "-q", tmp_path / "origin", clone], check=True)
        for name in ("litert", "mnn"):
            history.add(clone / "parts" / name, edit.on(edit.only(run, name), day)).rename(
                clone / "parts" / name / "results.json"
            )
        scripts = [step["run"] for step in steps if "name" in step]
        statuses.append([subprocess.run(["bash", "-ec", s], cwd=clone, env=environment).returncode for s in scripts])
    assert statuses == [[0, 3, 0], [0, 1, 0]]  # the other runtimes' jobs left nothing; and then a regression too
    assert "1 regression in" in (tmp_path / "summary.md").read_text()
    assert len(list((clone / "history").glob("*.json"))) == 2


def test_the_workflows_run_the_tests_and_let_runtimes_be_cut_off():
    jobs = {name: yaml.safe_load((WORKFLOWS / f"{name}.yml").read_text())["jobs"] for name in ("pinned", "nightly")}
    assert jobs["pinned"]["tests"]["steps"][-1]["run"] == "bash .ci/run"
    for each in jobs.values():
        assert "--cap-add=SYS_ADMIN" in each["judge"]["container"]["options"]
        assert {"run": "unshare --net true"} in each["judge"]["steps"]


def test_a_run_says_which_runtimes_kept_the_network(real):
    online = replace(real, runtimes=tuple(replace(each, offline=each.name != "mnn") for each in real.runtimes))
    assert "these ran with the network: mnn." in "".join(closing_lines(online))
