"""Input past a limit is refused before it is loaded: each command here has a memory cap far below the input's size."""

import os
import resource
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest

from liteconform import load_suite, ssd_model
from liteconform.model.editor import Editor, pack
from liteconform.suite import store
from liteconform.support import limits


def refusal(*arguments):
    done = subprocess.run(
        [sys.executable, "-m", "liteconform", *arguments, "-r", "litert"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (400 << 20,) * 2),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    return done.stderr


@pytest.fixture(autouse=True)
def _model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.tflite").write_bytes(ssd_model(kind="ssd").model)


def test_a_models_size():
    os.truncate("model.tflite", limits.MODEL_BYTES + 1)
    assert f"the limit is {limits.MODEL_BYTES:,}" in refusal("check", "model.tflite")


@pytest.mark.parametrize(
    ("shape", "message"), [([1, 60_000, 60_000, 3], "10,800,000,000 values"), ([-1, 4], "negative")]
)
def test_a_tensors_size(shape, message):
    builder = Editor()
    builder.builtin("RELU", [builder.input("image", "float32", shape)], [builder.tensor("y", "float32", shape)])
    Path("model.tflite").write_bytes(builder.finish([1]))
    assert message in refusal("check", "model.tflite")


def test_outputs_that_only_the_options_make_large():
    huge = ssd_model(max_detections=123_456 // 2).graph.unpack()
    options = huge.subgraphs[0].operators[0].customOptions.tobytes()
    swapped = options.replace(struct.pack("<i", 123_456 // 2), struct.pack("<i", 2_000_000_000))
    huge.subgraphs[0].operators[0].customOptions = np.frombuffer(swapped, np.uint8)
    Path("model.tflite").write_bytes(pack(huge))
    assert "8,000,000,000 values" in refusal("check", "model.tflite")


def test_a_photos_pixels():
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 15_000, 15_000, 8, 2, 0, 0, 0))
    Path("huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(1000))))
    assert "huge.png has 225,000,000 pixels" in refusal("check", "model.tflite", "--image", "huge.png")


def test_an_npz_that_unpacks_to_too_much():
    with zipfile.ZipFile("bomb.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("image.npy", bytes(1000))
        archive.filelist[0].file_size = limits.FILE_BYTES + 1  # which is what the directory will say
    assert "when it is unpacked" in refusal("check", "model.tflite", "--input", "bomb.npz")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"grid = {{ seed = {[*range(1000)]}, batch = {[*range(1, 201)]} }}", "2,000 cases"),
        ("name = 'x'\nnum_anchors = 500000\nnum_classes = 10000", "the limit is 50,000,000"),
        ("name = 'x'\nkind = 'reshape'\ninput_shape = [100000, 100000]", "the limit is 50,000,000"),
        ("#" * limits.TOML_BYTES, "the limit is 16,777,216"),
        ("boxes = " + "[" * 100_000, "not valid TOML"),
    ],
    ids=["cases", "values", "reshape", "bytes", "depth"],
)
def test_a_case_file(content, message):
    Path("model.tflite").unlink()
    Path("cases.toml").write_text(f"[[case]]\n{content}")
    assert message in refusal("run", "--suite", ".")


def test_cases_past_what_is_held_are_built_again_the_same(monkeypatch):
    monkeypatch.setattr(store, "_HELD_BYTES", 10_000)
    cases = store.CaseStore(lambda seed=seed: ssd_model(seed=seed) for seed in range(6))
    assert [cases.take(index) is cases.take(index) for index in (0, 5)] == [True, False]
    assert [cases.take(index).hash for index in range(6)] == [info.hash for info in cases.infos]


@pytest.mark.parametrize(
    "save", [lambda text: "\ufeff" + text, lambda text: text.replace("\n", "\r\n")], ids=["bom", "crlf"]
)
def test_a_file_as_windows_saves_it(cli, save):
    case = '[[case]]\nname = "x"\nwhy = """two\nlines"""\nuse_regular_nms = true\nnms_iou_threshold = {}\n'
    known = """[[deviation]]\nid = "x"\ntitle = "x"\ncomponent = "x"\nversions = ["3.6.1"]
when = { nms_iou_threshold = 1 }\nverdict = "refused"\nmessage = "regular NMS"\n"""
    for folder, text in (("clean", case.format("1.0")), ("saved", save(case.format("1"))), ("known", save(known))):
        Path(folder).mkdir()
        Path(folder, "mnn.toml").write_bytes(text.encode())
    (clean,), (saved,) = load_suite("clean"), load_suite("saved")
    assert (saved.hash, saved.why) == (clean.hash, clean.why)
    assert "1 failed as on record" in cli("run", "-r", "mnn", "--suite", "saved", "--known", "known")
