"""What a reader does with the page: sees a difference, follows an old link, searches, and gets about."""

import shlex
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from liteconform import ssd_model
from liteconform.reports.files import write_reports
from liteconform.reports.stored import read_run
from liteconform.reports.text import explain
from liteconform.results import UNEXPLAINED, Excerpt, Failure, Problem, Row, Sighting, Status, Verdict

PLAIN, BATCH = "random/plain", "batch/batch=2,max_detections=3"
RESHAPE, THRESHOLD = "reshape/rank-2-tensor-is-ignored", "scores/equal-to-the-threshold,use_regular_nms=false"
REGULAR = ["regular-nms/every-class-is-processed", "scores/equal-to-the-threshold,use_regular_nms=true"]
RELEASED = Path(__file__).parents[1] / "released/6136ea5"


def go(page, fragment):
    page.evaluate("hash => new Promise((done) => { onhashchange = () => done(); location.hash = hash })", fragment)
    return page.locator("main > section:visible")


def result_of(run, case, runtime):
    return next(result for result in run.results if (result.case, result.runtime) == (case, runtime))


def with_copies(run, count):
    """Of MNN's column, each under a setting of its own."""
    (mnn,), results = [r for r in run.runtimes if r.name == "mnn"], [r for r in run.results if r.runtime == "mnn"]
    settings = [{"threads": n} for n in range(count)]
    runtimes = (*run.runtimes, *(replace(mnn, settings=each) for each in settings))
    more = (replace(result, settings=each) for each in settings for result in results)
    return replace(run, runtimes=runtimes, results=(*run.results, *more))


def test_a_wrong_shape_is_shown_as_one_with_the_image_at_fault(visit, site):
    page = visit(site)
    case = go(page, f"case?id={BATCH}&runtime=mnn")
    expect(case.locator(".forms tbody tr > *")).to_have_text(["num_detections", "[2]", "[1]"])
    expect(case.get_by_role("heading", name="Outputs")).to_contain_text("image 1")
    expect(case.locator(".side .differs").first).to_be_visible()

    case = go(page, f"case?id={RESHAPE}&runtime=litert")
    expect(case.locator(".lead")).to_contain_text("the shape of reshaped is [4, 6], expected [3, 8]")
    expect(case.locator("summary")).to_contain_text("These values agree")
    expect(case.locator(".side:visible")).to_have_count(0)
    expect(case).not_to_contain_text("Underlined")


def test_results_from_a_release_say_no_more_than_they_hold(visit, tmp_path):
    write_reports(read_run(RELEASED / "run.json"), tmp_path)
    case = visit(tmp_path, "#case?id=mine/two-images&runtime=mnn").locator("#case")
    expect(case.locator(".lead")).to_contain_text("the shape of num_detections is [1], expected [2]")
    expect(case.locator("summary")).to_have_text("These rows don't show the fault.")


def test_just_the_illegal_elements_are_marked_with_the_digits_that_differ(visit, real, edit, session, tmp_path):
    model = ssd_model(kind="relu", shape=[40], types="float32")
    answers = [[np.maximum(array, 0) for array in arrays.values()] for arrays in model.inputs]
    (values,) = answers[0]
    place = int(np.flatnonzero(values > 0)[-1])
    values[place] *= np.float32(1.00001)
    judged = session.judge_outputs(model, answers)
    assert judged.excerpt.illegal == (place,)
    _, expected, _, actual = next(line for line in explain(judged).splitlines()[4:] if "|" in line).split()
    assert expected != actual

    fields = {name: getattr(judged, name) for name in ("verdict", "problems", "excerpt", "diagnosis", "status")}
    write_reports(edit.result(real, PLAIN, "mnn", **fields), tmp_path)
    case = visit(tmp_path, f"#case?id={PLAIN}&runtime=mnn").locator("#case")
    expect(case.locator(".lead")).to_contain_text("unexplained")
    expected, actual = case.locator(".differs").all_inner_texts()
    assert float(expected) < float(actual)


def test_a_known_fault_has_its_releases_and_stale_memory_is_shown_in_short(visit, real, edit, tmp_path):
    boxes = [0, 0, 1, 1], [1.2345678e20] * 4, [0.5, 0.5, 40, 40], [5, 5, 6, 6]
    rows = tuple(Row.of(index, [0, 0.5, *box]) for index, box in enumerate(boxes))
    excerpt = Excerpt("image 0", result_of(real, PLAIN, "mnn").excerpt.columns, rows[:1], rows)
    run = edit.result(
        real, THRESHOLD, "mnn", excerpt=excerpt, diagnosis=UNEXPLAINED, problems=(Problem("values", "it is off"),)
    )
    runtimes = tuple(replace(r, device="a GPU", remark=f"{r.name} takes floats.") for r in run.runtimes)
    deviations = tuple(replace(known, releases="Since 2.0.") for known in run.deviations)
    write_reports(replace(run, runtimes=runtimes, deviations=deviations), tmp_path)
    page = visit(tmp_path)
    expect(page.locator("#overview .notes")).to_contain_text("mnn 3.6.1: It ran on a GPU. mnn takes floats.")
    case = go(page, f"case?id={THRESHOLD}&runtime=mnn")
    expect(case.locator(".lead")).to_have_text("it is off")
    expect(case.locator(".facts")).to_contain_text("ReleasesSince 2.0.")
    expect(case.locator(".facts")).to_contain_text("It ran on a GPU. mnn takes floats.")
    expect(case.get_by_role("cell", name="1.235e+20", exact=True)).to_have_count(4)
    expect(case.locator(".boxes figcaption")).to_have_text("Outside the drawing: 1, 3. Partly outside: 2.")


def test_a_link_to_a_fault_finds_it_on_another_night(visit, real, edit, site, tmp_path):
    unknown = edit.result(real, BATCH, "mnn", status=Status.NEW, known=())
    links = []
    for run, title in ((real, "equal to the threshold is dropped"), (unknown, "only the first image")):
        write_reports(run, tmp_path / "earlier")
        card = visit(tmp_path / "earlier").locator(".finding", has_text=title)
        links.append(card.locator("a[href*='finding=']").get_attribute("href"))
    assert links[0] == "#results?finding=mnn-exclusive-score-threshold"
    page = visit(site)  # which has one more fault at the top of its list, and has the second on record
    for link, case in zip(links, (THRESHOLD, BATCH), strict=True):
        expect(go(page, link).locator(".matches a")).to_have_text([case])


def test_a_stale_link_says_so_and_never_reads_as_a_clean_record(visit, real, edit, site, tmp_path):
    page = visit(site)
    for fragment in ("results?runtime=mnn 3.5.0&grade=wrong", "findings?runtime=mnn 3.5.0"):
        view = go(page, fragment)
        expect(view.locator(".alert")).to_have_text("mnn 3.5.0 is no longer in this report. This is mnn 3.6.1 instead.")
        expect(view.get_by_label("Runtime")).to_have_value("mnn 3.6.1")
        expect(view).to_contain_text("first image")
    expect(go(page, f"case?id={PLAIN}&runtime=mnn 3.5.0").locator("[aria-current]")).to_contain_text("mnn 3.6.1")
    for fragment, words in {
        "case?id=nothing": "no case named nothing",
        f"case?id={PLAIN}&runtime=tvm 1": "no results for tvm 1",
        "results?runtime=tvm 1": "no results for tvm 1",
        "results?finding=1": "from an earlier report",
        "results?finding=mnn-gone": "No result in this report shows mnn-gone",
        "results?feature=constructor": "no feature called constructor",
    }.items():
        view = go(page, fragment)
        expect(view.locator(".alert")).to_contain_text(words)
        expect(view.locator(".matches, article")).to_have_count(0)
        expect(view).not_to_contain_text("No result matches")
    write_reports(edit.unavailable(real, "mnn"), tmp_path)
    view = visit(tmp_path, "#results?runtime=mnn 3.6.1&grade=wrong").locator("#results")
    expect(view.locator(".alert")).to_contain_text("mnn was unavailable")
    expect(view).not_to_contain_text("No result matches")


def test_a_reproducers_command_works_in_any_folder_from_disk_and_from_a_site(browser, visit, cli, real, tmp_path):
    folder = tmp_path / "it's out/findings/a"
    folder.mkdir(parents=True)
    (folder / "scene.toml").write_text('[[case]]\nname = "a"')
    rerun = "liteconform run --suite gone/findings/a -k scene/a -r litert --known gone"
    found = replace(result_of(real, BATCH, "mnn"), rerun=rerun, sighting=Sighting(1, False, "findings/a"))
    write_reports(replace(real, command="explore", results=(found,)), folder.parents[1])
    on_disk = visit(folder.parents[1]).locator("#overview .command pre").inner_text()
    assert shlex.split(on_disk)[1:] == ["run", "--suite", str(folder), "-k", "scene/a", "-r", "litert"]

    site = "https://site.invalid/"
    with browser.new_page(offline=True) as page:
        page.route("**", lambda route: route.fulfill(path=folder.parents[1] / "index.html"))
        page.goto(f"{site}it's out/")
        fetch, run = page.locator("#overview .command pre").inner_text().split(" && ")
    *curl, target, source = shlex.split(fetch)
    assert curl == ["curl", "-fsSL", "--create-dirs", "-o"]
    Path(target).parent.mkdir()
    Path(target).write_bytes((tmp_path / unquote(source.removeprefix(site))).read_bytes())
    assert "1 as expected" in cli(*shlex.split(run)[1:])


def test_a_change_shows_its_harm_and_the_old_result_beside_the_new(visit, real, edit, tmp_path):
    new = edit.failing(real, PLAIN, "mnn")
    old = edit.version(edit.only(edit.failing(real, PLAIN, "mnn", "refused", "not yet"), "mnn"), "mnn", "3.2.0")
    write_reports(replace(new, runtimes=new.runtimes + old.runtimes, results=new.results + old.results), tmp_path)
    page = visit(tmp_path)
    expect(page.locator(".since")).to_contain_text("▽ 1 worse failure")
    changes = go(page, "changes")
    expect(changes.locator("h4")).to_have_text(["Worse failures"])
    expect(changes.locator(".badge")).to_have_text(["⊘ refused", "↯ crashed"])
    changes.locator("summary").click()
    changes.get_by_role("link", name=PLAIN).click()
    expect(page.locator(".then-and-now h4")).to_have_text(["Before: mnn 3.2.0 ⊘ refused", "Now: mnn 3.6.1 ↯ crashed"])
    expect(page.locator(".then-and-now pre")).to_have_text(["not yet", "it died"])


def test_search_finds_what_a_case_shows(visit, real, edit, tmp_path):
    failure = Failure(Verdict.CRASH, "run", "it went wrong, unlike litert", "[1] Not support\n  quantized model")
    run = edit.result(edit.failing(real, PLAIN, "mnn"), PLAIN, "mnn", failure=failure)
    write_reports(run, tmp_path)
    page = visit(tmp_path, "#results")
    wrong = [r.case for r in run.results if (r.runtime, r.verdict) == ("mnn", "wrong")]
    assert len(wrong) > 2
    for query, cases in {
        "Not support quantized model": [PLAIN],
        '"support quantized"': [PLAIN],
        '"quantized support"': [],
        "went wrong, unlike litert": [PLAIN],
        "mnn-first-image-only": [BATCH],
        "mnn batch=2": [BATCH],
        "mnn use_regular_nms=true": REGULAR,
        "mnn wrong": wrong,
        "litert crash": [],
    }.items():
        page.get_by_label("Search cases and messages").fill(query)
        assert page.locator(".matches a").all_inner_texts() == cases, query
    expect(go(page, 'findings?q="not support"').locator(".finding:visible")).to_have_count(1)


def test_back_returns_to_the_place_in_a_list(visit, real, tmp_path):
    write_reports(with_copies(real, 13), tmp_path)
    page = visit(tmp_path, "#results")
    page.get_by_role("button", name="Show more").click()
    link = page.locator(".matches a").nth(120)
    link.focus()
    height = page.evaluate("scrollY")
    page.keyboard.press("Enter")
    expect(page.locator("#case h2")).to_be_in_viewport()
    page.go_back()
    expect(link).to_be_focused()
    assert page.evaluate("scrollY") == height > 1000


@pytest.mark.parametrize("view", ["overview", "operators"])
def test_fifteen_columns_fit_keep_their_names_in_view_and_can_be_chosen(visit, real, tmp_path, view):
    write_reports(with_copies(real, 13), tmp_path)
    page = visit(tmp_path, f"#{view}", width=1280)
    names = page.locator(f"#{view} thead th:visible")
    expect(names).to_have_count(15)
    for width, name in ((1280, names.last), (400, names.first)):
        page.set_viewport_size({"width": width, "height": 220})
        page.wait_for_function(f"() => !!document.querySelector('#{view} .too-wide') === {str(width < 1000).lower()}")
        page.locator(f"#{view} tbody tr:last-child th").last.evaluate("row => row.scrollIntoView(false)")
        expect(name).to_be_in_viewport(ratio=0.99)

    page.locator(".chooser:visible summary").click()
    for label in ("litert 2.4.1", "mnn 3.6.1 (threads=4)"):
        page.locator(f"#{view}").get_by_role("checkbox", name=label, exact=True).check()
    page.locator(f"#{view} tbody td a").first.press("ArrowRight")
    assert "threads%3D4" in page.evaluate("document.activeElement.hash")
    page.get_by_role("navigation").get_by_text("Operators" if view == "overview" else "Overview").click()
    expect(page.locator(f"#{view}")).to_be_hidden()
    page.reload()
    expect(page.locator("thead th:visible b")).to_have_text(["litert", "mnn"])


def test_features_combine_and_each_view_has_its_title(visit, real, site):
    page = visit(site, "#results?runtime=mnn")
    page.get_by_label("Feature", exact=True).select_option("answer")
    expect(page.locator(".matches a")).to_have_count(sum(case.expect == "answer" for case in real.cases))
    page.get_by_label("Another feature").select_option(label="Regular NMS")
    expect(page.locator(".matches a")).to_have_text(REGULAR)
    page.get_by_label("Another feature").last.select_option(label="Thresholds")
    expect(page.locator(".matches a")).to_have_text(REGULAR[1:])
    page.get_by_label("Another feature").nth(1).select_option("")
    page.reload()
    expect(page).to_have_title(
        "mnn 3.6.1, SSD post-processing, Regular NMS · Results · Compatibility report · liteconform"
    )
    page.get_by_label("Feature", exact=True).select_option("")
    expect(page.locator("[name=feature]")).to_have_count(2)
    titles, cases = set(), (f"case?id={case}" for case in (PLAIN, BATCH))
    for view in ("overview", "operators", "changes", "findings", "slots", "trend", *cases):
        go(page, view)
        titles.add(page.title())
    assert len(titles) == 8
