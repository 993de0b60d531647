"""The table of operators, on real faults of MNN: as text, as data and on the page."""

import json
from pathlib import Path

from playwright.sync_api import expect

from liteconform.reports.columns import columns
from liteconform.reports.scores import detection_score
from liteconform.reports.stored import read_run


def test_silent_faults_stand_apart_and_a_cell_opens_its_cases(cli, visit, tmp_path):
    cli("run", "-r", "litert", "-r", "mnn", "-k", "pad/plain or random/plain or densify/", "--out", "out")
    table = json.loads(Path("out/operators.json").read_text())
    cells = {(c["operator"], c["types"], c["runtime"]): c for c in table["cells"]}
    assert table["format"] == 1
    assert [cells["PAD", types, "mnn 3.6.1"]["counts"] for types in ("float32", "uint8")] == [
        {"right": 1},
        {"wrong": 1},
    ]
    assert cells["PAD", "uint8", "mnn 3.6.1"]["known"]
    assert cells["DENSIFY", "sparse-weights", "litert 2.4.1"]["counts"] == {"right": 2}
    assert "| PAD | uint8 | 1/1 | **0/1 1W** |" in Path("out/report.md").read_text()

    run = read_run(Path("out/results.json"))
    assert [detection_score(column, run.cases).counted for column in columns(run)] == [1, 1]  # the detection case alone

    page = visit(tmp_path / "out", "#operators")
    page.locator(".by-operator td.has-wrong a[aria-label*=', PAD, uint8']").click()
    expect(page.locator(".matches li")).to_have_count(1)
    expect(page.locator(".matches li")).to_contain_text("every zero point were 0")
