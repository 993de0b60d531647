"""A wrong shape or type on record excuses no wrong value."""

import numpy as np
import pytest
from msgspec.structs import replace

from liteconform import Status, ssd_model
from liteconform.judging.known.entries import Deviation
from liteconform.judging.known.status import Expectation
from liteconform.operators.describe import describe
from liteconform.reports.findings import checks_no_values

ENTRY = {"id": "form", "title": "T", "component": "C", "versions": ["1"], "when": {}, "verdict": "wrong"}
CHANGES = {
    "another type": lambda x: x.astype("float64"),
    "another rank": lambda x: x[None],
    "more slots": lambda x: np.concatenate([x, x], axis=min(x.ndim - 1, 1)) if x.size > 1 else x,
}


def judged(session, case, change, **keys):
    outputs = [[change(x) for x in each.values()] for each in session.expected_outputs(case)]
    result, info = session.judge_outputs(case, outputs), describe(case)
    entry = Deviation(**ENTRY, operator=info.properties["operator"], message=", expected ", **keys)
    entry = replace(entry, message=result.problems[0].message)
    return replace(result, status=Expectation([entry], info, "1", {}).status(result)[0])


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("keys", [{}, {"kind": "add"}], ids=["detection", "add"])
def test_the_values_are_still_judged(session, keys, change):
    case = ssd_model(**keys)
    right = judged(session, case, change)
    assert (right.verdict, right.status, checks_no_values(right)) == ("wrong", Status.KNOWN, False)
    assert judged(session, case, lambda x: change(x * 0)).status == Status.NEW
    excused = judged(session, case, lambda x: change(x + 9), wrong_values=True)
    assert (excused.status, checks_no_values(excused)) == (Status.KNOWN, True)


def test_where_none_can_be_read_that_is_said(session):
    result = judged(session, ssd_model(kind="add"), lambda x: x.ravel()[:3])
    assert (result.status, checks_no_values(result)) == (Status.KNOWN, True)


def test_a_run_says_which_entries_check_no_values(cli):
    assert "on 1 case whose answer is already on record as wrong (mnn-prelu-slopes-per-channel)" in cli(
        "run", "-r", "mnn", "-k", "prelu/types=float32,slopes=each"
    )
