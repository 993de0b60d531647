"""The plugin, in a project that has only installed the package."""

import json
import shlex

import pytest

from liteconform import assert_conforms, assert_outputs

SUITE = "--pyargs", "liteconform.testing.test_suite"


def test_the_fixtures_and_the_helper(pytester):
    pytester.makepyfile("""
        import pytest
        from liteconform import assert_conforms

        @pytest.mark.parametrize("batch", [1, 2])
        def test_mine(ssd_model, runtime, batch):
            assert_conforms(ssd_model(batch=batch), runtime)

        def test_lenient(ssd_model, runtime):
            assert_conforms(ssd_model(batch=2), runtime, allow_known=True)
    """)
    result = pytester.runpytest_subprocess("--runtime", "mnn", "--runtime", "litert")
    result.assert_outcomes(passed=5, failed=1)
    result.stdout.fnmatch_lines(
        ["*mnn 3.6.1: the shape of num_detections is ?1?, expected ?2?; behaves as if only the first image*"]
    )
    rerun = next(line for line in result.outlines if "rerun: " in line).partition("rerun: pytest ")[2]
    pytester.runpytest_subprocess(*shlex.split(rerun)).assert_outcomes(failed=1)


def test_a_project_that_does_not_use_it_is_left_alone(pytester):
    pytester.makepyfile("""
        import sys, pytest

        @pytest.fixture
        def runtime():
            return "my own"

        def test_mine(runtime):
            assert runtime == "my own"
            assert "numpy" not in sys.modules
    """)
    pytester.runpytest_subprocess("-p", "no:hypothesispytest").assert_outcomes(passed=1)


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_the_suite_with_k_known_deviations_and_the_matrix(pytester, workers):
    result = pytester.runpytest_subprocess(
        *SUITE, *workers, "--runtime=mnn", "-k", "batch/batch= and max_detections=3", "--liteconform-out=out"
    )
    result.assert_outcomes(passed=1, xfailed=2)
    result.stdout.fnmatch_lines(["extension: batch*0/2 2W"])
    assert len(json.loads((pytester.path / "out/results.json").read_text())["results"]) == 3


def test_an_unexpected_pass_and_a_different_fault_both_fail(pytester):
    pytester.makefile(".toml", mnn="""
        [[deviation]]
        id = "always"
        title = "T"
        component = "MNN"
        versions = ["3.6.1"]
        when = {}
        verdict = "refused"
        message = "TODO"
    """)  # fmt: skip
    result = pytester.runpytest_subprocess(
        *SUITE, "--runtime=mnn", "--liteconform-known=.", "-k", "equal-to-the-threshold and scores or random/plain"
    )
    result.assert_outcomes(xfailed=1, failed=2)
    result.stdout.fnmatch_lines(["*XPASS(strict)*though always says otherwise*"])


def test_mistakes_are_reported_without_a_traceback(pytester):
    assert pytester.runpytest_subprocess("--runtime=nope").ret == pytest.ExitCode.USAGE_ERROR
    for content in ('[[case]]\nname = "x"\nbacth = 2', "[[case]\n"):
        pytester.makefile(".toml", mine=content)
        result = pytester.runpytest_subprocess(*SUITE, "--runtime=litert", "--liteconform-suite=.")
        result.assert_outcomes(errors=1)
        result.stdout.fnmatch_lines(["*mine.toml: *"])
        result.stdout.no_fnmatch_line("*.py:*: in *")


def test_the_helpers_work_without_the_runtime_fixture(ssd_model, session):
    case = ssd_model()
    assert assert_conforms(case, "litert").runtime == "litert"
    outputs = session.expected_outputs(case)
    assert assert_outputs(case, [list(each.values()) for each in outputs]).ok
    with pytest.raises(AssertionError, match="slot 0"):
        assert_outputs(case, outputs[::-1])


@pytest.mark.parametrize("arguments", ["", "choices=['docker']"])
def test_a_project_keeps_its_own_runtime_option(pytester, arguments):
    pytester.makeconftest(f"def pytest_addoption(parser): parser.addoption('--runtime', {arguments})")
    pytester.makepyfile("""
        def test_mine(request, runtime):
            assert (request.config.getoption("--runtime"), runtime.name) == ("docker", "mnn")
    """)
    pytester.runpytest_subprocess("--runtime=docker", "--liteconform-runtime=mnn").assert_outcomes(passed=1)


ARMNN, GPU = ("armnn", "apt-get install python3-pyarmnn"), ("litert:accelerator=gpu", "mesa-lavapipe")


@pytest.mark.parametrize(
    ("runtime", "advice", "options", "ci", "outcome"),
    [
        (*GPU, "--runtime=all", "", "skipped"),
        (*ARMNN, "--runtime=all", "true", "failed"),
        (*ARMNN, "--runtime={}", "", "failed"),
        (*ARMNN, "--runtime={} --liteconform-skip-missing", "", "skipped"),
        (*GPU, "--runtime={} --liteconform-skip-missing", "true", "failed"),
    ],
)
def test_a_missing_system_runtime_skips_only_outside_ci_and_when_not_insisted_on(
    pytester, monkeypatch, runtime, advice, options, ci, outcome
):
    for name in ("VK_ICD_FILENAMES", "VK_DRIVER_FILES"):
        monkeypatch.setenv(name, "/no/driver.json")
    monkeypatch.setenv("CI", ci)
    pytester.makeconftest("from liteconform.adapters.armnn import ArmnnAdapter; ArmnnAdapter.modules = ('absent',)")
    keyword = f"{runtime.rpartition('=')[2]} and relu6/plain,types=float32"
    result = pytester.runpytest_subprocess(*SUITE, *options.format(runtime).split(), "-k", keyword, "-rs")
    result.assert_outcomes(**{outcome: 1})
    result.stdout.fnmatch_lines([f"*{advice}*"])


def test_a_pass_without_a_right_answer_says_what_happened(pytester):
    pytester.makepyfile("""
        from liteconform import assert_conforms

        def test_batch(ssd_model, runtime):
            assert_conforms(ssd_model(batch=2), runtime, allow_known=True)

        def test_plain(ssd_model, runtime):
            assert_conforms(ssd_model(), runtime)
    """)
    result = pytester.runpytest_subprocess("-v", "--runtime=mnn", "--runtime=litert")
    result.assert_outcomes(passed=4)
    result.stdout.fnmatch_lines(
        [
            "*test_batch?mnn? PASSED (known: wrong)*",
            "*test_batch?litert? PASSED (refused, as it may)*",
            "*test_plain?mnn? PASSED [[]*",
            "1 passed without a right answer (known: wrong): *test_batch?mnn?",
        ]
    )


def test_the_limits_are_options(pytester):
    slow = "--runtime=command:run=sh -c 'sleep 60'", "-k", "random/plain"
    result = pytester.runpytest_subprocess(*SUITE, *slow, "--liteconform-timeout=0.2", "--liteconform-memory=900")
    result.stdout.fnmatch_lines(["*no answer within 0.2 s*", "*--liteconform-timeout=0.2 --liteconform-memory=900*"])
    assert pytester.runpytest_subprocess("--liteconform-timeout=0").ret == pytest.ExitCode.USAGE_ERROR
