import math
import re
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from liteconform import InputError, load_suite, ssd_model
from liteconform.operators.describe import MODEL_PROPERTIES, describe
from liteconform.operators.registry import entries
from liteconform.suite.built import built
from liteconform.suite.load import selected
from liteconform.suite.pairwise import covering
from liteconform.suite.select import select

SCENE = """
[[case]]
name = "pair"
why = "Zwei Kästen."
nms_iou_threshold = 1
boxes = [[0.1, 0.1, 0.3, 0.4], [0.6, 0.5, 0.9, 0.7]]
scores = [[0.9], [0.8]]
"""


@pytest.fixture(scope="module")
def suite():
    return [*map(built, selected(None, ""))]


def test_the_suite_is_wide_and_each_case_says_why(suite):
    assert len(suite) >= 150
    assert all(case.why for case in suite)
    facts = [describe(case).properties for case in suite]
    for entry in (entry for entry in entries().values() if entry.kinds):
        if entry.name == "READ_VARIABLE":  # whose cases are whole models, since it takes three more operators
            assert any(entry.name in each["operators"] for each in facts)
            continue
        seen = {name for each in facts if each.get("operator") == entry.name for name in each}
        assert seen == {"operator", *MODEL_PROPERTIES, *entry.properties}, entry.name
    crossed = {(each.get("batch"), each.get("max_detections")) for each in facts}
    assert {(batch, slots) for batch in (1, 2, 4) for slots in (1, 10, 60)} <= crossed
    assert any((each.get("num_anchors"), each.get("num_classes")) == (1917, 90) for each in facts)


def test_a_grid_gives_readable_ids(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/a.toml").write_text('[[case]]\nname = "x"\ngrid = { batch = [1, 2], use_regular_nms = [true] }')
    assert [case.id for case in load_suite(tmp_path)] == [f"mine/a/x,batch={n},use_regular_nms=true" for n in (1, 2)]


@pytest.mark.parametrize("saved", [SCENE.replace("\n", "\r\n"), "\ufeff" + SCENE, SCENE.replace("= 1\n", "= 1.0\n")])
def test_a_file_as_people_save_it_gives_the_same_case(tmp_path, saved):
    (tmp_path / "a.toml").write_bytes(SCENE.encode())
    (tmp_path / "b.TOML").write_bytes(saved.encode())
    clean, other = load_suite(tmp_path)
    assert (clean.hash, clean.why) == (other.hash, other.why)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SCENE + "max_detection = 3", "case 'pair': unknown key `max_detection`; did you mean `max_detections`?"),
        (SCENE + 'batch = "2"', "case 'pair': `batch`: expected `int`, got `str`"),
        (SCENE + "grid = { batch = [] }", "case 'pair': `grid[...]`: expected `array` of length >= 1"),
        (SCENE + "grid = { nms_iou_threshold = [0.5] }", "`nms_iou_threshold` is given both by itself and in `grid`"),
        (SCENE + "detections = [[1, 0]]", "`detections` is [[1, 0]], but the reference finds [[0, 0], [1, 0]]"),
        (SCENE + "malformed = { seed = 1 }", "`malformed` leaves the model valid"),
        (SCENE.replace("[0.8]", "[0.8, 0.1]"), "`scores[1]` has 2 numbers, but needs 1"),
        (SCENE.replace("[0.8]", '["high"]'), "`scores[1][0]`: expected `float`, got `str`"),
        (SCENE.replace("[[0.9], [0.8]]", "[[0.9]]"), "`boxes` has 2 rows, but there are 1 anchors"),
        (SCENE.replace('"pair"', '"a pair"'), "`name` is needed"),
        (SCENE.replace("[[case]]", "[case]"), "`case`: expected `array`, got `object`"),
        (SCENE.replace("[[case]]", "[[cases]]"), "unknown key `cases`; did you mean `case`?"),
        (SCENE * 2, "two cases have the id mine/pair"),
        (SCENE + "batch = ", "not valid TOML"),
        (SCENE.encode("utf-16"), "not UTF-8 text"),
        ("", "it has no [[case]]"),
        ("format = 2\n" + SCENE, "`format` is 2"),
        (SCENE + f"grid = {{ seed = {[*range(99)]}, batch = {[*range(99)]} }}", "past the limit of 2,000 cases"),
    ],
    ids=lambda value: value[-25:] if isinstance(value, str) else "bytes",
)
def test_a_mistake_names_the_file_and_the_key(tmp_path, content, message):
    (tmp_path / "mine.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=f"mine.toml: .*{re.escape(message)}"):
        load_suite(tmp_path)


def test_a_model_that_is_dropped_in_is_a_case(tmp_path, session):
    (tmp_path / "my detector.tflite").write_bytes(ssd_model(kind="ssd").model)
    (case,) = load_suite(tmp_path)
    assert case.id == "own/my_detector"
    assert session.judge(case, "litert").ok


IDS = ["a/batch=1,slots=1", "a/batch=1,slots=10", "a/batch=2,slots=1", "b/Plain"]


@pytest.mark.parametrize(
    ("expression", "chosen"),
    [
        ("", [0, 1, 2, 3]),
        ("batch=1", [0, 1]),
        ("a/batch=1,slots=1", [0]),
        ("plain or (slots=1 and not batch=1)", [2, 3]),
    ],
)
def test_selection(expression, chosen):
    assert select(IDS, expression) == [IDS[i] for i in chosen]


@pytest.mark.parametrize("expression", ["nothing", "a b", "a and", "(a", "()", "a'\"b"])
def test_a_selection_that_is_invalid_or_empty_is_an_error(expression):
    with pytest.raises(InputError, match="-k"):
        select(IDS, expression)


@given(st.lists(st.integers(1, 6), min_size=2, max_size=7))
def test_pairwise_has_every_pair_in_few_cases(sizes):
    points = covering(sizes)
    for a, b in combinations(range(len(sizes)), 2):
        assert len({(point[a], point[b]) for point in points}) == sizes[a] * sizes[b]
    assert len(points) <= 2.2 * math.prod(sorted(sizes)[-2:])


def test_pairwise_ids_show_what_varies_and_a_run_takes_the_core(cli):
    Path("a.toml").write_text("""
        core = ["types=int8"]
        [[case]]
        kind = "add"
        pairwise = { types = ["float32", "int8"], shape = [[2], [2, 3]], broadcast = ["none", "scalar"] }
    """)
    names = [
        "types=float32",
        "types=float32,shape=2x3,broadcast=scalar",
        "types=int8,broadcast=scalar",
        "types=int8,shape=2x3",
    ]
    with pytest.raises(InputError, match="`core` names 'types=int8', which is no case"):
        load_suite(".")
    Path("a.toml").write_text(Path("a.toml").read_text().replace("types=int8", "types=float32"))
    assert [case.id for case in load_suite(".")] == [f"a/{name}" for name in names]
    for options, total in (([], "1 result "), (["--full"], "4 results"), (["-k", "int8"], "2 results")):
        assert total in cli("run", "--suite", ".", "-r", "litert", "--out", len(options), *options)
    assert "gone" not in cli("diff", "1", "0")
