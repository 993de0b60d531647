"""Workers under another Python, and over ssh to an sshd on loopback."""

import contextlib
import os
import signal
import subprocess
import sys
import threading

import pytest

from liteconform import Session, Verdict, ssd_model
from liteconform.runtimes.uv import run_uv
from liteconform.support.files import LOCK_FILE
from processes import alive, descendants, name_of, wait_for_hang, wait_until

pytestmark = pytest.mark.cold
PLAIN = ssd_model()


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    """A Python with only NumPy and the runtimes."""
    folder = tmp_path_factory.mktemp("board") / "it's a venv"
    run_uv("venv", "--python", sys.executable, folder)
    run_uv("pip", "install", "--python", folder, "--constraints", LOCK_FILE.name, "numpy", "MNN", "ai-edge-litert")
    return folder / "bin/python"


def test_a_maintainers_python_needs_no_liteconform(board, session):
    assert subprocess.run([board, "-I", "-c", "import liteconform"], capture_output=True).returncode
    for path in (board, board.parents[1]):
        result = session.judge(PLAIN, f"mnn:python={path}")
        assert (result.verdict, result.settings) == (Verdict.PASS, {"python": str(path)})


def test_a_python_that_is_missing_or_lacks_the_runtime_is_unavailable(board, session):
    assert "No module named 'tflite'" in session.judge(PLAIN, f"tvm:python={board}").failure.message
    assert "can't start /no/python" in session.judge(PLAIN, "tvm:python=/no/python").failure.message


@pytest.mark.usefixtures("sshd")
def test_over_ssh_verdicts_are_the_same_and_a_crash_is_still_the_runtimes(board):
    cases = [PLAIN, ssd_model(batch=2), ssd_model(kind="ssd"), ssd_model(kind="ssd", dtype="uint8"), PLAIN]
    with Session() as session:
        results = [session.judge(case, f"mnn:ssh=board,python={board}") for case in cases]
    assert [result.verdict for result in results] == ["pass", "wrong", "pass", "crash", "pass"]
    assert all(result.ok for result in results)


def connections(server):
    return [pid for pid in descendants(server.pid) if name_of(pid).startswith("sshd")]


def drop(pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def test_a_connection_that_drops_once_costs_nothing(board, sshd):
    with Session() as session:
        assert session.judge(PLAIN, f"mnn:ssh=board,python={board}").ok
        drop(connections(sshd))
        assert session.judge(PLAIN, f"mnn:ssh=board,python={board}").verdict == Verdict.PASS


@pytest.mark.usefixtures("with_fakes")
def test_a_board_that_goes_away_in_a_case_is_our_error_and_no_crash(board, sshd):
    runtime, remote = f"faulty:fault=hang,ssh=board,python={board}", []

    def pull_the_plug():
        remote.extend(wait_for_hang(sshd.pid))
        drop([sshd.pid, *connections(sshd)])

    with Session() as session:
        assert session.judge(PLAIN, runtime).ok
        (thread := threading.Thread(target=pull_the_plug)).start()
        results = [session.judge(case, runtime) for case in (ssd_model(max_detections=7), PLAIN)]
    thread.join()
    assert [result.verdict for result in results] == [Verdict.ERROR] * 2
    assert "the connection to board failed" in results[0].failure.message
    wait_until(lambda: not any(map(alive, remote)))


def test_a_board_that_cannot_be_reached_is_unavailable(sshd):
    sshd.kill()
    sshd.wait()
    with Session() as session:
        result = session.judge(PLAIN, "mnn:ssh=board")
    assert result.verdict == Verdict.UNAVAILABLE
    assert "Connection refused" in result.failure.message
