"""Names and messages come from users and runtimes, and must reach the reader as they are."""

import json
import os
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from playwright.sync_api import expect

from liteconform import ssd_model
from liteconform.reports import history
from liteconform.reports.files import write_site
from liteconform.results import Culprit, Drift, KnownInfo, Sighting

MARKUP = "</script><!-- <img src=x> ]]> & \"' `a` ``` *b* [c](d) | {{ 1 }}"
ODD = f"{MARKUP} \x00\x1b[31m\u202e\udcff\ufffe"
SHOWN = f"{MARKUP} \\x00\\x1b[31m\\u202e\\udcff\\ufffe"


@pytest.mark.parametrize("command", ["run", "check", "explore"])
def test_in_every_report(visit, real, edit, tmp_path, command):
    plain = edit.only(real, "mnn")
    case = next(each for each in plain.cases if each.id == "random/plain")
    case = replace(case, id=ODD, why=ODD, tags=(ODD,), links=("javascript:void(0)",), properties={ODD: ODD})
    runtime = replace(plain.runtimes[0], version=ODD, settings={"python": ODD}, remark=ODD)
    passed = next(each for each in plain.results if each.case == "random/plain")
    passed = replace(passed, case=ODD, version=ODD, settings=runtime.settings, rerun=ODD, notes=(ODD,))
    before = replace(plain, command=command, selection=ODD, cases=(case,), runtimes=(runtime,), results=(passed,))
    details = {
        "known": ("id",),
        "drift": (Drift(ODD, "max", 1, 1),),
        "culprits": (Culprit("backbone", ODD, 0, ODD, None),),
        "sighting": Sighting(1, False, "javascript:void(0)"),
    }
    run = edit.failing(before, ODD, "mnn", message=ODD, status="known", **details)
    run = replace(run, deviations=(KnownInfo("id", "mnn", ODD, ODD, ODD, ODD),))
    past = history.Past(history.compare([before], run) if command == "run" else None)
    write_site(run, past, tmp_path)

    assert json.loads((tmp_path / "results.json").read_bytes().decode())["cases"][0]["id"].startswith(MARKUP)
    assert ElementTree.parse(tmp_path / "junit.xml").find(".//testcase").get("name") == SHOWN
    badges = [ElementTree.parse(path).findtext("{*}title") for path in tmp_path.glob("badges/*.svg")]
    assert [SHOWN in title for title in badges] == [True] * (command == "run")
    for name in ["report.md", *["diff.md"] * (command == "run")]:
        blocks = MarkdownIt("commonmark").enable("table").parse((tmp_path / name).read_text())
        tokens = [*blocks, *(child for block in blocks for child in block.children or ())]
        assert not {token.type for token in tokens} & {"html_block", "html_inline", "image", "em_open"}
        links = [token.attrs["href"][:2] for token in tokens if token.type == "link_open"]
        assert links == ["./"] * (command == "explore")
        assert any(SHOWN in token.content for token in tokens if token.type == "text")

    page = visit(tmp_path, "#results")
    page.locator(".matches a").click()
    expect(page.locator("#case h2")).to_have_text(SHOWN)
    expect(page.locator("#case article pre")).to_have_text([SHOWN, SHOWN])
    expect(page.locator("img, a[href^=javascript]")).to_have_count(0)
    assert "\x1b" not in page.content()


def test_a_model_whose_file_name_is_not_utf8_gets_its_reports(cli):
    name = os.fsdecode(b"caf\xe9.tflite")
    Path(name).write_bytes(ssd_model().model)
    cli("check", name, "-r", "litert", "--out", "out")
    assert "caf\\udce9.tflite" in cli("report", "out")
