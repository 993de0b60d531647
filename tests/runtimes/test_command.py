"""A runner in another language: the example on a real runtime, and shell scripts for all that can go wrong."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from liteconform import Case, Session, load_suite, ssd_model
from liteconform.model.editor import Editor

EXAMPLE = Path(__file__).parents[2] / "examples/runner"
COPY = 'for f in input_*; do cp "$f" "out${f#in}"; done'
"""Which is right for a RELU of positive numbers."""


def relu(name="x"):
    editor = Editor()
    given, taken = editor.input(name, "float32", (2, 3)), editor.tensor(f"{name} out", "float32", (2, 3))
    editor.builtin("RELU", [given], [taken])
    return Case("relu", editor.finish([taken]), tuple({name: np.full((2, 3), n, "float32")} for n in (1, 2)))


@pytest.fixture
def runner(tmp_path):
    def write(script):
        (path := tmp_path / "my runner.sh").write_text(f'#!/bin/sh\ncd "$1"\n{script}\n')
        path.chmod(0o755)
        return f"command:run={shlex.quote(str(path))}"

    return write


@pytest.mark.parametrize(
    ("script", "verdict", "said"),
    [
        (COPY, "pass", ""),
        (f"{COPY}; cp output_0_0.bin output_1_0.bin", "wrong", "element 0 is 1.0, expected 2.0"),
        (f"{COPY}; echo float32 3 2 > output_0_0.txt", "wrong", "is [3, 2], expected [2, 3]"),
        (f"{COPY}; cp output_0_0.bin output_0_1.bin; cp output_0_0.txt output_0_1.txt", "wrong", "2 outputs"),
        ("echo no RELU here > refused.txt; exit 1", "refused", "no RELU here"),
        (f"{COPY}; rm output_1_*; echo tired > refused.txt", "refused", "tired"),
        (f"{COPY}; kill -SEGV $$", "crash", "SIGSEGV"),
        ("exit 139", "crash", "status 139"),
        ("echo it said no > refused.txt; exit 139", "crash", "status 139"),
        ("echo it said no > refused.txt; exit 255", "refused", "it said no"),
        ("echo it said no > refused.txt; exit 234", "refused", "it said no"),
        ("exit 255", "crash", "status 255"),
        ("true", "error", "neither output_0_0.bin nor refused.txt"),
        (f"{COPY}; echo float32 7 > output_0_0.txt", "error", "24 bytes, which is no float32 [7]"),
        (f"{COPY}; echo object 6 > output_0_0.txt", "error", "must hold a type and sizes"),
        ("echo plug the phone in > unavailable.txt", "unavailable", "plug the phone in"),
        ("./no-such-program", "unavailable", "status 127"),
    ],
)
def test_what_a_runner_does_is_its_verdict(session, runner, script, verdict, said):
    result = session.judge(relu(), runner(script))
    assert result.verdict == verdict
    assert said in " ".join(each.message for each in (*result.problems, result.failure) if each)


@pytest.mark.parametrize(
    ("runtime", "said"), [("command", "name the program"), ("command:run=./absent", "can't start")]
)
def test_a_missing_runner_is_unavailable(session, runtime, said):
    result = session.judge(relu(), runtime)
    assert result.verdict == "unavailable"
    assert said in result.failure.message


def test_the_limits_hold_for_a_runner(runner):
    with Session(timeout=1) as session:
        assert session.judge(relu(), runner("sleep 60")).verdict == "timeout"
    with Session(memory_mib=200) as session:
        hog = f"{shlex.quote(sys.executable)} -c 'import time; x = b\"x\" * (300 << 20); time.sleep(60)'"
        assert session.judge(relu(), runner(hog)).failure.exceeded == "memory"


def test_a_tensors_name_reaches_only_the_job_file(session, runner):
    script = f"test $# = 1 && ! ls | grep -q odd && grep -q odd job.json && {COPY}"
    assert session.judge(relu("$(odd); ../odd"), runner(script)).verdict == "pass"


def test_a_relative_command_its_device_and_its_reproducer(cli, runner):
    Path("cases").mkdir()
    Path("cases/mine.toml").write_text("[[case]]\nname = 'relu'\nkind = 'relu'")
    runner(f"{COPY}; echo My phone > device.txt; echo It ran hot > notes.txt")
    runtime = "command:run='./my runner.sh'"
    assert "It ran hot" in cli("run", "--suite", "cases", "-r", runtime, "--out", "out", status=1)
    assert "My phone" in Path("out/report.md").read_text()
    cli("export", "--suite", "cases", "mine/relu", "bug", "-r", runtime)
    (script,) = Path("bug").rglob("reproduce.py")
    assert "FAULT" in subprocess.run([sys.executable, script], capture_output=True, text=True).stderr


@pytest.mark.skipif(not (shutil.which("npm") or os.environ.get("CI")), reason="there is no Node.js with npm")
def test_the_example_runs_litert_js(session, tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "runner", ignore=shutil.ignore_patterns("node_modules"))
    subprocess.run(["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=folder, check=True)
    runtime = f"command:run={folder}/run.mjs"
    result = session.judge(ssd_model(kind="ssd"), runtime)
    assert (result.verdict, result.trace.link) == ("pass", "identical")
    (int8,) = load_suite(keyword="add/plain,types=int8")
    assert "INT8 is not supported" in session.judge(int8, runtime).failure.message
