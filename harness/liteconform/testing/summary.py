"""Gathers the suite's results from test reports, pytest-xdist's too, into the run that the CLI would give."""

from pathlib import Path

import msgspec
import pytest

from liteconform.files import BUNDLED_KNOWN, BUNDLED_SUITE
from liteconform.known.entries import read_known
from liteconform.matrix import gather
from liteconform.results import CaseInfo, Result, Run, RuntimeInfo
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.load import list_suite


def record(item: pytest.Item, runtime: RuntimeInfo, case: CaseInfo, result: Result) -> None:
    """The plugin copies this onto the test's report."""
    vars(item)["liteconform_record"] = msgspec.json.encode((runtime, case, result)).decode()


def run_of(records: list[str], started: float, config: pytest.Config, stopped: bool) -> Run:
    suite: Path | None = config.option.liteconform_suite
    known: Path | None = config.option.liteconform_known
    decoded = [msgspec.json.decode(each, type=tuple[RuntimeInfo, CaseInfo, Result]) for each in records]
    runtimes = {repr(runtime): runtime for runtime, _, _ in decoded}.values()
    cases, ids = {case.id: case for _, case, _ in decoded}, [entry.id for entry in list_suite(suite or BUNDLED_SUITE)]
    columns = []
    for runtime in runtimes:
        settings = RuntimeSpec.parse(runtime.name).effective | runtime.settings
        entries = read_known(known or BUNDLED_KNOWN, runtime.name)
        columns.append((runtime, [entry for entry in entries if entry.covers_runtime(runtime.version, settings)]))
    return gather(
        "pytest",
        started,
        columns,
        [cases[case_id] for case_id in ids if case_id in cases],
        [result for _, _, result in decoded],
        partial=stopped,
        selection=config.option.keyword,
        whole_suite=len(decoded) == len(ids) * len(columns) and bool(known or not suite),
    )
