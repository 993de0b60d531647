"""Retakes the README's picture from the page of a real run: python docs/screenshot.py out/index.html"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1480, "height": 560})
    page.goto(Path(sys.argv[1]).absolute().as_uri())
    last = page.locator(".matrix tbody tr").nth(10).bounding_box()
    page.set_viewport_size({"width": 1480, "height": round(last["y"] + last["height"]) + 2})
    page.screenshot(path=Path(__file__).with_name("report.png"))
