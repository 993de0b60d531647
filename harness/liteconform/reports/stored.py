"""Reads a results file."""

import codecs
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from liteconform.errors import InputError
from liteconform.reports import journal
from liteconform.reports.columns import key_of
from liteconform.reports.encoding import decode
from liteconform.results import FORMAT, Run
from liteconform.support import activity
from liteconform.support.files import check_format, read_download


class _Versioned(msgspec.Struct):
    format: Any


def results_file(path: Path) -> Path:
    """The folder that --out named stands for its latest run: results.json, or what a killed one left after that."""
    if not path.is_dir():
        return path
    written, left = path / "results.json", max(path.glob(journal.PATTERN), default=None)
    if not (left and written.exists()):
        return left or written
    try:
        if _age(left) <= _age(written):
            return written
    except InputError as error:
        activity.tell(f"{path} also holds {left.name}, of a run that didn't finish, and one can't be read: {error}")
        return written
    activity.tell(f"Reading {left}, of a run that didn't finish. The run before it is in {written}.")
    return left


def _age(path: Path) -> tuple[float, int]:
    return time_of(read_run(path)), path.stat().st_mtime_ns


def read_run(path: Path) -> Run:
    content = read_download(path).removeprefix(codecs.BOM_UTF8)
    lines = b""
    if path.suffix == ".jsonl":
        content, _, lines = content.partition(b"\n")
    try:
        found = msgspec.json.decode(content.decode(), type=_Versioned).format
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: not a results file, since it has no `format`") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: damaged, or not JSON in UTF-8: {error}") from error
    check_format(path, found, FORMAT)
    try:
        run = decode(content, Run)
        run = journal.with_lines(run, lines) if lines else run
        _check(run)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: damaged, or not a results file: {error}") from error
    return run


def time_of(run: Run) -> float:
    return datetime.fromisoformat(run.started).timestamp()


def _check(run: Run) -> None:
    time_of(run)
    cases, runtimes = {case.id for case in run.cases}, set(map(key_of, run.runtimes))
    for result in run.results:
        if result.case not in cases:
            raise ValueError(f"`cases` lacks {result.case}, which has a result")
        if key_of(result) not in runtimes:
            raise ValueError(f"`runtimes` lacks {result.runtime} {result.version}, which has a result")
