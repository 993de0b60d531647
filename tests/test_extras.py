"""A test that lacks an extra skips, but never silently under CI."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def run(tmp_path):
    """Runs two tests beside a copy of conftest.py. One of them needs the real models."""
    tests = Path(__file__).parent
    (tmp_path / "conftest.py").write_text((tests / "conftest.py").read_text())
    (tmp_path / "test_two.py").write_text("def test_real(data): pass\ndef test_plain(): pass\n")
    bare = {name: value for name, value in os.environ.items() if name != "CI" and not name.endswith("_DATA")}
    bare["PYTHONPATH"] = os.pathsep.join([str(tests), str(tests.parent / "harness")])

    def last_line(*options, **variables):
        command = [sys.executable, "-m", "pytest", "-q", *options]
        done = subprocess.run(command, cwd=tmp_path, env=bare | variables, capture_output=True, text=True)
        return done.stdout.splitlines()[-1]

    return last_line


def test_under_ci_the_real_models_are_missed_unless_it_opts_out(run):
    assert "1 passed, 1 error" in run(CI="true")
    assert "1 passed, 1 skipped" in run(CI="true", LITECONFORM_MAY_SKIP_DATA="true")


def test_what_skipped_can_be_run_by_itself(run, tmp_path):
    assert "1 passed, 1 skipped" in run("--list-skipped=skipped")
    assert (tmp_path / "skipped").read_text() == "test_two.py::test_real\n"
    assert run("--only-listed=skipped", CI="true", LITECONFORM_TEST_DATA=str(tmp_path)).startswith("1 passed in")
