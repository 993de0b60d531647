"""Which operators and processors a known deviation is about."""

import json
from pathlib import Path

import pytest

from liteconform import InputError, ssd_model
from liteconform.judging.known.entries import in_force, parse_known
from liteconform.operators.describe import describe
from liteconform.results import RuntimeInfo
from liteconform.runtimes.worker.identity import describe_cpu

CASES = {
    "detection": ssd_model(),
    "ssd": ssd_model(kind="ssd"),
    "reshape": ssd_model(kind="reshape", input_shape=[2, 3, 5], shape=[30]),
    "add": ssd_model(kind="add"),
}


def entry(**keys):
    usual = {"id": "a", "title": "A", "component": "B", "versions": ["1"], "verdict": "refused", "message": "no"}
    return parse_known({"deviation": [usual | {"when": {}} | keys]}, Path("mnn.toml"), "mnn")[0]


@pytest.mark.parametrize(
    ("keys", "surely", "perhaps"),
    [
        ({"operator": "ADD"}, ["add"], []),
        ({"operator": "ADD", "when": {"input_rank": 3}}, ["add"], []),
        ({"operator": "ADD", "when": {"types": "int8"}}, [], []),
        ({"operator": "RESHAPE"}, ["ssd", "reshape"], []),
        ({"operator": "RESHAPE", "when": {"declared_shapes": "right"}}, ["reshape"], []),
        ({"operator": ["ADD", "CONV_2D"], "when": {"input_dtype": "float32"}}, ["ssd", "add"], []),
        # With no operator, as before there was such a key.
        ({}, ["detection", "ssd", "reshape"], ["add"]),
        ({"when": {"input_rank": 3}}, ["reshape"], []),
        ({"when": {"case": CASES["add"].id}}, ["add"], []),
    ],
)
def test_what_an_entry_covers(keys, surely, perhaps):
    def covered(**how):
        return [name for name, case in CASES.items() if entry(**keys).covers_case(describe(case).properties, **how)]

    assert (covered(surely=True), covered()) == (surely, surely + perhaps)


@pytest.mark.parametrize(
    ("operator", "when", "covered", "other"),
    [
        ("MEAN", {"axes": "0"}, {"axes": "first"}, {}),
        ("PAD", {"padded_axes": "0"}, {"axes": "all"}, {}),
        ("CONV_2D", {"batch": {"min": 2}}, {"shape": [2, 4, 4, 3]}, {}),
        ("TRANSPOSE_CONV", {"channels_differ": True}, {}, {"channels": 3}),
        ("STRIDED_SLICE", {"strided": True}, {"ranges": "backwards"}, {}),
        ("LESS", {"broadcast_both_ways": True}, {"broadcast": "both"}, {"broadcast": "first"}),
        ("BATCH_MATMUL", {"broadcast_batch": True}, {"batch": "ones"}, {}),
        ("NON_MAX_SUPPRESSION_V4", {"more_slots_than_boxes": True}, {"max_output_size": 13}, {"max_output_size": 12}),
    ],
)
def test_an_operators_own_properties(operator, when, covered, other):
    cases = (ssd_model(kind=operator.lower().replace("_", "-"), **keys) for keys in (covered, other))
    assert [entry(operator=operator, when=when).covers_case(describe(c).properties) for c in cases] == [True, False]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"operator": "CONV2D"}, "did you mean `CONV_2D`"),
        ({"operator": "ADD", "when": {"batch": 2}}, "unknown key `batch`"),
        ({"operator": "ADD", "verdict": "wrong", "message": "", "quirk": "boxes-as-xy"}, "not one that"),
        ({"operator": "MEAN", "when": {"axes": 0}}, "`axes` is text"),
        ({"operator": "MEAN", "when": {"input_rank": "4"}}, "without the quotes"),
        ({"cpu": {"avx_vni": False}}, "did you mean `avx_vnni`"),
    ],
)
def test_a_mistake_is_named(keys, message):
    with pytest.raises(InputError, match=message):
        entry(**keys)


@pytest.mark.parametrize(("features", "holds"), [(["avx2"], True), (["avx2", "avx_vnni"], False), (["asimd"], False)])
def test_an_entry_may_depend_on_the_processor(features, holds):
    runtime = RuntimeInfo(name="mnn", version="1", settings={}, cpu_features=tuple(features))
    assert bool(in_force([entry(cpu={"avx2": True, "avx_vnni": False})], runtime)) == holds


def test_the_processor_is_read_and_recorded(cli):
    Path("arm").write_text("processor\t: 0\nFeatures\t: fp asimd crc32 asimddp\n")
    assert describe_cpu(Path("arm"))["cpu_features"] == ["asimd", "asimddp"]
    cli("run", "-r", "litert", "-k", "random/plain", "--out", "out")
    (runtime,) = json.loads(Path("out/results.json").read_text())["runtimes"]
    assert runtime["cpu_features"]
    assert {key: runtime[key] for key in ("cpu", "cpu_features")} == describe_cpu()
