"""`judge` on what a phone dumps."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import liteconform
from detectors import save_photo
from liteconform.inputs.own import own_case
from liteconform.model.editor import Editor

SIGNATURE = {"output_3": "boxes", "output_2": "classes", "output_1": "scores", "output_0": "num_detections"}
JUDGE = "judge", "m.tflite", "--image", "photo.png"


@pytest.fixture
def outputs(cli, session):
    """By name, in the graph's order, of a model whose signature numbers them the other way round."""
    graph = liteconform.ssd_model(kind="ssd", dtype="int8").graph
    editor, places = Editor(graph), {tensor.name: tensor.index for tensor in graph.outputs}
    listed = [schema.TensorMapT(name, places[tensor]) for name, tensor in SIGNATURE.items()]
    editor.model.signatureDefs = [
        schema.SignatureDefT([schema.TensorMapT("in", graph.inputs[0].index)], listed, "main")
    ]
    Path("m.tflite").write_bytes(editor.finish())
    case = own_case(Path("m.tflite"), [save_photo()])
    case.inputs[0]["image"].tofile("input.bin")
    np.savez("input.npz", **{"in": case.inputs[0]["image"]})
    return dict(zip(case.graph.output_keys, session._engine.kernel_sets["xnnpack"](case).outputs[0], strict=True))


def each_in_a_file(arrays, suffix):
    Path("dump").mkdir()
    for name, array in arrays.items():
        np.save(f"dump/{name}", array) if suffix == ".npy" else array.tofile(f"dump/{name}{suffix}")
    return [f"dump/{name}{suffix}" for name in arrays]


def npz(*arrays, **named):
    np.savez("out.npz", *arrays, **named)
    return ["out.npz"]


DUMPS = {
    "signature": lambda o: npz(**{name: o[tensor] for name, tensor in SIGNATURE.items()}),
    "position": lambda o: npz(*o.values()),
    "npy files": lambda o: each_in_a_file(o, ".npy")[::-1],
    "numbered raw files": lambda o: each_in_a_file(dict(enumerate(o.values())), ".bin"),
    "a folder": lambda o: each_in_a_file({name: o[tensor] for name, tensor in SIGNATURE.items()}, ".raw") and ["dump"],
    "one raw file": lambda o: Path("all.bin").write_bytes(b"".join(map(bytes, o.values()))) and ["all.bin"],
}


@pytest.mark.parametrize("dump", DUMPS)
def test_each_kind_of_dump(outputs, dump):
    result = liteconform.judge_model("m.tflite", DUMPS[dump](outputs), images="photo.png", agree_above=0.5)
    assert liteconform.assert_safe(result).agreement.matches


@pytest.mark.parametrize("given", ["input.bin", "input.npz"])
def test_the_input_may_be_raw_or_named_by_the_signature(cli, outputs, given):
    assert "safe" in cli("judge", "m.tflite", "--input", given, "--captured", *npz(**outputs))


def test_what_could_be_either_is_asked_about(cli, outputs):
    command = *JUDGE, "--captured", *npz(**dict(zip("abcd", outputs.values(), strict=True)))
    assert "which of ['b', 'c'] is which of the model's outputs ['classes', 'scores']" in cli(*command, status=2)
    cli(*command, "--map", "c=scores")
    cli(*command, "--map", "b=output_1", status=1)
    assert "--map c=marks must pair" in cli(*command, "--map", "c=marks", status=2)


def test_raw_bytes_of_another_length_are_named(cli, outputs):
    files = each_in_a_file(outputs | {"boxes": outputs["boxes"][:, :5]}, ".bin")
    said = cli(*JUDGE, *(f"--captured={file}" for file in files), status=2)
    assert "80 raw bytes, but float32 [1, 10, 4] would be 160" in said


def test_scores_that_are_all_too_low_fail_the_gate(cli, outputs):
    best = outputs["scores"].max()
    Path("labels.txt").write_text("cat\ndog\nbird\n")
    command = *JUDGE, "--captured", *npz(**outputs | {"scores": outputs["scores"] * np.float32(0.8)})
    said = cli(*command, "--agree-above", 0.9, "--labels", "labels.txt", "--out", "out", status=1)
    name = ["cat", "dog", "bird"][int(outputs["classes"][0, 0])]
    assert f"photo.png: missing detection: {name}, score {best:.3f} in the original" in said
    assert f"(this runtime gives it {best * 0.8:.3f}" in said
    assert ElementTree.parse("out/junit.xml").getroot().get("failures") == "1"
    with pytest.raises(AssertionError, match="missing detection"):
        liteconform.assert_safe(liteconform.judge_model("m.tflite", "out.npz", images="photo.png", agree_above=0.9))
