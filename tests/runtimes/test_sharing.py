"""Cases that share a runtime's process get the verdicts that they get alone."""

import pytest

from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.load import selected
from marks import needs_armnn

QUICK = ("litert", "tflite", "mnn", "one", "tflm", "openvino", "opencv", pytest.param("armnn", marks=needs_armnn))
SLOW = ("onnxruntime", "tvm", "iree")


def outcomes(judge, spec, every):
    cases = (entry.build() for entry in [each for each in selected(None, "") if each.core][::every])
    results = (judge(case, spec) for case in cases)
    return {each.case: (each.verdict, each.status, each.known) for each in results if not each.unsteady}


def require_same(session, runtime, every):
    engine, spec = session._engine, RuntimeSpec.parse(runtime)
    shared, alone = (outcomes(judge, spec, every) for judge in (engine.judge_quickly, engine.judge))
    assert shared == alone
    assert "pass" in {verdict for verdict, _, _ in alone.values()}


@pytest.mark.parametrize("runtime", [*QUICK, *SLOW])
def test_on_a_sample(session, runtime):
    require_same(session, runtime, 110 if runtime in SLOW else 20)


@pytest.mark.nightly
@pytest.mark.parametrize("runtime", [*QUICK, *SLOW])
def test_on_the_core(session, runtime):
    require_same(session, runtime, 1)
