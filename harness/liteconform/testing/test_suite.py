"""The suite, as one test for each case and runtime: `pytest --pyargs liteconform.testing.test_suite`."""

import os
from functools import partial
from typing import cast

import pytest
from msgspec.structs import replace

from liteconform.errors import InputError
from liteconform.judging.packs import FELLOWS
from liteconform.model.case import Case
from liteconform.operators.describe import describe
from liteconform.reports.journal import Line
from liteconform.reports.text import explain, summary
from liteconform.results import Status, Verdict
from liteconform.runtimes.catalog import GROUPS
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.built import built
from liteconform.suite.load import Listed
from liteconform.testing.assertions import Runtime
from liteconform.testing.summary import record


def test_case(runtime: Runtime, liteconform_case: Case, request: pytest.FixtureRequest) -> None:
    try:
        judged = runtime._engine.judge_quickly(liteconform_case, runtime._spec, partial(_fellows, request.node))
        result = replace(judged, rerun=runtime._rerun)
    except InputError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    info = runtime._engine.info(runtime._spec)
    line = Line(info, describe(liteconform_case), runtime._engine.known(result), result)
    record(request.node, runtime._spec, line)
    if result.verdict == Verdict.UNAVAILABLE and _is_optional(runtime, request.config):
        pytest.skip(summary(result))
    if result.status in (Status.KNOWN, Status.UNEXPECTED_PASS):
        # Marked only now that the evidence has been seen to match, so that a different fault still fails.
        entries = [entry for entry in runtime._engine.deviations(runtime.name) if entry.id in result.known]
        reason = "; ".join(f"{entry.id}: {entry.title}" for entry in entries)
        if result.status == Status.UNEXPECTED_PASS:
            reason = f"{summary(result)}. If it is fixed, run `liteconform run --update-known`."
        request.applymarker(pytest.mark.xfail(reason=reason, strict=not any(entry.memory_unsafe for entry in entries)))
    runtime._seen.append((result, result.status in (Status.EXPECTED, Status.MOOT)))
    if result.status in (Status.KNOWN, Status.NEW, Status.NOT_JUDGED):
        pytest.fail(explain(result), pytrace=False)


def _fellows(item: pytest.Function) -> list[Case]:
    """Return the cases that a test's own may be packed with, which are the same in every process of pytest-xdist."""
    runtime = item.callspec.params["_liteconform_runtime"]
    tests = (each for each in item.session.items if isinstance(each, pytest.Function) and each.function is test_case)
    alike = [each for each in tests if each.callspec.params["_liteconform_runtime"] == runtime]
    start = alike.index(item) // FELLOWS * FELLOWS
    return [built(cast(Listed, each.callspec.params["liteconform_case"])) for each in alike[start : start + FELLOWS]]


def _is_optional(runtime: Runtime, config: pytest.Config) -> bool:
    """Tell whether a runtime may skip: outside CI, if it needs something from the system and nobody insists on it."""
    spec, option = runtime._spec, config.option
    named = any(text not in GROUPS and RuntimeSpec.parse(text) == spec for text in option.liteconform_runtimes)
    required = os.environ.get("CI") or (named and not option.liteconform_skip_missing)
    return spec.adapter.needs_system(spec.effective) and not required
