"""Faults of the machine, for real: no worker outlives its parent, and no finished result or earlier report is lost."""

import contextlib
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import unusual
from liteconform import Case, Session, Verdict, ssd_model
from liteconform.cli import progress
from liteconform.errors import HarnessError
from liteconform.judging.reference import answers
from liteconform.model.case import Outcome
from liteconform.results import Failure
from liteconform.runtimes import catalog
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.runtimes.worker import scratch
from marks import needs_armnn
from processes import alive, descendants, wait_for_hang, wait_until
from small_models import relu_model

pytestmark = pytest.mark.cold
WITH_FAKES = """
import signal, fakes, unusual
from liteconform.cli import main
from liteconform.runtimes import catalog
signal.signal(signal.SIGINT, signal.default_int_handler)
catalog._BUILT_IN += (*fakes.ADAPTERS, unusual.Plodder)
main()
"""
LITECONFORM = [sys.executable, "-c", WITH_FAKES]
needs_mounts = pytest.mark.skipif(
    not os.environ.get("CI") and subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode,
    reason="this user may not make a mount namespace",
)


@pytest.fixture(autouse=True)
def _apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    monkeypatch.setenv("LITECONFORM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def written(folder="out"):
    return json.loads(Path(folder, "results.json").read_text())


@pytest.mark.usefixtures("with_fakes")
@pytest.mark.parametrize("stage", ["convert", "load", "run"])
@pytest.mark.parametrize("who", ["runner", "host", "monitor"])
def test_one_kill_from_outside_is_not_held_against_the_runtime(tmp_path, who, stage):
    with Session() as session:
        assert (
            session.judge(ssd_model(), f"victim:who={who},stage={stage},file={tmp_path}/killed").verdict == Verdict.PASS
        )
    assert (tmp_path / "killed").exists()
    assert not any(tmp_path.glob("liteconform-*"))


@pytest.mark.parametrize("who", ["host", "monitor"])
def test_nor_is_one_while_it_imports(monkeypatch, who):
    monkeypatch.setattr(catalog, "_BUILT_IN", (*catalog._BUILT_IN, unusual.KilledOnce))
    monkeypatch.setenv("WHO", who)
    with Session() as session:
        assert session.judge(ssd_model(), "killed-once").verdict == Verdict.PASS
    assert Path("killed").exists()


def test_a_new_worker_clears_scratch_that_was_abandoned_and_none_that_is_in_use(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (abandoned := tmp_path / "liteconform-job-dead").mkdir()
    with scratch.held("alive") as in_use, Session() as session:
        for folder in (abandoned, in_use):
            (folder / "model.tflite").touch()
        session.judge(ssd_model(), "litert")
        assert (abandoned.exists(), in_use.exists()) == (False, True)


def test_each_input_has_the_time_limit_to_itself(monkeypatch):
    monkeypatch.setattr(catalog, "_BUILT_IN", (*catalog._BUILT_IN, unusual.Plodder))
    case = Case("many", relu_model([2]), [{"x": np.ones(2, np.float32)}] * 10)
    with Session(timeout=1.5) as session:
        result = session.judge(case, "plodder")
    assert (result.verdict, result.seconds["run"] > 2) == (Verdict.PASS, True)


@pytest.mark.parametrize(
    ("failure", "advice"),
    [
        (Failure(Verdict.TIMEOUT, "run", "no answer", exceeded="seconds"), "--timeout"),
        (Failure(Verdict.CRASH, "run", "stopped", exceeded="memory"), "--memory"),
        (Failure(Verdict.CRASH, "run", "killed", signal="SIGKILL"), "killed"),
    ],
)
def test_a_kernel_set_of_litert_is_passed_over_only_if_it_cannot_run_the_model(failure, advice):
    def answered(failure):
        return len([*answers(ssd_model(), {"a": lambda _: Outcome(()), "b": lambda _: Outcome((), failure)})])

    assert answered(Failure(Verdict.REFUSED, "load", "no such operator")) == 1
    with pytest.raises(HarnessError, match=f"LiteRT.* didn't finish.*{advice}"):
        answered(failure)


def test_many_photos_show_progress(cli, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    Path("model.tflite").write_bytes(relu_model([1, 4, 4, 3], then=["TANH"] * 4))
    for number in range(20):
        Image.effect_noise((4, 4), 50).save(f"{number}.png")
    said = cli("check", "model.tflite", "--image", ".", "-r", "litert")
    assert ("Reading photo 17 of 20" in said, "input 17 of 20" in said) == (True, True)


@pytest.mark.parametrize("which", range(5), ids=["monitor", "host", "second host", "runner", "second runner"])
def test_nor_is_one_between_cases(which):
    def waiting(monitor):
        with contextlib.suppress(OSError):  # the last runner may be on its way out
            found = [monitor, *descendants(monitor)]
            is_idle = len(found) == 5 and all(Path(f"/proc/{each}/cwd").readlink() == Path.cwd() for each in found)
            return is_idle and sorted(found, key=lambda each: -len([*descendants(each)]))

    with Session() as session:
        session.judge(ssd_model(), "litert")
        (pool,) = session._engine._pools.values()
        workers = wait_until(lambda: waiting(pool._workers[0]._process.pid))
        doomed = [workers[which], *descendants(workers[which])]
        os.kill(workers[which], signal.SIGKILL)
        wait_until(lambda: not any(map(alive, doomed)))
        assert session._engine.judge_quickly(ssd_model(), RuntimeSpec.parse("litert")).verdict == Verdict.PASS
        result = session.judge(ssd_model(), "litert")
    assert result.verdict == Verdict.PASS
    wait_until(lambda: not any(map(alive, workers)))


def test_a_fork_whose_parent_died_at_once_does_not_live_on():
    script = """
import os, time
from liteconform.runtimes.worker import sandbox
parent = os.getpid()
if os.fork() == 0:
    while os.getppid() == parent:
        time.sleep(0.01)
    print("orphaned", flush=True)
    sandbox.die_with(parent)
    print("and alive")
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "orphaned\n"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_keeps_what_finished_and_leaves_no_worker(cli, stop):
    Path("a.toml").write_text("[[case]]\ngrid = { max_detections = [1, 7, 2] }")
    command = ["run", "-r", "faulty:fault=hang", "-j1", "--suite", ".", "--out", "out"]
    with subprocess.Popen([*LITECONFORM, *command]) as process:
        workers = wait_for_hang(process.pid)
        process.send_signal(stop)
    assert len(workers) == 5
    wait_until(lambda: not any(map(alive, workers)))
    assert not any(Path().glob("liteconform-*"))
    if stop == signal.SIGKILL:
        with next(Path("out").glob("*.jsonl")).open("a") as journal:
            journal.write('{"runtime": {"na')  # as if it had died in the middle of a line
        assert "PARTIAL" in cli("report", "out", "--out", "out")
    else:
        assert (process.returncode, any(Path("out").glob("*.jsonl"))) == (130, False)
    assert (written()["partial"], [r["case"] for r in written()["results"]]) == (True, ["a/max_detections=1"])
    assert all("PARTIAL" in Path("out", name).read_text().upper() for name in ("report.md", "index.html"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_run_whichever_thread_gets_it(stop):
    """As happens while a thread starts the next runtime."""
    with subprocess.Popen([*LITECONFORM, "run", "-r", "plodder", "-j1", "-k", "scores/", "--out", "out"]) as process:
        wait_until(lambda: any(Path("out").glob("*.jsonl")))
        threads = sorted(int(task.name) for task in Path(f"/proc/{process.pid}/task").iterdir())
        os.kill(threads[1], stop)
    assert (process.returncode, written()["partial"]) == (130, True)


@pytest.mark.parametrize("lost", ["Doomed()", "with contextlib.suppress(KeyboardInterrupt): stop()"])
def test_a_signal_is_not_lost_in_a_finaliser_or_after_the_last_case(lost):
    script = f"""
import contextlib, signal, time
from liteconform.cli import main
stop = lambda *_: signal.raise_signal(signal.SIGTERM)
Doomed = type("Doomed", (), {{"__del__": stop}})
@main.command()
def wait():
    {lost}
    for _ in range({1000 if "Doomed" in lost else 0}):
        time.sleep(0.01)
    print({"Doomed" in lost})
main(["wait"])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, "True" in done.stdout, done.stderr) == (130, False, "")


def test_a_parent_that_is_killed_while_a_runtime_is_imported_leaves_no_worker():
    with subprocess.Popen([*LITECONFORM, "run", "-r", "slow-starter", "-k", "random/plain"]) as process:
        workers = wait_until(lambda: any(Path().glob("importing")) and descendants(process.pid))
        process.kill()
    wait_until(lambda: not any(map(alive, workers)))
    assert len(workers) == 2


def on_a_small_disk(script):
    """Runs a shell script in which `disk` is a file system of 400 kB, and `lc` is liteconform."""
    Path("disk").mkdir()
    start = f'lc() {{ {shlex.join(LITECONFORM)} "$@"; }}; mount -t tmpfs -o size=400k none disk || exit; '
    done = subprocess.run(["unshare", "-rm", "sh", "-c", start + script], capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done


@needs_mounts
def test_a_full_disk_leaves_the_earlier_report_and_keeps_the_results_elsewhere(cli):
    done = on_a_small_disk("""
        lc run -r litert -k random/plain --out disk && cp -r disk before; cat /dev/zero > disk/filler
        lc run -r litert -k scores/ --out disk; echo "status $?"; rm disk/filler disk/*.jsonl; diff -r before disk
    """)
    assert (done.returncode, "status 3" in done.stdout) == (0, True), done.stdout
    spare = re.search(r"No space left on device. The results are in (\S+),", done.stderr)[1]
    cli("report", spare, "--out", "out")
    assert len(written()["results"]) > 10
    assert not written()["partial"]


@needs_mounts
def test_a_read_only_folder_is_refused_before_anything_runs():
    done = on_a_small_disk("mount -o remount,ro disk; lc run -r sleeper -k random/plain --out disk")
    assert (done.returncode, done.stderr) == (2, "Error: disk: can't write there: Read-only file system\n")


def test_with_no_network_a_runtime_is_unavailable_and_the_others_run(cli, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # and never listens
        for name in [name for name in os.environ if name.startswith("UV_") or name.upper().endswith("_PROXY")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{closed.getsockname()[1]}/simple")
        monkeypatch.setenv("UV_NO_CONFIG", "1")
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        output = cli("run", "-r", "mnn==3.0.0", "-r", "litert", "-k", "random/plain", "--out", "out", status=3)
    assert "the package index can't be asked" in output
    assert [result["verdict"] for result in written()["results"]] == ["unavailable", "pass"]
    assert not any(Path("cache").glob("environments/*/"))


def verdicts(folder):
    return {(r["runtime"], r["case"]): r["verdict"] for r in written(folder)["results"] if not r["unsteady"]}


def test_two_runs_share_a_cache_that_is_too_small_for_them(monkeypatch):
    monkeypatch.setenv("LITECONFORM_CACHE_MIB", "1")
    Path("cases").mkdir()
    Path("cases/a.toml").write_text(f"[[case]]\nnum_anchors = 4000\ngrid = {{ max_detections = {[*range(1, 31)]} }}")
    runs = [subprocess.Popen([*LITECONFORM, "run", "-r", "mnn", "--suite", "cases", "--out", out]) for out in "ab"]
    assert [run.wait() for run in runs] == [0, 0]
    assert [*verdicts("a").values(), *verdicts("b").values()] == ["pass"] * 60
    assert 0 < len([*Path("cache/conversions").iterdir()]) < 30


@pytest.mark.parametrize(
    ("runs", "arguments"),
    [
        (3, "-r mnn -r tflm -k 'slots/ or quantised/'"),
        pytest.param(20, "-r litert -r mnn -r armnn -r one -r tflm", marks=[pytest.mark.nightly, needs_armnn]),
    ],
)
def test_shuffled_runs_give_the_same_verdicts(cli, runs, arguments):
    for seed in range(runs):
        cli("run", *shlex.split(arguments), "--shuffle", seed, "--out", seed)
    assert len(verdicts("0")) > 30
    assert [verdicts(str(seed)) for seed in range(runs)] == [verdicts("0")] * runs


def test_help_imports_no_runtime_and_numpy_only_to_name_them():
    script = """
import sys
from liteconform.cli import main
main(["--help"], standalone_mode=False)
assert "numpy" not in sys.modules
for name in main.commands:
    main([name, "--help"], standalone_mode=False)
print("loaded:", sorted({"ai_edge_litert", "tensorflow", "tvm", "hypothesis"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("loaded: []\n")
