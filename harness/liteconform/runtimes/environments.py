"""The cached environments that uv makes, one for each runtime and version."""

import contextlib
import hashlib
import re
import shlex
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from pathlib import Path

import filelock
from packaging.utils import canonicalize_version

from liteconform.adapters import Adapter
from liteconform.errors import UnavailableError
from liteconform.runtimes.catalog import is_built_in
from liteconform.runtimes.releases import Release, find_release, find_with_companions
from liteconform.runtimes.uv import Progress, UvError, run_uv
from liteconform.support.files import LOCK_FILE, cache_root

_SAME_DAY = timedelta(days=1)
"""How long after a release a dependency still counts as of its day."""
_FOLDER = re.compile(r"(?P<name>[^.].*)==(?P<version>[^@]+)(?P<tested>@\w+)?(?<!\.lock)")


@dataclass(frozen=True)
class Environment:
    folder: Path
    name: str
    version: str
    tested: bool
    """Whether a bare name means this one. Otherwise it was asked for by version."""


def tested_version(adapter: type[Adapter]) -> str:
    """Empty for an outside adapter, whose packages the lock file has no say in."""
    pins = re.findall(rf"(?im)^{re.escape(adapter.packages[0])}==(\S+)", LOCK_FILE.read_text())
    return str(pins[0]) if pins and is_built_in(adapter) else ""


def folder_of(adapter: type[Adapter], version: str) -> Path:
    if version:
        return _root() / f"{adapter.name}=={canonicalize_version(version, strip_trailing_zero=False)}"
    recipe = hashlib.sha256(repr((adapter.packages, LOCK_FILE.read_text())).encode()).hexdigest()[:8]
    return _root() / f"{adapter.name}=={tested_version(adapter) or 'default'}@{recipe}"


def is_ready(folder: Path) -> bool:
    """A folder gets its name only once it is complete. The link breaks if its Python is uninstalled."""
    return (folder / "bin" / "python").exists()


def environment_for(adapter: type[Adapter], version: str, progress: Progress) -> Path:
    """Its Python. With no version, the tested one with the lock file's dependencies."""
    if version == "latest" or not is_ready(folder_of(adapter, version)):
        release = find_release(adapter.packages[0], version or tested_version(adapter) or "latest")
        version = version and release.version
        folder, locked = folder_of(adapter, version), not version and is_built_in(adapter)
        ensure(folder, partial(_make, adapter, release, locked, "", folder, progress))
    return folder_of(adapter, version) / "bin" / "python"


def environment_with_converter(adapter: type[Adapter], version: str, converter: str, progress: Progress) -> Path:
    """Its Python. All is of the converter's day but the runtime: the version given, or the newest up to the tested."""
    package, release = adapter.packages[0], find_release(adapter.converter, converter)
    runtime = find_release(package, version or tested_version(adapter) or "latest")
    pinned = f"{adapter.converter}=={release.version}"
    companions = [pinned, *(name for name in adapter.packages if name != adapter.converter)]
    day = release.uploaded and release.uploaded + _SAME_DAY
    runtime = find_with_companions(f"{package}{'==' if version else '<='}{runtime.version}", companions, day) or runtime
    folder = _root() / f"{adapter.name}=={runtime.version}+{adapter.converter}.{release.version}"
    ensure(
        folder, partial(_make, adapter, replace(runtime, uploaded=release.uploaded), False, pinned, folder, progress)
    )
    return folder / "bin" / "python"


def ensure(folder: Path, make: Callable[[Path], None]) -> None:
    """Have `make` fill a draft of an environment, unless that is ready, and then give the draft its name."""
    try:
        with _locked(folder):
            if not is_ready(folder):
                make(draft := _draft_of(folder))
                shutil.rmtree(folder, ignore_errors=True)
                draft.rename(folder)
    except OSError as error:
        raise UnavailableError(
            f"can't make an environment: {error}. Set LITECONFORM_CACHE to another folder"
        ) from error


def folder_named(name: str) -> Path:
    return _root() / name


def cached_environments() -> list[Environment]:
    found = ((folder, _FOLDER.fullmatch(folder.name)) for folder in sorted(_root().glob("*")))
    return [Environment(folder, m["name"], m["version"], bool(m["tested"])) for folder, m in found if m]


def remove(environment: Environment) -> None:
    with _locked(environment.folder):
        # Out of sight first, so that a removal cut short doesn't leave half an environment under its name.
        shutil.rmtree(environment.folder.rename(_draft_of(environment.folder)))


def _root() -> Path:
    return cache_root() / "environments"


def _draft_of(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}~{uuid.uuid4().hex}")


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Also clears away this environment's drafts: those that a killed run left, and our own if we fail."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{folder}.lock"):
        try:
            yield
        finally:
            for draft in folder.parent.glob(f".{folder.name}~*"):
                shutil.rmtree(draft, ignore_errors=True)


def _make(
    adapter: type[Adapter],
    release: Release,
    locked: bool,
    converter: str,
    folder: Path,
    progress: Progress,
    draft: Path,
) -> None:
    title = f"{adapter.name} {release.version}"
    python = sys.executable if release.python == f"3.{sys.version_info.minor}" else release.python
    runtime, companions = f"{adapter.packages[0]}=={release.version}", adapter.packages[1:]
    wanted = [runtime, *companions]
    if converter:
        title = f"{title} with {converter}"
        wanted = [converter, adapter.packages[0], *(name for name in companions if name != adapter.converter)]
    progress(f"{title}: not installed here, so setting it up once in {folder}")
    pins = ["--constraints", LOCK_FILE.name] if locked else []
    if not locked and release.uploaded:
        pins = ["--exclude-newer", (release.uploaded + _SAME_DAY).isoformat()]
    elif not locked:
        progress(f"{title}: the index gives no dates, so it gets today's dependencies")
    try:
        run_uv("venv", "--quiet", "--no-project", "--relocatable", "--python", python, draft)
        # Where versions clash, uv gives way on those that are named later.
        install = ["pip", "install", "--python", draft, "--compile-bytecode", *pins, *wanted, "numpy"]
        run_uv(*map(str, install), progress=lambda line: progress(f"{title}: {line}"))
        if converter:  # a newer runtime's pins, protobuf's above all, would rule an old converter out
            run_uv("pip", "install", "--python", draft, "--no-deps", runtime)
    except UvError as error:
        raise UnavailableError(
            f"setting it up failed. To do it yourself, under Python {release.python}: "
            f"pip install {shlex.join(wanted)}\n{error}"
        ) from error
