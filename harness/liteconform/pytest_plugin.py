"""The pytest plugin: the `ssd_model` and `runtime` fixtures, `--runtime`, and the matrix at the end.

pytest loads this in every project that has liteconform installed, so it imports the harness only once a test uses it.
"""

from __future__ import annotations

import contextlib
import shlex
import sys
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from liteconform.errors import HarnessError, InputError
from liteconform.testing.reporter import Reporter

if TYPE_CHECKING:
    from liteconform.judging.engine import Engine
    from liteconform.model.case import Case
    from liteconform.results import Result
    from liteconform.runtimes.pool import Limits
    from liteconform.runtimes.spec import RuntimeSpec
    from liteconform.testing.assertions import Runtime

_SEEN: pytest.StashKey[list[tuple[Result, bool]]] = pytest.StashKey()
"""What a test's assertions let pass, and whether each was as its case expects."""
_RUNTIME_OPTION: dict[str, Any] = {
    "action": "append",
    "default": [],
    "dest": "liteconform_runtimes",
    "metavar": "RUNTIME",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("liteconform").addoption
    add("--liteconform-runtime", help="The same as --runtime, for a project that has its own.", **_RUNTIME_OPTION)
    add("--liteconform-suite", type=Path, metavar="DIR", help="A folder of case files, instead of the built-in suite.")
    add(
        "--liteconform-known",
        type=Path,
        metavar="DIR",
        help="A folder of known deviations, instead of the built-in ones.",
    )
    add("--liteconform-out", type=Path, metavar="DIR", help="Write the suite's results and reports here.")
    add("--liteconform-shard", metavar="I/N", help="Only every Nth case of the suite, from the Ith.")
    add("--liteconform-full", action="store_true", help="Every case of the suite, and not only the core.")
    add(
        "--liteconform-skip-missing",
        action="store_true",
        help="Unless CI is set, skip a runtime for which the system lacks a package or a driver.",
    )
    add("--liteconform-no-cache", action="store_true", help="Convert every model anew.")
    add("--liteconform-timeout", type=float, metavar="SECONDS", help="The time limit for one model. Default: 300.")
    add("--liteconform-memory", type=int, metavar="MIB", help="The most memory that one model may use. Default: 4096.")


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser) -> Generator[None]:
    """Take the name --runtime only once the project's conftest.py has had its turn, since a clash would stop pytest."""
    yield
    with contextlib.suppress(pytest.UsageError):  # from the project's own option, which turned the probe down
        if "--runtime" in parser.parse_known_and_unknown_args(["--runtime", "probe"])[1]:
            text = "name[==version][:key=value,...]; repeatable, or all. Default: tflite, onnxruntime, tvm and mnn."
            parser.getgroup("liteconform").addoption("--runtime", help=text, **_RUNTIME_OPTION)


def pytest_configure(config: pytest.Config) -> None:
    try:
        if config.option.liteconform_runtimes:
            _runtimes(config)
        if config.option.liteconform_out and not hasattr(config, "workerinput"):
            from liteconform.reports.folder import claim_out

            claim_out(config.option.liteconform_out)
        if (config.option.liteconform_timeout, config.option.liteconform_memory) != (None, None):
            _limits(config)
        if config.option.liteconform_shard is not None:
            from liteconform.suite.select import parse_shard

            parse_shard(config.option.liteconform_shard)
    except (InputError, HarnessError) as error:
        raise pytest.UsageError(str(error)) from None
    if not hasattr(config, "workerinput"):  # pytest-xdist's workers report to its controller
        config.pluginmanager.register(Reporter(config))


@pytest.fixture(scope="session")
def ssd_model() -> Callable[..., Case]:
    """Generates an SSD model and its inputs from a seed: `ssd_model(batch=2, max_detections=5)`."""
    from liteconform.suite.generate import ssd_model

    return ssd_model


@pytest.fixture
def runtime(request: pytest.FixtureRequest, _liteconform_engine: Engine, _liteconform_runtime: RuntimeSpec) -> Runtime:
    """Each runtime that `--runtime` names, kept warm: `assert_conforms(case, runtime)` or `runtime.judge(case)`."""
    from liteconform.testing.assertions import Runtime

    option = request.config.option
    given = {name: getattr(option, f"liteconform_{name}") for name in ("suite", "known", "timeout", "memory")}
    test = f"{request.path}::{request.node.nodeid.partition('::')[2]}".removeprefix(f"{Path.cwd()}/")
    flags = [f"--liteconform-{name}={value}" for name, value in given.items() if value]
    rerun = shlex.join(["pytest", test, f"--liteconform-runtime={_liteconform_runtime}", *flags])
    made = Runtime(_liteconform_engine, _liteconform_runtime, rerun)
    request.node.stash[_SEEN] = made._seen
    return made


@pytest.fixture
def liteconform_case(request: pytest.FixtureRequest) -> Case:
    """Each case of the suite."""
    from liteconform.suite.built import built

    try:
        return built(request.param)
    except InputError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None


@pytest.fixture(scope="session")
def _liteconform_engine(request: pytest.FixtureRequest) -> Iterator[Engine]:
    from liteconform.judging.engine import Engine

    def progress(line: str) -> None:
        capture = request.config.pluginmanager.getplugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
            print(line, file=sys.stderr)

    option = request.config.option
    with Engine(option.liteconform_known, not option.liteconform_no_cache, _limits(request.config), progress) as engine:
        yield engine


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    # By way of a private name, so that a project's own fixture called `runtime` is left alone.
    if "_liteconform_runtime" in metafunc.fixturenames:
        metafunc.parametrize("_liteconform_runtime", _runtimes(metafunc.config), ids=str)
    if "liteconform_case" in metafunc.fixturenames:
        from liteconform.suite.load import list_suite
        from liteconform.support.files import BUNDLED_SUITE
        from liteconform.testing.summary import wants_all_cases

        try:
            listed = list_suite(metafunc.config.option.liteconform_suite or BUNDLED_SUITE)
        except InputError as error:
            raise pytest.Collector.CollectError(str(error)) from None
        listed = [entry for entry in listed if entry.core or wants_all_cases(metafunc.config)]
        metafunc.parametrize("liteconform_case", listed, ids=[entry.id for entry in listed], indirect=True)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> Generator[None]:
    """Case ids hold = and , which pytest's own -k can't take. Such an expression is matched as the CLI does it."""
    keyword = config.option.keyword
    params: dict[pytest.Item, dict[str, Any]] = {
        item: item.callspec.params if isinstance(item, pytest.Function) and hasattr(item, "callspec") else {}
        for item in items
    }
    ids = {item: found["liteconform_case"].id for item, found in params.items() if "liteconform_case" in found}
    spaced = (each for each in ids.values() if {" ", "("} & set(each))
    if ids and ({"=", ","} & set(keyword) or any(each in keyword for each in spaced)):
        from liteconform.suite.select import matcher

        try:
            matches = matcher(keyword, set(ids.values()))
        except InputError as error:
            raise pytest.UsageError(str(error)) from None
        chosen = {item for item in items if matches(ids.get(item, ""), item.nodeid)}
        config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
        items[:], config.option.keyword = [item for item in items if item in chosen], ""
    try:
        yield
    finally:
        config.option.keyword = keyword
    if ids and config.option.liteconform_shard:
        from liteconform.testing.shards import keep_share

        keep_share(config, items, {item: (ids[item], params[item].get("_liteconform_runtime")) for item in ids})


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config: pytest.Config, log: Any) -> object:
    """In place of pytest-xdist's default only, which would have every worker start every runtime."""
    from liteconform.testing.scheduling import ByRuntime

    return ByRuntime(config, log) if config.getvalue("dist") == "load" else None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if record := vars(item).pop("liteconform_record", None):
        vars(report)["liteconform_record"] = record
    if report.when == "call" and report.passed and (seen := item.stash.get(_SEEN, None)):
        from liteconform.testing.summary import how_it_passed

        vars(report)["liteconform_passed_by"] = how_it_passed(seen)
    return report


def _limits(config: pytest.Config) -> Limits:
    from liteconform.runtimes.pool import Limits

    given = {"seconds": config.option.liteconform_timeout, "memory_mib": config.option.liteconform_memory}
    return Limits(**{name: value for name, value in given.items() if value is not None})


def _runtimes(config: pytest.Config) -> list[RuntimeSpec]:
    from liteconform.runtimes.spec import parse_runtimes

    return parse_runtimes(config.option.liteconform_runtimes)
