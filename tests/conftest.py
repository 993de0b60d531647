import os
import shlex
import shutil
import socket
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

import fakes
import warm
from liteconform import Session
from liteconform.cli import main
from liteconform.runtimes import catalog

# OpenVINO would choose bfloat16 on the processors that have it, and verdicts would differ between machines.
os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX512_CORE_VNNI"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--list-skipped", type=Path, metavar="FILE", help="Add the tests that skip to this file.")
    parser.addoption("--only-listed", type=Path, metavar="FILE", help="Run only the tests that this file lists.")


def pytest_collection_modifyitems(config, items):
    if path := config.option.only_listed:
        listed = set(path.read_text().splitlines())
        items[:] = [item for item in items if item.nodeid in listed]


def pytest_terminal_summary(terminalreporter, config):
    if path := config.option.list_skipped:
        with path.open("a") as file:
            file.writelines(f"{report.nodeid}\n" for report in terminalreporter.stats.get("skipped", ()))


@pytest.fixture(scope="session")
def data():
    """The folder of other people's detectors, photos and test vectors."""
    folder = os.environ.get("LITECONFORM_TEST_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder)
    required = folder or (os.environ.get("CI") and os.environ.get("LITECONFORM_MAY_SKIP_DATA") != "true")
    stop = pytest.fail if required else pytest.skip
    return stop("LITECONFORM_TEST_DATA doesn't name a folder of real detectors, photos and peer vectors")


@pytest.fixture(scope="session")
def session():
    with Session() as shared:
        yield shared


@pytest.fixture(scope="session")
def spare_workers():
    with closing(warm.Spares()) as spares:
        yield spares


@pytest.fixture(autouse=True)
def _warm_workers(request, spare_workers):
    """A test takes over the workers that earlier ones started, unless it is marked `cold`."""
    with pytest.MonkeyPatch.context() as patch:
        if not request.node.get_closest_marker("cold"):
            spare_workers.serve(patch)
        yield


@pytest.fixture
def with_fakes(monkeypatch, tmp_path):
    """Makes the adapters of fakes.py runtimes, with a cache of their own."""
    monkeypatch.setattr(catalog, "_BUILT_IN", (*catalog._BUILT_IN, *fakes.ADAPTERS))
    monkeypatch.setenv("LITECONFORM_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in an empty folder, and checks its exit status and that it shows no traceback."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        assert "Traceback" not in result.output
        return result.output

    return run


@pytest.fixture
def sshd(request, tmp_path, monkeypatch):
    """Yields the server's process. It takes only the key made here. A parameter replaces its greeting."""
    program = shutil.which("sshd", path=f"/usr/sbin:{os.environ['PATH']}")
    if not program and not os.environ.get("CI"):
        pytest.skip("there is no sshd; install openssh-server")
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # A login script that prints, as many do.
    (tmp_path / "sshd_config").write_text(f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {tmp_path}/host
        AuthorizedKeysFile {tmp_path}/user.pub
        PasswordAuthentication no
        StrictModes no
        PidFile none
        ForceCommand printf '{getattr(request, "param", "Welcome to the board")}'; eval "$SSH_ORIGINAL_COMMAND"
    """)
    (tmp_path / "known_hosts").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    (tmp_path / "ssh_config").write_text(f"""
        Host board
        HostName 127.0.0.1
        Port {port}
        IdentityFile {tmp_path}/user
        UserKnownHostsFile {tmp_path}/known_hosts
    """)
    monkeypatch.setenv("LITECONFORM_SSH", shlex.join(["ssh", "-F", str(tmp_path / "ssh_config")]))
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    with subprocess.Popen([program, "-D", "-e", "-f", tmp_path / "sshd_config"], stderr=subprocess.PIPE) as server:
        assert b"Server listening" in server.stderr.readline()
        yield server
        server.kill()
