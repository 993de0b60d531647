"""The page of `check` says all that the terminal does."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

import pytest
from PIL import Image
from playwright.sync_api import expect

from detectors import save_photo
from liteconform import ssd_model
from spoiled import spoilable, spoiled

BOTH = "-r", "litert", "-r", "mnn", "--out", "out"


@pytest.fixture
def checked(cli):
    Path("mine.tflite").write_bytes(ssd_model(kind="ssd", use_regular_nms=True).model)
    Path("labels.txt").write_text("żółć\n猫\n<b>fox</b>")
    return cli("check", "mine.tflite", "--image", save_photo("my #1.png"), "--labels", "labels.txt", *BOTH, status=1)


def test_it_has_the_photos_the_cost_the_reproducer_and_the_next_step(visit, cli, checked):
    again = cli("report", "out", "--out", "out").removeprefix("check mine.tflite\n")
    assert again.replace("Wrote ", "") == checked[checked.index("Photos") :].replace("Wrote ", "")
    links = re.findall(r"\]\((\./.*)\)", Path("out/report.md").read_text())
    assert {Path(link).suffix for link in links if Path("out", unquote(link)).is_file()} == {".html", ".md"}
    page = visit("out")
    expect(page.locator(".cost")).to_contain_text("the same 10 detections at or above 0.5")
    expect(page.locator("#overview .command pre")).to_have_text(checked.splitlines()[-1].strip())
    assert Path("out", page.get_by_role("link", name="reproducer").first.get_attribute("href")).is_file()
    page.locator(".outcomes li > a").last.click()
    expect(page.locator("#case .facts .command pre")).to_have_text(checked.splitlines()[-1].strip())
    files = {path.name for path in Path("out").glob("mnn*/*/*")}
    assert set(page.locator("#case .files a").all_inner_texts()) == files > {"reproduce.py", "input_0.npz"}
    page.locator(".picker a").first.click()
    expect(page.locator("#case .shown figcaption")).to_contain_text("my #1.png")
    expect(page.locator("#case .rows").first).to_contain_text(re.compile("żółć|猫|<b>fox"))


def test_it_names_only_the_files_that_it_wrote(checked):
    names = re.findall(r"\w+\.\w+", re.search("Wrote (index.*) in out", checked)[1])
    assert {*names} == {path.name for path in Path("out").glob("[!.]*.*") if path.is_file()}


@pytest.mark.usefixtures("checked")
def test_a_phone_has_every_verdict_and_the_next_step_on_its_first_screen(visit):
    page = visit("out", width=360)
    page.set_viewport_size({"width": 360, "height": 640})
    expect(page.locator(".standing")).to_have_text(["Safe", "Not safe"])
    for each in (*page.locator(".standing").all(), page.locator("#overview .command")):
        expect(each).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.usefixtures("checked")
def test_boxes_and_names_are_drawn_over_the_photo_where_they_lie(visit):
    matches = json.loads(Path("out/results.json").read_text())["results"][0]["agreement"]["matches"]
    side = visit("out").locator(".photo").first
    side.scroll_into_view_if_needed()
    expect(side.locator("img")).to_have_js_property("naturalWidth", 96)
    assert side.locator("span").all_inner_texts() == [f"{match['name']} {match['score']:.2f}" for match in matches]
    frame, (top, left, bottom, right) = side.bounding_box(), (min(max(x, 0), 1) for x in matches[0]["expected"])
    drawn = side.locator("polygon").first.evaluate("each => each.getBoundingClientRect().toJSON()")
    assert (drawn["x"] + drawn["width"] / 2, drawn["y"] + drawn["height"] / 2) == pytest.approx(
        (frame["x"] + frame["width"] * (left + right) / 2, frame["y"] + frame["height"] * (top + bottom) / 2), abs=2
    )


def test_the_folder_keeps_few_photos_and_no_absolute_path(visit, cli, tmp_path):
    Path("photos").mkdir()
    for number in range(8):
        save_photo(f"photos/{number}.png", number)
    exif = Image.Exif()
    exif[0x010F] = "a camera"
    Image.open("photos/0.png").save("photos/0.png", exif=exif.tobytes())
    Path("mine.tflite").write_bytes(ssd_model(kind="ssd", use_regular_nms=True).model)
    said = cli("check", tmp_path / "mine.tflite", "--image", tmp_path / "photos", *BOTH, status=1)
    assert "copies of 3 of your photos" in said
    assert [dict(Image.open(path).getexif()) for path in Path("out/photo-copies").iterdir()] == [{}] * 3
    files = [path for path in Path("out").rglob("*") if path.is_file()]
    assert [path for path in files if re.search(rb"(?<![\w.])/(tmp|home|root)/", path.read_bytes())] == []
    page = visit("out")
    expect(page.locator("#overview .notes")).to_contain_text("holds copies of 3 of your photos")
    cli(*page.locator("#overview .command pre").inner_text().split()[1:])


def test_each_fault_has_its_own_verdict(visit, cli, data):
    model = data / "detectors/ssd_mobilenet_v1_coco_uint8_metadata.tflite"
    said = cli("check", model, "--image", data / "photos/chelsea.png", "-r", "mnn", "--out", "out", status=1)
    culprits = json.loads(Path("out/results.json").read_text())["results"][0]["culprits"]
    verdicts = {each["verdict"] for each in culprits}
    assert verdicts == {"crash", "wrong", "refused"}
    named = re.search(r"crash at convert in ([A-Z_2, ]+)", said)[1].split(", ")
    assert named == [*dict.fromkeys(each["operator"] for each in culprits if each["verdict"] == "crash")]
    assert all(f"; also {verdict} in " in said for verdict in ("wrong", "refused"))
    expect(visit("out", "#results?grade=wrong").locator(".matches li")).to_have_count(1)
    badges = visit("out", "#findings").locator(".finding .verdict .badge")
    assert {each.get_attribute("class").split()[1] for each in badges.all()} == verdicts


def test_it_draws_the_ratio_of_signal_to_noise_and_marks_the_layer_to_blame(visit, cli):
    graph = ssd_model(kind="ssd", dtype="int8").graph
    op = spoilable(graph)[1]
    Path("m.tflite").write_bytes(spoiled(graph, op, 64).content)
    Path("float.tflite").write_bytes(ssd_model(kind="ssd").model)
    cli("check", "m.tflite", "--image", save_photo(), "--against", "float.tflite", "-r", "litert", "--out", "out")
    page = visit("out")
    assert any(
        title.startswith(f"{op.index} {op.name}: ") for title in page.locator(".blamed title").all_text_contents()
    )
    expect(page.locator("#quantising")).to_contain_text(f"1. Operator {op.index}, {op.name}")
    expect(page.locator(".shown li").first).to_contain_text(re.compile("(missing|extra) detection"))
