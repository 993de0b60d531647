"""Every command that we print, or show on a page, runs as it stands, on files with awkward names."""

import html
import json
import re
import shlex
from pathlib import Path

import pytest
from PIL import Image

import unusual
from liteconform import load_suite, ssd_model
from liteconform.runtimes import catalog
from liteconform.suite.select import select

pytestmark = pytest.mark.usefixtures("with_fakes")
_COMMAND = re.compile(r"(?:^|: |`|<code>) *(liteconform [a-z]+ .*?)(?:`|</code>|$)", re.MULTILINE)


def commands(output):
    """Those in what was printed, and in the reports in `out dir`."""
    reports = (path.read_text().partition("<script")[0] for path in Path().glob("out dir/*.[hm][td]*"))
    texts = [output, *map(html.unescape, reports)]
    found = {command for text in texts for command in _COMMAND.findall(text)}
    for path in Path().glob("out dir/results.json"):
        found |= {result["rerun"] for result in json.loads(path.read_text())["results"]}
    return [shlex.split(command)[1:] for command in sorted(filter(None, found))]


def value(words, flag):
    return words[words.index(flag) + 1]


@pytest.mark.parametrize("name", ["my cases", "mine (1)", "-it's $HOME", "a or b", "café/not"])
def test_a_case_is_run_again_whatever_its_file_is_called(cli, name):
    path = Path("my suite", f"{name}.toml")
    path.parent.mkdir(parents=True)
    path.write_text('[[case]]\nname = "x"\n[[case]]\nname = "x2"')
    given = "--suite", "my suite", "--timeout", "77.5", "--memory", "2000", "-r", "liar:lie=labels"
    found = commands(cli("run", *given, "--out", "out dir", status=1))
    assert sorted(value(words, "-k") for words in found) == [f"{name}/x", f"{name}/x2"]
    assert (value(found[0], "--timeout"), value(found[0], "--memory")) == ("77.5", "2000")
    assert "1 result" in cli(*found[0], status=1)
    assert [case.id for case in load_suite("my suite", f"({name} and x2)")] == [f"{name}/x2"]


def test_a_name_with_spaces_takes_nothing_from_other_expressions():
    ids = ["my cases/x", "my cases (1)/x", "my/x", "cases/y"]
    assert select(ids, "my cases/x or cases/y") == ["my cases/x", "cases/y"]
    assert select(ids, "my cases (1)") == ["my cases (1)/x"]
    assert select(ids, "my and not cases") == ["my/x"]


@pytest.mark.parametrize(
    ("command", "status", "printed"),
    [
        ("check -r litert --out 'out dir'", 0, ["check"]),
        ("check -r liar:lie=labels --labels 'my labels.txt' --out 'out dir'", 1, ["check", "fix"]),
        pytest.param("check -r mnn --agree-above 0.4", 1, ["fix"], marks=pytest.mark.nightly),
        ("fix -r liar:lie=labels -o './-fixed (1).tflite'", 1, ["check"]),
        ("fix -o './-fixed (1).tflite'", 0, []),
        pytest.param("convert -r mnn -o './-it (1).mnn'", 0, [], marks=pytest.mark.nightly),
        ("convert -r liar:lie=labels -o './-it (1).tflite'", 1, ["convert"]),
    ],
)
def test_what_is_said_of_a_model_runs_with_the_same_options(cli, command, status, printed):
    """None of these faults can be repaired, so each printed command exits as the first did."""
    Path("-dash's.tflite").write_bytes(
        ssd_model(kind="ssd", num_classes=2, dtype="uint8" if "mnn" in command else "float32").model
    )
    Path("my labels.txt").write_text("a\nb\n")
    Image.effect_noise((40, 40), 60).save("-my cat.png")
    given = "./-dash's.tflite", "--image", "./-my cat.png", "--mean", "-1", "--std", "200", "--timeout", "77"
    found = commands(cli(*shlex.split(command), *given, status=status))
    assert [words[0] for words in found] == printed
    for words in found:
        assert [value(words, flag) for flag in ("--image", "--mean", "--timeout")] == ["-my cat.png", "-1", "77"]
        cli(*words, status=status)


@pytest.mark.parametrize("out", [(), ("--out", "out dir")], ids=["again", "reproducer"])
def test_a_finding_of_explore_is_shown_again(cli, monkeypatch, out):
    monkeypatch.setattr(catalog, "_BUILT_IN", (*catalog._BUILT_IN, unusual.BadTanh))
    given = "-r", "bad-tanh", "-k", "tanh", "--models", "3", "--timeout", "77"
    words, *others = commands(cli("explore", *given, *out, status=1))
    assert value(words, "--timeout") == "77"
    cli(*words, status=1)
    if out:  # report.md's is for the reproducer's own folder
        monkeypatch.chdir(value(words, "--suite"))
        cli(*next(each for each in others if each[2:5] == [".", "-k", value(words, "-k")]), status=1)


def test_export_names_the_command_that_follows(cli):
    (words,) = commands(cli("export", "random/plain", "./-my suite"))
    for expected in Path("-my suite").rglob("expected_*.npz"):
        expected.rename(expected.with_name(expected.name.replace("expected", "output")))
    cli(*words)
