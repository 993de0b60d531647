"""mAP on labelled photos."""

import json
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from detectors import save_photo
from liteconform import check_model, ssd_model
from liteconform.deploy.check.inputs import read_labels, read_own
from spoiled import spoilable, spoiled

NAMES = ["cat", "dog", "sea lion"]
GIVEN = "-r", "litert", "--image", "photos", "--labels", "labels.txt"


def bare_detections(model, photo, prepare):
    """Return rows of class, score and corners, by LiteRT's own calls."""
    interpreter = Interpreter(str(model))
    interpreter.allocate_tensors()
    (port,) = interpreter.get_input_details()
    pixels = np.asarray(Image.open(photo).convert("RGB").resize(port["shape"][2:0:-1], Image.BILINEAR))
    interpreter.set_tensor(port["index"], prepare(pixels)[None])
    interpreter.invoke()
    boxes, classes, scores, count = (interpreter.get_tensor(p["index"])[0] for p in interpreter.get_output_details())
    return np.column_stack([classes, scores, boxes])[: int(count)].tolist()


def as_coco(corners, width, height):
    top, left, bottom, right = corners
    return [left * width, top * height, (right - left) * width, (bottom - top) * height]


@pytest.fixture
def labelled(cli):
    """Six photos whose objects are just what float.tflite finds, as COCO's JSON and as YOLO's labels."""
    Path("float.tflite").write_bytes(ssd_model(kind="ssd").model)
    Path("labels.txt").write_text("\n".join(NAMES))
    for folder in ("photos", "yolo"):
        Path(folder).mkdir()
    ids, images, annotations = [7, 2, 90], [], []
    for number in range(6):
        rows = bare_detections(
            "float.tflite", save_photo(f"photos/{number}.png", number), lambda x: x / np.float32(127.5) - 1
        )
        images.append({"id": number, "file_name": f"val/{number}.jpg", "width": 96, "height": 64})
        annotations += (
            {"image_id": number, "category_id": ids[int(r[0])], "bbox": as_coco(r[2:], 96, 64)} for r in rows
        )
        lines = (f"{r[0]:.0f} {(r[3] + r[5]) / 2} {(r[2] + r[4]) / 2} {r[5] - r[3]} {r[4] - r[2]}" for r in rows)
        Path(f"yolo/{number}.txt").write_text("\n".join(lines))
    categories = [{"id": each, "name": name.title()} for each, name in sorted(zip(ids, NAMES, strict=True))]
    Path("coco.json").write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))


@pytest.mark.usefixtures("labelled")
@pytest.mark.parametrize("truth", ["coco.json", "yolo"])
def test_a_model_that_finds_just_what_is_there_has_an_map_of_one(truth):
    result = check_model("float.tflite", "litert", images="photos", labels="labels.txt", truth=truth)
    assert (result.accuracy.own.map, result.accuracy.photos) == (pytest.approx(1), 6)


@pytest.mark.usefixtures("labelled")
def test_a_drop_fails_every_command_and_the_table_has_each_row(cli):
    graph = ssd_model(kind="ssd", dtype="int8").graph
    Path("m.tflite").write_bytes(spoiled(graph, spoilable(graph)[0], 64).content)
    given = "m.tflite", *GIVEN, "--truth", "coco.json", "--against", "float.tflite", "--max-map-drop"
    said = cli("check", *given, 0.05, status=1)
    rows = [line.split("  ")[0] for line in said.split("---\n")[-1].split("\n\n")[0].splitlines()]
    assert [row[:15] for row in rows] == ["the float model", "this model on L", rows[2][:15]]
    assert rows[2].startswith("litert")
    assert "give or take" in said
    for command in ("fix", "convert"):
        cli(command, *given, 0.05, "-o", "out.tflite", status=1)
    assert not Path("out.tflite").exists()
    cli("check", *given, 0.9999)


@pytest.mark.usefixtures("labelled")
def test_classes_that_cannot_be_matched_by_name_are_not_guessed(cli):
    assert "give its names with --labels" in cli("check", "float.tflite", *GIVEN[:4], "--truth", "coco.json", status=2)
    Path("labels.txt").write_text("chat\nchien\notarie")
    assert "has none of its classes" in cli("check", "float.tflite", *GIVEN, "--truth", "coco.json", status=2)


@pytest.mark.usefixtures("labelled")
def test_a_gate_on_an_map_of_zero_does_not_hold(cli):
    for path in Path("yolo").iterdir():
        path.write_text("0 0.001 0.001 0.001 0.001")
    assert "an mAP of 0" in cli("check", "float.tflite", *GIVEN, "--truth", "yolo", "--max-map-drop", 0.1, status=1)


@pytest.mark.usefixtures("labelled")
def test_ids_as_text_and_a_background_in_the_list_of_classes_change_nothing():
    coco = json.loads(Path("coco.json").read_text())
    for each in coco["annotations"][::2]:
        each["image_id"] = str(each["image_id"])
    Path("coco.json").write_text(json.dumps(coco))
    for path in Path("yolo").iterdir():
        path.write_text("\n".join(f"{int(line[0]) + 1}{line[1:]}" for line in path.read_text().splitlines()))
    Path("yolo/classes.txt").write_text("\n".join(["background", *NAMES]))
    for truth in ("coco.json", "yolo"):
        found = check_model("float.tflite", "litert", images="photos", labels="labels.txt", truth=truth).accuracy
        assert found.own.map == pytest.approx(1)


@pytest.mark.usefixtures("labelled")
def test_a_photo_that_was_labelled_before_it_was_turned_upright_is_refused(cli):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open("photos/0.png").save("photos/0.png", exif=exif.tobytes())
    assert "is 64 by 96 once it is upright" in cli("check", "float.tflite", *GIVEN, "--truth", "coco.json", status=2)


def test_it_agrees_with_pycocotools_on_bare_litert(data):
    model, folder = data / "detectors/ssd_mobilenet_v1_coco_uint8_metadata.tflite", data / "labelled"
    coco, names = COCO(folder / "instances.json"), read_labels(read_own(model, [], []), None)
    ids = {each["name"]: each["id"] for each in coco.cats.values()}
    found = [
        {
            "image_id": number,
            "category_id": ids[names[int(label)]],
            "score": score,
            "bbox": as_coco(box, image["width"], image["height"]),
        }
        for number, image in coco.imgs.items()
        for label, score, *box in bare_detections(model, folder / "images" / image["file_name"], np.asarray)
        if names[int(label)] in ids
    ]
    theirs = COCOeval(coco, coco.loadRes(found), "bbox")
    for step in (theirs.evaluate, theirs.accumulate, theirs.summarize):
        step()
    ours = check_model(model, "litert", images=folder / "images", truth=folder / "instances.json").accuracy.own
    assert (ours.map, ours.map50) == pytest.approx(theirs.stats[:2], abs=0.001)
