"""Reproducers for the cases of a suite that a runtime fails."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from liteconform.errors import HarnessError
from liteconform.judging.engine import Engine
from liteconform.judging.known.status import as_expected
from liteconform.model.case import Case
from liteconform.operators.describe import describe
from liteconform.reports.text import label, printable, summary
from liteconform.results import Status
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.load import list_suite
from liteconform.suite.reproduce.folder import write_reproducer
from liteconform.support.files import BUNDLED_SUITE, folder_name


def reproduce_failures(
    engine: Engine, spec: RuntimeSpec, cases: Sequence[Case], suite: Path | None, folder: Path
) -> Iterator[str]:
    """Each goes into its case's folder, under the runtime's name. Yields what there is to say."""
    engine.require(spec)
    keys, written = {entry.id: entry.keys for entry in list_suite(suite or BUNDLED_SUITE)}, 0
    for case in cases:
        result = engine.judge(case, spec)
        if result.status == Status.NOT_JUDGED:
            raise HarnessError(f"{case.id} couldn't be judged on {spec}: {summary(result)}")
        if not as_expected(result.verdict, describe(case).expect):
            home = folder / case.id / folder_name(label(result.runtime, result.version, result.settings))
            write_reproducer(home, engine, spec, case, keys.get(case.id), engine.run(spec, case), result)
            written += 1
            yield printable(f"Wrote a reproducer in {home}")
    if not written:
        yield printable(f"{spec} fails none of these, so there is nothing to reproduce.")
