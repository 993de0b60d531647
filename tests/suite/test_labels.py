"""Label files name the right class, or say why they can't."""

import re
from pathlib import Path

import pytest

from liteconform import InputError, ssd_model
from liteconform.deploy.check.inputs import read_labels, read_own
from liteconform.inputs.labels import class_names, names_in_file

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

    def labels(content, name="labels.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_labels(own, tmp_path / name)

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


STRUCTURED = {
    "list.json": '[\n"bird",\n"hot dog",\n"\\u732b"\n]',
    "map.JSON": '{"2": "猫", "0": "bird", "1": "hot dog"}',
    "from-one.json": '{"1": "bird", "2": "hot dog", "3": "猫"}',
    "by-name.json": '{"猫": 2, "bird": 0, "hot dog": 1}',
    "config.json": '{"d_model": 256, "id2label": {"0": "bird", "1": "hot dog", "2": "猫"}}',
    "coco.json": '{"categories": [{"id": 1, "name": "bird"}, {"id": 3, "name": "猫"}, {"id": 2, "name": "hot dog"}]}',
    "detr.json": '["bird", "hot dog", "猫", "no object"]',
    "list.yml": "- bird\n- hot dog\n- 猫\n",
    "data.yaml": "path: ../pets  # root\ntest:\nnames:\n  0: bird\n  1: hot dog\n  2: 猫\ndownload: |\n  import x\n",
    "roboflow.yaml": "nc: 3\nnames: ['bird', 'hot dog', '猫']\nroboflow:\n  version: 2\n",
}


@pytest.mark.parametrize("name", STRUCTURED)
@pytest.mark.parametrize("saved", SAVED)
def test_json_and_yaml_give_the_same_names(read, name, saved):
    assert read(SAVED[saved](STRUCTURED[name]), name) == NAMES


def test_names_stay_text_and_ids_stay_the_models(read):
    assert read("names: [no, 007, null]", "data.yaml") == ["no", "007", "null"]
    assert names_in_file('{"1": "bird"}', ".json", None) == ["class 0", "bird"]
    assert names_in_file('["N/A", "bird", "no object"]', ".json", 2) == ["N/A", "bird"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '["bird", "cat"', "not valid JSON"),
        ("a.json", '["bird", "cat"]', "names for 2 classes"),
        ("a.json", '{"0": "bird", "1": "cat", "1": "dog"}', "1 is both"),
        ("a.json", '{"0": ["n01", "tench"]}', "no class names"),
        ("a.json", '["bird", null, "cat"]', "no class names"),
        ("a.yaml", "names:\n\t0: bird", "not valid YAML"),
        ("a.yaml", "nc: 4\nnames: [a, b, c]", "`nc` is '4', but it has 3"),
        ("a.yaml", "nc: 2", "it has 0 `names`"),
        ("a.yaml", "bird\ncat\ndog", "no class names"),
        ("a.txt", '[\n"bird"\n]', "looks like JSON or YAML"),
    ],
)
def test_json_or_yaml_that_would_give_wrong_names_is_refused(read, name, content, cause):
    with pytest.raises(InputError, match=rf"{name}: .*{re.escape(cause)}"):
        read(content, name)


def test_the_coco_detectors_cat_is_a_cat(data, tmp_path):
    own = read_own(data / "detectors/ssd_mobilenet_v1_coco_uint8_metadata.tflite", [], [], "", "")
    names = read_labels(own, None)
    Path(tmp_path, "labels.txt").write_text("\n".join(["???", *names]))
    assert (len(names), names[16], read_labels(own, tmp_path / "labels.txt")[16]) == (90, "cat", "cat")
