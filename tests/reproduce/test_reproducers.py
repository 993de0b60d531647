"""Each script is run: it must fail on the runtime that has the fault, and pass on one that hasn't."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from packaging.version import Version

from liteconform import Status, load_suite
from liteconform.judging.known.entries import read_known
from liteconform.operators.describe import describe
from liteconform.runtimes.catalog import adapter_named, runtime_names
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.pythons import python_for
from liteconform.runtimes.spec import RuntimeSpec, parse_runtimes
from liteconform.suite.load import list_suite
from liteconform.suite.reproduce.folder import scene_file, write_reproducer
from liteconform.suite.reproduce.script import script_files
from liteconform.support.files import BUNDLED_KNOWN, BUNDLED_SUITE
from marks import needs_armnn, needs_gpu, needs_qemu

# With no way to import liteconform.
ALONE = "import runpy, sys; sys.modules['liteconform'] = None; runpy.run_path(sys.argv[1], run_name='__main__')"


def exported(cli, case, runtime):
    assert "Wrote a reproducer in" in cli("export", case, "out", "-r", runtime)
    (script,) = Path("out", case).glob("*/reproduce.py")
    return script


def run(script, runtime, alone=True):
    python = python_for(RuntimeSpec.parse(runtime), print).command
    command = [*python, *(["-c", ALONE] if alone else []), script]
    return subprocess.run(command, capture_output=True, errors="replace", timeout=300)


def mended(script, case):
    """The same script, with the calls of a runtime that gets it right."""
    calls = re.compile(r"(?s)TemporaryDirectory\(\)\n.*\ndef arrays")
    (built,) = load_suite(keyword=case)
    right = script_files(built, RuntimeSpec.parse("litert:kernels=reference"), "form", 0, 60)["reproduce.py"].decode()
    script.write_text(calls.sub(lambda _: calls.search(right)[0], script.read_text()))
    return run(script, "litert")


@pytest.mark.parametrize(
    ("runtime", "case", "said"),
    [
        ("tflite:threads=2", "regular-nms/every-class-is-processed", "FAULT"),
        ("litert", "reshape/seven-dimensions-not-declared", "failed to delegate"),
        ("onnxruntime", "random/coco,dtype=uint8,use_regular_nms=false", "this is the wrong answer"),
        ("tvm", "scores/negative-scores-are-suppressed,use_regular_nms=false", "is wrong"),
        ("mnn", "scores/equal-to-the-threshold,use_regular_nms=false", "is wrong"),
        ("mnn", "reshape/scalar-by-no-shape", "Segmentation fault"),
        ("mnn", "malformed/iou-threshold-of-0", "it answered"),
        pytest.param("armnn", "decoding/keypoints,keypoint_columns=1", "'boxes' is wrong", marks=needs_armnn),
        ("one", "reshape/seven-dimensions", "shapes or types"),
        ("tflm", "reshape/one-element-not-declared", "shapes or types"),
        ("openvino", "reshape/tensor-beats-attribute", "shapes or types"),
        ("iree", "quantize/plain,types=float32", "is wrong"),
    ],
)
def test_a_script_fails_while_the_fault_is_there(cli, runtime, case, said):
    script = exported(cli, case, runtime)
    faulty = run(script, runtime)
    assert faulty.returncode
    assert said in faulty.stderr
    assert "expected" in faulty.stdout
    assert len(script.read_text().splitlines()) < 80
    fine = mended(script, case)
    assert (fine.returncode, fine.stdout.splitlines()[-1]) == (0, "OK"), fine.stderr


@needs_armnn
def test_a_script_for_runaway_memory_caps_it(cli, monkeypatch):
    monkeypatch.setattr(Limits, "memory_mib", 600)
    done = run(exported(cli, "malformed/negative-max-detections", "armnn"), "armnn")
    assert done.returncode
    assert "out of memory" in done.stderr or "bad_alloc" in done.stderr


def test_a_report_shows_the_image_that_is_wrong_and_what_to_install(cli):
    report = exported(cli, "batch/batch=2,max_detections=3", "mnn").with_name("report.md").read_text()
    assert "input 0, image 1:" in report
    assert "TFLite itself refuses this model (batch over one)" in report
    assert "pip install MNN==3.6.1 numpy\npython reproduce.py" in report


def test_export_takes_the_limits(cli):
    cli("export", "random/plain", "out", "-r", "command:run=sh -c 'sleep 60'", "--timeout", 0.2, "--memory", 900)
    assert "no answer within 0.2 s" in next(Path("out").rglob("report.md")).read_text()


BUILT_IN_KERNELS = [f"{name}:kernels={kind}" for name in ("litert", "tflite") for kind in ("reference", "optimised")]


def cpu_of(entry):
    return [name for name, has in entry.cpu.items() if has]


def on_arm(name, entry):
    core = 710 if "i8mm" in cpu_of(entry) else 76 if entry.cpu.get("asimddp", True) else 53
    plain = f"{name}:cpu=cortex-a{core}"
    return [plain, f"{plain},precision=half"][: 1 + ("precision" in entry.settings)]


def deviations():
    for name in runtime_names():
        for entry in (each for each in read_known(BUNDLED_KNOWN, name) if each.verdicts != ["inconclusive"]):
            named = [name, "all", *BUILT_IN_KERNELS] if "asimd" not in cpu_of(entry) else on_arm(name, entry)
            specs = (each for each in parse_runtimes(named) if each.name == name)
            spec = next(each for each in specs if entry.covers_runtime("", each.effective, cpu_of(entry)))
            runtime = str(replace(spec, version=max(entry.versions, key=Version)) if entry.fixed_in else spec)
            marks = (
                [needs_armnn] * (name == "armnn")
                + [needs_gpu] * ("=gpu" in runtime)
                + [needs_qemu] * ("cpu=c" in runtime)
            )
            yield pytest.param(runtime, entry, id=f"{name}-{entry.id}", marks=marks)


@pytest.fixture(scope="module")
def suite():
    return load_suite()


@pytest.mark.nightly
@pytest.mark.parametrize(("runtime", "entry"), [*deviations()])
def test_bare_calls_confirm_each_known_deviation(session, suite, tmp_path, runtime, entry):
    """Which rules the adapter and the worker out, on a case that shows no other fault if there is one."""
    if not entry.covers_runtime(
        "", (spec := RuntimeSpec.parse(runtime)).effective, session._engine.info(spec).cpu_features
    ):
        pytest.skip("this processor doesn't take the kernels that have the fault")
    shown = []
    covered = [case for case in suite if entry.covers_case(describe(case).properties)]
    for case in sorted(covered, key=lambda case: not entry.covers_case(describe(case).properties, surely=True)):
        result = session.judge(case, runtime)
        if result.status == Status.KNOWN and entry.id in result.known:
            shown.append((case, result))
            if len(result.known) == 1:
                break
    case, result = min(shown, key=lambda each: len(each[1].known))
    engine = session._engine
    write_reproducer(tmp_path, engine, spec, case, None, engine.run(spec, case), result)
    done = run(tmp_path / "reproduce.py", runtime)
    said = re.split(r" ?\(in |\)$", entry.message)  # the worker adds "(in function)" to a terse message
    # Python's own status for an exception is 1 as well.
    exited = entry.message.endswith(f"exited with status {done.returncode}") and "Traceback" not in done.stderr
    exited &= "FAULT" not in done.stderr
    signs = {
        "wrong": "FAULT" in done.stderr,
        "crash": done.returncode < 0 or "out of memory" in done.stderr or exited,
        "refused": all(part in done.stdout + done.stderr for part in said) and "FAULT" not in done.stderr,
    }
    assert done.returncode
    assert any(signs[verdict] for verdict in entry.verdicts if verdict in signs), (case.id, done.stderr[-2000:])


@pytest.mark.parametrize(
    ("name", "switch"),
    [
        ("onnxruntime", r'os.environ\["ORT_DISABLE_TELEMETRY"\] = "1"'),
        ("mnn", r'sys.modules\["MNN.tools"\] = None'),
        ("openvino", r'sys.modules\["openvino.tools.ovc"\] = (\S+ = )*None'),
    ],
)
def test_a_script_switches_telemetry_off_before_its_import(name, switch):
    (case,) = load_suite(keyword="random/plain")
    script = script_files(case, RuntimeSpec.parse(name), "form", 0, 60)["reproduce.py"].decode()
    first_import = re.search(f"(?m)^(import|from) ({'|'.join(adapter_named(name).modules)})", script)
    assert re.search(f"(?m)^{switch}", script[: first_import.start()])


@pytest.mark.usefixtures("with_fakes")
def test_an_outside_adapter_goes_along_as_source(cli):
    script = exported(cli, "random/plain", "liar:lie=labels")
    assert "FAULT: 'classes' is wrong" in run(script, "litert", alone=False).stderr


def test_the_report_has_the_versions_and_cause_but_not_the_place(cli):
    script = exported(cli, "scores/equal-to-the-threshold,use_regular_nms=false", f"mnn:python={sys.executable}")
    report = script.with_name("report.md").read_text()
    assert report.startswith("# TFLite_Detection_PostProcess: A score equal to the threshold is dropped\n")
    assert all(text in report for text in ("MNN 3.6.1", "nms_score_threshold = ", "Likely cause", "expected"))
    assert sys.executable not in report


def test_a_case_that_passes_gets_none(cli):
    assert "nothing to reproduce" in cli("export", "random/plain", "out", "-r", "mnn")
    assert not any(Path("out").rglob("reproduce.py"))


def test_a_scene_gives_the_same_case_again(tmp_path):
    listed = list_suite(BUNDLED_SUITE)[::11]
    for number, entry in enumerate(listed):
        (tmp_path / f"{number:03}.toml").write_text(scene_file("x", 'a "why"\n\x1b', entry.keys))
    assert [case.hash for case in load_suite(tmp_path)] == [entry.build().hash for entry in listed]
