"""A run without --full still meets every silent fault, and has nothing else that would make it slow."""

from functools import cache

import pytest

from liteconform.judging.known.entries import read_known
from liteconform.operators.describe import describe
from liteconform.runtimes.catalog import runtime_names
from liteconform.suite.built import built
from liteconform.suite.load import list_suite
from liteconform.support.files import BUNDLED_KNOWN, BUNDLED_SUITE


@cache
def core():
    return [describe(built(each)).properties for each in list_suite(BUNDLED_SUITE) if each.core]


@pytest.mark.parametrize("runtime", runtime_names())
def test_each_silent_root_cause_is_surely_covered(runtime):
    silent = [entry for entry in read_known(BUNDLED_KNOWN, runtime) if "wrong" in entry.verdicts and entry.when != []]
    causes = {entry.same_as or entry.id for entry in silent if not entry.fixed_in}
    covered = {e.same_as or e.id for e in silent if any(e.covers_case(case, surely=True) for case in core())}
    assert causes - covered == set()


def test_the_core_stays_small():
    """Its time goes by its cases, and this many take the default run about five minutes."""
    assert len(core()) <= 448
