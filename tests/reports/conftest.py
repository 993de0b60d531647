import itertools
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from playwright.sync_api import expect, sync_playwright

from liteconform.cli import main
from liteconform.reports import history
from liteconform.reports.encoding import encode
from liteconform.reports.files import write_site
from liteconform.reports.stored import read_run
from liteconform.results import Failure, Status, Verdict

SOME = (
    "batch/batch=2,max_detections=3 or batch/batch=1,max_detections=3 or classes/classes-suppress-each-other"
    " or scores/equal-to-the-threshold or malformed/too-many-score-columns or reshape/rank-2-tensor-is-ignored"
    " or regular-nms/every-class-is-processed or classes-per-detection/one-class or random/plain"
)


@pytest.fixture(scope="session")
def real(tmp_path_factory):
    """A real run of a few cases on litert and mnn, with right and wrong answers and refusals of every kind."""
    out = tmp_path_factory.mktemp("real")
    done = CliRunner().invoke(main, ["run", "-r", "litert", "-r", "mnn", "-j1", "-k", SOME, "--out", str(out)])
    assert done.exit_code == 0, done.output
    return replace(read_run(out / "results.json"), selection="")


@pytest.fixture
def save(tmp_path):
    """Writes a run to a file of its own."""
    numbers = itertools.count()

    def write(run):
        path = tmp_path / f"run-{next(numbers)}.json"
        path.write_bytes(encode(run))
        return path

    return write


class Edits:
    """Real results as they might be on another night."""

    @staticmethod
    def result(run, case, runtime, /, **fields):
        assert any((r.case, r.runtime) == (case, runtime) for r in run.results)
        results = (replace(r, **fields) if (r.case, r.runtime) == (case, runtime) else r for r in run.results)
        return replace(run, results=tuple(results))

    @staticmethod
    def failing(run, case, runtime, verdict="crash", message="it died", status="new", **fields):
        failure = Failure(Verdict(verdict), "run", message)
        plain = {"problems": (), "diagnosis": None, "known": (), "status": Status(status)}
        return Edits.result(run, case, runtime, verdict=failure.verdict, failure=failure, **plain | fields)

    @staticmethod
    def version(run, runtime, version):
        runtimes = (replace(r, version=version) if r.name == runtime else r for r in run.runtimes)
        results = (replace(r, version=version) if r.runtime == runtime else r for r in run.results)
        return replace(run, runtimes=tuple(runtimes), results=tuple(results))

    @staticmethod
    def unavailable(run, runtime):
        for case in run.cases:
            run = Edits.failing(run, case.id, runtime, "unavailable", "no wheel", "not-judged")
        return Edits.version(run, runtime, "latest")

    @staticmethod
    def only(run, runtime):
        results = tuple(r for r in run.results if r.runtime == runtime)
        return replace(run, runtimes=tuple(r for r in run.runtimes if r.name == runtime), results=results)

    @staticmethod
    def on(run, day):
        return replace(run, started=f"2030-01-{day:02}T03:00:00+00:00")


@pytest.fixture
def edit():
    return Edits


@pytest.fixture(scope="session")
def program():
    def find(name):
        if not (shutil.which(name) or os.environ.get("CI")):
            pytest.skip(f"{name} isn't on PATH")
        assert shutil.which(name), f"{name} isn't on PATH"
        return shutil.which(name)

    return find


@pytest.fixture
def site(real, edit, tmp_path):
    """Two nights, between which MNN had a release that mended one case and broke another."""
    before = edit.version(edit.failing(real, "batch/batch=1,max_detections=3", "mnn"), "mnn", "3.5.0")
    history.add(tmp_path / "history", edit.on(before, 1))
    run = edit.on(edit.failing(real, "random/plain", "mnn"), 2)
    write_site(run, history.look_back(tmp_path / "history", run, pytest.fail), tmp_path / "site")
    return tmp_path / "site"


@pytest.fixture(scope="module")
def browser(program):
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens a page from disk. It must raise no error, and ask for nothing but the pictures beside it."""
    complaints, context = [], browser.new_context(offline=True)
    expect.set_options(timeout=30_000)  # as for actions, since the machine may be busy

    def open_page(folder, fragment="", width=1440):
        page, address = context.new_page(), Path(folder, "index.html").absolute().as_uri()
        page.set_viewport_size({"width": width, "height": 900})

        def is_its_own(url):
            return url.startswith(address) or (
                url.startswith(address.rpartition("/")[0]) and url.endswith((".png", ".jpg"))
            )

        page.on("pageerror", lambda error: complaints.append(error))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("request", lambda request: is_its_own(request.url) or complaints.append(request.url))
        page.goto(address + fragment)
        return page

    yield open_page
    context.close()
    assert complaints == []
