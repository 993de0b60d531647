"""Every bundled workaround is proved by a case that follows it and passes."""

import json
import re
from functools import cache
from pathlib import Path

import pytest
from msgspec.structs import replace

from liteconform import InputError, Verdict
from liteconform.deploy.fix.repair import repair
from liteconform.judging.known.entries import Proof, parse_known, read_known
from liteconform.operators.describe import describe
from liteconform.runtimes.catalog import runtime_names
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.load import list_suite
from liteconform.support.files import BUNDLED_KNOWN, BUNDLED_SUITE
from marks import needs_armnn, needs_gpu

ENTRIES = {entry.id: (name, entry) for name in runtime_names() for entry in read_known(BUNDLED_KNOWN, name)}
WORKAROUNDS = [(runtime, entry) for runtime, entry in ENTRIES.values() if entry.workaround]
SLOW_RUNTIMES = {"armnn", "iree", "onnxruntime", "tflite", "tvm"}
"""Those that are slow to start or to convert a model. `tflite` imports TensorFlow."""


@cache
def suite():
    return {listed.id: listed for listed in list_suite(BUNDLED_SUITE)}


def settings_for(entry, proof):
    """Return settings under which the fault shows, with the changes that the workaround makes."""
    settings = {}
    for name, wanted in entry.settings.items():
        first = wanted[0] if isinstance(wanted, list) else wanted
        settings[name] = getattr(first, "min", first)
    return settings | proof.settings


def verdict_of(session, runtime, entry, proof):
    settings = settings_for(entry, proof)
    written = ",".join(f"{name}={int(v) if isinstance(v, float) else v}" for name, v in settings.items())
    spec, case = f"{runtime}:{written}", suite()[proof.case].build()
    if proof.fix:
        case = repair(session._engine, case, [RuntimeSpec.parse(spec)], cut=False).case
    return session.judge(case, spec).verdict


def proofs():
    for runtime, entry in WORKAROUNDS:
        for number, proof in enumerate(entry.proofs, 1):
            is_gpu = settings_for(entry, proof).get("accelerator") == "gpu"
            is_slow = runtime in SLOW_RUNTIMES or is_gpu or proof.fix
            wanted = ((pytest.mark.nightly, is_slow), (needs_gpu, is_gpu), (needs_armnn, runtime == "armnn"))
            marks = [mark for mark, applies in wanted if applies]
            yield pytest.param(runtime, entry, proof, id=f"{entry.id}-{number}", marks=marks)


def test_every_workaround_has_a_proof_that_names_a_case_of_the_suite():
    assert [entry.id for _, entry in WORKAROUNDS if not entry.proofs] == []
    assert {proof.case for _, entry in WORKAROUNDS for proof in entry.proofs} - suite().keys() == set()


def test_a_workaround_names_fix_exactly_when_a_proof_runs_it():
    for _, entry in WORKAROUNDS:
        assert ("`liteconform fix`" in entry.workaround) == any(proof.fix for proof in entry.proofs), entry.id


def test_fix_and_settings_are_proved_on_a_case_that_has_the_fault():
    for _, entry in WORKAROUNDS:
        for proof in entry.proofs:
            if proof.fix or proof.settings:
                assert entry.covers_case(describe(suite()[proof.case].build()).properties), entry.id


def test_advice_to_use_another_type_leads_to_no_wrong_cell_of_the_operator_table():
    table = json.loads((Path(__file__).parents[2] / "reports/operators.json").read_text())
    names = {each["label"]: each["name"] for each in table["runtimes"] if not each["settings"]}
    cells = [cell for cell in table["cells"] if cell["counts"].get("wrong")]
    wrong = {(names.get(cell["runtime"]), cell["operator"], cell["types"].split("-per-")[0]) for cell in cells}
    assert ("mnn", "CONV_2D", "int8") in wrong
    advised = {
        (runtime, operator, dtype)
        for runtime, entry in WORKAROUNDS
        if re.match(r"Use an? [\w ]+ model|(Compare|Divide) in ", entry.workaround)
        for dtype in re.findall(r"float32|int8", entry.workaround)
        for operator in entry.operators
    }
    assert advised
    assert advised & wrong == set()


@pytest.mark.parametrize(("runtime", "entry", "proof"), [*proofs()])
def test_the_proof_passes(session, runtime, entry, proof):
    assert verdict_of(session, runtime, entry, proof) == Verdict.PASS


def test_a_proof_fails_if_its_case_still_has_the_fault(session):
    runtime, entry = ENTRIES["mnn-first-image-only"]
    assert verdict_of(session, runtime, entry, Proof("batch/batch=2,max_detections=10")) == Verdict.WRONG


def test_a_proof_fails_without_its_setting(session):
    runtime, entry = ENTRIES["litert-threads-lose-a-class"]
    assert verdict_of(session, runtime, entry, replace(entry.proofs[0], settings={})) == Verdict.WRONG


def own_entry(**keys):
    usual = {"id": "a", "title": "A", "component": "B", "versions": ["1"], "verdict": "refused", "message": "no"}
    return parse_known({"deviation": [usual | {"when": {}} | keys]}, Path("mnn.toml"), "mnn")[0]


def test_a_users_own_workaround_needs_no_proof():
    assert own_entry(workaround="Ask Sam.").info("mnn").workaround == "Ask Sam."


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"proof": {"case": "random/plain"}}, "`proof` needs a `workaround`"),
        ({"workaround": "W", "proof": {"fix": True}}, "case"),
        ({"workaround": "W", "proof": {"case": "random/plain", "settings": {"thread": 1}}}, "`proof`: .*thread"),
    ],
)
def test_a_mistaken_proof_is_refused(keys, complaint):
    with pytest.raises(InputError, match=complaint):
        own_entry(**keys)
