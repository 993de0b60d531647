"""The page of `check` says all that the terminal does."""

import re
from pathlib import Path
from urllib.parse import unquote

from playwright.sync_api import expect

from detectors import save_photo
from liteconform import ssd_model


def test_it_has_the_photos_the_cost_the_reproducer_and_the_next_step(visit, cli):
    Path("mine.tflite").write_bytes(ssd_model(kind="ssd", use_regular_nms=True).model)
    said = cli(
        "check",
        "mine.tflite",
        "--image",
        save_photo("my #1.png"),
        "-r",
        "litert",
        "-r",
        "mnn",
        "--out",
        "out",
        status=1,
    )
    again = cli("report", "out", "--out", "out").removeprefix("check mine.tflite\n")
    assert again.replace("Wrote ", "") == said[said.index("Photos") :].replace("Wrote ", "")
    links = re.findall(r"\]\((\./.*)\)", Path("out/report.md").read_text())
    assert {Path(link).suffix for link in links if Path("out", unquote(link)).is_file()} == {".png", ".md"}
    page = visit("out")
    expect(page.locator(".photos-place img")).to_have_js_property("naturalWidth", 1316)
    expect(page.locator(".standing")).to_have_text(["Safe", "Not safe"])
    expect(page.locator(".cost")).to_contain_text("the same 10 detections at or above 0.5")
    expect(page.locator("#overview .command pre")).to_have_text(said.splitlines()[-1].strip())
    assert Path("out", page.get_by_role("link", name="reproducer").first.get_attribute("href")).is_file()
    page.locator(".outcomes li > a").last.click()
    expect(page.locator("#case .facts .command pre")).to_have_text(said.splitlines()[-1].strip())
    files = {path.name for path in Path("out").glob("mnn*/*/*")}
    assert set(page.locator("#case .files a").all_inner_texts()) == files > {"reproduce.py", "input_0.npz"}
    page.locator(".picker a").first.click()
    expect(page.locator("#case .shown figcaption")).to_contain_text("my #1.png")
    expect(page.locator("#case .shown img")).to_have_js_property("naturalWidth", 1316)
