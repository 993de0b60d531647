"""Models that half precision breaks: the operator is named, and `fix` cures what it can."""

import json
from pathlib import Path

import pytest

from liteconform import load_suite, ssd_model
from liteconform.deploy.fix.repair import repair
from liteconform.inputs.arrays import write_arrays
from liteconform.runtimes.spec import RuntimeSpec
from marks import needs_gpu, needs_qemu

GPU = pytest.param("litert:accelerator=gpu", marks=needs_gpu)
ARM = pytest.param("mnn:cpu=cortex-a76,precision=half", marks=[needs_qemu, pytest.mark.nightly])


@pytest.mark.parametrize("runtime", [GPU, ARM])
def test_the_squares_of_a_normalisation_are_named_and_rescaled(cli, runtime):
    (case,) = load_suite(keyword="company/rms-norm-of-large-values")
    Path("m.tflite").write_bytes(case.model)
    write_arrays(Path("in.npz"), case.inputs[0])
    given = "--input", "in.npz", "-r", runtime
    cli("check", "m.tflite", *given, "--out", "out", status=1)
    (result,) = json.loads(Path("out/results.json").read_text())["results"]
    assert (result["basis"]["precision"], result["signals"][0]["suspects"][0]["index"]) == ("half", 0)
    assert "by powers of two" in cli("fix", "m.tflite", *given, "-o", "fixed.tflite")
    cli("check", "fixed.tflite", *given)


@needs_qemu
def test_the_post_processing_has_a_form_that_works_in_half_precision(session):
    case = ssd_model(num_anchors=40, num_classes=2, max_detections=3, use_regular_nms=True)
    done = repair(session._engine, case, [RuntimeSpec.parse("mnn:cpu=cortex-a76,precision=half")], cut=False)
    assert (done.targets[0].after.verdict, done.rewrites) == ("pass", ("half-precision-nms",))
