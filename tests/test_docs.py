"""The manual's examples work, and its lists are whole."""

import re
from pathlib import Path

import pytest

import liteconform
import root_causes
import tables
from liteconform.judging.known.entries import read_known
from liteconform.operators.registry import entries
from liteconform.runtimes.catalog import runtime_names

ROOT = Path(__file__).parent.parent


def page(name):
    return (ROOT / "docs" / name).read_text()


def examples(name, language):
    return re.findall(f"```{language}\n(.*?)```", page(name), re.DOTALL)


def test_ci_runs_the_readmes_test_command():
    command = re.search(r"(?m)^readme='(.+)'$", (ROOT / ".ci/run").read_text())[1]
    assert command in (ROOT / "README.md").read_text().splitlines()


def test_the_example_cases_pass(tmp_path, session):
    for number, example in enumerate(examples("cases.md", "toml")):
        (tmp_path / f"{number}.toml").write_text(example)
    assert {session.judge(case, "litert").status for case in liteconform.load_suite(tmp_path)} == {"expected"}


def test_the_example_deviation_reads(tmp_path):
    (tmp_path / "mnn.toml").write_text(examples("known-deviations.md", "toml")[0])
    assert read_known(tmp_path, "mnn")


def test_the_example_test_passes(pytester):
    pytester.makepyfile(examples("suite.md", "python")[0])
    pytester.runpytest_subprocess("--runtime=mnn").assert_outcomes(passed=2)


def test_the_example_operator_needs_nothing_else(tmp_path, session, monkeypatch):
    names = {}
    exec(examples("architecture.md", "python")[0], names)
    monkeypatch.setitem(entries(), "NEG", names["neg"])
    (tmp_path / "neg.toml").write_text(examples("architecture.md", "toml")[0])
    for case in liteconform.load_suite(tmp_path):
        assert session.judge(case, "litert").verdict == "pass"
        unchanged = [[*arrays.values()] for arrays in case.inputs]
        assert session.judge_outputs(case, unchanged).verdict == "wrong"


@pytest.mark.parametrize("path", sorted(ROOT.glob("docs/*.md")), ids=lambda path: path.name)
def test_the_generated_tables_are_current(path):
    assert tables.filled(path.read_text()) == path.read_text(), "run `python docs/tables.py`"


def test_a_stale_table_is_noticed():
    assert tables.filled(stale := page("runtimes.md").replace("`opset`", "`version`")) != stale


def test_each_table_is_in_the_manual_and_each_runtime_is_counted():
    shown = {name for path in ROOT.glob("docs/*.md") for name in re.findall("generated: (\\w+)", path.read_text())}
    assert shown == {*tables.TABLES}
    assert {name for names in root_causes.ROWS.values() for name in names} == {*runtime_names()}


def test_the_readmes_count_is_that_of_the_benchmarks():
    count = re.search(r"\d+ root causes", page("benchmarks.md"))[0]
    assert count in (ROOT / "README.md").read_text()


def test_links_lead_somewhere():
    for path in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
            assert (path.parent / target).exists(), (path, target)
            if not anchor:
                continue
            headings = re.findall("(?m)^#+ (.*)", (path.parent / (target or path.name)).read_text())
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert anchor in anchors, (path, anchor)
