"""A runtime's Arm build, on an emulated processor."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from liteconform import InputError, ssd_model
from liteconform.judging.known.entries import in_force, read_known
from liteconform.reports.stored import read_run
from liteconform.results import RuntimeInfo, Unmatched
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.update_known import update_known
from liteconform.support.files import BUNDLED_KNOWN
from marks import needs_qemu

WRONG_ON_MNN = "prelu/types=float32,slopes=each"


@needs_qemu
@pytest.mark.parametrize(
    ("text", "precision"),
    [
        ("openvino:cpu=cortex-a53", "single"),
        ("openvino:cpu=cortex-a76", "half"),
        ("openvino:cpu=cortex-a76,precision=single", "single"),
    ],
)
def test_a_model_is_checked_in_the_precision_that_an_app_gets_on_that_processor(session, text, precision):
    spec = RuntimeSpec.parse(text)
    assert (spec.precision, session._engine.as_it_comes(spec).precision) == ("single", precision)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tflm:cpu=cortex-a76", "can't be emulated"),
        ("mnn:cpu=cortex-a76,ssh=board", "drop cpu="),
        ("litert:cpu=cortex-a76,accelerator=gpu", "no GPU"),
    ],
)
def test_a_processor_that_would_be_ignored_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        RuntimeSpec.parse(text)


def test_a_fault_that_was_measured_on_x86_need_not_show_on_arm():
    entries, x86 = read_known(BUNDLED_KNOWN, "mnn"), RuntimeInfo(name="mnn", version="3.6.1", settings={})
    assert any(entry.when for entry in in_force(entries, x86))
    on_arm = in_force(entries, replace(x86, cpu_features=("asimd",)))
    assert on_arm
    assert not any(entry.when for entry in on_arm if not entry.cpu)


def test_updating_from_a_run_on_arm_keeps_to_arm(cli):
    Path("known").mkdir()
    cli("run", "-r", "mnn", "-k", WRONG_ON_MNN, "--known", "known", "--update-known", "--out", "out")
    (on_x86,), run = read_known(Path("known"), "mnn"), read_run(Path("out/results.json"))
    (runtime,), (result,) = run.runtimes, run.results
    arm = replace(
        run,
        runtimes=(replace(runtime, cpu_features=("asimd",)),),
        results=(replace(result, status="new", known=()),),
        unmatched=(Unmatched("mnn", runtime.version, {}, on_x86.id),),
    )
    update_known(Path("known"), arm)
    assert [entry.cpu for entry in read_known(Path("known"), "mnn")] == [{}, {"asimd": True}]


@needs_qemu
def test_each_processor_has_its_own_features_and_a_wrong_answer_is_caught_there(cli):
    runtimes = "-r", "mnn:cpu=cortex-a53", "-r", "mnn:cpu=cortex-a76"
    cli("run", *runtimes, "-k", f"{WRONG_ON_MNN} or conv-2d/strided-1x1,types=float32", "--out", "out")
    run = read_run(Path("out/results.json"))
    assert [(r.emulated, r.platform, "asimddp" in r.cpu_features) for r in run.runtimes] == [
        (True, "Linux aarch64", False),
        (True, "Linux aarch64", True),
    ]
    assert {(result.case == WRONG_ON_MNN, result.verdict) for result in run.results} == {
        (True, "wrong"),
        (False, "pass"),
    }
    assert "it has a64fx, cortex-a35" in cli("run", "-r", "mnn:cpu=pentium", "-k", WRONG_ON_MNN, status=2)


@needs_qemu
@pytest.mark.nightly
@pytest.mark.parametrize(
    ("runtime", "file"),
    [
        *((name, "m.tflite") for name in ("litert", "openvino", "opencv", "one")),
        *[("tvm", "m.so"), ("onnxruntime", "m.onnx"), ("mnn", "m.mnn"), ("iree", "m.vmfb")],
    ],
)
def test_convert_verifies_a_file_on_the_processor_and_gives_no_time(cli, runtime, file):
    Path("original.tflite").write_bytes(ssd_model(kind="conv-2d").model)
    said = cli("convert", "original.tflite", "-r", f"{runtime}:cpu=cortex-a710", "-o", file)
    record = json.loads(Path(f"{file}.json").read_text())
    assert (record["runtime"]["cpu"], record["runtime"]["emulated"]) == ("an emulated cortex-a710", True)
    assert "unknown, since it is emulated" in said
    assert ("'f16'" in record["loading"]) == ("half precision" in said) == (runtime == "openvino")
