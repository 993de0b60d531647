"""Settings reach the real runtimes, and one that a runtime can't honour is never mistaken for a verdict."""

import pytest

from liteconform import Status, Verdict, load_suite, ssd_model
from liteconform.runtimes import pythons
from liteconform.runtimes.catalog import adapter_named
from marks import needs_armnn

PLAIN = ssd_model(num_classes=1, inputs=["sparse"])


@pytest.mark.parametrize(
    "runtime",
    [
        "litert:kernels=optimised",
        "litert:kernels=reference,threads=2",
        "onnxruntime:opset=13,optimisation=none,threads=2,provider=CPUExecutionProvider",
        'tvm:threads=2,target={"kind": "llvm", "opt-level": 1}',
        "mnn:threads=2,backend=CPU",
        pytest.param("armnn:backend=CpuRef", marks=needs_armnn),
        "one:backend=cpu",
        "tflm:arena_mib=1",
    ],
)
def test_a_valid_setting_runs(session, runtime):
    assert session.judge(PLAIN, runtime).verdict == Verdict.PASS


@pytest.mark.parametrize(
    ("runtime", "message"),
    [
        ("onnxruntime:provider=NoSuchProvider", "CPUExecutionProvider"),
        ("onnxruntime:opset=99", "16, 17"),
        ("tvm:target=abacus", "llvm"),
        ("mnn:backend=METAL", "lacks that backend"),
        pytest.param("armnn:backend=Abacus", "CpuRef", marks=needs_armnn),
        ("one:backend=abacus", "cpu"),
    ],
)
def test_a_value_that_this_build_lacks_is_unavailable(session, runtime, message):
    result = session.judge(PLAIN, runtime)
    assert result.verdict == Verdict.UNAVAILABLE
    assert message in result.failure.message


def test_the_opset_reaches_the_converter(session):
    assert session.judge(PLAIN, "onnxruntime:opset=9").verdict == Verdict.REFUSED  # which has no NonMaxSuppression


@pytest.mark.parametrize("threads", [2, 3])
def test_the_class_that_threads_lose_is_diagnosed(session, threads):
    (case,) = load_suite(keyword="regular-nms/every-class-is-processed")
    result = session.judge(case, f"litert:threads={threads}")
    assert (result.diagnosis.quirks, result.status) == ((f"class-{threads}-lost",), Status.KNOWN)


@needs_armnn
def test_arm_nn_is_found_under_the_systems_python_and_shown_to_be_old(cli):
    output = cli("run", "-r", "armnn", "-k", "suppression/nested")
    assert "armnn 20.08: Debian 12's build, from 2020" in output


def test_without_arm_nn_the_install_command_is_given(cli, monkeypatch):
    monkeypatch.setattr(adapter_named("armnn"), "modules", ("no_such_pyarmnn",))
    assert pythons.system_python(adapter_named("armnn")) is None
    assert "apt-get install python3-pyarmnn" in cli("run", "-r", "armnn", "-k", "random/plain", status=3)
