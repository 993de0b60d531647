"""The manual's commands are run, page by page and in order, on real runtimes and a suite of four cases."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from detectors import detr
from liteconform import Session, ssd_model
from liteconform.inputs.arrays import write_arrays
from liteconform.runtimes import spec
from liteconform.suite import load
from liteconform.support import files
from liteconform.support.files import BUNDLED_KNOWN

ROOT = Path(__file__).parent.parent
SUITE = {
    "batch": "[[case]]\ngrid = { batch = [1, 2], max_detections = [1] }",
    "conv-2d": "[[case]]\nname = 'plain'\nkind = 'conv-2d'",
    "random": "[[case]]\nname = 'plain'",
}
TRUTH = {
    "images": [{"id": 1, "file_name": "one.jpg", "width": 80, "height": 60}],
    "annotations": [{"image_id": 1, "category_id": 1, "bbox": [10, 10, 40, 30]}],
    "categories": [{"id": 1, "name": "cat"}],
}
# What stands for a user's own machines and folders.
STAND_INS = {"/opt/venv/bin/python": sys.executable, "~/tvm/.venv/bin/python": sys.executable}
INSTALLS = re.compile(r"==|bisect|ranges|nightly|-r all")
"""Commands that set up other releases, or start all the runtimes. The slow tier runs those too."""
EXIT_1 = (
    "liteconform bisect detector.tflite",  # no release changed the outcome
    "liteconform bisect random/plain -r onnxruntime",  # likewise
    "liteconform run -r tvm==0.26.0",  # which gets plain detection wrong
)
"""How the commands begin that exit 1. Every other one exits 0."""


def commands(page):
    blocks = re.findall("```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return [line for block in blocks for line in block.splitlines() if line.startswith(("liteconform ", "pytest "))]


# The page on adapters and runners has tests of its own, which install the examples.
PAGES = [p for p in ("README.md", *(f"docs/{p.name}" for p in sorted(ROOT.glob("docs/*.md")))) if commands(p)]
PAGES = [page for page in PAGES if page != "docs/adapters.md"]


@pytest.fixture
def desk(cli, monkeypatch, tmp_path):
    """A folder with the files that the manual takes a user to have."""
    for folder in ("my-cases", "photos", "tests"):
        Path(folder).mkdir()
    for name, text in SUITE.items():
        Path("my-cases", f"{name}.toml").write_text(text)
    for folder in ("my-known", "known"):
        Path(folder).mkdir()
        for path in BUNDLED_KNOWN.iterdir():
            Path(folder, path.name).write_bytes(path.read_bytes())
    monkeypatch.setattr(load, "BUNDLED_SUITE", tmp_path / "my-cases")
    monkeypatch.setattr(files, "BUNDLED_KNOWN", tmp_path / "known")  # for --update-known to write to
    monkeypatch.setenv("LITECONFORM_CACHE", str(tmp_path / "cache"))

    case = ssd_model(kind="ssd", num_classes=1)
    Path("detector.tflite").write_bytes(case.model)
    Path("detr.tflite").write_bytes(detr())
    Path("float.tflite").write_bytes(case.model)
    Path("int8.tflite").write_bytes(ssd_model(kind="ssd", num_classes=1, dtype="int8").model)
    Path("labels.txt").write_text("cat\n")
    Path("instances.json").write_text(json.dumps(TRUTH))
    write_arrays(Path("input.npz"), case.inputs[0])
    with Session() as session:
        write_arrays(Path("output.npz"), session.expected_outputs(case)[0])
    for name in ("photo.jpg", "photos/one.jpg"):
        Image.fromarray(np.random.RandomState(0).randint(0, 256, (60, 80, 3), np.uint8)).save(name)
    Path("tests/test_conformance.py").write_bytes((ROOT / "tests/test_conformance.py").read_bytes())


def follow(cli, line):
    for text, stand_in in STAND_INS.items():
        line = line.replace(text, stand_in)
    program, *arguments = shlex.split(line, comments=True)
    if program == "pytest":
        subprocess.run([sys.executable, "-m", "pytest", *arguments, "--liteconform-suite=my-cases"], check=True)
        return
    if arguments[0] == "diff":
        cli("report", "out", "--out", "old")
    if arguments[:2] in (["judge", "suite"], ["judge", "phone"]):  # as the user's runner
        for path in Path(arguments[1]).rglob("expected_*.npz"):
            path.with_name(path.name.replace("expected", "output")).write_bytes(path.read_bytes())
    if arguments[0] == "explore":  # which ends on a count of models and not on the clock, to be the same every time
        arguments += ["--budget", "600", *([] if "--models" in arguments else ["--models", "10"])]
    cli(*arguments, status=int(line.startswith(EXIT_1)))


@pytest.mark.usefixtures("desk", "sshd")
@pytest.mark.parametrize("installs", [False, pytest.param(True, marks=pytest.mark.nightly)], ids=["quick", "slow"])
@pytest.mark.parametrize("page", PAGES)
def test_a_pages_commands_work(cli, monkeypatch, page, installs):
    if not installs:  # TensorFlow takes seconds to import, for each command
        monkeypatch.setattr(spec, "MAIN_FOUR", ("litert", "mnn"))
    lines = [line for line in commands(page) if installs or not INSTALLS.search(line.partition("#")[0])]
    assert lines
    for line in lines:
        follow(cli, line)
