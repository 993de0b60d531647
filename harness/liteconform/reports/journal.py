"""Results written down as they come, so that even a run that is killed loses none.

The file is JSON lines: a run with no results, whose `format` is the file's too, and then one line for each result.
"""

import contextlib
import os
import re
from pathlib import Path

import msgspec
from msgspec.structs import replace

from liteconform.reports.columns import key_of
from liteconform.reports.encoding import decode, encode
from liteconform.results import CaseInfo, KnownInfo, Result, Run, RuntimeInfo

PATTERN = "unfinished-*.jsonl"


class Line(msgspec.Struct, frozen=True):
    runtime: RuntimeInfo
    case: CaseInfo
    known: tuple[KnownInfo, ...]
    result: Result


class Journal:
    """With no folder, it keeps nothing. A full disk doesn't stop the run, whose results are still in memory."""

    def __init__(self, folder: Path | None, start: Run) -> None:
        self._path = folder and path_of(folder, start)
        self._unwritten = encode(replace(start, partial=True)) + b"\n"

    def add(self, line: bytes) -> None:
        if self._path:
            path, self._path = self._path, None  # after a failure, no line may follow the one that was cut short
            with contextlib.suppress(OSError):
                with path.open("ab") as stream:
                    stream.write(self._unwritten + line + b"\n")
                self._path, self._unwritten = path, b""


def path_of(folder: Path, run: Run) -> Path:
    return folder / PATTERN.replace("*", f"{re.sub(r'[^0-9]', '', run.started)[:14]}-{os.getpid()}")


def with_lines(start: Run, content: bytes) -> Run:
    """A last line with no end was cut short."""
    lines = [decode(line, Line) for line in content.split(b"\n")[:-1]]
    return replace(
        start,
        runtimes=tuple({key_of(line.runtime): line.runtime for line in lines}.values()),
        cases=tuple({case.id: case for case in (*start.cases, *(line.case for line in lines))}.values()),
        deviations=tuple({known: None for line in lines for known in line.known}),
        results=tuple(line.result for line in lines),
    )
