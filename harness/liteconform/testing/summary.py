"""Gathers the suite's results from test reports, pytest-xdist's too, into the run that the CLI would give."""

from collections.abc import Sequence
from pathlib import Path

import pytest
from msgspec.structs import asdict

from liteconform.judging.known.entries import in_force, read_known
from liteconform.reports.columns import key_of
from liteconform.reports.encoding import decode, encode
from liteconform.reports.journal import Journal, Line
from liteconform.results import Result, Run, Verdict
from liteconform.runtimes.spec import RuntimeSpec, parse_runtimes
from liteconform.suite.gather import as_shard, gather
from liteconform.suite.load import list_suite
from liteconform.suite.select import parse_shard
from liteconform.support.files import BUNDLED_KNOWN, BUNDLED_SUITE
from liteconform.testing.shards import SELECTED


class _Record(Line, frozen=True):
    spec: str
    selected: list[str]
    """In a shard, a process's first record for each runtime lists the cases of all the shards."""


def record(item: pytest.Item, spec: RuntimeSpec, line: Line) -> None:
    """The plugin copies this onto the test's report."""
    selected = item.config.stash.get(SELECTED, {}).pop(spec, [])
    vars(item)["liteconform_record"] = encode(_Record(**asdict(line), spec=str(spec), selected=selected)).decode()


def how_it_passed(seen: Sequence[tuple[Result, bool]]) -> str:
    """In a few words, unless every result was a right answer."""
    words = (
        "refused, as it may" if expected else f"known: {result.verdict}" if result.known else result.verdict.value
        for result, expected in seen
        if result.verdict != Verdict.PASS
    )
    return "; ".join(dict.fromkeys(words))


def wants_all_cases(config: pytest.Config) -> bool:
    """-k, and a test that is named in full, may be of any case."""
    return bool(config.option.liteconform_full or config.option.keyword or any("[" in each for each in config.args))


def journal_for(config: pytest.Config, started: float) -> Journal:
    return Journal(
        config.option.liteconform_out, gather("pytest", started, [], [], [], selection=config.option.keyword)
    )


def run_of(records: list[str], started: float, config: pytest.Config, stopped: bool) -> Run:
    suite: Path | None = config.option.liteconform_suite
    known: Path | None = config.option.liteconform_known
    decoded = [decode(each, _Record) for each in records]
    # In the order in which they were named, whichever of pytest-xdist's workers finished first.
    named = {str(spec): i for i, spec in enumerate(parse_runtimes(config.option.liteconform_runtimes))}
    decoded.sort(key=lambda each: named.get(each.spec, len(named)))
    runtimes = {key_of(each.runtime): each.runtime for each in decoded}
    cases, listed = {each.case.id: each.case for each in decoded}, list_suite(suite or BUNDLED_SUITE)
    ids = [entry.id for entry in listed if entry.core or wants_all_cases(config)]
    columns = [(each, in_force(read_known(known or BUNDLED_KNOWN, each.name), each)) for each in runtimes.values()]

    index, count = parse_shard(config.option.liteconform_shard or "1/1")
    selected = {key_of(each.runtime): each.selected for each in decoded if each.selected}
    ran = {(key_of(each.runtime), each.case.id) for each in decoded}
    everything = all(len(each) == len(ids) for each in selected.values())
    whole = everything and (bool(selected) or len(ran) == len(ids) * len(columns))
    # Tests can be chosen without -k too. A diff must not take the others for cases that are gone.
    chosen = "" if whole or stopped else "the tests that were chosen"
    run = gather(
        "pytest",
        started,
        columns,
        [cases[case_id] for case_id in ids if case_id in cases],
        [each.result for each in decoded],
        partial=stopped,
        selection=config.option.keyword or chosen,
        core=len(ids) < len(listed),
        whole_suite=whole and bool(known or not suite),
    )
    return as_shard(run, index, count, lambda runtime: selected.get(key_of(runtime), ids)) if count > 1 else run
