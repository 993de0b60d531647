import json
import shlex
import signal
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import pytest

from liteconform.operators.registry import entries, named
from liteconform.suite.explore.observe import Candidate
from liteconform.suite.explore.search import plans
from marks import needs_gpu


def written(folder="out"):
    return json.loads(Path(folder, "results.json").read_text())


@pytest.mark.parametrize("name", ["TFLite_Detection_PostProcess", "RESHAPE"])
def test_the_space_is_nearly_all_valid_and_has_every_trait(name):
    drawn = [plan.keys(2) for plan in islice(plans(named([name]), 0), 220)]
    valid = [*filter(None, map(Candidate.of, drawn))]
    assert len(valid) > 0.95 * len(drawn)
    assert set(entries()[name].space().plain) <= {trait.split()[0] for each in valid for trait in each.traits}


def test_a_seed_gives_the_same_models_in_another_process():
    imports = "from itertools import islice; from liteconform.suite.explore.search import plans; "
    imports += "from liteconform.operators.registry import named"
    printed = subprocess.check_output([sys.executable, "-c", f"{imports}; print([*islice(plans(named([]), 7), 50)])"])
    assert printed.decode() == f"{[*islice(plans(named([]), 7), 50)]}\n"


def test_the_built_in_kernels_raise_no_alarm(cli):
    output = cli(
        "explore",
        "-r",
        "litert:kernels=reference",
        "-k",
        "detection or reshape",
        "--models",
        60,
        "--budget",
        600,
        "--out",
        "out",
    )
    assert "0 new finding(s), 0 known" in output
    (totals,) = written()["explored"]
    assert (totals["models"], written()["results"]) == (60, [])
    assert totals["answered"] > 1000
    assert [path.name for path in Path().iterdir()] == ["out"]


def test_each_fault_is_found_once_shrunk_and_can_be_run_again(cli):
    Path("none").mkdir()
    options = ["-r", "mnn", "-k", "detection", "--models", 25, "--budget", 600, "--known", "none"]
    output = cli("explore", *options, "--out", "out", status=1)
    run = written()
    results = {result["case"]: result for result in run["results"]}
    assert len(results) == len(run["results"]) >= 3
    assert {result["status"] for result in results.values()} == {"new"}
    assert sum("TODO, use regular NMS" in str(result["failure"]) for result in results.values()) == 1

    found = results["explore/new-exclusive-score-threshold"]
    assert (found["sighting"]["flaky"], found["notes"]) == (False, [])
    assert found["sighting"]["models"] > 1
    assert f"rerun: {found['rerun']}" in output
    assert "a score equal to the threshold were dropped" in cli(*shlex.split(found["rerun"])[1:], status=1)
    scene = Path("out", found["sighting"]["reproducer"], "scene.toml").read_text()
    assert scene.endswith("max_detections = 1\nexact = true\nboxes = [[0, 0, 1, 1]]\nscores = [[0.3]]\n")


def test_known_faults_are_told_from_new_and_known_refusals_are_not_tried(cli):
    cli("explore", "-r", "one", "-k", "detection or reshape", "--models", 20, "--budget", 600, "--out", "out")
    run = written()
    assert run["results"]
    assert all(r["status"] == "known" and r["verdict"] != "refused" for r in run["results"])
    assert run["explored"][0]["answered"] > 0.9 * run["explored"][0]["inputs"]  # though ONE takes few models


@pytest.mark.usefixtures("with_fakes")
def test_what_does_not_repeat_is_marked_flaky(cli):
    output = cli(
        "explore",
        "-r",
        "liar:lie=once,file=" + str(Path("lied").resolve()),
        "-k",
        "detection",
        "--models",
        3,
        "--out",
        "out",
        status=1,
    )
    (result,) = written()["results"]
    assert result["sighting"]["flaky"]
    assert "new, flaky" in output


def explore_with_two_known(cli, quirk, status):
    """The runtime's fault is neither of the two on record, of which the second has no quirk."""
    Path("known").mkdir()
    common = 'title = "t"\ncomponent = "c"\nversions = ["0.1"]\nwhen = {}\nverdict = "wrong"'
    entries = f'id = "a"\nquirk = "{quirk}"', 'id = "b"\nmessage = "never said"'
    Path("known/liar.toml").write_text("".join(f"[[deviation]]\n{entry}\n{common}\n" for entry in entries))
    options = ["-k", "detection", "--models", 3, "--budget", 600, "--known", "known", "--out", "out"]
    return cli("explore", "-r", "liar:lie=three-outputs", *options, status=status)


@pytest.mark.usefixtures("with_fakes")
def test_a_wrong_answer_that_two_known_faults_may_have_caused_is_counted(cli):
    output = explore_with_two_known(cli, "labels-count-background", status=0)
    assert written()["explored"][0]["unattributed"] == 1  # the other two models are refused
    for text in (output, Path("out/report.md").read_text(), Path("out/index.html").read_text()):
        assert "1 model got a WRONG answer" in text


@pytest.mark.usefixtures("with_fakes")
def test_a_known_quirk_that_shows_only_on_other_inputs_excuses_nothing(cli):
    explore_with_two_known(cli, "exclusive-score-threshold", status=1)
    assert written()["explored"][0]["unattributed"] == 0
    assert [result["status"] for result in written()["results"]] == ["new"]


@needs_gpu
def test_the_gpu_is_judged_in_half_precision(cli):
    output = cli("explore", "-r", "litert:accelerator=gpu", "-k", "logistic", "--models", 6, "--out", "out")
    assert "0 new finding(s)" in output
    assert written()["explored"][0]["answered"]


@pytest.mark.usefixtures("with_fakes")
def test_a_hang_does_not_outlast_the_budget(cli):
    output = cli("explore", "-r", "sleeper", "--budget", 2, "--timeout", 600)
    assert "0 models" in output


def test_ctrl_c_saves_what_there_is(tmp_path):
    script = "import signal; signal.signal(2, signal.default_int_handler); from liteconform.cli import main; main()"
    command = [
        sys.executable,
        "-c",
        script,
        "explore",
        "-r",
        "mnn",
        "-k",
        "detection",
        "--budget",
        "600",
        "--out",
        tmp_path,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("Known: ") for line in process.stderr)
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    run = written(tmp_path)
    assert (process.returncode, run["partial"]) == (130, True)
    assert (tmp_path / run["results"][0]["sighting"]["reproducer"] / "reproduce.py").exists()


@pytest.mark.usefixtures("with_fakes")
@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "--runtime"),
        (["-r", "all"], 2, "no runtime named"),
        (["-r", "mnn", "--budget", "0"], 2, "--budget"),
        (["-r", "mnn", "--budget", "nan"], 2, "--budget"),
        (["-r", "mnn", "-k", "abacus"], 2, "no operator matches"),
        (["-r", "broken"], 3, "libbroken.so"),
        (["-r", "one:backend=gpu"], 3, "backend=gpu"),
    ],
)
def test_what_cannot_be_explored_says_why(cli, arguments, status, message):
    assert message in cli("explore", *arguments, status=status)
