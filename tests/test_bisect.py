from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from liteconform.results import Failure, Result, Status, Verdict
from liteconform.suite.bisection.search import Bisection, Change

OUTCOMES = {
    "p": (Verdict.PASS, None),
    "r": (Verdict.REFUSED, "no such operator at line {}"),
    "s": (Verdict.REFUSED, "bad shape [{}, 4]"),
    "c": (Verdict.CRASH, "killed"),
    "-": (Verdict.UNAVAILABLE, "it can't be imported"),
}


def search(history):
    """A letter for each release. Their messages differ in their numbers, as line numbers do."""

    def judge(version):
        verdict, message = OUTCOMES[history[int(version)]]
        failure = message and Failure(verdict, "load", message.format(version))
        status = Status.NOT_JUDGED if verdict == Verdict.UNAVAILABLE else Status.NEW
        return Result(
            verdict=verdict, failure=failure, case="c", runtime="r", version=version, settings={}, status=status
        )

    return Bisection([*map(str, range(len(history)))], judge)


@given(st.permutations("prsc"), st.lists(st.tuples(st.integers(0, 3), st.booleans()), max_size=40))
def test_it_finds_each_change_between_usable_neighbours(order, releases):
    history = "".join(order[era] if usable else "-" for era, usable in sorted(releases, key=lambda each: each[0]))
    usable = [index for index, letter in enumerate(history) if letter != "-"]
    changes = [
        Change(str(a), str(b), tuple(map(str, range(a + 1, b))))
        for a, b in pairwise(usable)
        if history[a] != history[b]
    ]
    assert search(history).changes(from_oldest=True) == changes
    assert search(history).changes(from_oldest=False)[-1:] == changes[-1:]


def test_it_tries_few_releases_and_leaves_the_oldest_alone():
    bisection = search("-" * 100 + "r" * 90 + "p" * 10)
    assert bisection.changes(from_oldest=False) == [Change("189", "190", ())]
    assert len(bisection.results) <= 9
    assert "0" not in bisection.results


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["random/plane", "-r", "mnn"], "did you mean random/plain"),
        (["missing.tflite", "-r", "mnn"], "missing.tflite: No such file"),
        (["random/plain", "-r", "armnn"], "no releases to choose among"),
        (["random/plain", "-r", "mnn==3.0.0"], "use --from and --to"),
        (["random/plain", "-r", "mnn", "--converter"], "no separate converter"),
        (["random/plain", "-r", "mnn", "--from", "old"], "neither a version"),
        (["random/plain", "-r", "mnn", "--from", "3.6.1", "--to", "3.0.0"], "not older than"),
        (["random/plain", "-r", "mnn", "--input", "x.npz"], "has its own inputs"),
    ],
)
def test_bad_usage_exits_2(cli, arguments, message):
    assert message in cli("bisect", *arguments, status=2)


def test_a_model_that_works_at_both_ends_has_no_change(cli):
    cli("export", "random/plain", "out")
    model = ["out/random/plain/model.tflite", "--input", "out/random/plain/input_0.npz"]
    output = cli("bisect", *model, "-r", "mnn", "--from", "3.0.0", "--to", "3.1.0", status=1)
    assert output.splitlines()[-1] == "No change: mnn 3.0.0 and 3.1.0 both give pass, in the same way."


@pytest.mark.nightly
def test_it_finds_the_tvm_release_that_mended_plain_float_detection(cli):
    output = cli("bisect", "random/plain", "-r", "tvm", "--to", "0.27.0.post1")
    assert output.splitlines()[-1] == "Fixed between tvm 0.26.0 (wrong) and 0.27.0 (pass)"


@pytest.mark.nightly
def test_an_old_converter_goes_with_todays_runtime(cli):
    output = cli("bisect", "random/plain", "-r", "onnxruntime==1.32.0", "--converter", "--from", "1.16.1", status=1)
    assert "tf2onnx 1.16.1: pass" in output
