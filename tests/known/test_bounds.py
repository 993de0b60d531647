"""An entry for wrong values covers a fault of the size that it states, and no other."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from liteconform import InputError, Session, Status, load_suite, ssd_model
from liteconform.judging.known.entries import evidence, parse_known, read_known
from liteconform.judging.known.status import Expectation
from liteconform.operators.describe import describe
from liteconform.results import UNEXPLAINED, Judgement, Problem, Verdict
from liteconform.runtimes.catalog import runtime_names
from liteconform.support.files import BUNDLED_KNOWN

FLOATS, STEPS = ssd_model(kind="add"), ssd_model(kind="pad", types="int8")
USUAL = {"id": "a", "title": "A", "component": "B", "versions": ["1"], "when": {}, "verdict": "wrong"}
BOUNDED = [entry for runtime in runtime_names() for entry in read_known(BUNDLED_KNOWN, runtime) if entry.bounds]


def entries(*tables):
    return parse_known({"deviation": [USUAL | table for table in tables]}, Path("mnn.toml"), "mnn")


def judged(session, case, *changes):
    """Judge the right answers after a change to each, of which the last also stands for any further inputs."""
    right = [[*each.values()] for each in session.expected_outputs(case)]
    padded = (*changes, *changes[-1:] * len(right))
    return session.judge_outputs(case, [[*map(change, each)] for change, each in zip(padded, right, strict=False)])


def is_known(case, result, **table):
    info = describe(case)
    known = entries({"operator": info.properties["operator"]} | table)
    return Expectation(known, info, "1", {}).status(result)[0] == Status.KNOWN


def scaled(factor):
    return lambda x: x * np.float32(factor)


def first_moved(steps):
    def change(x):
        moved = x.copy()
        moved.flat[0] += steps if moved.flat[0] < 0 else -steps
        return moved

    return change


@pytest.mark.parametrize(
    ("case", "changes", "table", "known"),
    [
        (FLOATS, [scaled(1.001)], {"error": {"max": 0.002}}, True),
        (FLOATS, [scaled(1.015)], {"error": {"max": 0.002}}, False),
        (FLOATS, [scaled(1.001), scaled(1.015)], {"error": {"max": 0.002}}, False),
        (FLOATS, [scaled(1.001), lambda x: x.ravel()[:3]], {"error": {"max": 0.002}}, False),
        (FLOATS, [scaled(np.nan)], {"error": {"max": 1e30}}, False),
        (FLOATS, [scaled(np.nan)], {"error": {"min": 0.1}}, True),
        (FLOATS, [scaled(1.5)], {"error": {"min": 0.1}}, True),
        (FLOATS, [scaled(1.015)], {"error": {"min": 0.1}}, False),
        (FLOATS, [lambda x: x[None]], {"error": {"min": 0.1}}, False),
        (FLOATS, [scaled(1.5)], {"steps": {"min": 1}}, False),
        (FLOATS, [scaled(1.5)], {"share": {"max": 0.5}}, False),
        (FLOATS, [scaled(1.5)], {"error": {"min": 0.1}, "message": "is True"}, False),
        (STEPS, [first_moved(2)], {"steps": {"max": 2}, "share": {"max": 0.1}}, True),
        (STEPS, [first_moved(3)], {"steps": {"max": 2}, "share": {"max": 0.1}}, False),
        (STEPS, [first_moved(2)], {"steps": {"min": 3}}, False),
        (STEPS, [first_moved(2)], {"share": {"min": 0.5}}, False),
    ],
)
def test_a_bound_holds_on_every_input_or_the_fault_is_new(session, case, changes, table, known):
    result = judged(session, case, *changes)
    assert (result.verdict, is_known(case, result, **table)) == ("wrong", known)


def test_text_about_wrong_elements_covers_only_the_answer_that_it_spells_out(session):
    result, another = (judged(session, FLOATS, scaled(factor)) for factor in (1.001, 1.015))
    assert not is_known(FLOATS, result, message=" differ")
    assert [is_known(FLOATS, each, message=evidence(result)) for each in (result, another)] == [True, False]


def test_an_old_copy_of_a_bundled_entry_takes_its_bounds(session):
    (case,) = load_suite(keyword="conv-2d/winograd,types=float32")
    old = {"id": "mnn-winograd-precision", "message": " differ, by up to "}
    imprecise = session.judge(case, "mnn")
    assert is_known(case, imprecise, **old) == (imprecise.verdict == "wrong")  # which depends on the processor
    assert not any(is_known(case, judged(session, case, scaled(factor)), **old) for factor in (1.003, 1.015))


def test_an_old_copy_of_a_bundled_entry_takes_its_quirk():
    (entry,) = entries({"id": "mnn-inferred-beside-a-zero", "message": "reshaped is ["})
    assert (entry.quirk, entry.message) == ("inferred-as-zero", "")


@pytest.mark.parametrize("entry", BOUNDED, ids=lambda entry: entry.id)
def test_each_bundled_bound_can_be_met_and_can_fail(entry):
    def covers(**sizes):
        problem = Problem("values", f"{entry.message} and so on", "element", **sizes)
        return entry.accounts_for(Judgement(verdict=Verdict.WRONG, problems=(problem,), diagnosis=UNEXPLAINED))

    within = {"share": 0.5} | {name: min(bound.max, 1e9) for name, bound in entry.bounds.items()}
    within["share"] = min(within["share"], 1)
    assert covers(**within)
    for name, bound in entry.bounds.items():
        outside = [size for size in (0.9 * bound.min, 1.1 * bound.max) if 0 < size < np.inf]
        assert outside
        assert not any(covers(**within | {name: size}) for size in outside)
    assert not covers(error=0.015, steps=None, share=1.0)  # as when weights are a little off


@pytest.mark.parametrize("path", sorted(BUNDLED_KNOWN.iterdir()), ids=lambda path: path.stem)
def test_no_bundled_entry_rests_on_text_about_wrong_elements(path):
    listed = [table for table in tomllib.loads(path.read_text())["deviation"] if table["verdict"] == "wrong"]
    unbounded = [table for table in listed if not table.keys() & {"error", "steps", "share"}]
    assert [t["id"] for t in unbounded if re.search("differ|steps|element|by up to", t.get("message", ""))] == []


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"error": {}}, "`error` needs a `min` over 0 or a `max`"),
        ({"steps": {"min": 3, "max": 2}}, "`min` can't be over `max`"),
        ({"error": 0.1}, "`error`: expected `object"),
        ({"error": {"max": 0.1}, "quirk": "boxes-as-xy"}, "a bound goes with"),
        ({"error": {"max": 0.1}, "verdict": "crash"}, "a bound goes with"),
    ],
)
def test_a_mistake_in_a_bound_is_named(table, message):
    with pytest.raises(InputError, match=message):
        entries(table)


@pytest.mark.parametrize(
    ("case_id", "floor"),
    [("resize-bilinear/half-pixel,types=uint8,size=odd", False), ("prelu/types=float32,slopes=each", True)],
)
def test_the_update_command_drafts_bounds(cli, tmp_path, case_id, floor):
    (tmp_path / "known").mkdir()
    cli("run", "-r", "mnn", "-k", case_id, "--known", "known", "--update-known")
    (draft,) = read_known(tmp_path / "known", "mnn")
    assert (draft.message, any(bound.min > 0 for bound in draft.bounds.values())) == ("", floor)
    with Session(known=tmp_path / "known") as session:
        result = session.judge(load_suite(keyword=case_id)[0], "mnn")
    (problem,) = result.problems
    larger = replace(problem, error=1.5 * problem.error, steps=problem.steps and problem.steps + 1)
    assert (result.status, draft.accounts_for(replace(result, problems=(larger,)))) == (Status.KNOWN, False)


def test_the_silent_faults_of_a_case_are_those_that_cover_it_and_can_be_wrong():
    known = entries(
        {"id": "silent", "operator": "ADD", "error": {"max": 0.1}},
        {"id": "loud", "operator": "ADD", "verdict": "refused", "message": "no"},
        {"id": "either", "operator": "ADD", "verdict": ["wrong", "crash"], "memory_unsafe": True},
        {"id": "elsewhere", "operator": "MUL", "error": {"max": 0.1}},
    )
    assert Expectation(known, describe(FLOATS), "1", {}).silent_faults() == ("silent", "either")
