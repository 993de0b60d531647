"""What a reader chooses a runtime by: kinds of model, processors, the trend and what changed."""

import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from playwright.sync_api import expect

from liteconform.cli import main
from liteconform.reports import history
from liteconform.reports.files import write_reports, write_site
from liteconform.reports.stored import read_run
from liteconform.results import Status, Verdict

POOL, PLAIN = "max-pool-2d/plain,types=float32", "add/plain,types=float32"
OPERATORS = ("add", "mul", "sub", "logistic", "max-pool-2d", "pad", "slice", "softmax", "transpose")


@pytest.fixture(scope="module")
def operators(tmp_path_factory):
    out, cases = tmp_path_factory.mktemp("operators"), " or ".join(f"{name}/plain,types=float32" for name in OPERATORS)
    done = CliRunner().invoke(main, ["run", "-r", "litert", "-k", f"{cases} or random/plain", "--out", str(out)])
    assert done.exit_code == 0, done.output
    return replace(read_run(out / "results.json"), selection="")


def beside_arm(x86, arm):
    settings = {"cpu": "cortex-a76"}
    runtimes = (replace(each, settings=settings, cpu_features=("asimd",)) for each in arm.runtimes)
    results = (replace(each, settings=settings) for each in arm.results)
    return replace(x86, runtimes=(*x86.runtimes, *runtimes), results=(*x86.results, *results))


def test_it_leads_with_whether_each_kind_of_models_operators_are_right(visit, operators, edit, tmp_path):
    write_reports(edit.failing(operators, POOL, "litert"), tmp_path)
    page = visit(tmp_path)
    first = page.locator(".matrix tbody").first
    expect(first.locator("th a")).to_have_text(["YOLO, float"])
    expect(first.locator("td a")).to_have_attribute("title", "MAX_POOL_2D: crashed. ")
    expect(first.locator(".ratio")).to_have_text("8/9")
    first.locator("td a").click()
    expect(page.locator(".matches li a").first).to_have_text(POOL)


def test_a_part_of_the_suite_vouches_for_no_kind_of_model(visit, operators, tmp_path):
    write_reports(replace(operators, core=True), tmp_path)
    page = visit(tmp_path)
    expect(page.locator("#overview .alert")).to_contain_text("--full")
    expect(page.locator(".kinds")).to_have_count(0)


def test_a_processor_can_be_picked_and_each_architecture_has_its_own_faults(visit, operators, edit, tmp_path):
    both = edit.failing(operators, "random/plain", "litert", message="on both")
    x86, arm = (
        edit.failing(both, PLAIN, "litert", message="in avx"),
        edit.failing(both, POOL, "litert", message="in neon"),
    )
    write_reports(beside_arm(x86, arm), tmp_path)
    page = visit(tmp_path)
    shown = page.locator(".matrix thead th:visible")
    expect(shown).not_to_contain_text("cortex")
    page.locator("#overview [name=processor]").select_option("cortex-a76")
    expect(shown).to_contain_text("cortex-a76")
    page.get_by_role("link", name="Operators", exact=True).click()
    expect(page.locator(".by-operator thead th:visible")).to_contain_text("cortex-a76")
    page.get_by_role("link", name="Arm and x86").click()
    expect(page.locator("#architectures h3")).to_have_text(["Only on Arm 1", "Only on x86-64 1"])
    expect(page.locator("#architectures li a")).to_have_text(["Crash at run: in neon", "Crash at run: in avx"])
    assert "## Faults only on Arm\n\n- Crash at run: in neon" in (tmp_path / "report.md").read_text()


@pytest.fixture
def changed(operators, edit, tmp_path):
    """Two nights. One of a fault's two cases was fixed, and three other cases began to fail."""
    fault = {"status": "known", "known": ("litert-old-fault",)}
    still = edit.failing(operators, "mul/plain,types=float32", "litert", **fault)
    history.add(tmp_path / "history", edit.on(edit.failing(still, PLAIN, "litert", **fault), 1))
    for name in ("pad", "slice", "sub"):
        log = f"2030-01-02 03:04:05.678901: E kernel.cc:12] no {name} today"
        still = edit.failing(still, f"{name}/plain,types=float32", "litert", message=log)
    run = edit.on(still, 2)
    write_site(run, history.look_back(tmp_path / "history", run, pytest.fail), tmp_path / "site")
    return tmp_path / "site"


def test_the_first_screen_names_what_got_worse_and_claims_no_fix_that_is_partial(visit, changed):
    lines = visit(changed).locator(".since div").all_inner_texts()
    assert sorted(line.split()[-2] for line in lines[:3]) == ["pad", "slice", "sub"]
    assert lines[3].startswith("Fixed on 1 case, but still there on 1 other")


def test_the_trend_counts_every_operator_and_keeps_the_old_score(visit, changed, operators):
    rows = visit(changed, "#trend").locator("#trend tr:has(td)")
    valid = sum((each.status, each.verdict) == (Status.EXPECTED, Verdict.PASS) for each in operators.results)
    cells = [row.locator("td").all_text_contents()[2:] for row in rows.all()]
    assert cells == [[f"{valid - failing}/{valid}", "0", "1/1"] for failing in (4, 2)]


@pytest.mark.parametrize(
    ("query", "case"),
    [
        ("q=MAX_POOL_2D", POOL),
        ("q=2031-11-12 13:14:15.000001: E kernel.cc:12] no pad today", "pad/plain,types=float32"),
        ("q=litert-old-fault right", PLAIN),
        ("feature=answer:fast-nms", "random/plain"),
    ],
)
def test_search_finds_an_operator_a_pasted_line_an_earlier_fault_and_fast_nms(visit, changed, query, case):
    expect(visit(changed, f"#results?{query}").locator(".matches li a")).to_have_text([case])
