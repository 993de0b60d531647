"""How a command ends: with an answer that a newcomer can read, or with the resource that ran out."""

import errno
import re
from pathlib import Path

import pytest

from liteconform.judging import engine
from liteconform.reports import files
from liteconform.suite import load

ONE = "run", "-r", "litert", "-k", "random/plain"


def test_a_run_ends_with_a_line_for_each_runtime_and_the_way_to_the_page(cli):
    said = cli("run", "-r", "litert", "-r", "mnn", "--shard", "1/8")
    assert len(said.splitlines()) < 15
    assert re.search(r"\nlitert \S+ is right on \d+ of \d+ cases\..*\nmnn .* wrong with no error", said)
    assert "Nothing is new" in said
    assert cli(*cli(*ONE).splitlines()[-1].split()[1:]).endswith("open report/index.html in a browser.\n")
    assert Path("report/index.html").is_file()


def raising(error):
    def fail(*_arguments, **_keywords):
        raise error

    return fail


@pytest.mark.parametrize(("module", "name"), [(load, "selected"), (engine, "collect")])
def test_running_out_of_memory_is_named(cli, monkeypatch, module, name):
    monkeypatch.setattr(module, name, raising(MemoryError()))
    assert "ran out of memory" in cli(*ONE, status=3)


@pytest.mark.parametrize(("module", "name"), [(files, "write_reports"), (engine, "collect")])
def test_a_full_disk_is_named_with_its_folder(cli, monkeypatch, module, name):
    monkeypatch.setattr(module, name, raising(OSError(errno.ENOSPC, "No space left on device", "/full/file")))
    assert "no space left on the disk that holds /full." in cli(*ONE, "--out", "out", status=3)
