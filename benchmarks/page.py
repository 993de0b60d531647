"""Times the report's page with at least 10,000 results: python benchmarks/page.py out/results.json

A real run's cases are repeated under new ids, with their rows nudged so that no copy is stored for free.
"""

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from liteconform.reports.files import write_reports
from liteconform.reports.stored import read_run
from liteconform.results import Result, Row, Run

RESULTS, REPEATS = 10_000, 5
SEARCH = """word => {
  const box = document.querySelector("#results input"), started = performance.now();
  box.value = word;
  box.dispatchEvent(new Event("input", { bubbles: true }));
  document.body.offsetHeight;
  return performance.now() - started;
}"""


def copied(result: Result, n: int) -> Result:
    def nudged(rows: tuple[Row, ...]) -> tuple[Row, ...]:
        return tuple(replace(r, values=tuple(x if isinstance(x, str) else x + n for x in r.values)) for r in rows)

    old = result.excerpt
    new = old and replace(old, expected=nudged(old.expected), actual=nudged(old.actual))
    return replace(result, case=f"{result.case},copy={n}", excerpt=new)


def enlarged(run: Run) -> Run:
    copies = range(-(-RESULTS // len(run.results)))
    cases = tuple(replace(case, id=f"{case.id},copy={n}") for n in copies for case in run.cases)
    return replace(run, cases=cases, results=tuple(copied(result, n) for n in copies for result in run.results))


def main() -> None:
    run = enlarged(read_run(Path(sys.argv[1])))
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        started, path = time.perf_counter(), Path(folder, "index.html")
        write_reports(run, path.parent)
        seconds, megabytes = time.perf_counter() - started, path.stat().st_size / 1e6
        print(f"{len(run.results)} results: the reports take {seconds:.1f} s, and the page is {megabytes:.1f} MB")
        browser, opening, searching = playwright.chromium.launch(executable_path=shutil.which("chromium")), [], []
        for _ in range(REPEATS):
            page = browser.new_page()
            page.goto(path.as_uri())
            opening.append(page.evaluate("document.body.offsetHeight, performance.now()"))
            page.get_by_role("link", name="Results").first.click()
            page.wait_for_selector(".matches")
            searching.append(page.evaluate(SEARCH, "threshold"))
            page.close()
        print(f"median of {REPEATS}: {statistics.median(opening):.0f} ms to open", end=", ")
        print(f"{statistics.median(searching):.0f} ms for the first search")


if __name__ == "__main__":
    main()
