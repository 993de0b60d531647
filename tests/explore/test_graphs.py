"""Graphs of several operators: how they are written, grown and shrunk."""

import json
import tomllib
from itertools import islice

import pytest

from liteconform import InputError, Session, ssd_model
from liteconform.operators.graphs import GRAPHS
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.explore.observe import Candidate, Observer
from liteconform.suite.explore.search import plans
from liteconform.support.files import BUNDLED_KNOWN


def test_grown_graphs_are_valid_varied_and_the_same_for_a_seed():
    drawn = [plan.keys(1) for plan in islice(plans([GRAPHS], 0), 25)]
    assert drawn[:3] == [plan.keys(1) for plan in islice(plans([GRAPHS], 0), 3)]
    facts = [Candidate.of(keys).info.properties for keys in drawn]
    sizes = {len(keys["operators"]) for keys in drawn}
    assert (min(sizes), max(sizes)) == (2, 12)
    assert len({name for each in facts for name in each["operators"]}) > 40
    assert any(each["inner_outputs"] for each in facts)
    assert any(len({*step["reads"]}) < len(step["reads"]) for keys in drawn for step in keys["operators"])


def test_a_graph_is_grown_only_from_what_is_allowed():
    for plan in islice(plans([GRAPHS], 0, lambda keys: keys["kind"] in ("add", "tanh")), 5):
        assert {step["kind"] for step in plan.keys(1)["operators"]} <= {"add", "tanh"}


@pytest.mark.parametrize(
    ("operators", "message"),
    [
        ([], "operators"),
        ([{"kind": "rellu"}], "step 1: `kind` is 'rellu'"),
        (
            [{"kind": "relu", "name": "first"}, {"kind": "tanh", "reads": ["frist"]}],
            "step 2: .*named 'frist'; there are input, first",
        ),
        ([{"kind": "relu", "reads": ["input", "input"]}], "RELU reads 1"),
        ([{"kind": "relu", "name": "a"}, {"kind": "relu", "name": "a"}], "two steps have the name"),
        ([{"kind": "sqrt"}], "isn't defined for these numbers"),
        ([{"kind": "less", "name": "mask"}, {"kind": "add", "reads": ["input", "mask"]}], "`y` must be float32"),
        ([{"kind": "conv-2d"}], "it takes a shape of 4 axes"),
        ([{"kind": "greater"}, {"kind": "relu"}], "RELU can't read a tensor of bool"),
        ([{"kind": "input", "low": float("nan")}, {"kind": "relu"}], "`low` and `high`"),
        ([{"kind": "relu", "shape": [3]}], "takes no `shape`"),
        ([{"kind": "add", "reads": ["input", 1e40]}], "is no float32 constant"),
        ([{"kind": "svdf"}], "can't have a step"),
        ([{"kind": "input"}], "needs an operator"),
    ],
)
def test_a_mistake_in_a_graph_is_named(operators, message):
    with pytest.raises(InputError, match=message):
        ssd_model(kind="graph", operators=operators)


@pytest.mark.parametrize(
    ("keyword", "models"),
    [
        ("graph or transpose or batch-matmul or relu or add", 150),
        pytest.param("graph", 4000, marks=pytest.mark.nightly),
    ],
)
def test_explore_finds_the_fusion_that_xnnpack_gets_wrong_and_shrinks_it(cli, tmp_path, keyword, models):
    out, known = tmp_path / "out", tmp_path / "known"
    known.mkdir()
    tables = (BUNDLED_KNOWN / "litert.toml").read_text().split("[[deviation]]")
    (known / "litert.toml").write_text("[[deviation]]".join(each for each in tables if "xnnpack-transpose" not in each))
    options = "--known", known, "--models", models, "--budget", 3000, "--out", out
    cli("explore", "-r", "litert", "-k", keyword, *options, status=1)
    results = json.loads((out / "results.json").read_text())["results"]
    scenes = (out / each["sighting"]["reproducer"] / "scene.toml" for each in results if each["verdict"] == "wrong")
    steps = (tomllib.loads(scene.read_text())["case"][0].get("operators", []) for scene in scenes)
    found = [[step["kind"] for step in each if step["kind"] != "input"] for each in steps]
    assert any(kinds[-2:] == ["transpose", "batch-matmul"] and len(kinds) <= 4 for kinds in found), found


def test_a_refusal_that_any_operator_may_meet_keeps_none_out_of_graphs(tmp_path):
    (tmp_path / "known").mkdir()
    keys = 'id = "a"\ntitle = "A"\ncomponent = "B"\nversions = ["1"]\nwhen = []\nsometimes = {}\n'
    (tmp_path / "known/litert.toml").write_text(f'format = 1\n[[deviation]]\n{keys}verdict = "refused"\nmessage = "no"')
    with Session(known=tmp_path / "known") as session:
        assert Observer(session._engine, RuntimeSpec.parse("litert")).is_clear({"kind": "tanh"})
