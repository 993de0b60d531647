"""Environments for chosen versions, on MNN, which is small."""

import http.server
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from liteconform import Session, Verdict, load_suite, ssd_model
from liteconform.errors import UnavailableError
from liteconform.runtimes.releases import find_release, versions_between

CASE = "random/plain"


@pytest.fixture
def environments(tmp_path, monkeypatch):
    monkeypatch.setenv("LITECONFORM_CACHE", str(tmp_path / "a cache"))
    return tmp_path / "a cache/environments"


def start(*runtimes):
    command = [sys.executable, "-m", "liteconform", "run", "-k", CASE, *(f"--runtime={each}" for each in runtimes)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    )


def folders(environments):
    return sorted(path.name for path in environments.iterdir() if path.is_dir())


def test_versions_stand_side_by_side_with_the_dependencies_of_their_day(cli, environments):
    cli("run", "-r", "mnn==3.0.0", "-r", "mnn", "-r", "mnn==3.6.1", "-k", CASE, "--out", "out")
    results = json.loads(Path("out/results.json").read_text())["results"]
    assert [(r["runtime"], r["version"], r["verdict"]) for r in results] == [
        ("mnn", "3.0.0", "pass"),
        ("mnn", "3.6.1", "pass"),
    ]
    assert [path.name for path in environments.glob("mnn==3.0.0/lib/*/site-packages/numpy-*")] == [
        "numpy-2.1.3.dist-info"
    ]

    assert any(line.startswith("mnn==3.0.0 ") and line.endswith(" MB") for line in cli("runtimes").splitlines())
    assert "it has mnn==3.0.0, mnn==3.6.1" in cli("runtimes", "--remove", "mnn==1.0", status=2)
    assert cli("runtimes", "--remove", "mnn==3.0.0") == "Removed mnn==3.0.0\n"
    assert folders(environments) == ["mnn==3.6.1"]
    assert cli("runtimes", "--remove", "all") == "Removed mnn==3.6.1, conversions, cases\n"


def test_latest_is_the_newest_release(environments):
    with Session() as session:
        result = session.judge(ssd_model(), "mnn==latest")
    assert result.version == find_release("MNN", "latest").version
    assert folders(environments) == [f"mnn=={result.version}"]


def test_two_processes_make_one_environment(environments):
    outputs = [process.communicate()[0] for process in [start("mnn==3.0.0"), start("mnn==3.0.0")]]
    assert all("1 as expected" in output for output in outputs)
    assert "".join(outputs).count("setting it up") == 1
    assert folders(environments) == ["mnn==3.0.0"]


@pytest.mark.parametrize("kill", [os.kill, os.killpg], ids=["uv-lives-on", "uv-dies-too"])
def test_an_install_cut_short_leaves_nothing_broken(environments, kill):
    with start("mnn==3.0.0") as process:
        while process.poll() is None and not any(environments.glob(".mnn*/lib/*/site-packages/numpy")):
            time.sleep(0.005)
        kill(process.pid, signal.SIGKILL)
    assert "mnn==3.0.0" not in folders(environments)
    assert "1 as expected" in start("mnn==3.0.0").communicate()[0]
    assert folders(environments) == ["mnn==3.0.0"]


def test_two_threads_can_both_be_the_first_to_need_uv():
    script = """
import sysconfig, time
from concurrent.futures import ThreadPoolExecutor
fill = sysconfig._init_posix
sysconfig._CONFIG_VARS, sysconfig._CONFIG_VARS_INITIALIZED = None, False
sysconfig._init_posix = lambda variables: (time.sleep(0.3), fill(variables))
from liteconform.runtimes.uv import run_uv
print(*ThreadPoolExecutor().map(run_uv, ["--version"] * 2))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).count("uv ") == 2


def test_releases_are_listed_even_where_uv_explains_a_gap_at_length():
    found = versions_between("MNN", "3.0.0", "3.4.0")  # of which those up to 3.2.0 have no wheel for Python 3.13
    assert (found[0], found[-1], "3.2.0" in found) == ("3.0.0", "3.4.0", True)


def test_an_old_release_gets_a_python_that_it_supports():
    assert find_release("tensorflow-cpu", "2.8.0").python == "3.10"


@pytest.mark.parametrize(
    ("status", "message"), [(401, "answered 401 Unauthorized"), (403, "answered 403 Forbidden"), (404, "has no wheel")]
)
def test_a_mirror_that_denies_access_is_not_taken_for_one_without_the_package(monkeypatch, status, message):
    class Mirror(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name in ("UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_CONFIG_FILE"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("UV_NO_CONFIG", "1")
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://me:made-up@127.0.0.1:{server.server_port}/simple")
        try:
            with pytest.raises(UnavailableError, match=message) as raised:
                find_release("MNN", "3.6.1")
        finally:
            server.shutdown()
    assert "made-up" not in str(raised.value)


@pytest.mark.usefixtures("environments")
@pytest.mark.parametrize(
    ("runtime", "message"),
    [
        ("tvm==0.26.7", "apache-tvm has no release 0.26.7 for this machine. It has "),
        ("tvm==newest", "neither a version"),
        ("armnn==23.08", "use python=PATH"),
        ("tvm==0.26.0:python=python3", "drop ==0.26.0"),
    ],
)
def test_a_version_that_cannot_be_had_exits_2(cli, runtime, message):
    output = cli("run", "-r", runtime, "-k", CASE, status=2)
    assert message in output
    assert "It has" not in message or "0.26.0, " in output


@pytest.mark.nightly
def test_a_release_is_as_known_with_the_dependencies_of_its_day_too(session):
    results = [session.judge(case, "onnxruntime==1.32.0") for case in load_suite(keyword="reshape/")]
    assert [result.case for result in results if not result.ok] == []


@pytest.mark.nightly
@pytest.mark.parametrize(
    ("runtime", "verdict"),
    [
        ("tvm==0.25.0.post1", Verdict.REFUSED),
        ("tvm==0.26.0", Verdict.WRONG),
        ("tvm==0.27.0.post1", Verdict.PASS),
        ("litert==1.0.1", Verdict.UNAVAILABLE),
        ("tflite==2.13.1", Verdict.PASS),
        ("onnxruntime==1.18.0", Verdict.PASS),
    ],
)
def test_old_releases_of_the_large_runtimes(session, runtime, verdict):
    result = session.judge(ssd_model(num_classes=1), runtime)
    assert (result.version, result.verdict) == (runtime.partition("==")[2], verdict)


@pytest.mark.nightly
def test_an_old_mnn_that_dequantises_an_input_itself_is_fed_steps(session):
    assert session.judge(ssd_model(kind="dequantize", types="int8"), "mnn==3.2.0").verdict == "pass"
