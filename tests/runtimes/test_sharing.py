"""Cases that share a graph or a process get the verdicts that they get alone."""

from functools import partial

import pytest

from liteconform import load_suite
from liteconform.judging import packs
from liteconform.model.case import Outcome
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.load import selected
from marks import needs_armnn

QUICK = ("litert", "tflite", "mnn", "one", "tflm", "openvino", "opencv", pytest.param("armnn", marks=needs_armnn))
SLOW = ("onnxruntime", "tvm", "iree")
PLAIN = " or ".join(f"{name}/plain,types=float32" for name in ("add", "conv-2d", "softmax"))


def outcomes(judge, cases, spec):
    results = (judge(case, spec) for case in cases)
    return {each.case: (each.verdict, each.status, each.known) for each in results if not each.unsteady}


def require_same(engine, runtime, cases):
    spec, shared = RuntimeSpec.parse(runtime), {}
    for start in range(0, len(cases), packs.FELLOWS):
        some = cases[start : start + packs.FELLOWS]
        shared |= outcomes(partial(engine.judge_quickly, fellows=some.copy), some, spec)
    assert shared == outcomes(engine.judge, cases, spec)
    assert "pass" in {verdict for verdict, _, _ in shared.values()}


@pytest.mark.parametrize("runtime", [*QUICK, *SLOW])
def test_on_a_sample(session, runtime):
    core = [each for each in selected(None, "") if each.core][:: 150 if runtime in SLOW else 25]
    require_same(session._engine, runtime, [*load_suite(keyword=PLAIN), *(each.build() for each in core)])


@pytest.mark.nightly
@pytest.mark.parametrize("runtime", [*QUICK, *SLOW])
def test_on_the_whole_suite(session, runtime):
    require_same(session._engine, runtime, load_suite())


def test_a_pack_is_one_run_and_a_wrong_part_of_it_is_judged_again_alone(session, monkeypatch):
    engine, cases, runs = session._engine, load_suite(keyword=PLAIN.replace("add", "mul")), []

    def run_shared(spec, case):
        outcome = engine.run(spec, case)
        runs.append(len(case.graph.operators))
        return Outcome(tuple((first + 1, *rest) for first, *rest in outcome.outputs)) if len(runs) == 1 else outcome

    monkeypatch.setattr(engine, "run_shared", run_shared)
    monkeypatch.setattr(engine, "_packs", packs.Packs())
    results = [engine.judge_quickly(case, RuntimeSpec.parse("openvino"), cases.copy) for case in cases]
    assert {result.verdict for result in results} == {"pass"}
    assert runs == [len(cases), 1]
    assert ["in one graph" in " ".join(result.notes) for result in results] == [True, False, False]


def test_a_wrong_answer_in_a_shared_process_is_not_forgotten_when_the_next_is_right(session, monkeypatch):
    def run_shared(spec, case):
        return Outcome(tuple((first + 1,) for (first,) in engine.run(spec, case).outputs))

    engine, (case,) = session._engine, load_suite(keyword="neg/plain,types=float32")
    monkeypatch.setattr(engine, "run_shared", run_shared)
    result = engine.judge_quickly(case, RuntimeSpec.parse("litert"))
    assert (result.verdict, result.ok) == ("inconclusive", False)
    assert "--isolate" in result.problems[0].message


def test_an_outside_adapter_is_given_each_case_by_itself(session, monkeypatch):
    engine, cases = session._engine, load_suite(keyword=PLAIN)
    monkeypatch.setattr("liteconform.judging.engine.is_built_in", lambda adapter: False)
    monkeypatch.setattr(engine, "run_shared", None)
    monkeypatch.setattr(engine, "_packs", None)
    assert {engine.judge_quickly(case, RuntimeSpec.parse("openvino"), cases.copy).verdict for case in cases} == {"pass"}
