"""Label files name the right class, or say why they can't."""

import re
from pathlib import Path

import numpy as np
import pytest

from liteconform import InputError, ssd_model
from liteconform.deploy.check.inputs import read_labels, read_own
from liteconform.deploy.gate.yolo import yolo
from liteconform.inputs.labels import class_names
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph
from liteconform.support.fonts import font_for

NAMES = ["bird", "hot dog", "猫"]
PBTXT = """# item { id: 9 }
item {
  name: "/m/015p6"
  id: 1
  display_name: "bird"
  keypoints { id: 0 label: "name" }
}
item { id: 3, name: '\\347\\214\\253' }
item: {
  id: 2  # "id: 7"
  name: "hot dog"
}
"""
FORMS = {
    "plain": "bird\nhot dog\n猫\n",
    "background": "background\nbird\nhot dog\n猫",
    "question marks": "???\nbird\nhot dog\n猫\n",
    "dunder": "__background__\nbird\nhot dog\n猫\n",
    "coral": "0  bird\n1  hot dog\n2  猫\n",
    "coral with a background": "0 Background\n1 bird\n2 hot dog\n3 猫\n",
    "numbered from 1": "1: bird\n3: 猫\n\n2: hot dog\n",
    "pbtxt": PBTXT,
    "pbtxt in UTF-8": PBTXT.replace("\\347\\214\\253", "猫"),
}
SAVED = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "padded": lambda text: text.replace("\n", " \n") + "\n\n",
}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "model.tflite").write_bytes(ssd_model(num_classes=3).model)
    own = read_own(tmp_path / "model.tflite", [], [], "", "")

    def labels(content):
        (tmp_path / "labels.txt").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_labels(own, tmp_path / "labels.txt")

    return labels


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("saved", SAVED)
def test_each_form_gives_the_same_names(read, form, saved):
    text = SAVED[saved](FORMS[form])
    assert read(text) == NAMES
    assert class_names(text.lstrip("\ufeff").splitlines(), None) == NAMES


def test_gaps_and_names_that_look_like_something_else(read):
    assert read("0  bird\n2  cat\n") == ["bird", "class 1", "cat"]
    assert read("background\nbird\ncat") == ["background", "bird", "cat"]  # since the model counts it
    assert read("10 km\n20 km\nstop") == ["10 km", "20 km", "stop"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("bird\ncat\n", "names for 2 classes, but the model has 3"),
        ("bird\ncat\ndog\nfox\n", "background must come first"),
        ("bird\n\ncat\ndog\n", "names for 4 classes"),
        ("0 bird\n1 cat\n", "names for 2 classes"),
        ("0 bird\n2 cat\n2 dog\n", "2 is both 'cat' and 'dog'"),
        (PBTXT[:-3], "cut short"),
        ("item { name: 'bird' }", "lacks its `id`"),
        ("bär\ncat\ndog".encode("cp1252"), "not UTF-8"),
        ("bird\ncat\ndog".encode("utf-16"), "not UTF-8"),
        ("bird\ncat\ndog".encode("utf-16-le"), "not UTF-8"),
        ("\n\n", "no names"),
        ("<!DOCTYPE html>\n<html>\n</html>", "an HTML page"),
    ],
)
def test_a_file_that_would_give_wrong_names_is_refused(read, content, cause):
    with pytest.raises(InputError, match=rf"labels\.txt: .*{re.escape(cause)}"):
        read(content)


@pytest.mark.parametrize(("head", "classes"), [([1, 84, 84], 80), ([1, 300, 6], None)])
def test_a_yolo_head_shows_its_classes(head, classes):
    editor = Editor()
    editor.builtin("RELU", [editor.input("x", "float32", [1, 64, 64, 3])], [editor.tensor("y", "float32", head)])
    reader = yolo(Graph(editor.finish([1])), [[np.zeros(head)]], 0.1)
    assert (reader and reader.classes) == classes


def test_the_coco_detectors_cat_is_a_cat(data, tmp_path):
    own = read_own(data / "detectors/ssd_mobilenet_v1_coco_uint8_metadata.tflite", [], [], "", "")
    names = read_labels(own, None)
    Path(tmp_path, "labels.txt").write_text("\n".join(["???", *names]))
    assert (len(names), names[16], read_labels(own, tmp_path / "labels.txt")[16]) == (90, "cat", "cat")


@pytest.mark.parametrize("word", ["żółć", "kuş", "кошка", "γάτα", "vịệt", "猫车", "ねこ車", "고양이", "แมว", "قطة"])
def test_no_letter_is_drawn_as_a_box(word):
    font = font_for(word, 15)
    box = np.asarray(font.getmask("\U0010fffd")).tolist()
    assert [letter for letter in word if np.asarray(font.getmask(letter)).tolist() == box] == []
