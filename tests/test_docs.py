"""The manual's examples work, and its lists are whole."""

import re
from pathlib import Path

import pytest

import liteconform
from liteconform import adapters
from liteconform.adapters import Adapter
from liteconform.judging.describe import MODEL_PROPERTIES
from liteconform.known.entries import Deviation, read_known
from liteconform.operators.detection import DETECTION
from liteconform.operators.detection.generate.spec import SsdSpec
from liteconform.operators.detection.quirks import QUIRKS
from liteconform.operators.reshape import RESHAPE
from liteconform.operators.reshape.generate import ReshapeSpec
from liteconform.results import Result, Run, Shard
from liteconform.runtimes.catalog import adapter_named, runtime_names
from liteconform.support.files import BUNDLED_KNOWN

ROOT = Path(__file__).parent.parent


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


def test_the_count_of_findings_is_that_of_the_known_deviations():
    entries = [entry for name in runtime_names() if name != "tflite" for entry in read_known(BUNDLED_KNOWN, name)]
    faults = [e for e in entries if e.verdicts != ["refused"] and "malformed" not in e.id + e.message]
    assert f"{len(faults)} known deviations" in page("findings.md")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("ci.md", liteconform.__all__),
        ("cases.md", SsdSpec.__struct_fields__),
        ("verdicts.md", [name for name in QUIRKS if not name.endswith("-lost")]),
        (
            "known-deviations.md",
            [
                *Deviation.__struct_fields__,
                *MODEL_PROPERTIES,
                *({*DETECTION.properties} - {*SsdSpec.__struct_fields__}),
            ],
        ),
        ("reshape.md", [*RESHAPE.properties, *RESHAPE.quirks, *ReshapeSpec.__struct_fields__[1:]]),
        ("adapters.md", [*adapters.__all__, *Adapter.__annotations__]),
        ("runtimes.md", [word for a in map(adapter_named, runtime_names()) for word in (a.name, *a.valid_settings)]),
        ("results.md", [*Run.__struct_fields__, *Result.__struct_fields__, *Shard.__struct_fields__]),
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
