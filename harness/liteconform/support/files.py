"""Where liteconform's own files are, and how files are read and replaced."""

import os
import re
import tempfile
import tomllib
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import platformdirs

from liteconform.errors import InputError
from liteconform.support import guard, limits

_PACKAGE = Path(__file__).parent.parent
IS_CHECKOUT = not (_PACKAGE / "data").is_dir()
# A wheel carries the checkout's data files in data/, under the same relative paths.
_DATA = _PACKAGE.parent.parent if IS_CHECKOUT else _PACKAGE / "data"

BUNDLED_SUITE = _DATA / "models"
BUNDLED_KNOWN = _DATA / "reports" / "known"
LOCK_FILE = _DATA / "requirements.lock"


def cache_root() -> Path:
    """The folder for environments and conversions. All of it can be made again."""
    return Path(os.environ.get("LITECONFORM_CACHE") or platformdirs.user_cache_dir("liteconform")).absolute()


def read_bytes(path: Path, limit: int = limits.FILE_BYTES) -> bytes:
    try:
        limits.require_at_most(path.stat().st_size, limit, path, "bytes")
        guard.note_read(path)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def read_download(path: Path, limit: int = limits.FILE_BYTES) -> bytes:
    """A binary file, unless a download or a clone left something else in its place."""
    content = read_bytes(path, limit)
    start = content[:200].lstrip().lower()
    if not content:
        raise InputError(f"{path}: the file is empty")
    if start.startswith((b"<!doctype html", b"<html")):
        raise InputError(f"{path}: this is an HTML page; download the file itself, by its raw link")
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path}: this is a Git LFS pointer; run `git lfs pull`")
    return content


def decoded(content: bytes, what: object) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{what}: not UTF-8 text ({error.reason} at byte {error.start}); save it as UTF-8") from error


def read_toml(path: Path, newest_format: int) -> dict[str, Any]:
    """The tables of a versioned TOML file, less its `format` key, which is 1 when absent."""
    try:
        tables = tomllib.loads(decoded(read_bytes(path, limits.TOML_BYTES), path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error
    check_format(path, tables.pop("format", 1), newest_format)
    return tables


def check_format(path: Path, found: object, newest: int) -> None:
    if type(found) is not int or found < 1:
        raise InputError(f"{path}: `format` must be a whole number from 1 up, not {found!r}")
    if found > newest:
        raise InputError(f"{path}: `format` is {found}, but this liteconform reads up to {newest}; upgrade it")


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that a reader never finds half of it."""
    replace_together({path: content})


def update_atomically(path: Path, content: bytes) -> None:
    """The same, for a file that it is the command's job to read and change."""
    guard.release(path)
    write_atomically(path, content)


def replace_together(files: Mapping[Path, bytes]) -> None:
    """All are written before any is replaced, so a full disk leaves the earlier ones as they were."""
    files = {path: new for path, new in files.items() if not (guard.is_input(path) and path.read_bytes() == new)}
    for path in files:
        guard.require_not_input(path)
    drafts: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            drafts[path] = path.with_name(f".{uuid.uuid4().hex}.tmp")
            drafts[path].write_bytes(content)
        for path, draft in drafts.items():
            draft.replace(path)
            guard.note_written(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error  # by the file's name, not its draft's
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def folder_name(title: str) -> str:
    return re.sub(r"[^\w.=]+", "-", title).strip("-")


def require_writable(folder: Path | None) -> None:
    """Find out before a run, not after it."""
    if folder:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(f"{folder}: can't write there: {error.strerror}") from error


def output_file(given: str | os.PathLike[str]) -> Path:
    """The file that `-o` names, if it may be written. Call it once the inputs are read, and before the work.

    Give it the text as it was typed, since a Path has lost the slash of `newdir/`.
    """
    text, path = os.fspath(given), Path(given)
    if text.rpartition("/")[2] in ("", ".", "..") or os.path.isdir(path):  # noqa: PTH112
        raise InputError(f"{text or '.'} is a folder; name the file to write in it")
    guard.require_not_input(path)
    require_writable(path.parent)
    return path
