"""Unpacks Debian's arm64 packages of a runtime in the cache. It needs apt, and no root."""

import shutil
import subprocess
from pathlib import Path

from liteconform.adapters import Adapter
from liteconform.errors import UnavailableError
from liteconform.runtimes.environments import ensure, folder_named
from liteconform.runtimes.uv import Progress

_LIBRARIES = ("usr/lib/aarch64-linux-gnu/blas", "usr/lib/aarch64-linux-gnu/lapack")
"""Those that NumPy would find by links which only installing makes."""


def debian_python(adapter: type[Adapter], progress: Progress) -> tuple[str, ...]:
    """Return QEMU's arguments for Debian's own Python, with the adapter's `arm_packages`."""
    folder = folder_named(f"{adapter.name}==debian+arm@tested")
    ensure(folder, lambda draft: _unpack(adapter, draft, progress))
    libraries = ":".join(str(folder / each) for each in _LIBRARIES)
    return "-L", str(folder), "-E", f"LD_LIBRARY_PATH={libraries}", str(folder / "usr/bin/python3"), "-I"


def _unpack(adapter: type[Adapter], draft: Path, progress: Progress) -> None:
    needs = "its Arm build is a package of Debian 12, so it needs that system's apt, as in a debian:12 container"
    if not shutil.which("apt-get"):
        raise UnavailableError(needs)
    progress(f"{adapter.name} for Arm: not installed here, so setting it up once")
    state = draft / "apt"
    for name in ("lists/partial", "archives/partial"):
        (state / name).mkdir(parents=True)
    (state / "status").touch()
    options = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "Dir::State::Lists": state / "lists",
        "Dir::State::status": state / "status",
        "Dir::Cache": state,
        "Debug::NoLocking": "true",
    }
    # The system's hooks would work on the system's own cache.
    (state / "conf").write_text("#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n")
    apt = ["apt-get", "-qq", "-c", str(state / "conf"), *(f"-o{key}={value}" for key, value in options.items())]
    try:
        _run(*apt, "update")
        _run(*apt, "install", "--download-only", "--no-install-recommends", *adapter.arm_packages)
        for package in state.glob("archives/*.deb"):
            _run("dpkg-deb", "--extract", str(package), str(draft))
    except subprocess.CalledProcessError as error:
        raise UnavailableError(f"{needs}.\n{error.stderr.strip()}") from error
    shutil.rmtree(state)
    (draft / "bin/python").symlink_to("../usr/bin/python3")


def _run(*command: str) -> None:
    subprocess.run(command, check=True, capture_output=True, errors="replace")
