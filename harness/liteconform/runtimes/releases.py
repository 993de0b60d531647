"""A package's releases, as the index that uv is set up with has them. Only wheels count."""

import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from packaging.version import Version

from liteconform.errors import InputError, UnavailableError
from liteconform.runtimes.uv import UvError, run_uv

_OLDEST_MINOR = 9
"""Of the Pythons that a worker runs under."""
_NEWER_MINORS = 3


@dataclass(frozen=True)
class Release:
    version: str
    python: str
    """One that it has a wheel for, as "3.11": the current one if possible."""
    uploaded: datetime | None


def find_release(package: str, version: str) -> Release:
    """`version` may be "latest"."""
    if version == "latest":
        found = [release for python in _pythons() if (release := _newest(package, python))]
        if found:
            return max(found, key=lambda release: Version(release.version))
    for python in _pythons():
        if version != "latest" and (release := _newest(f"{package}=={version}", python)):
            return release
    versions = sorted({release.version for python in _pythons() for release in _all(package, python)}, key=Version)
    if not versions:
        raise UnavailableError(f"the package index has no wheel of {package} for this platform")
    raise InputError(f"{package} has no release {version} for this machine. It has {', '.join(versions)}")


def _pythons() -> list[str]:
    """The current one, then older ones, which old releases need, then newer."""
    current = sys.version_info.minor
    minors = [*range(current, _OLDEST_MINOR - 1, -1), *range(current + 1, current + 1 + _NEWER_MINORS)]
    return [f"3.{minor}" for minor in minors]


def _all(package: str, python: str) -> Iterator[Release]:
    """uv has no command that lists versions, so ask for the newest below the last."""
    release = _newest(package, python)
    while release:
        yield release
        release = _newest(f"{package}<={release.version},!={release.version}", python)


def _newest(requirement: str, python: str) -> Release | None:
    command = ["pip", "compile", "-", "--quiet", "--no-deps", "--only-binary", ":all:", "--format", "pylock.toml"]
    try:
        lock = run_uv(*command, "--python", sys.executable, "--python-version", python, given=requirement)
    except UvError as error:
        if "No solution found" in str(error) and "network" not in str(error):
            return None
        raise UnavailableError(f"the package index can't be asked about {requirement}:\n{error}") from error
    package: dict[str, Any] = tomllib.loads(lock)["packages"][0]
    times = [wheel["upload-time"] for wheel in package["wheels"] if "upload-time" in wheel]
    return Release(package["version"], python, max(times, default=None))
