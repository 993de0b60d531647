"""The files that `--out DIR` gets."""

from pathlib import Path

import msgspec

from liteconform.files import write_atomically
from liteconform.reports import markdown
from liteconform.results import Run


def write_reports(run: Run, folder: Path) -> None:
    write_atomically(folder / "results.json", msgspec.json.encode(run) + b"\n")
    write_atomically(folder / "report.md", markdown.render(run).encode())
