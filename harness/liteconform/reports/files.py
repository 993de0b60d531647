"""The files that `--out DIR` gets."""

import contextlib
import tempfile
from collections.abc import Mapping
from pathlib import Path

from liteconform.errors import HarnessError, InputError
from liteconform.reports import diff_text, journal, junit, markdown, operators, page
from liteconform.reports.badges import badges
from liteconform.reports.columns import is_suite
from liteconform.reports.encoding import encode
from liteconform.reports.folder import renew_evidence, require_ours
from liteconform.reports.history import Past, without_history
from liteconform.reports.merge import merge
from liteconform.reports.stored import read_run
from liteconform.results import Run
from liteconform.support import guard
from liteconform.support.files import replace_together


def names(run: Run) -> str:
    return f"index.html, report.md, results.json{', operators.json' * is_suite(run)} and junit.xml"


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
        **({"operators.json": operators.as_data(run)} if is_suite(run) else {}),
    }


def _save(run: Run, folder: Path, files: Mapping[str, bytes]) -> None:
    results = folder / "results.json"
    again = guard.is_input(results) and _is_made_from(run, results)  # as in `report out --out out`
    written = {folder / name: content for name, content in files.items() if not (again and name == results.name)}
    if not again:
        guard.require_not_input(results)
    try:
        for path in written:
            require_ours(path)
        replace_together(written)
    except (OSError, InputError) as error:
        message = f"{error.filename}: can't be written: {error.strerror}" if isinstance(error, OSError) else str(error)
        with (
            contextlib.suppress(OSError),
            tempfile.NamedTemporaryFile(prefix="liteconform-", suffix=".json", delete=False) as spare,
        ):
            spare.write(files["results.json"])
            spare.flush()
            message += f". The results are in {spare.name}, for `liteconform report`"
        raise HarnessError(message) from error
    journal.path_of(folder, run).unlink(missing_ok=True)
    if not again:
        renew_evidence(folder, run)


def _is_made_from(run: Run, results: Path) -> bool:
    return merge({results: read_run(results)}, lambda _: None).results == run.results
