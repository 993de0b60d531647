"""`diff`, on real results that are edited into another night's."""

import pytest
from msgspec.structs import replace

from liteconform.reports.diff import compare, kind_of_change
from liteconform.reports.stored import read_run
from liteconform.results import Expect, Failure, KnownInfo, Problem, Result, Status, Verdict

PLAIN, OF_ONE = "random/plain", "batch/batch=1,max_detections=3"


def result(words):
    """A verdict, a status, and any of: a known deviation's id, `unsteady`, `legacy` and `v2`."""
    verdict, status, *more = words.split()
    return Result(
        verdict=Verdict(verdict),
        problems=(Problem("values", "it is off"),) * (verdict == "wrong"),
        failure=None if verdict in ("pass", "wrong") else Failure(Verdict(verdict), "run", "no"),
        case="a/b",
        runtime="mnn",
        version="2" if "v2" in more else "1",
        settings={},
        status=Status(status),
        known=tuple(word for word in more if word.isupper()),
        unsteady=None if "legacy" in more else "unsteady" in more,
    )


@pytest.mark.parametrize(
    ("expect", "old", "new", "kind"),
    [
        ("answer", "pass expected", "wrong new", "regression"),
        ("answer", "pass expected", "refused known A v2", "regression"),
        ("answer", "pass expected", "inconclusive new", "regression"),
        ("answer", "wrong known A", "pass fixed A v2", "fix"),
        ("answer", "wrong known A", "pass unexpected-pass A", "fix"),
        ("answer", "refused known A", "wrong new", "worse"),
        ("answer", "refused new", "crash known A v2", "worse"),
        ("answer", "crash new", "refused known A v2", "changed"),
        ("answer", "crash new", "timeout new", "changed"),
        ("answer", "crash new", "wrong known A unsteady v2", "unsteady"),
        ("answer", "refused new", "crash known A unsteady v2", "worse"),
        ("answer", "wrong new", "wrong known A", None),
        ("answer", "pass fixed A", "pass expected", None),
        ("answer-or-refusal", "refused expected", "wrong new", "regression"),
        ("answer-or-refusal", "pass expected", "refused expected", "regression"),
        ("answer-or-refusal", "wrong known A", "refused fixed A", "fix"),
        ("answer-or-refusal", "refused expected", "pass expected", "fix"),
        ("refusal", "refused expected", "wrong new", "regression"),
        ("refusal", "crash new", "refused expected", "fix"),
        ("refusal", "refused expected", "refused moot", None),
        ("refusal", "refused moot", "refused expected", None),
        ("refusal", "wrong known A", "refused moot", "changed"),
        ("refusal", "refused moot", "wrong new", "worse"),
        ("answer", "wrong known A unsteady", "crash known A unsteady v2", "unsteady"),
        ("answer", "pass expected unsteady", "crash known A unsteady v2", "unsteady"),
        ("answer", "crash known A unsteady", "pass expected unsteady v2", "unsteady"),
        ("answer", "pass expected legacy", "crash known A unsteady v2", "unsteady"),
        ("answer", "pass expected legacy", "crash known A legacy", "unsteady"),
        ("answer", "pass expected legacy", "crash known A legacy v2", "regression"),
        ("answer", "pass expected", "crash known A unsteady v2", "regression"),
        ("answer", "pass expected unsteady", "timeout new unsteady", "regression"),
        ("answer", "pass expected unsteady", "refused known B", "regression"),
        ("answer", "crash known A unsteady", "pass expected v2", "fix"),
        ("refusal", "crash known A unsteady", "refused expected v2", "fix"),
    ],
)
def test_what_a_change_means(expect, old, new, kind):
    assert kind_of_change(result(old), result(new), Expect(expect)) == kind


def test_a_run_marks_the_cases_that_a_memory_unsafe_deviation_covers(cli, tmp_path):
    cli("run", "-r", "mnn", "-k", f"{PLAIN} or quantised/zero-points", "--out", "out")
    results = read_run(tmp_path / "out/results.json").results
    assert {(r.case.partition("/")[0], r.unsteady) for r in results} == {("quantised", True), ("random", False)}


def test_a_regression_is_found_across_versions_and_exits_1(cli, real, edit, save):
    broken = save(edit.version(edit.failing(real, PLAIN, "mnn"), "mnn", "4.0"))
    output = cli("diff", save(real), broken, status=1)
    assert (
        "mnn 3.6.1 → 4.0\n  Regressions (1)\n    Crash at run: it died [1: pass → crash]\n      random/plain" in output
    )
    assert "rerun: liteconform run -k random/plain -r mnn" in output
    assert "(pass → crash): `random/plain`" in cli("diff", save(real), broken, "--format=markdown", status=1)
    assert "0 regressions, 1 fix in" in cli("diff", broken, save(real))


def test_failures_are_ranked_by_harm_and_a_symptom_is_never_set_against_a_cause(cli, real, edit, save):
    entry = KnownInfo("mnn-a", "mnn", "The cause", "its kernel", "", "")
    old, new = real, replace(real, deviations=(*real.deviations, entry))
    for case, verdict in ((PLAIN, "refused"), (OF_ONE, "crash")):
        old = edit.failing(old, case, "mnn", verdict, "then")
        new = edit.failing(new, case, "mnn", verdict, "now", "known", known=("mnn-a",))
    worse = "scores/equal-to-the-threshold,use_regular_nms=false"
    output = cli("diff", save(edit.failing(old, worse, "mnn", "refused")), save(edit.failing(new, worse, "mnn")))
    assert [line.strip() for line in output.splitlines() if line.endswith((")", "]"))] == [
        "Worse failures (1)",
        "Refused at run: it died → Crash at run: it died [1: refused → crash]",
        "Changed failures (2)",
        "Crash at run: then → Crash at run: now [1: crash → crash]",
        "Refused at run: then → Refused at run: now [1: refused → refused]",
    ]


def test_a_message_that_differs_only_in_its_particulars_is_the_same_failure(real, edit):
    def changes(*messages):
        old, new = (edit.failing(real, PLAIN, "mnn", "refused", message) for message in messages)
        return dict(compare([old], new).counts)

    assert changes("/a/b1/m.cc:12 Div__16 at 0x7f3a is [1, 4]", "/c/m.cc:15 Div__21 at 0x55e0 is [2, 4, 4]") == {}
    assert changes("int8 is not supported", "int16 is not supported") == {"changed": 1}


def test_an_edited_case_is_no_regression(cli, real, edit, save):
    cases = tuple(replace(case, hash="other") if case.id == PLAIN else case for case in real.cases)
    output = cli("diff", save(real), save(replace(edit.failing(real, PLAIN, "mnn"), cases=cases)))
    assert f"Cases edited, so not compared (1)\n  {PLAIN}" in output


def test_only_a_whole_run_can_say_that_a_case_is_gone_or_added(real):
    cases, results = [c for c in real.cases if c.id != PLAIN], [r for r in real.results if r.case != PLAIN]
    fewer = replace(real, cases=tuple(cases), results=tuple(results))
    assert (compare([real], fewer).gone, compare([fewer], real).added) == ([PLAIN], [PLAIN])
    for part in (replace(fewer, partial=True), replace(fewer, selection="not plain")):
        diff = compare([real], part)
        assert (diff.gone, compare([part], real).added, dict(diff.counts)) == ([], [], {})
        assert "mnn 3.6.1: 1 case(s) weren't run this time." in diff.remarks


def test_a_runtime_that_became_unavailable_is_called_out_and_not_fixed(cli, real, edit, save):
    missing = save(edit.unavailable(real, "mnn"))
    for form in ("text", "markdown"):
        output = cli("diff", save(real), missing, "--format", form)
        assert "mnn became unavailable (it was 3.6.1)" in output
        assert f"0 regressions in {len(real.cases)} results" in output
    assert "mnn is available again" in cli("diff", missing, save(real))


def test_a_night_without_a_runtime_hides_no_regression(real, edit):
    stopped = replace(real, partial=True, results=real.results[:1])
    diff = compare([edit.unavailable(real, "mnn"), stopped, real], edit.failing(real, PLAIN, "mnn"))
    assert dict(diff.counts) == {"regression": 1}


def test_your_own_build_is_matched_with_the_release_but_other_settings_are_not(cli, real, edit, save):
    def with_settings(settings):
        run = edit.failing(edit.only(real, "mnn"), PLAIN, "mnn")
        results = tuple(replace(result, settings=settings) for result in run.results)
        return save(replace(run, runtimes=(replace(run.runtimes[0], settings=settings),), results=results))

    assert "mnn 3.6.1 → mnn 3.6.1 (python=b)" in cli("diff", save(real), with_settings({"python": "b"}), status=1)
    assert "no runtime with the same settings" in cli("diff", save(real), with_settings({"threads": 2}), status=2)


def test_with_several_versions_each_is_compared_with_itself(real, edit):
    mnn = edit.only(real, "mnn")
    older = edit.version(edit.failing(mnn, PLAIN, "mnn"), "mnn", "3.0")
    both = replace(mnn, runtimes=mnn.runtimes + older.runtimes, results=mnn.results + older.results)
    assert dict(compare([both], both).counts) == {}
    assert [each.title for each in compare([both], edit.version(mnn, "mnn", "10.0")).comparisons] == [
        "mnn 3.6.1 → 10.0"
    ]


@pytest.mark.nightly
def test_what_tvm_0_27_mended(cli, tmp_path):
    cases = f"{PLAIN} or batch/batch=1,max_detections=3 or reshape/zero-is-a-size"
    cli("run", "-r", "tvm==0.26.0", "-k", cases, "--out", "old", status=1)
    cli("run", "-r", "tvm==0.27.0.post1", "-k", cases, "--out", "new")
    output = cli("diff", "old", "new")
    assert "tvm 0.26.0 → 0.27.0.post1\n  Fixes (2)" in output
    assert "a softmax were applied to the scores" in output
    assert "2 regressions" in cli("diff", "new", "old", status=1)
    cli("report", "old", "new", "--out", "both")
    assert "▲ 2 fixes" in (tmp_path / "both/index.html").read_text()
