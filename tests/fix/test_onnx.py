"""Each operator that we write as ONNX, on seeded random models, run by ONNX Runtime and held to its reference."""

import os
from itertools import islice

import onnx
import pytest

from liteconform import InputError, ssd_model
from liteconform.adapters.written_onnx import WrittenOnnxAdapter
from liteconform.deploy.convert.engine import WritingEngine
from liteconform.deploy.convert.routes import with_our_writer
from liteconform.deploy.onnx.site import WRITERS
from liteconform.deploy.onnx.write import UnwritableError, write_onnx
from liteconform.operators.registry import entries
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.explore.search import GRAPHS, plans

MODELS = int(os.environ.get("LITECONFORM_ONNX_MODELS", "2"))
"""For each operator."""
WRITTEN = RuntimeSpec(WrittenOnnxAdapter)


@pytest.fixture(scope="module")
def engine():
    with WritingEngine(None, False, Limits(), print) as warm:
        yield warm


def cases(operator):
    """Those of the operator's random models that we can write, each with its file."""
    for plan in islice(plans([entries()[operator]], 0), 30 * MODELS):
        try:
            case = ssd_model(**{key: value for key, value in plan.keys(2).items() if key != "declared_shape"})
            if not case.twin:
                yield case, write_onnx(case.graph, {})
        except (InputError, UnwritableError):
            continue


@pytest.mark.parametrize("operator", WRITERS)
def test_an_operator_gives_what_its_reference_does(engine, operator):
    found = [*islice(cases(operator), MODELS)]
    assert found
    for case, content in found:
        onnx.checker.check_model(onnx.load_from_string(content), full_check=True)
        assert engine.verdict(case, WRITTEN) == "pass"


@pytest.mark.parametrize("types", ["float32", "int8"])
def test_operators_in_company_keep_track_of_their_layouts(engine, types):
    """A picture stays planar after a convolution, so whatever reads it next has to move its axes and constants."""
    among = [
        entries()[name] for name in ("CONV_2D", "ADD", "CONCATENATION", "PAD", "TRANSPOSE", "MEAN", "SLICE", "SPLIT")
    ]
    verdicts = []
    for plan in islice(plans([GRAPHS, *among], 0), 40 * MODELS):
        try:
            case = (
                ssd_model(**keys)
                if (keys := plan.keys(1))["kind"] == "graph" and keys.get("types", "float32") == types
                else None
            )
            if case and write_onnx(case.graph, {}):
                verdicts.append(engine.verdict(case, WRITTEN))
        except (InputError, UnwritableError):
            continue
    assert {*verdicts} == {"pass"}


def test_a_mistake_of_the_writer_is_caught_and_no_deviation_of_tf2onnx_excuses_it(engine, monkeypatch):
    case = ssd_model(kind="softmax", beta=2.0)
    assert engine.judge(case, WRITTEN).verdict == "pass"
    monkeypatch.setitem(
        WRITERS, "SOFTMAX", lambda site: site.add("Mul", site.add("Softmax", site.input()), site.number(2))
    )
    result = engine.judge(case, WRITTEN)
    assert (result.verdict, result.known) == ("wrong", ())


def test_what_we_cannot_write_is_left_to_tf2onnx_with_the_reason():
    plain = RuntimeSpec.parse("onnxruntime")
    assert with_our_writer(plain, ssd_model(kind="ssd").graph) == (WRITTEN, "")
    assert with_our_writer(plain, ssd_model(kind="stablehlo-composite").graph) == (WRITTEN, "")
    spec, reason = with_our_writer(plain, ssd_model(kind="rfft2d").graph)
    assert (spec, reason) == (plain, "tf2onnx converted it, since liteconform can't write RFFT2D as ONNX.")
    assert (
        "you gave opset=" in with_our_writer(RuntimeSpec.parse("onnxruntime:opset=13"), ssd_model(kind="relu").graph)[1]
    )
