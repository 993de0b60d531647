"""index.html, in Chromium."""

from pathlib import Path

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from liteconform import ssd_model
from liteconform.reports.files import write_reports
from liteconform.results import Explored, Sighting

PLAIN, BATCH = "random/plain", "batch/batch=2,max_detections=3"


def test_the_first_screen_leads_to_a_case_with_its_rows_and_boxes(visit, site):
    page = visit(site)
    expect(page.locator(".matrix thead th").last).to_have_text("mnn 3.6.1")
    expect(page.locator(".since li")).to_contain_text("mnn 3.5.0 → 3.6.1 ▼ 1 regression ▲ 1 fix Now fails on 1 case")
    expect(page.get_by_label("mnn 3.6.1, Regular NMS:")).to_contain_text("⊘")
    expect(page.get_by_label("litert 2.4.1, Extensions: 0 of 1 right, 1 extension refused")).to_be_visible()
    cell = page.get_by_label("mnn 3.6.1, Batch over one: 0 of 1 right, 1 wrong, with no error")
    expect(cell).to_contain_text("✕1")
    cell.click()
    expect(page.locator(".matches li")).to_have_count(1)
    page.locator(".matches a").click()
    for shown in (page, visit(site, "#" + page.url.partition("#")[2])):
        case = shown.locator("#case")
        expect(case).to_contain_text("the shape of num_detections is [1], expected [2]")
        expect(case).to_contain_text("Run one image at a time.")
        expect(case.locator(".command pre")).to_have_text(f"liteconform run -k {BATCH} -r mnn")
        expect(case.locator(".options")).to_contain_text("max_detections3")
        expect(case.locator(".side").first.locator("svg g")).to_have_count(3)
    page.go_back()
    expect(page.locator("#results [name=runtime]")).to_have_value("mnn 3.6.1")


def test_invalid_slots_are_greyed_and_not_drawn(visit, site):
    page = visit(site, "#case?id=classes/classes-suppress-each-other&runtime=litert 2.4.1")
    actual = page.locator(".side").last
    expect(actual.locator("tr.invalid th")).to_have_text(["(2)", "(3)"])
    expect(actual.locator("svg g")).to_have_count(2)
    expect(page.locator(".differs")).to_have_count(0)
    page.get_by_role("link", name="Unused slots").click()
    expect(page.locator("#slots tbody tr").first).to_contain_text("other values")


def test_findings_changes_and_the_trend(visit, site):
    page = visit(site, "#findings")
    page.get_by_label("Search findings").fill("first image")
    expect(page.locator(".finding:visible")).to_have_count(1)
    page.locator("#findings").get_by_label("Runtime").select_option("litert 2.4.1")
    expect(page.locator(".finding:visible")).to_have_count(0)
    page.get_by_role("link", name="Changes", exact=True).click()
    expect(page.locator("#changes h4")).to_have_text(["Regressions", "Fixes"])
    page.get_by_role("link", name="Trend").click()
    expect(page.locator("#trend circle")).to_have_count(4)
    expect(page.locator("#trend .version")).to_have_text(["2.4.1", "3.5.0", "3.6.1"])


def test_it_works_by_keyboard(visit, site):
    page = visit(site)
    for _ in range(10):  # the skip link, seven views, the link to the changes, and then the matrix as one stop
        page.keyboard.press("Tab")
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#results [name=runtime]")).to_have_value("mnn 3.6.1")
    page.keyboard.type("/died crashed")
    expect(page.locator(".matches li")).to_have_count(1)
    for key in ["Tab"] * 5 + ["Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#case h2")).to_have_text(PLAIN)


def test_every_view_fits_a_phone(visit, site):
    page = visit(site, width=360)
    cases = (f"case?id={case}&runtime=mnn" for case in (BATCH, PLAIN))
    for view in ("overview", "operators", "changes", "findings", "results?feature=answer", *cases, "slots", "trend"):
        page.evaluate(
            "view => { location.hash = view; for (const d of document.querySelectorAll('details')) d.open = true }",
            view,
        )
        expect(page.locator(f"#{view.partition('?')[0]}")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, view


def test_an_unavailable_runtime_has_no_score(visit, real, edit, tmp_path):
    write_reports(edit.unavailable(real, "mnn"), tmp_path)
    page = visit(tmp_path)
    assert set(page.locator(".matrix tbody td:last-child").all_inner_texts()) == {"unavailable", ""}
    expect(page.locator("#overview .notes")).to_contain_text("mnn has no score. unavailable at run: no wheel")


def test_ten_thousand_results_are_drawn_a_page_at_a_time(visit, real, tmp_path):
    copies = range(10_000 // len(real.results) + 1)
    cases = tuple(replace(case, id=f"{case.id},copy={n}.") for n in copies for case in real.cases)
    results = tuple(replace(result, case=f"{result.case},copy={n}.") for n in copies for result in real.results)
    write_reports(replace(real, cases=cases, results=results), tmp_path)
    page = visit(tmp_path, "#results")
    assert page.locator("*").count() < 2000
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".matches li")).to_have_count(200)
    page.get_by_label("Search cases and messages").fill("copy=77. mnn")
    expect(page.locator(".matches li")).to_have_count(len(real.cases))


def test_a_check_shows_each_runtimes_verdict_on_the_model(visit, cli):
    Path("mine.tflite").write_bytes(ssd_model(use_regular_nms=True).model)
    cli("check", "mine.tflite", "-r", "litert", "-r", "mnn", "--out", "out", status=1)
    page = visit("out")
    expect(page.locator(".standing")).to_have_text(["Safe", "Not safe"])
    expect(page.locator(".outcomes li").last).to_contain_text("refused at run")
    expect(page.locator(".matrix, #trend")).to_have_count(0)
    page.locator(".outcomes a").last.click()
    expect(page.locator("#case article > pre").first).to_contain_text("TODO, use regular NMS")


def test_the_strip_shows_which_operators_are_past_their_allowance(visit, cli):
    model = ssd_model(kind="conv-2d", types="int8-per-channel", then=[{"kind": "max-pool-2d"}, {"kind": "conv-2d"}])
    Path("mine.tflite").write_bytes(model.model)
    cli("check", "mine.tflite", "-r", "litert", "-r", "mnn", "--out", "out", status=1)
    right, wrong = visit("out").locator(".outcomes .strip").all()
    expect(right.locator("svg > g")).to_have_count(3)
    expect(right.locator(".over")).to_have_count(0)
    expect(wrong.locator(".over title").last).to_contain_text("2 CONV_2D: wrong")


@pytest.mark.parametrize("count", [0, 1])
def test_a_search_shows_its_totals_and_links_its_reproducers(visit, cli, real, tmp_path, count):
    (case,), (result,) = [c for c in real.cases if c.id == BATCH], [r for r in real.results if r.case == BATCH][1:]
    found = replace(result, case="explore/a", sighting=Sighting(7, True, "found/a #1"))
    run = replace(
        real,
        command="explore",
        cases=(replace(case, id="explore/a"),) * count,
        results=(found,) * count,
        explored=(Explored(runtime="mnn", seed=3, budget=60, models=1234, inputs=2000, answered=1500),),
    )
    write_reports(run, tmp_path / "first")
    assert "1234 models and 2000 inputs" in cli("report", "first", "--out", "second")
    page = visit("second")
    expect(page.locator(".totals b")).to_have_text(["1,234", "2,000", "1,500"])
    expect(page.locator(".matrix, #trend")).to_have_count(0)
    links = page.get_by_role("link", name="found/a").evaluate_all("links => links.map((a) => a.href)")
    assert links == [(tmp_path / "first/found/a #1/report.md").as_uri()] * count
    assert Path("second/report.md").read_text().count("(./../first/found/a%20%231/report.md)") == count
    assert "`explore`" in cli("report", "first", "--history", "h", status=2)
    assert "`explore`" in cli("diff", "first", "second", status=2)
