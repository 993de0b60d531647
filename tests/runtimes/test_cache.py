import os
import sys
import types

import pytest

from liteconform import InputError, Session, Verdict, ssd_model
from liteconform.runtimes.cache import Conversion, ConversionCache
from liteconform.runtimes.worker.identity import fingerprint

pytestmark = pytest.mark.usefixtures("with_fakes")
CASE = ssd_model()


def cached(case=CASE, runtime="mnn", **options):
    with Session(**options) as session:
        result = session.judge(case, runtime)
    assert result.verdict == Verdict.PASS
    assert "run" in result.seconds  # verdicts are never cached
    assert result.cached == ("convert" not in result.seconds)
    return result.cached


@pytest.mark.parametrize("runtime", ["mnn", "tvm", "onnxruntime"])
def test_a_conversion_is_reused_by_a_later_session(runtime):
    case = ssd_model(num_classes=1)
    assert [cached(case, runtime), cached(case, runtime)] == [False, True]


def test_the_key_is_the_model_and_the_settings_but_not_the_inputs():
    assert not cached(runtime="faulty")
    assert cached(ssd_model(seed=1), "faulty")
    assert not cached(ssd_model(max_detections=9), "faulty")
    assert not cached(runtime="faulty:threads=2")
    assert not cached(runtime="faulty", cache=False)


@pytest.mark.parametrize("damage", [lambda content: b"", lambda content: content[:-9], lambda content: content[::-1]])
def test_a_damaged_entry_is_made_again(tmp_path, damage):
    cached(runtime="faulty")
    (entry,) = (tmp_path / "cache/conversions").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [cached(runtime="faulty"), cached(runtime="faulty")] == [False, True]


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "cache").write_text("a file, where the folder should be")
    assert [cached(runtime="faulty"), cached(runtime="faulty")] == [False, False]


def test_tvm_runs_from_memory_where_there_is_no_linker(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert not cached(runtime="tvm")
    assert not (tmp_path / "cache/conversions").exists()


def test_tvm_does_not_link_what_would_not_be_kept(monkeypatch, tmp_path):
    (tmp_path / "g++").write_text("#!/bin/sh\necho no linking here; exit 1")
    (tmp_path / "g++").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert not cached(runtime="tvm", cache=False)


def test_a_rebuilt_runtime_has_another_fingerprint_and_a_local_one_none(tmp_path, monkeypatch):
    info, package = tmp_path / "rt-1.dist-info", tmp_path / "rt"
    for path in (info / "METADATA", package / "__init__.py", package / "kernels.so"):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    module = types.ModuleType("rt")
    module.__file__ = str(package / "__init__.py")
    monkeypatch.setitem(sys.modules, "rt", module)
    assert fingerprint(["rt"], []) is None  # in no package

    (info / "RECORD").write_text("rt/__init__.py,,\nrt/kernels.so,,\n")
    released = fingerprint(["rt"], [])
    (package / "kernels.so").write_text("rebuilt")
    assert None not in (released, fingerprint(["rt"], []))
    assert released != fingerprint(["rt"], [])
    assert fingerprint([], ["rt"]) is None  # an adapter that names no module may call any program

    (info / "direct_url.json").write_text("{}")
    assert fingerprint(["rt"], []) is None  # editable, or built from a folder


def test_past_its_limit_it_drops_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("LITECONFORM_CACHE_MIB", "1")
    cache = ConversionCache(tmp_path)
    for number in range(30):
        cache.put(str(number), Conversion("model", bytes(100_000), ""))
        os.utime(tmp_path / str(number), (number, number))
        assert cache.get("0")
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 1 << 20
    assert (cache.get("29") is None, cache.get("1") is None) == (False, True)
    cache.put("huge", Conversion("model", bytes(2 << 20), ""))
    assert (cache.get("huge") is None, cache.get("0") is None) == (True, False)


def test_a_limit_that_is_no_number_is_named(monkeypatch):
    monkeypatch.setenv("LITECONFORM_CACHE_MIB", "2GB")
    with pytest.raises(InputError, match="LITECONFORM_CACHE_MIB"):
        Session()


def test_generated_cases_are_listed_and_can_be_removed(cli, tmp_path):
    cli("run", "-r", "litert", "-k", "neg/plain,types=float32")
    assert "generated cases" in cli("runtimes")
    assert "Removed cases" in cli("runtimes", "--remove", "cases")
    assert not (tmp_path / "cache/cases").exists()
