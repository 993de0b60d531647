"""The files that `--out DIR` gets."""

import contextlib
import tempfile
import uuid
from collections.abc import Mapping
from pathlib import Path

from liteconform.errors import HarnessError
from liteconform.reports import diff_text, journal, junit, markdown, page
from liteconform.reports.badges import badges
from liteconform.reports.encoding import encode
from liteconform.reports.history import Past, without_history
from liteconform.results import Run

NAMES = "results.json, report.md, junit.xml and index.html"


def write_reports(run: Run, folder: Path) -> None:
    _save(run, folder, _reports(run, without_history(run)))


def write_site(run: Run, past: Past, folder: Path) -> None:
    """The reports with their past, the diff by itself, and the badges."""
    changes = diff_text.as_markdown(past.diff) if past.diff else "There is no earlier run to compare with.\n"
    _save(run, folder, {**_reports(run, past), "diff.md": changes.encode(), **badges(run)})


def _reports(run: Run, past: Past) -> dict[str, bytes]:
    return {
        "results.json": encode(run) + b"\n",
        "report.md": markdown.render(run, past.diff).encode(),
        "junit.xml": junit.render(run),
        "index.html": page.render(run, past).encode(),
    }


def _save(run: Run, folder: Path, files: Mapping[str, bytes]) -> None:
    try:
        _replace_together(folder, files)
    except HarnessError as error:
        with (
            contextlib.suppress(OSError),
            tempfile.NamedTemporaryFile(prefix="liteconform-", suffix=".json", delete=False) as spare,
        ):
            spare.write(files["results.json"])
            spare.flush()
            raise HarnessError(f"{error}. The results are in {spare.name}, for `liteconform report`") from error
        raise
    journal.path_of(folder, run).unlink(missing_ok=True)


def _replace_together(folder: Path, files: Mapping[str, bytes]) -> None:
    """All are written before any is replaced, so a full disk leaves the earlier report as it was."""
    drafts = {name: folder / f".{uuid.uuid4().hex}.tmp" for name in files}
    try:
        for name, draft in drafts.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(files[name])
        for name, draft in drafts.items():
            draft.replace(folder / name)
    except OSError as error:
        raise HarnessError(f"{folder / name}: can't be written: {error.strerror}") from error
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
