import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

import fakes
from liteconform import Session
from liteconform.cli import main
from liteconform.runtimes import catalog

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of other people's detectors, photos and test vectors."""
    if not os.environ.get("LITECONFORM_TEST_DATA"):
        pytest.skip("LITECONFORM_TEST_DATA doesn't name a folder of real detectors, photos and peer vectors")
    return Path(os.environ["LITECONFORM_TEST_DATA"])


@pytest.fixture(scope="session")
def session():
    with Session() as warm:
        yield warm


@pytest.fixture
def with_fakes(monkeypatch, tmp_path):
    """Makes the adapters of fakes.py runtimes, with a cache of their own."""
    monkeypatch.setattr(catalog, "_BUILT_IN", (*catalog._BUILT_IN, *fakes.ADAPTERS))
    monkeypatch.setenv("LITECONFORM_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in an empty folder, and checks its exit status and that it shows no traceback."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        assert "Traceback" not in result.output
        return result.output

    return run
