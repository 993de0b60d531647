"""The page of `check` says all that the terminal does."""

from pathlib import Path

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
    cli("report", "out", "--out", "out")
    page = visit("out")
    expect(page.locator(".standing")).to_have_text(["Safe", "Not safe"])
    expect(page.locator(".cost")).to_contain_text("the same 10 detections at or above 0.5")
    expect(page.locator("#overview .command pre")).to_have_text(said.splitlines()[-1].strip())
    assert Path("out", page.get_by_role("link", name="reproducer").first.get_attribute("href")).is_file()
    page.locator(".outcomes li > a").first.click()
    expect(page.locator("#case .shown figcaption")).to_contain_text("my #1.png")
    expect(page.locator("#case .shown img")).to_have_js_property("naturalWidth", 1316)
