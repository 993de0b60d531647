"""The workers of a runtime on an emulated processor, for which the host's workers convert."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from liteconform.model.case import Outcome
from liteconform.results import Settings
from liteconform.runtimes.cache import Conversion
from liteconform.runtimes.catalog import without_converter
from liteconform.runtimes.emulation import arm_linker
from liteconform.runtimes.pool import Limits, Pool
from liteconform.runtimes.pythons import Python
from liteconform.runtimes.spec import RuntimeSpec

_SLOWER = 20
"""So many times the usual time is allowed."""


class EmulatedPool(Pool):
    SECONDS_TO_START = Pool.SECONDS_TO_START * _SLOWER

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

    def recipe(self, settings: Settings) -> str:
        return self._host.recipe(self._for_converter(settings)) if self._host else super().recipe(settings)

    def answer(
        self, job: dict[str, Any], file: Conversion, inputs: Sequence[bytes]
    ) -> tuple[Outcome, Conversion | None]:
        if job["converted"] or not self._host:
            return super().answer(job, file, inputs)
        self.hello()  # which sets up the linker too
        settings = self._for_converter(job["settings"]) | ({"linker": arm_linker()} if self._adapter.compiles else {})
        first, made = self._host.answer(job | {"task": "convert", "caching": True, "settings": settings}, file, ())
        if first.failure or not made:
            return first, None
        outcome, _ = super().answer(job | {"converted": True}, made, inputs)
        return replace(outcome, cached=False, seconds={**first.seconds, **outcome.seconds}), made

    def _for_converter(self, settings: Settings) -> Settings:
        """Leave out the precision, which the host may lack, and the processor, unless the converter writes its code."""
        kept = {key: value for key, value in settings.items() if key != "cpu" or self._adapter.compiles}
        return kept | {"precision": "single"} if "precision" in kept else kept
