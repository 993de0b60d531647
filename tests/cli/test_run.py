import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from processes import children, wait_until

CASE = "batch/batch=2,max_detections=10"


def results(folder="out"):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(Path(folder, "results.json").read_text(), parse_constant=refuse)


def test_a_failure_reads_well_and_its_command_reproduces_it(cli):
    Path("none").mkdir()
    output = cli("run", "-r", "mnn", "-k", CASE, "--known", "none", "--out", "out", status=1)
    assert "mnn 3.6.1: the shape of num_detections is [1], expected [2]; behaves as if only the first image" in output
    assert ["class", "score", "ymin", "xmin", "ymax", "xmax", "|", "class"] in [
        line.split()[:8] for line in output.splitlines()
    ]
    (result,) = results()["results"]
    assert {key: result[key] for key in ("case", "runtime", "version", "settings", "verdict", "problems")} == {
        "case": CASE,
        "runtime": "mnn",
        "version": "3.6.1",
        "settings": {},
        "verdict": "wrong",
        "problems": [
            {
                "kind": "shape",
                "message": "num_detections is [1], expected [2]",
                "rule": "shape",
                "tensor": "num_detections",
                "actual": "[1]",
                "expected": "[2]",
            }
        ],
    }
    assert f"rerun: {result['rerun']}" in output
    assert "1 NEW" in cli(*shlex.split(result["rerun"])[1:], status=1)


def test_results_hold_what_reports_need_and_are_strict_json(cli):
    output = cli(
        "run",
        "-r",
        "mnn",
        "-r",
        "litert:kernels=reference",
        "-k",
        "quantised/zero-points or random/plain",
        "--out",
        "out",
    )
    assert "extension: quantised" in output
    run = results()
    assert (run["format"], run["partial"], len(run["results"])) == (1, False, 6)
    assert run["runtimes"][0]["packages"] == {"MNN": "3.6.1"}
    assert run["runtimes"][1]["settings"] == {"kernels": "reference"}
    assert all(case["hash"] and case["tags"] and case["seed"] is not None for case in run["cases"])
    assert run["results"][0]["known"] == [run["deviations"][0]["id"]] == ["mnn-quantised-read-as-float"]
    assert "Quantised inputs are read as float32" in Path("out/report.md").read_text()


@pytest.mark.usefixtures("with_fakes")
def test_a_missing_runtime_exits_3_and_the_others_still_run(cli):
    output = cli("run", "-r", "broken", "-r", "litert", "-k", "slots/none", status=3)
    assert output.count("libbroken.so") == 1
    assert "unavailable  4/4" in output


@pytest.mark.usefixtures("with_fakes")
def test_a_runtimes_text_stays_text(cli):
    Path("cases").mkdir()
    Path("cases/a.toml").write_text('[[case]]\nname = "x"\nmax_detections = 7')
    output = cli("run", "-r", "faulty:fault=mutter", "--suite", "cases", "--out", "out", status=1)
    report = Path("out/report.md").read_text()
    assert "\x1b" not in output + report
    assert "````text\nfaulty" in report
    assert r"\x1b[31m ``` <b>|</b>" in report


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-r", "tensorrt"], "no runtime named 'tensorrt'"),
        (["-k", "no-such-case"], "no case matches"),
        (["--suite", "nowhere"], "nowhere: no such folder"),
        (["-k", CASE, "--known", "nowhere"], "nowhere: no such folder"),
        (["-k", CASE, "--out", "/dev/null/out"], "can't write there"),
        (["-k", CASE, "--timeout", "nan"], "the timeout must be"),
        (["--jobs", "0"], "--jobs"),
    ],
)
def test_bad_usage_exits_2(cli, arguments, message):
    assert message in cli("run", *arguments, status=2)


def test_many_cases_of_one_fault_do_not_crowd_out_another(cli):
    Path("none").mkdir()
    output = cli("run", "-r", "mnn", "--known", "none", "-k", "regular-nms/ or scores/", status=1)
    assert output.count("[NEW]") == 2
    assert "[NEW], and 19 more cases like it\nmnn 3.6.1: refused at run" in output
    assert "behaves as if a score equal to the threshold were dropped" in output


@pytest.mark.parametrize(
    ("name", "hint"),
    [("onnx", "did you mean onnxruntime?"), ("tvm,mnn", "one at a time"), ("mnn=3.0.0", "[==version]")],
)
def test_a_runtime_that_is_named_wrongly_gets_a_hint(cli, name, hint):
    assert hint in cli("run", "-r", name, status=2)


def test_a_locale_that_lacks_a_character_gets_it_spelled_out(tmp_path):
    (tmp_path / "a.toml").write_text("[[case]]\nname = 'ящик'\nbatch = 2", encoding="utf-8")
    command = [sys.executable, "-m", "liteconform", "run", "-r", "mnn", "--suite", tmp_path]
    assert b"a/\\u044f" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "latin-1"})


@pytest.mark.cold
def test_a_bad_case_stops_a_run_before_anything_is_installed_and_leaves_no_worker(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("LITECONFORM_CACHE", str(tmp_path / "cache"))
    Path("a.toml").write_text("[[case]]\nname = 'a'\n[[case]]\nname = 'b'\nbatch = 0")
    before = set(children(os.getpid()))
    assert "`batch`" in cli("run", "-r", "mnn==3.0.0", "-r", "tflite", "-j2", "--suite", ".", status=2)
    wait_until(lambda: set(children(os.getpid())) <= before)
    assert {path.name for path in Path("cache").glob("*")} <= {"cases"}


def test_runtimes_lists_each_with_its_version_and_settings(cli):
    lines = cli("runtimes").splitlines()
    assert next(line for line in lines if line.startswith("mnn")).split()[:2] == ["mnn", "3.6.1"]
    assert any("kernels=xnnpack|optimised|reference" in line for line in lines)
