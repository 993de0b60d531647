"""Models with open sizes, with several signatures, and with ends that can't be judged."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

import unusual
from liteconform import Case, InputError, Session
from liteconform.inputs.own import own_case, signature_case
from liteconform.model.cut import cut, signature_model
from liteconform.model.editor import Editor, pack
from liteconform.model.graph import Graph
from liteconform.runtimes import catalog
from small_models import relu_model, with_signatures

MODEL, PHOTO = Path("model.tflite"), Path("photo.png")
TWO = with_signatures(detect=relu_model([1, 8, 8, 3]), embed=relu_model([1, 3, 6, 4], name="crop", then=["TANH"]))


@pytest.fixture(autouse=True)
def _apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(catalog, "_BUILT_IN", (*catalog._BUILT_IN, unusual.BadTanh))
    Image.fromarray(np.random.RandomState(0).randint(0, 256, (70, 130, 3), np.uint8)).save(PHOTO)


def shapes(case):
    return {tensor.shape for tensor in case.graph.tensors} | {array.shape for array in case.inputs[0].values()}


@pytest.mark.parametrize(
    ("declared", "signature", "fed"),
    [
        ([1, 1, 1, 3], [-1, -1, -1, 3], (1, 64, 128, 3)),
        ([1, 3, 1, 1], [1, 3, -1, -1], (1, 3, 64, 128)),
        ([1, 1, 1, 1], [1, 1, -1, -1], (1, 1, 64, 128)),
        ([1, 32, 1, 1], [1, 32, -1, 1], (1, 32, 128, 1)),
        ([1, 48, 48, 3], [1, -1, -1, 3], (1, 48, 48, 3)),
    ],
)
def test_an_open_size_is_the_photos(declared, signature, fed):
    MODEL.write_bytes(relu_model(declared, signature, then=["TANH"]))
    case = own_case(MODEL, [PHOTO])
    assert shapes(case) == {fed}
    assert [*case.graph.unpack().subgraphs[0].tensors[0].shapeSignature] == signature


def test_or_an_arrays_or_a_usual_one():
    MODEL.write_bytes(relu_model([1, 1, 1, 3], [-1, -1, -1, 3]))
    np.save("x.npy", np.ones((2, 5, 7, 3), np.float32))
    np.save("other.npy", np.ones((2, 6, 7, 3), np.float32))
    assert shapes(own_case(MODEL, [PHOTO], [Path("x.npy")])) == {(2, 5, 7, 3)}
    assert shapes(own_case(MODEL)) == {(1, 256, 256, 3)}
    resized = own_case(MODEL, [], [Path("x.npy"), Path("other.npy")])
    assert [each["x"].shape for each in resized.inputs] == [(2, 5, 7, 3), (2, 6, 7, 3)]
    np.save("other.npy", np.ones((2, 6, 7, 4), np.float32))
    with pytest.raises(InputError, match=r"other\.npy: 'x' is float32 \[2, 6, 7, 4\]"):
        own_case(MODEL, [], [Path("x.npy"), Path("other.npy")])
    MODEL.write_bytes(relu_model([1, 1, 4], [-1, -1, 4]))
    assert shapes(own_case(MODEL)) == {(1, 32, 4)}


def test_a_fault_that_one_pixel_would_hide_shows_at_an_open_size(cli):
    MODEL.write_bytes(relu_model([1, 1, 1, 3], [1, -1, -1, 3], then=["TANH"]))
    assert "[1, 64, 128, 3]" in cli("check", MODEL, "--image", PHOTO, "-r", "litert", "-r", "mnn")
    assert "wrong" in cli("check", MODEL, "--image", PHOTO, "-r", "bad-tanh", status=1)


def test_a_size_that_the_model_does_not_take_is_said():
    editor = Editor(Graph(relu_model([1, 1, 1, 3], [1, -1, -1, 3])))
    flat = editor.tensor("flat", "float32", [3])
    editor.builtin("RESHAPE", [1, editor.constant("shape", np.array([3], np.int32))], [flat])
    MODEL.write_bytes(editor.finish([flat]))
    with pytest.raises(InputError, match=r"can't run it at x \[1, 64, 128, 3\]; give an --input"):
        own_case(MODEL, [PHOTO])


def test_each_signature_gets_what_it_can_take():
    MODEL.write_bytes(TWO)
    np.savez("crop.npz", crop=np.full((1, 3, 6, 4), 7, np.float32))
    case = own_case(MODEL, [PHOTO], [Path("crop.npz")])
    other = signature_case(case, "embed")
    assert (case.model, len(case.inputs), len(other.inputs)) == (TWO, 1, 2)
    assert [op.name for op in other.graph.operators] == ["RELU", "TANH"]
    assert (other.inputs[0]["crop"].std() > 0, other.inputs[1]["crop"].mean()) == (True, 7)
    np.savez("crop.npz", neither=np.zeros(3))
    with pytest.raises(InputError, match="neither"):
        own_case(MODEL, [], [Path("crop.npz")])


def test_a_fault_in_the_second_signature_is_no_pass(cli):
    MODEL.write_bytes(TWO)
    cli("check", MODEL, "--image", PHOTO, "-r", "litert", "-r", "bad-tanh", "--out", "out", status=1)
    right, wrong = json.loads(Path("out/results.json").read_text())["results"]
    assert (right["verdict"], wrong["verdict"]) == ("pass", "wrong")
    assert "detect: pass; embed: wrong" in wrong["notes"][-1]
    assert "signature 'embed'" in wrong["problems"][0]["message"]
    with Session() as session:
        case = Case("two", TWO, [{"x": np.ones((1, 8, 8, 3), np.float32)}])
        assert [session.judge(case, runtime).verdict for runtime in ("litert", "bad-tanh")] == ["pass", "wrong"]
        assert "Signature 'embed': No input fits it, so seeded noise was used." in session.judge(case, "litert").notes
        assert session.judge_outputs(case, [[case.inputs[0]["x"]]]).verdict == "inconclusive"
    cli("run", "--suite", ".", "-r", "bad-tanh", status=1)


def test_nor_is_it_for_a_file_that_is_written(cli):
    MODEL.write_bytes(TWO)
    assert "It is right" not in cli("fix", MODEL, "-r", "bad-tanh", "-o", "fixed.tflite", status=1)
    cli("convert", MODEL, "-r", "bad-tanh", "-o", "converted.tflite", status=1)
    assert "embed" in cli("convert", MODEL, "-o", "converted.mnn", status=2)
    assert not any(Path().glob("converted*"))
    cli("convert", MODEL, "-r", "litert", "-o", "converted.tflite")


def test_a_signature_that_cannot_be_fed_is_inconclusive(session):
    model = Graph(TWO).unpack()
    model.subgraphs[1].tensors[0].type = schema.TensorType.STRING
    MODEL.write_bytes(pack(model))
    result = session.judge(own_case(MODEL), "litert")
    assert (result.verdict, "'crop' is of the type string" in result.problems[0].message) == ("inconclusive", True)


def test_each_signature_is_exported_and_comes_back_judged(cli):
    MODEL.write_bytes(TWO)
    cli("export", MODEL, "phone", "--image", PHOTO)
    for expected in Path("phone").rglob("expected_0.npz"):
        shutil.copy(expected, expected.with_name("output_0.npz"))
    cli("judge", "phone")
    np.savez("phone/model.embed/output_0.npz", y1=np.full((1, 3, 6, 4), 9, np.float32))
    assert "wrong" in cli("judge", "phone", status=1)


def test_a_part_of_a_model_is_without_the_other_signatures():
    """Or a runtime that refuses an operator of theirs would seem to refuse each of this one's."""
    graph = Graph(TWO)
    part = Graph(cut(graph, graph.inputs, graph.outputs)).unpack()
    assert (len(part.subgraphs), len(part.operatorCodes)) == (1, 1)


def test_a_signature_keeps_the_subgraphs_that_it_calls():
    model = Graph(with_signatures(**{name: relu_model([2], name=name) for name in "abcd"})).unpack()
    op = model.subgraphs[2].operators[0]
    op.builtinOptions, op.builtinOptionsType = schema.WhileOptionsT(3, 1), schema.BuiltinOptions.WhileOptions
    alone = Graph(signature_model(Graph(pack(model)), "c")).unpack()
    options = alone.subgraphs[0].operators[0].builtinOptions
    called = [0, options.condSubgraphIndex, options.bodySubgraphIndex]
    assert [alone.subgraphs[index].tensors[0].name for index in called] == [b"c", b"d", b"b"]
    assert (len(alone.subgraphs), [each.signatureKey for each in alone.signatureDefs]) == (3, [b"c"])


COMMANDS = [
    "check model.tflite -r litert",
    "fix model.tflite -o fixed.tflite",
    "convert model.tflite -r litert -o converted.tflite",
    "export model.tflite exported",
    "judge model.tflite --input x.npy --captured x.npy",
    "bisect model.tflite -r litert",
    "run --suite . -r litert",
]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(("outputs", "cause"), [([], "has no outputs"), ([1], "'y0' is of the type string")])
def test_a_model_with_nothing_to_compare_is_refused(cli, command, outputs, cause):
    model = Graph(relu_model([2])).unpack()
    model.subgraphs[0].tensors[1].type, model.subgraphs[0].outputs = schema.TensorType.STRING, outputs
    MODEL.write_bytes(pack(model))
    np.save("x.npy", np.ones(2, np.float32))
    assert cause in cli(*command.split(), status=2)


@pytest.mark.parametrize("name", ["file", "allow_pickle", "a/b:0"])
def test_an_input_may_have_any_name(cli, name):
    MODEL.write_bytes(relu_model([1, 8, 8, 3], name=name, then=["TANH"]))
    cli("export", MODEL, "exported", "-r", "bad-tanh")
    assert [[*np.load(path)] for path in Path("exported").rglob("input_0.npz")] == [[name]] * 2
