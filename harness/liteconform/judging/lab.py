"""Keeps runtimes warm, and runs models on them. It judges nothing."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache, partial
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from liteconform.adapters.base import converts
from liteconform.adapters.tflite import KERNEL_SETS, LitertAdapter, TfliteAdapter
from liteconform.errors import InputError, UnavailableError
from liteconform.judging.baseline import Baseline
from liteconform.judging.known.entries import Deviation, in_force, read_known
from liteconform.judging.reference import KernelSets
from liteconform.judging.remembered import Remembered
from liteconform.model.case import Case, Outcome
from liteconform.results import Failure, KnownInfo, Result, RuntimeInfo, Verdict
from liteconform.runtimes.cache import Conversion, ConversionCache, default_folder
from liteconform.runtimes.emulated_pool import EmulatedPool
from liteconform.runtimes.pool import Limits, Pool
from liteconform.runtimes.pythons import is_at_hand, python_for
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.runtimes.uv import Progress
from liteconform.support import activity
from liteconform.support.files import BUNDLED_KNOWN


class Lab:
    """The runtimes at hand, and what is known of them. It is safe to use from several threads."""

    def __init__(self, known: Path | None, cache: bool | Path, limits: Limits, progress: Progress) -> None:
        """`cache` may be a folder to use in place of the user's."""
        if known is not None and not known.is_dir():
            raise InputError(f"{known}: no such folder of known deviations")
        self._read_known = lru_cache(None)(read_known)
        self.deviations = partial(self._read_known, known or BUNDLED_KNOWN)
        self._cache = ConversionCache(default_folder() if cache is True else cache) if cache else None
        self.limits = limits
        self._progress = progress
        self._pools: dict[object, Pool] = {}
        self._in_force: dict[RuntimeSpec, list[Deviation]] = {}
        self._devices: dict[RuntimeSpec, str] = {}
        self._lock = threading.Lock()
        litert = {name: RuntimeSpec(LitertAdapter, given=(("kernels", name),)) for name in KERNEL_SETS}
        self.kernel_sets: KernelSets = {name: Remembered(partial(self.run, spec)) for name, spec in litert.items()}
        self.baseline = lru_cache(4)(partial(Baseline, kernel_sets=self.kernel_sets))

    def run(self, spec: RuntimeSpec, case: Case, refresh: bool = False) -> Outcome:
        return self.converting(spec, case, refresh)[0]

    def run_part(self, spec: RuntimeSpec, case: Case) -> Outcome:
        """Run a part of a model where it runs within the whole: on the CPU, if an accelerator leaves it to that."""
        outcome = self.run(spec, case)
        is_refused = outcome.failure and outcome.failure.verdict == Verdict.REFUSED
        return self.run(spec.fallback, case) if is_refused and spec.fallback else outcome

    def converting(self, spec: RuntimeSpec, case: Case, refresh: bool = False) -> tuple[Outcome, Conversion | None]:
        """Run a model, and also return the converted file if one is kept."""
        return self._run(spec, case, refresh, shared=False)

    def run_shared(self, spec: RuntimeSpec, case: Case) -> Outcome:
        """Run a model in a process that other models may have run in, which is several times as quick."""
        return self._run(spec, case, refresh=False, shared=True)[0]

    def _run(self, spec: RuntimeSpec, case: Case, refresh: bool, shared: bool) -> tuple[Outcome, Conversion | None]:
        if case.is_resized and not spec.adapter.resizes:
            return Outcome((), Failure(Verdict.REFUSED, "run", "it has no way to resize an input between runs")), None
        step = f"{'Converting and running' if converts(spec.adapter) else 'Running'} a model on {spec.name}"
        with nullcontext() if shared else activity.during(step):
            outcome, conversion = self.pool(spec).converting(case, spec.effective, self._cache, refresh, shared)
        if outcome.device:
            self._devices[spec] = outcome.device
        return outcome, conversion

    def converted(self, spec: RuntimeSpec, case: Case) -> tuple[Outcome, Conversion | None]:
        """Return the file that the runtime's converter makes of the model, whether or not conversions are kept."""
        outcome, conversion = self.converting(spec, case.only([0]))
        if conversion or outcome.failure:
            return outcome, conversion
        source, graph = Conversion("model.tflite", case.model, ""), case.graph
        return self.pool(spec).run_file(
            source, graph.inputs, graph.outputs, (), spec.effective, converted=False, caching=True
        )

    def as_it_comes(self, spec: RuntimeSpec) -> RuntimeSpec:
        """Return a runtime in the precision that it would choose on its processor, unless one was asked for."""
        if not spec.adapter.chooses_precision or "precision" in spec.settings:
            return spec
        try:
            chosen = self.pool(spec).own_precision(spec.effective)
        except UnavailableError:  # which its result will say
            return spec
        return spec if chosen == spec.effective["precision"] else spec.with_settings({"precision": chosen})

    def known(self, result: Result) -> tuple[KnownInfo, ...]:
        """Return the known deviations that a result names."""
        return tuple(e.info(result.runtime) for e in self.deviations(result.runtime) if e.id in result.known)

    def in_force(self, spec: RuntimeSpec) -> list[Deviation]:
        """Return the known deviations of this runtime, at its version and on its machine."""
        if spec not in self._in_force:
            self._in_force[spec] = in_force(self.deviations(spec.name), self.info(spec))
        return self._in_force[spec]

    def possible(self, spec: RuntimeSpec) -> list[Deviation]:
        """Return the same for a user's model, on which a deviation that doesn't show is no news."""
        return [entry.as_possible() for entry in self.in_force(spec)]

    def on_record(self, spec: RuntimeSpec) -> list[Deviation]:
        """Return the same from the bundled deviations, whichever folder is in use."""
        return [entry.as_possible() for entry in in_force(self._read_known(BUNDLED_KNOWN, spec.name), self.info(spec))]

    def kernel_set_of(self, spec: RuntimeSpec | None) -> str:
        """Return the kernel set of LiteRT that a runtime is or shares its code with, or nothing for any other."""
        is_litert = spec and issubclass(spec.adapter, LitertAdapter | TfliteAdapter) and not spec.fallback
        return str(spec.effective.get("kernels", KERNEL_SETS[0])) if spec and is_litert else ""

    def pool(self, spec: RuntimeSpec) -> Pool:
        find_python = partial(python_for, spec, self._progress)
        host = self.pool(spec.on_host) if spec.is_emulated and converts(spec.adapter) else None
        with self._lock:
            if spec.installation not in self._pools:
                self._pools[spec.installation] = (
                    EmulatedPool(spec, find_python, self.limits, host)
                    if spec.is_emulated
                    else Pool(spec.adapter, find_python, self.limits)
                )
            return self._pools[spec.installation]

    def warm_up(self, specs: Sequence[RuntimeSpec]) -> None:
        """Have runtimes imported while the caller builds its cases. None is installed, as a case may prove bad."""
        for spec in filter(is_at_hand, specs):
            self.pool(spec).warm_up()

    def require(self, spec: RuntimeSpec) -> None:
        """Start the runtime, or raise UnavailableError."""
        try:
            self.pool(spec).hello()
        except UnavailableError as error:
            raise UnavailableError(f"{spec} is unavailable: {error}") from error

    def info(self, spec: RuntimeSpec) -> RuntimeInfo:
        """Describe a runtime, starting it if need be."""
        info = RuntimeInfo(
            name=spec.name, version=spec.version, settings=spec.settings, converter=spec.adapter.converter
        )
        try:
            hello = self.pool(spec).hello()
        except UnavailableError:
            return info
        facts = {key: hello[key] for key in ("python", "platform", "offline", "cpu")}
        facts["cpu_features"] = tuple(hello["cpu_features"])
        facts["emulated"] = spec.is_emulated
        facts["device"] = self._devices.get(spec, "")
        version = next(iter(hello["versions"].values()))
        return replace(info, version=version, packages=hello["versions"], remark=spec.remark(version), **facts)

    def close(self) -> None:
        for pool in list(self._pools.values()):
            pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
