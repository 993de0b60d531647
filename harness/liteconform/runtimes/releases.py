"""A package's releases, as the index that uv is set up with has them. Only wheels count."""

import contextlib
import re
import sys
import tomllib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from packaging.version import InvalidVersion, Version

from liteconform.errors import InputError, UnavailableError
from liteconform.runtimes.uv import UvError, run_uv

_OLDEST_MINOR = 9
"""Of the Pythons that a worker runs under."""
_NEWER_MINORS = 3
_DENIED = re.compile(r"401\s+Unauthorized|403\s+Forbidden")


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
    versions = versions_between(package)
    raise InputError(f"{package} has no release {version} for this machine. It has {', '.join(versions)}")


def find_with_companions(requirement: str, companions: Sequence[str], day: datetime | None) -> Release | None:
    """The newest release that fits, under the first Python for which the companions had wheels on that day."""
    dated = ["--exclude-newer", day.isoformat()] if day else []
    for python in _pythons():
        if release := _newest(requirement, python):
            command = ["pip", "compile", "-", "--quiet", "--only-binary", ":all:", "--python-version", python, *dated]
            with contextlib.suppress(UvError):
                run_uv(*command, "--python", sys.executable, given="\n".join(companions))
                return release
    return None


def versions_between(package: str, oldest: str = "", newest: str = "") -> list[str]:
    """Oldest first, with both ends. An end that is given must be a release."""
    ends = [end and find_release(package, _checked(end)).version for end in (oldest, newest)]
    if all(ends) and Version(ends[0]) >= Version(ends[1]):
        raise InputError(f"{package} {ends[0]} is not older than {ends[1]}")
    bounds = [f"{relation}{end}" for relation, end in zip((">=", "<="), ends, strict=True) if end]
    with ThreadPoolExecutor() as threads:
        found = {
            version
            for each in threads.map(lambda python: [*_all(package, bounds, python)], _pythons())
            for version in each
        }
    if not found:
        raise UnavailableError(f"the package index has no wheel of {package} for this platform")
    return sorted(found, key=Version)


def _checked(version: str) -> str:
    try:
        return version if version == "latest" else str(Version(version))
    except InvalidVersion:
        raise InputError(f"{version!r} is neither a version, such as 1.2.3, nor 'latest'") from None


def _pythons() -> list[str]:
    """The current one, then older ones, which old releases need, then newer."""
    current = sys.version_info.minor
    minors = [*range(current, _OLDEST_MINOR - 1, -1), *range(current + 1, current + 1 + _NEWER_MINORS)]
    return [f"3.{minor}" for minor in minors]


def _all(package: str, bounds: list[str], python: str) -> Iterator[str]:
    """uv has no command that lists versions, so ask for the newest below the last."""
    below: list[str] = []
    while release := _newest(package + ",".join([*bounds, *below]), python):
        yield release.version
        below = [f"<={release.version}", f"!={release.version}"]


def _newest(requirement: str, python: str) -> Release | None:
    command = ["pip", "compile", "-", "--quiet", "--no-deps", "--only-binary", ":all:", "--format", "pylock.toml"]
    try:
        lock = run_uv(*command, "--python", sys.executable, "--python-version", python, given=requirement)
    except UvError as error:
        if denial := _DENIED.search(error.printed):  # uv takes that for an index without the package, and adds a hint
            raise UnavailableError(
                f"the package index answered {denial[0]}; check its address and your credentials:\n{error}"
            ) from error
        if "No solution found" in error.printed and "network" not in error.printed:
            return None
        raise UnavailableError(f"the package index can't be asked about {requirement}:\n{error}") from error
    package: dict[str, Any] = tomllib.loads(lock)["packages"][0]
    times = [wheel["upload-time"] for wheel in package["wheels"] if "upload-time" in wheel]
    return Release(package["version"], python, max(times, default=None))
