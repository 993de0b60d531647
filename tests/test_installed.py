"""Installed as users do it: from a clone with pip, and as a wheel by itself that is run in another folder."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import uv

from liteconform.suite.load import selected
from liteconform.support.files import LOCK_FILE


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    home = tmp_path_factory.mktemp("a new user")

    def run_uv(*arguments):
        subprocess.run([uv.find_uv_bin(), "--quiet", *arguments], check=True, cwd=LOCK_FILE.parent)

    run_uv("build", "--python", sys.executable, "--out-dir", home)  # the wheel is built from the sdist
    run_uv("venv", "--python", sys.executable, home / "venv")
    run_uv("pip", "install", "--python", home / "venv", "--constraints", LOCK_FILE.name, *home.glob("*.whl"))

    run_uv("pip", "install", "--python", home / "venv", LOCK_FILE.parent / "examples/adapter")

    def run(program, *arguments, cache="cache", **variables):
        environment = os.environ | {"LITECONFORM_CACHE": str(home / cache), "PYTHONPATH": "", **variables}
        return subprocess.run(
            [home / "venv/bin" / program, *arguments], cwd=home, env=environment, capture_output=True, text=True
        )

    return home, run


def test_it_carries_the_suite_and_sets_a_runtime_up_on_first_use(installed):
    home, run = installed
    first = run("liteconform", "run", "-r", "mnn", "-k", "batch/ or add/", "--out", "out")
    assert first.returncode == 0, first.stdout + first.stderr
    assert "mnn 3.6.1: not installed here, so setting it up" in first.stderr
    assert "mnn 3.6.1: Installed" in first.stderr
    results = json.loads((home / "out/results.json").read_text())
    assert len(results["results"]) == len(selected(None, "batch/ or add/"))
    page = (home / "out/index.html").read_text()
    assert all(part in page for part in ('<table class="matrix', ".by-operator {", "function route"))

    again = run(
        "pytest", "--pyargs", "liteconform.testing.test_suite", "--runtime=mnn", "-k", "batch=2,max_detections=3"
    )
    assert "1 xfailed" in again.stdout
    assert "setting it up" not in again.stdout + again.stderr
    assert "a cached environment" in run("liteconform", "runtimes").stdout


def test_the_example_adapter_is_found_set_up_and_judged(installed):
    _, run = installed
    assert "standalone" in run("liteconform", "runtimes").stdout
    done = run("liteconform", "run", "-r", "standalone", "-k", "suppression/")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "24/24" in done.stdout
    done = run("liteconform", "run", "-r", "standalone:threads=2", "-k", "every-class-is-processed")
    assert "behaves as if class 2 were never processed" in done.stdout


def test_a_failed_install_is_unavailable_and_leaves_nothing_behind(installed):
    home, run = installed
    failed = run(
        "liteconform", "run", "-r", "mnn", "-k", "random/plain", cache="other", UV_OFFLINE="1", UV_NO_CACHE="1"
    )
    assert failed.returncode == 3
    assert "the package index can't be asked about MNN==3.6.1" in failed.stdout
    assert not any((home / "other").glob("environments/*/"))


def test_it_does_not_rewrite_its_own_known_deviations(installed):
    refused = installed[1]("liteconform", "run", "--update-known")
    assert refused.returncode == 2
    assert "needs --known DIR" in refused.stderr


def test_the_readmes_first_command_works_with_pip(tmp_path):
    """pip is stricter about the lock file than uv, which makes all the other environments here."""
    clone, root = tmp_path / "clone", LOCK_FILE.parent
    for name in ("harness", "models", "reports"):
        shutil.copytree(root / name, clone / name)
    for name in ("pyproject.toml", "requirements.lock", "README.md", "LICENSE"):
        shutil.copy(root / name, clone)
    command = re.search("```sh\n(python3 .*)", (root / "README.md").read_text())[1]
    variables = {"LITECONFORM_CACHE": str(tmp_path / "cache"), "PYTHONPATH": ""}
    done = subprocess.run(
        f"{command} -r mnn -r tflm -k random/plain",
        shell=True,
        cwd=clone,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "2 as expected" in done.stdout) == (0, True), done.stdout + done.stderr


def test_the_lock_file_names_no_host():
    assert "://" not in LOCK_FILE.read_text()
