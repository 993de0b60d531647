"""Reading and writing the files of --out."""

import codecs
import json
import math
import os
import resource
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import msgspec
import pytest
from msgspec.structs import replace

from liteconform.reports.encoding import encode
from liteconform.reports.files import write_reports
from liteconform.reports.stored import read_run
from liteconform.results import Drift, Match

FILES = ["index.html", "junit.xml", "operators.json", "report.md", "results.json"]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_report_makes_the_very_files_that_the_run_did(cli):
    cli("run", "-r", "mnn", "-k", "batch/batch=2", "--out", "first")
    cli("report", "first", "--out", "second")
    assert sorted(contents("first")) == FILES
    assert contents("second") == contents("first")


def test_a_bom_and_crlf_read_like_a_clean_file(real, tmp_path):
    (tmp_path / "a.json").write_bytes(codecs.BOM_UTF8 + msgspec.json.format(encode(real)).replace(b"\n", b"\r\n"))
    assert read_run(tmp_path / "a.json") == real


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: b"", "the file is empty"),
        (lambda content: content[:999], "damaged"),
        (lambda content: content.replace(b"litert", b"lit\xffrt"), "not JSON in UTF-8"),
        (lambda content: content.decode().encode("utf-16"), "not JSON in UTF-8"),
        (lambda content: b"<!DOCTYPE html>", "an HTML page"),
        (lambda content: b"[1]", "not a results file"),
        (lambda content: b'{"a":' * 100_000, "damaged"),
        (lambda content: b'{"format": 2, "anything": []}', "reads up to 1; upgrade it"),
        (lambda content: content.replace(b'"pass"', b'"fine"'), "$.results["),
        (lambda content: content.replace(b'"started":"', b'"started":"x'), "damaged"),
        (lambda content: content.replace(b'"id":"random/plain', b'"id":"other'), "`cases` lacks random/plain"),
        (lambda content: content.replace(b'"name":"mnn"', b'"name":"x"'), "`runtimes` lacks mnn"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(cli, real, save, spoil, message):
    Path("bad.json").write_bytes(spoil(encode(real)))
    for command in (["report", save(real), "bad.json", "--out", "out"], ["diff", save(real), "bad.json"]):
        output = cli(*command, status=2)
        assert "bad.json: " in output
        assert message in output
    assert not Path("out").exists()


def test_numbers_that_are_not_finite_are_strict_json_and_read_back(real, edit, tmp_path):
    marks = (Match(0, "extra", 1, math.inf, None, (0.0, math.nan, 1.0, 1.0)),)
    run = edit.result(real, "random/plain", "mnn", drift=(Drift("t", "max", math.inf, 1.0),), marks=marks)
    cases = (replace(case, properties=case.properties | {"y_scale": math.nan}) for case in run.cases)
    write_reports(replace(run, cases=tuple(cases)), tmp_path)
    json.loads((tmp_path / "results.json").read_text(), parse_constant=pytest.fail)
    again = read_run(tmp_path / "results.json")
    assert math.isnan(again.cases[0].properties["y_scale"])
    assert [(math.isnan(r.drift[0].value), r.marks[0].expected) for r in again.results if r.marks] == [(True, None)]


def test_a_disk_that_fills_leaves_the_earlier_report_as_it_was(real, edit, save, tmp_path):
    write_reports(real, tmp_path / "out")
    before = contents(tmp_path / "out")
    small = replace(edit.only(real, "litert"), results=real.results[:1])
    room = len(encode(small)) + 1000  # for every file but the page, which is written last
    done = subprocess.run(
        [sys.executable, "-B", "-m", "liteconform", "report", save(small), "--out", tmp_path / "out"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        env=os.environ | {"TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 3
    assert done.stderr.startswith(f"Error: {tmp_path}/out/index.html: can't be written: File too large. The results")
    assert contents(tmp_path / "out") == before


def test_junit_fails_where_the_run_does(real, edit, tmp_path):
    def outcomes(run):
        write_reports(run, tmp_path)
        root = ElementTree.parse(tmp_path / "junit.xml").getroot()
        assert set(root.attrib) == {"name", "time", "tests", "failures", "errors"}  # all that junit-10.xsd allows
        totals = [int(root.get(name)) for name in ("tests", "failures", "errors")]
        return [*totals, sum(int(suite.get("skipped")) for suite in root)]

    total, known = len(real.results), sum(result.status == "known" for result in real.results)
    assert known
    assert outcomes(real) == [total, 0, 0, known]
    assert outcomes(edit.failing(real, "random/plain", "mnn")) == [total, 1, 0, known]
    assert outcomes(edit.unavailable(real, "mnn"))[1:3] == [0, len(real.cases)]
    assert outcomes(replace(real, partial=True)) == [total + 1, 0, 1, known]
    assert outcomes(replace(real, command="check"))[1] == sum(result.verdict != "pass" for result in real.results)
