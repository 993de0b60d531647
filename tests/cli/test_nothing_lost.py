"""No command replaces one of its inputs, or a file that isn't ours."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from liteconform import InputError, ssd_model
from liteconform.reports.folder import claim_out
from liteconform.reports.stored import read_run
from liteconform.support.files import read_bytes, replace_together
from liteconform.support.guard import guarding_inputs

SSD = ssd_model(kind="ssd")
RUN = ("run", "-r", "litert", "-k", "random/plain")


@pytest.fixture(autouse=True)
def _files(cli):
    Path("model.tflite").write_bytes(SSD.model)
    np.savez("input.npz", **SSD.inputs[0])
    Path("photos").mkdir()
    for name in ("cat.png", "dog.png", "photos/fox.png"):
        Image.new("RGB", (40, 30), "red").save(name)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", ["fix", "convert -r litert"])
@pytest.mark.parametrize(
    "output", ["model.tflite", "cat.png", "input.npz", "photos/fox.png", "photos/../cat.png", "hard", "linked/fox.png"]
)
def test_no_input_is_replaced_under_any_name(cli, command, output):
    os.link("cat.png", "hard")
    Path("linked").symlink_to("photos")
    before, given = contents(), "model.tflite --image cat.png --image photos --input input.npz"
    assert "is an input" in cli(*command.split(), *given.split(), "-o", output, status=2)
    assert contents() == before


@pytest.mark.parametrize("command", ["fix", "convert -r litert"])
@pytest.mark.parametrize("output", ["newdir/", "newdir/.", "photos", ""])
def test_a_folder_is_not_taken_for_a_files_name(cli, command, output):
    assert "is a folder" in cli(*command.split(), "model.tflite", "-o", output, status=2)
    assert not Path("newdir").exists()


def test_of_files_written_together_none_is_if_one_is_an_input():
    before = contents()
    with guarding_inputs():
        read_bytes(Path("cat.png"))
        with pytest.raises(InputError, match=r"cat\.png is an input"):
            replace_together({Path("dog.png"): b"", Path("cat.png"): b""})
    assert contents() == before


def test_an_export_keeps_its_inputs_and_a_model_that_is_not_its_own(cli):
    cli("export", "model.tflite", "phone", "--image", "cat.png", "--input", "input.npz")
    before, arrays = contents(), ("--input", "phone/model/input_1.npz", "--input", "phone/model/input_0.npz")
    assert "is an input" in cli("export", "model.tflite", "phone", *arrays, status=2)
    assert contents() == before
    cli("export", "model.tflite", "phone")
    assert {path.name for path in Path("phone/model").iterdir()} == {"model.tflite", "input_0.npz", "expected_0.npz"}
    Path("model").mkdir()
    Path("model/model.tflite").write_text("another")
    assert "would be lost" in cli("export", "model.tflite", ".", status=2)


@pytest.mark.parametrize(
    "command",
    [
        " ".join(RUN),
        "check model.tflite -r litert",
        "judge model.tflite --input input.npz --captured input.npz",
        "explore -r litert --models 1",
        "nightly -r litert==2.4.1 -k random/plain",
        f"report {Path(__file__).parents[1]}/released/6136ea5/run.json",
    ],
    ids=lambda command: command.split()[0],
)
@pytest.mark.parametrize("name", ["index.html", "report.md", "results.json", "junit.xml"])
def test_a_file_of_the_users_in_out_stops_the_command_before_it_runs(cli, session, command, name):
    if command.startswith("judge"):
        np.savez("output.npz", **session.expected_outputs(SSD)[0])
    Path("site").mkdir()
    Path("site", name).write_text("# My project\n\nWe test with liteconform every night.\n")
    before = contents()
    words = command.replace("--captured input", "--captured output").split()
    assert f"site/{name} isn't a report of ours" in cli(*words, "--out", "site", status=2)
    assert contents() == before


def test_our_own_reports_are_replaced_and_the_users_other_files_stay(cli):
    Path("out").mkdir()
    Path("out/notes.md").write_text("mine")
    for command in [("check", "model.tflite", "-r", "litert"), ("explore", "-r", "litert", "--models", "1"), RUN]:
        cli(*command, "--out", "out")
        claim_out(Path("out"), site=True)
    shutil.copy("out/results.json", "run.json")
    for _ in range(2):
        cli("report", "run.json", "--out", "out", "--history", "out")
    assert Path("out/notes.md").read_text() == "mine"


@pytest.mark.parametrize("name", ["run.json", "check.json", "explore.json"])
def test_so_are_an_earlier_releases_results(cli, name):
    shutil.copy(Path(__file__).parents[1] / "released/6136ea5" / name, "results.json")
    cli(*RUN, "--out", ".")
    assert len(read_run(Path("results.json")).results) == 1


def test_the_run_before_leaves_no_copy_of_a_photo_unless_it_was_changed_or_is_in_use(cli):
    def copies():
        return sorted(path.name for path in Path("out/photo-copies").iterdir())

    check = "check", "model.tflite", "--out", "out", "-r", "litert"
    cat = Path("cat.png").rename(os.fsdecode(b"g\xe1to.png"))  # as from a zip made on Windows
    cli(*check, "-r", "mnn", "--image", cat, "--image", "dog.png", "--image", "photos")
    cli("report", "out", "--out", "out")
    assert len(copies()) == 3
    Path("out/photo-copies/1-dog.jpg").write_text("with the user's own arrows on it")
    cli(*check, "--image", "out/photo-copies/2-fox.jpg")
    assert copies() == ["0-2-fox.jpg", "1-dog.jpg", "2-fox.jpg"]


def test_a_merge_does_not_replace_one_of_its_files(cli):
    cli(*RUN, "--out", "a")
    cli("run", "-r", "litert", "-k", "slots/no-slots", "--out", "b")
    before = contents()
    assert "a/results.json is an input" in cli("report", "a", "b", "--out", "a", status=2)
    assert contents() == before


def test_a_folder_stands_for_its_latest_run_even_if_that_was_killed(cli):
    cli(*RUN, "--out", "out")
    journal = Path(shutil.copy(next(Path(__file__).parents[1].glob("released/6136ea5/*.jsonl")), "out"))
    finished = json.loads(Path("out/results.json").read_text())
    for started, is_newer in (("2000-01-01T00:00:00+00:00", True), ("2100-01-01T00:00:00+00:00", False)):
        Path("out/results.json").write_text(json.dumps(finished | {"started": started}))
        said = cli("report", "out")
        assert ("PARTIAL" in said, str(journal) in said, "out/results.json" in said) == (is_newer,) * 3
