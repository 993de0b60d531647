"""What commit 088cff5 offered keeps working, and what it stored opens whole. It wrote each sample itself."""

import json
import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from liteconform import Case, check_model
from liteconform.model.graph import Graph
from liteconform.reports.encoding import encode
from liteconform.reports.stored import read_run
from surface import assert_kept

OLD = Path(__file__).with_name("088cff5")


def stored(path):
    return json.loads(Path(path).read_text())


def assert_holds(whole, part, place=""):
    """Assert that all of `part` is in `whole`, which may have further fields."""
    if isinstance(part, dict):
        for key, value in part.items():
            assert key in whole, f"{place}.{key}"
            assert_holds(whole[key], value, f"{place}.{key}")
    elif isinstance(part, list):
        for index, pair in enumerate(zip(whole, part, strict=True)):
            assert_holds(*pair, f"{place}[{index}]")
    else:
        assert whole == part, place


def test_the_names_flags_and_fixtures_are_all_there():
    assert_kept(stored(OLD / "surface.json"))


@pytest.mark.parametrize("folder", ["check", "run"])
def test_results_open_whole(cli, folder):
    old = stored(OLD / folder / "results.json")
    for result in old["results"]:
        assert result.pop("culprit") == next(iter(result["culprits"]), None)  # so nothing goes with that field
    assert_holds(json.loads(encode(read_run(OLD / folder / "results.json"))), old)
    shutil.copytree(OLD / folder, "out")
    cli("report", "out", "--out", "out")
    assert_holds(stored("out/results.json")["results"], old["results"])


def test_a_checked_model_is_as_safe_as_it_was():
    safe, unsafe = read_run(OLD / "check/results.json").results
    assert (safe.safe, len(safe.trace.steps), safe.agreement.gated, safe.agreement.fails) == (True, 18, True, False)
    assert (unsafe.safe, unsafe.agreement.fails) == (False, True)
    assert [culprit.operator for culprit in unsafe.culprits] == ["TFLite_Detection_PostProcess"]


def test_the_table_of_operators_has_all_that_it_had(cli):
    cli("report", OLD / "run/results.json", "--out", "out")
    assert_holds(stored("out/operators.json"), stored(OLD / "run/operators.json"))


def test_an_old_out_folder_is_renewed_and_keeps_the_users_files(cli):
    out = Path(shutil.copytree(OLD / "check", "out"))
    shutil.copy(OLD / "run/operators.json", out)
    listed = stored(out / ".evidence.json")["files"]
    for name, (size, time) in listed.items():  # git keeps no times, so these stand in for the files
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(bytes(size))
        os.utime(out / name, ns=(time, time))
    edited = "onnxruntime-1.32.0/operator.npz"
    (out / edited).write_text("mine")
    cli("check", OLD / "heads.tflite", "--input", OLD / "heads.npz", "-r", "litert", "--out", out)
    assert [name for name in listed if (out / name).exists()] == [edited]


def test_a_users_known_deviations_cover_the_same_faults(cli):
    cases = "(less/plain or relu6/plain) and not (int16 or int64 or float16)"  # the types that it had
    cli("run", "-r", "litert", "-r", "mnn", "-k", cases, "--known", OLD / "known", "--out", "out")
    old, new = (read_run(path / "results.json").results for path in (OLD / "run", Path("out")))
    steady = {(r.runtime, r.case): (r.status, r.known) for r in old if not r.unsteady}
    assert steady.items() <= {(r.runtime, r.case): (r.status, r.known) for r in new}.items()
    result = check_model(OLD / "detector.tflite", "onnxruntime", images=OLD / "photo.png", known=OLD / "known")
    assert (result.verdict, result.known, result.safe) == ("wrong", ("tf2onnx-nms-per-class",), True)


def test_a_converted_file_is_confirmed_with_its_record_beside_it(cli):
    cli("check", OLD / "heads.tflite", "--converted", OLD / "heads.onnx", "--input", OLD / "heads.npz")


def test_a_new_record_replaces_an_old_one_and_has_all_its_fields(cli):
    for name in ("heads.onnx", "heads.onnx.json"):
        shutil.copy(OLD / name, name)
    cli("convert", OLD / "heads.tflite", "--input", OLD / "heads.npz", "-o", "heads.onnx")
    old, new = stored(OLD / "heads.onnx.json"), stored("heads.onnx.json")
    assert new.keys() >= old.keys()
    for key in ("file", "runtime", "evidence"):
        assert new[key].keys() >= old[key].keys()
    assert_holds(new, {key: old[key] for key in ("format", "source", "rewrites", "verdict", "inputs", "outputs")})


def test_a_lowered_operator_is_still_read_as_one(cli):
    last = Graph((OLD / "lowered.tflite").read_bytes()).operators[-1]
    assert last.name == "TFLite_Detection_PostProcess"
    assert "NON_MAX_SUPPRESSION_V4" in {part.name for part in last.parts}
    cli("check", OLD / "lowered.tflite", "--input", OLD / "heads.npz", "-r", "litert")


def test_a_runner_gets_the_same_folder_and_its_answer_is_read(session, tmp_path):
    folder, seen = OLD / "runner", tmp_path / "seen"
    job = stored(folder / "job.json")
    inputs = tuple(
        {
            port["name"]: np.fromfile(folder / f"input_{run}_{place}.bin", port["dtype"]).reshape(port["shape"])
            for place, port in enumerate(job["inputs"])
        }
        for run in range(job["runs"])
    )
    script = 'test -d "$1" || cp -r "$2" "$1"; cd "$0" && cp output_* device.txt notes.txt "$2"'
    runner = shlex.join(["sh", "-c", script, str(folder), str(seen)])
    result = session.judge(Case("old", (folder / "model.tflite").read_bytes(), inputs), f"command:run={runner}")
    assert (result.verdict, "It ran on LiteRT." in result.notes) == ("pass", True)
    assert_holds(stored(seen / "job.json"), job)
    for path in [folder / "model.tflite", *folder.glob("input_*")]:
        assert (seen / path.name).read_bytes() == path.read_bytes(), path.name
