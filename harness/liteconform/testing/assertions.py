"""Assertion helpers, for anybody's test suite."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from liteconform.judging.engine import Engine
from liteconform.judging.known.status import as_expected
from liteconform.judging.session import Session
from liteconform.model.case import Case
from liteconform.numerics.arrays import Array
from liteconform.operators.describe import describe
from liteconform.reports.answer import verdict_lines
from liteconform.reports.text import explain
from liteconform.results import Result
from liteconform.runtimes.spec import RuntimeSpec


@dataclass(frozen=True)
class Runtime:
    """What the `runtime` fixture gives."""

    _engine: Engine = field(repr=False)
    _spec: RuntimeSpec
    _rerun: str = field(repr=False)
    _seen: list[tuple[Result, bool]] = field(default_factory=list, repr=False)

    @property
    def name(self) -> str:
        return self._spec.name

    def judge(self, case: Case) -> Result:
        return replace(self._engine.judge(case, self._spec), rerun=self._rerun)


def assert_conforms(case: Case, runtime: Runtime | str, *, allow_known: bool = False) -> Result:
    """Fail unless the runtime does what the case expects or, with `allow_known`, shows a known deviation.

    `runtime` is the fixture of that name, or a name as on the command line, which starts a worker for this call alone.
    """
    __tracebackhide__ = True
    if isinstance(runtime, str):
        with Session() as session:
            result = session.judge(case, runtime)
    else:
        result = runtime.judge(case)
    if not (as_expected(result.verdict, describe(case).expect) or (allow_known and result.ok)):
        raise AssertionError(explain(result))
    if not isinstance(runtime, str):
        runtime._seen.append((result, as_expected(result.verdict, describe(case).expect)))
    return result


def assert_safe(result: Result) -> Result:
    """Fail unless a result from `check_model`, `judge_model` or `convert_model` is safe."""
    __tracebackhide__ = True
    if not result.safe:
        raise AssertionError(f"{explain(result)}\n\n{verdict_lines([result])}")
    return result


def assert_outputs(case: Case, outputs: Sequence[Mapping[str, Array] | Sequence[Array]]) -> Result:
    """Fail unless outputs that you made yourself are a right answer: one set for each of `case.inputs`."""
    __tracebackhide__ = True
    with Session() as session:
        result = session.judge_outputs(case, outputs)
    if not result.ok:
        raise AssertionError(explain(result))
    return result
