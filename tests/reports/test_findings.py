from pathlib import Path

from msgspec.structs import replace

from liteconform.reports.findings import findings
from liteconform.reports.stored import read_run
from liteconform.results import Status


def test_faults_that_are_not_on_record_are_grouped_by_diagnosis_or_message(cli):
    Path("none").mkdir()
    cli("run", "-r", "mnn", "-k", "batch/batch=2 or regular-nms/", "--known", "none", "--out", "out", status=1)
    run = read_run(Path("out/results.json"))
    silent, refusal = findings(run)
    assert silent.cause.title == "Behaves as if only the first image were processed"
    assert refusal.cause.title.startswith("Refused at run: TODO, use regular NMS")
    assert len(silent.results) + len(refusal.results) == sum(not result.ok for result in run.results) > 10
    assert Path("out/report.md").read_text().count("### New: ") == 2
    anchors = {case.id: case.properties["num_anchors"] for case in run.cases}
    assert anchors[refusal.example.case] == min(anchors[result.case] for result in refusal.results)


def test_an_older_version_that_fails_in_the_same_way_shares_the_entry(real, edit):
    older = edit.version(edit.only(real, "mnn"), "mnn", "3.0")
    results = tuple(replace(r, status=Status.NEW, known=()) if r.known else r for r in older.results)
    found = findings(replace(real, runtimes=real.runtimes + older.runtimes, results=real.results + results))
    assert len(found) == len(findings(real))
    (batch,) = [finding for finding in found if "first image" in finding.cause.title]
    assert batch.affected == {"mnn 3.6.1": 1, "mnn 3.0": 1}


def test_what_is_no_fault_is_no_finding(real, edit):
    (finding,) = findings(edit.unavailable(real, "mnn"))  # LiteRT also refuses an extension and a malformed model
    assert [result.case for result in finding.results] == ["reshape/rank-2-tensor-is-ignored"]
