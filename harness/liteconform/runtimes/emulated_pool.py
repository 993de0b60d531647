"""The workers of a runtime on an emulated processor, for which the host's workers convert."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from liteconform.adapters import Interface
from liteconform.model.case import Outcome
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array
from liteconform.results import Settings
from liteconform.runtimes.cache import Conversion
from liteconform.runtimes.catalog import without_converter
from liteconform.runtimes.pool import Limits, Pool
from liteconform.runtimes.pythons import Python
from liteconform.runtimes.spec import RuntimeSpec

_SLOWER = 20
"""So many times the usual time is allowed."""


class EmulatedPool(Pool):
    def __init__(self, spec: RuntimeSpec, find_python: Callable[[], Python], limits: Limits, host: Pool | None) -> None:
        """`host` has the runtime's converter, if it has one."""
        seconds = min(limits.seconds * _SLOWER, Limits.MOST_SECONDS)
        super().__init__(without_converter(spec.adapter), find_python, replace(limits, seconds=seconds))
        self._cpu, self._host = spec.cpu, host

    def hello(self) -> dict[str, Any]:
        hello = super().hello() | {"cpu": f"an emulated {self._cpu}"}
        if not self._host:
            return hello
        host = self._host.hello()
        return hello | {"versions": host["versions"] | hello["versions"], "build": host["build"]}

    def run_file(
        self,
        file: Conversion,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        runs: Iterable[Sequence[Array]],
        settings: Settings,
        converted: bool = True,
        caching: bool = False,
        task: str = "",
        interface: Interface | None = None,
    ) -> tuple[Outcome, Conversion | None]:
        if converted or not self._host:
            return super().run_file(file, inputs, outputs, runs, settings, converted, caching, task, interface)
        # The host may well lack the precision that is asked for, which no converter needs.
        plain = settings | {"precision": "single"} if "precision" in settings else settings
        first, made = self._host.run_file(file, inputs, outputs, (), plain, False, True, "convert", interface)
        if first.failure or not made:
            return first, None
        outcome, _ = super().run_file(made, inputs, outputs, runs, settings, True, caching, task, interface)
        return replace(outcome, cached=False, seconds={**first.seconds, **outcome.seconds}), made
