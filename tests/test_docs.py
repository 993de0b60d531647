"""The manual's examples work, and its lists are whole."""

import dataclasses
import re
from pathlib import Path

import pytest
import rewrite_table

import liteconform
import root_causes
from liteconform import adapters, results
from liteconform.adapters import Adapter, TensorInfo
from liteconform.judging.describe import MODEL_PROPERTIES
from liteconform.known.entries import Deviation, read_known
from liteconform.operators.common.builtin import Builtin
from liteconform.operators.detection import DETECTION
from liteconform.operators.detection.generate.spec import SsdSpec
from liteconform.operators.detection.quirks import QUIRKS
from liteconform.operators.registry import entries
from liteconform.operators.reshape import RESHAPE
from liteconform.operators.reshape.generate import ReshapeSpec
from liteconform.runtimes.catalog import adapter_named, runtime_names

ROOT = Path(__file__).parent.parent
BUILTINS = [entry for entry in entries().values() if isinstance(entry, Builtin)]
RECORDS = [each for each in vars(results).values() if isinstance(each, type) and issubclass(each, results.Record)]


def page(name):
    return (ROOT / "docs" / name).read_text()


def examples(name, language):
    return re.findall(f"```{language}\n(.*?)```", page(name), re.DOTALL)


def test_ci_runs_the_readmes_test_command():
    assert (ROOT / ".ci/run").read_text().splitlines()[-1] in (ROOT / "README.md").read_text().splitlines()


def test_the_example_cases_pass(tmp_path, session):
    for number, example in enumerate(examples("cases.md", "toml")):
        (tmp_path / f"{number}.toml").write_text(example)
    assert {session.judge(case, "litert").status for case in liteconform.load_suite(tmp_path)} == {"expected"}


def test_the_example_deviation_reads(tmp_path):
    (tmp_path / "mnn.toml").write_text(examples("known-deviations.md", "toml")[0])
    assert read_known(tmp_path, "mnn")


def test_the_example_test_passes(pytester):
    pytester.makepyfile(examples("ci.md", "python")[0])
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


def test_the_count_of_findings_is_that_of_the_known_deviations():
    assert {name for names in root_causes.ROWS.values() for name in names} == {*runtime_names()}
    assert root_causes.text() in page("findings.md"), "paste what `python benchmarks/root_causes.py` prints"


def test_the_table_of_rewrites_is_the_codes():
    assert rewrite_table.table() in page("fix.md"), "paste what `python benchmarks/rewrite_table.py` prints"


def test_each_operator_is_listed_with_its_types():
    section = page("operators.md").partition("## What is covered")[2].partition("###")[0]
    rows = re.findall(r"(?m)^\| (.*) \| (.*) \|$", section)[1:]
    listed = {name.strip("[").partition("]")[0]: types for names, types in rows for name in names.split(", ")}
    assert listed.keys() == entries().keys()
    assert [entry.name for entry in BUILTINS if listed[entry.name] != ", ".join(entry.types)] == []


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("ci.md", liteconform.__all__),
        ("architecture.md", [field.name for field in dataclasses.fields(Builtin)]),
        ("cases.md", [*SsdSpec.__struct_fields__, *(key for entry in BUILTINS for key in entry.operands.keys)]),
        ("operators.md", [name for entry in BUILTINS for name in entry.quirks if "=" not in name]),
        ("verdicts.md", [name for name in QUIRKS if not name.endswith("-lost")]),
        (
            "known-deviations.md",
            [
                *Deviation.__struct_fields__,
                *MODEL_PROPERTIES,
                *entries()["RELU"].properties,  # which has no options
                *(name for entry in BUILTINS for name in entry.traits),
                *({*DETECTION.properties} - {*SsdSpec.__struct_fields__}),
            ],
        ),
        ("reshape.md", [*RESHAPE.properties, *RESHAPE.quirks, *ReshapeSpec.__struct_fields__[1:]]),
        ("adapters.md", [*adapters.__all__, *Adapter.__annotations__, *TensorInfo.__annotations__]),
        ("runtimes.md", [word for a in map(adapter_named, runtime_names()) for word in (a.name, *a.valid_settings)]),
        ("results.md", [name for record in RECORDS for name in record.__struct_fields__]),
    ],
)
def test_each_name_is_documented(name, words):
    assert [word for word in words if not re.search(f"`{word}[`(]", page(name))] == []


def test_links_lead_somewhere():
    for path in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
            assert (path.parent / target).exists(), (path, target)
            if not anchor:
                continue
            headings = re.findall("(?m)^#+ (.*)", (path.parent / (target or path.name)).read_text())
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (path, anchor)
