"""Judging from Python."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from liteconform.errors import InputError
from liteconform.inputs.arrays import in_graph_order
from liteconform.judging.baseline import expected_outputs
from liteconform.judging.engine import Engine
from liteconform.model.case import Case, Outcome
from liteconform.model.tensors import Arrays
from liteconform.numerics.arrays import Array
from liteconform.results import Result
from liteconform.runtimes.pool import Limits
from liteconform.runtimes.spec import RuntimeSpec


class Session:
    """Keeps runtimes warm between cases. Close it, or use it in a `with`. Safe to use from several threads.

    known: the folder of known deviations; by default, those that ship with liteconform.
    cache: whether converted models are kept and reused.
    timeout, memory_mib: the limits for converting, loading and running one model. Each further input gets as long.
    progress: told, line by line, how setting up a runtime is going.
    """

    def __init__(
        self,
        *,
        known: str | os.PathLike[str] | None = None,
        cache: bool = True,
        timeout: float = Limits.seconds,
        memory_mib: int = Limits.memory_mib,
        progress: Callable[[str], None] = lambda line: None,
    ) -> None:
        self._engine = Engine(None if known is None else Path(known), cache, Limits(timeout, memory_mib), progress)

    def judge(self, case: Case, runtime: str) -> Result:
        """Run a case on a runtime, named as on the command line. Only bad input raises."""
        return self._engine.judge(case, RuntimeSpec.parse(runtime))

    def judge_outputs(self, case: Case, outputs: Sequence[Mapping[str, Array] | Sequence[Array]]) -> Result:
        """Judge outputs that you made yourself: for each input, the arrays by tensor name or in the graph's order."""
        if isinstance(outputs, Mapping) or len(outputs) != len(case.inputs):
            raise InputError(f"the case has {len(case.inputs)} input(s), so give a list of as many sets of outputs")
        return self._engine.judge_captured(case, Outcome(tuple(in_graph_order(case.graph, each) for each in outputs)))

    def expected_outputs(self, case: Case) -> list[Arrays]:
        """For each input, one right answer by tensor name, with zeros in the invalid slots."""
        return expected_outputs(self._engine.baseline(case))

    def close(self) -> None:
        """End the workers."""
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
