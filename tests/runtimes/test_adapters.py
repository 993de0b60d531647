import ast
import os
import subprocess
import sys
import types

import pytest

from liteconform import InputError, Verdict, load_suite
from liteconform.adapters.mnn import MnnAdapter
from liteconform.adapters.onnxruntime import OnnxruntimeAdapter
from liteconform.runtimes.catalog import adapter_named, runtime_names
from liteconform.runtimes.process import sources_for
from liteconform.runtimes.spec import RuntimeSpec, parse_runtimes


class StoppedError(Exception):
    pass


def at_first_import(monkeypatch, adapter, look):
    """What `look` sees when an adapter first reaches for its runtime, which is never really imported."""
    seen = []

    def find_spec(name, path=None, target=None):
        if name in (*adapter.modules, "onnx"):
            seen.append(look())
            raise StoppedError

    monkeypatch.setattr(sys, "meta_path", [types.SimpleNamespace(find_spec=find_spec), *sys.meta_path])
    modules = set(sys.modules)
    with pytest.raises(StoppedError):
        adapter.start()
    for name in set(sys.modules) - modules:
        del sys.modules[name]
    return seen[0]


def test_onnxruntime_has_telemetry_off_before_any_import(monkeypatch):
    monkeypatch.setattr(os, "environ", {"ORT_DISABLE_TELEMETRY": "0"})
    assert at_first_import(monkeypatch, OnnxruntimeAdapter, lambda: os.environ["ORT_DISABLE_TELEMETRY"]) == "1"


def test_mnn_has_its_uploading_tools_blocked_before_any_import(monkeypatch):
    assert at_first_import(monkeypatch, MnnAdapter, lambda: sys.modules.get("MNN.tools", "importable")) is None


def test_openvino_has_its_converter_blocked_before_any_import(monkeypatch):
    blocked = at_first_import(
        monkeypatch, adapter_named("openvino"), lambda: sys.modules.get("openvino.tools.ovc", "importable")
    )
    assert blocked is None


@pytest.mark.parametrize("name", runtime_names())
def test_what_a_worker_is_sent_needs_only_python_39_numpy_and_the_runtime(name):
    adapter = adapter_named(name)
    sources = sources_for(adapter)
    for source in sources.values():
        for node in ast.walk(ast.parse(source, feature_version=(3, 9))):
            imported = (
                [node.module]
                if isinstance(node, ast.ImportFrom)
                else [a.name for a in node.names]
                if isinstance(node, ast.Import)
                else []
            )
            for module in imported:
                runtimes = {m.partition(".")[0] for each in map(adapter_named, runtime_names()) for m in each.modules}
                assert module in sources or module.split(".")[0] in {
                    *sys.stdlib_module_names,
                    "numpy",
                    "onnx",
                    *runtimes,
                }


def test_the_harness_itself_imports_no_runtime():
    script = """
import sys, liteconform
with liteconform.Session() as session:
    assert session.judge(liteconform.ssd_model(kind="ssd"), "mnn").ok
assert not {"tensorflow", "onnxruntime", "tf2onnx", "tvm", "MNN", "ai_edge_litert.interpreter"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_shuffled_run_gives_the_same_verdicts_on_a_runtime_that_writes_out_of_bounds(session):
    cases = load_suite(keyword="classes-per-detection/ or quantised/ or malformed/ or decoding/")
    forwards = {case.id: session.judge(case, "mnn").verdict for case in cases}
    assert {Verdict.PASS, Verdict.WRONG, Verdict.CRASH} <= set(forwards.values())
    assert {case.id: session.judge(case, "mnn").verdict for case in cases[1::2] + cases[::-2] + cases[::2]} == forwards


def test_a_runtime_is_named_one_way_however_it_was_written():
    assert [str(spec) for spec in parse_runtimes(["litert: threads=2, kernels=xnnpack", "litert:threads=2"])] == [
        "litert:threads=2"
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("onnx-runtime", r"did you mean onnxruntime\?.*tflite, onnxruntime, tvm, mnn"),
        ("litert:thread=2", "no setting 'thread'; it has threads, kernels"),
        ("litert:threads=two", "threads must be a whole number"),
        ("litert:threads", "needs a value"),
        ("litert:kernels=fast", "one of xnnpack, optimised, reference"),
    ],
)
def test_a_mistake_in_a_runtime_lists_what_is_valid(text, message):
    with pytest.raises(InputError, match=message):
        RuntimeSpec.parse(text)
