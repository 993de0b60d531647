"""The folder of `--out`, which may hold files of the user's too. Only what we wrote is replaced or removed."""

import contextlib
import json
import re
from pathlib import Path

from liteconform.errors import InputError
from liteconform.reports.text import label
from liteconform.results import Run
from liteconform.support import guard
from liteconform.support.files import folder_name, require_writable, write_atomically

PHOTOS = "photo-copies"
LEDGER = ".evidence.json"
"""Lists the copies of photos and the reproducers that go with results.json, each with its size and time."""
_MARKS = {
    "results.json": rb'"environment":\s*\{[^}]*"liteconform"|"command":\s*"\w+",\s*"started":',
    "operators.json": rb'\A\{"format":\d+,"started":',
    "report.md": rb"\A# .*\s+liteconform ",
    "junit.xml": rb'<testsuites name="liteconform"',
    "index.html": "<title>[^<]* · liteconform</title>".encode(),
    "diff.md": rb"\A## What changed\s+\*\*|\AThere is no earlier run to compare with",
    ".svg": rb'\A<svg xmlns="http://www.w3.org/2000/svg" height="20" role="img" width="\d+"><title>',
}
"""How the files of any release begin."""
_REPORTS = ("results.json", "operators.json", "report.md", "junit.xml", "index.html")
_MARK_BYTES = 1 << 16
_FORMAT = 1


def claim_out(folder: Path | None, site: bool = False) -> None:
    """Find out before a run, not after it, whether the reports can go there."""
    require_writable(folder)
    for path in [folder / name for name in _REPORTS + ("diff.md",) * site] if folder else ():
        require_ours(path)


def require_ours(path: Path) -> None:
    if not path.is_file():
        return
    with path.open("rb") as stream:
        start = stream.read(_MARK_BYTES)
    if start and not re.search(_MARKS.get(path.name) or _MARKS[path.suffix], start):
        raise InputError(f"{path} isn't a report of ours, and would be lost; move it, or give --out another folder")


def renew_evidence(folder: Path, run: Run) -> None:
    """Remove what the run before left in its runtimes' folders, unless it is changed or in use, and list this run's."""
    for name, stamp in _read_ledger(folder).items():
        path = folder / name
        with contextlib.suppress(OSError):
            if path.resolve().is_relative_to(folder.resolve()) and _stamp(path) == stamp and not guard.is_input(path):
                path.unlink()
                for parent in Path(name).parents[:-1]:
                    (folder / parent).rmdir()  # if it is empty
    homes = {PHOTOS, *(folder_name(label(each.name, each.version, each.settings)) for each in run.runtimes)}
    written = sorted(path for path in guard.written_in(folder) if path.parts[0] in homes)
    with contextlib.suppress(OSError):
        if written:
            ledger = {"format": _FORMAT, "files": {path.as_posix(): _stamp(folder / path) for path in written}}
            write_atomically(folder / LEDGER, json.dumps(ledger).encode())  # which takes names that aren't UTF-8
        else:
            (folder / LEDGER).unlink()


def _read_ledger(folder: Path) -> dict[str, object]:
    try:
        ledger = json.loads((folder / LEDGER).read_bytes())
        return dict(ledger["files"]) if ledger["format"] == _FORMAT else {}
    except (OSError, ValueError, TypeError, KeyError):
        return {}


def _stamp(path: Path) -> list[int]:
    stat = path.stat()
    return [stat.st_size, stat.st_mtime_ns]
