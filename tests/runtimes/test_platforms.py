"""Each runtime's tested version resolves to wheels on the platforms that docs/runtimes.md lists."""

import platform
import re
import sys
import tomllib
from pathlib import Path

import pytest

from liteconform.adapters.base import tensorflow_package
from liteconform.runtimes.catalog import adapter_named, runtime_names
from liteconform.runtimes.uv import UvError, run_uv
from liteconform.support.files import LOCK_FILE

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
PLATFORMS = pytest.mark.parametrize(
    ("target", "machine", "lacking"),
    [
        ("x86_64-manylinux_2_35", "x86_64", set()),
        ("aarch64-manylinux_2_35", "aarch64", {"tflm"}),
        ("aarch64-apple-darwin", "arm64", {"tflm", "one", "iree"}),
    ],
)


@pytest.fixture(autouse=True)
def macos_15(monkeypatch):
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "15.0")


def resolved(requirements, target):
    """The names of all the packages that would be installed, or none if a wheel is missing."""
    command = ["pip", "compile", "-", "--quiet", "--only-binary", ":all:", "--constraints", LOCK_FILE.name]
    where = ["--python", sys.executable, "--python-version", "3.11", "--python-platform", target]
    try:
        return set(re.findall(r"(?m)^(\S+)==", run_uv(*command, *where, given="\n".join(requirements))))
    except UvError as error:
        if "No solution found" not in error.printed:
            raise
        return set()


@pytest.mark.nightly
@PLATFORMS
def test_each_runtime_has_wheels(monkeypatch, target, machine, lacking):
    here = tensorflow_package()
    monkeypatch.setattr(platform, "machine", lambda: machine)
    wanted = {
        name: [tensorflow_package() if package == here else package for package in packages]
        for name in runtime_names()
        if (packages := adapter_named(name).packages)
    }
    assert {name for name, packages in wanted.items() if not resolved(packages, target)} == lacking


@PLATFORMS
def test_all_the_runtimes_extras_install_together_with_one_tensorflow(monkeypatch, target, machine, lacking):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    extras = [each for name in runtime_names() for each in PROJECT["optional-dependencies"].get(name, [])]
    found = resolved([*PROJECT["dependencies"], *extras], target)
    assert found & {"tensorflow", "tensorflow-cpu"} == {tensorflow_package()}
    assert {name for name in ("one", "tflm", "iree") if not found >= {*adapter_named(name).packages}} == lacking
    assert f"\n{tensorflow_package()}==" in LOCK_FILE.read_text()
