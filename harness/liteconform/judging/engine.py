"""`Engine.judge`: the one function behind the command line, pytest and tox."""

import dataclasses
import threading
import time
import traceback
from collections.abc import Collection, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple, Self

from msgspec.structs import asdict, replace

from liteconform.adapters.tflite import KERNEL_SETS, LitertAdapter
from liteconform.errors import HarnessError, InputError, UnavailableError
from liteconform.judging.converted.files import Host, is_fused
from liteconform.judging.converted.fused import retraced
from liteconform.judging.faults import Fault, Suspects
from liteconform.judging.known.entries import Deviation, in_force, read_known
from liteconform.judging.known.status import Expectation, status_of_culprits, with_known
from liteconform.judging.litert import Baseline, Probe
from liteconform.judging.signatures import on_every_signature, on_first_signature
from liteconform.judging.steps import units
from liteconform.judging.trace import Run, exposed
from liteconform.judging.verdict import judge
from liteconform.judging.whole import Bench, Examined, judge_whole
from liteconform.model.case import Case, Outcome
from liteconform.numerics.precision import is_half, precision
from liteconform.operators.calls import is_whole_model
from liteconform.operators.describe import describe, validate
from liteconform.results import Failure, Judgement, KnownInfo, Result, RuntimeInfo, Status, Verdict, not_repeatable
from liteconform.runtimes.cache import Conversion, ConversionCache, default_folder
from liteconform.runtimes.pool import Limits, Pool
from liteconform.runtimes.pythons import is_at_hand, python_for
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.runtimes.uv import Progress
from liteconform.support.files import BUNDLED_KNOWN

CAPTURED = "captured"
"""The runtime's name in results for outputs that were made elsewhere."""
_NOT_CAPTURED = Outcome((), Failure(Verdict.UNAVAILABLE, None, "nothing was captured"))


class Attempt(NamedTuple):
    result: Result
    outcome: Outcome
    faults: Sequence[Fault] = ()


class Via(NamedTuple):
    """Another way to a runtime than through its converter."""

    run: Probe
    takes_any: bool
    """Whether it runs any model, or only the case's own, as it is and with all its tensors exposed."""
    file: bytes = b""
    """What it runs in place of the case's own, if that is at hand."""


class Engine:
    """Keeps runtimes warm between cases. Safe to use from several threads."""

    def __init__(self, known: Path | None, cache: bool | Path, limits: Limits, progress: Progress) -> None:
        """`cache` may be a folder to use in place of the user's."""
        if known is not None and not known.is_dir():
            raise InputError(f"{known}: no such folder of known deviations")
        self.deviations = lru_cache(None)(partial(read_known, known or BUNDLED_KNOWN))
        self._cache = ConversionCache(default_folder() if cache is True else cache) if cache else None
        self.limits = limits
        self._progress = progress
        self._pools: dict[object, Pool] = {}
        self._twins_that_run: dict[tuple[RuntimeSpec, str], bool] = {}
        self._in_force: dict[RuntimeSpec, list[Deviation]] = {}
        self._devices: dict[RuntimeSpec, str] = {}
        self._lock = threading.Lock()
        litert = [RuntimeSpec(LitertAdapter, given=(("kernels", name),)) for name in KERNEL_SETS]
        self.kernel_sets = [partial(self.run, spec) for spec in litert]
        self.baseline = lru_cache(4)(partial(Baseline, kernel_sets=self.kernel_sets))

    def judge(self, case: Case, spec: RuntimeSpec) -> Result:
        """Run a case on a runtime and judge it. Whatever the runtime does is a result; only bad input raises."""
        return on_every_signature(case, lambda each: self.confirmed(each, spec).result)

    def verdict(self, case: Case, spec: RuntimeSpec) -> Verdict:
        """From one run, which isn't confirmed."""
        return on_every_signature(case, lambda each: self.attempt(each, spec).result).verdict

    def known(self, result: Result) -> tuple[KnownInfo, ...]:
        """The known deviations that a result names."""
        return tuple(e.info(result.runtime) for e in self.deviations(result.runtime) if e.id in result.known)

    def in_force(self, spec: RuntimeSpec) -> list[Deviation]:
        """The known deviations of this runtime, at its version and on its machine."""
        if spec not in self._in_force:
            self._in_force[spec] = in_force(self.deviations(spec.name), self.info(spec))
        return self._in_force[spec]

    def confirmed(
        self, case: Case, spec: RuntimeSpec, entries: Sequence[Deviation] | None = None, via: Via | None = None
    ) -> Attempt:
        """News is confirmed in another fresh process, and never rests on a cached conversion."""
        validate(case)
        entries = self.in_force(spec) if entries is None else entries
        result, *_ = first = self.attempt(case, spec, entries, via=via)
        if result.status not in (Status.NEW, Status.UNEXPECTED_PASS) or _was_shown_twice(result):
            return first
        again, *_ = second = self.attempt(case, spec, entries, result.cached, via)
        if (again.verdict, again.status) == (result.verdict, result.status):
            return first
        # A fault that comes and goes is still a fault, but one slow run or one kill may be the machine's doing.
        killed = result.failure and result.failure.signal == "SIGKILL" and not result.problems
        luck = result.cached or killed or result.verdict == Verdict.TIMEOUT or result.status == Status.UNEXPECTED_PASS
        kept = second if luck else first
        return kept._replace(result=not_repeatable(kept.result, result.verdict, again.verdict))

    def close(self) -> None:
        for pool in list(self._pools.values()):
            pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def judge_captured(
        self, case: Case, outcome: Outcome, twin_runs: bool = True, traced: Outcome | None = None
    ) -> Result:
        """Judge outputs that were made elsewhere. `traced` are those of the model with all its tensors exposed."""
        validate(case)
        captured = {case.model: outcome} | ({exposed(case.graph, units(case.graph))[0]: traced} if traced else {})

        def run(model: bytes, indices: Sequence[int]) -> Outcome:
            found = captured.get(model, _NOT_CAPTURED)
            return Outcome(tuple(found.outputs[i] for i in indices if i < len(found.outputs)), found.failure)

        judgement = self._examine(case, run, None, lambda case: ()).judgement
        status, _ = Expectation((), describe(case), "", {}).status(judgement, twin_runs)
        result = Result(**asdict(judgement), case=case.id, runtime=CAPTURED, version="", settings={}, status=status)
        return on_first_signature(case, result)

    def _examine(self, case: Case, run: Run, probe: Probe | None, suspects: Suspects) -> Examined:
        if is_whole_model(case):
            return judge_whole(case, Bench(run, probe, self.kernel_sets, self.baseline, suspects))
        outcome = run(case.model, range(len(case.inputs)))
        return Examined(judge(case, outcome, suspects(case), half=is_half()), outcome)

    def _retraced(self, case: Case, spec: RuntimeSpec, file: bytes, bench: Bench) -> Examined | None:
        conversion = None if file else self.converted(spec, case)[1]
        if not (content := conversion.content if conversion else file):
            return None
        return retraced(
            self.host(spec),
            case,
            content,
            bench.run,
            lambda run: judge_whole(case, dataclasses.replace(bench, run=run)),
        )

    def host(self, spec: RuntimeSpec) -> Host:
        return Host(spec, self.pool(spec), partial(self.run, spec), self.kernel_sets)

    def converted(self, spec: RuntimeSpec, case: Case) -> tuple[Outcome, Conversion | None]:
        """The file that the runtime's converter makes of the model, whether or not conversions are kept."""
        outcome, conversion = self.converting(spec, case.only([0]))
        if conversion or outcome.failure:
            return outcome, conversion
        source, graph = Conversion("model.tflite", case.model, ""), case.graph
        return self.pool(spec).run_file(
            source, graph.inputs, graph.outputs, (), spec.effective, converted=False, caching=True
        )

    def expectation(self, spec: RuntimeSpec, entries: Sequence[Deviation], case: Case) -> Expectation:
        return Expectation(entries, describe(case), self.info(spec).version, spec.effective)

    def attempt(
        self,
        case: Case,
        spec: RuntimeSpec,
        entries: Sequence[Deviation] = (),
        refresh: bool = False,
        via: Via | None = None,
    ) -> Attempt:
        """One run, which isn't confirmed."""
        runtime, outcome, faults, started = self.info(spec), Outcome(()), list[Fault](), time.monotonic()
        expect = partial(self.expectation, spec, entries)
        probe, takes_any, file = via or Via(partial(self.run, spec, refresh=refresh), True)
        expectation, twin_runs = expect(case), True

        def run(model: bytes, indices: Sequence[int]) -> Outcome:
            few = case.only(indices)
            return probe(few if model is case.model else Case(case.id, model, few.inputs))

        def suspects(part: Case) -> Collection[str]:
            return expect(part).quirks

        try:
            with precision(half=spec.half):
                found = self._examine(case, run, probe if takes_any else None, suspects)
                if takes_any and (trace := found.judgement.trace) and trace.link == "none" and is_fused(spec, case):
                    found = (
                        self._retraced(
                            case,
                            spec,
                            file,
                            Bench(run, probe, self.kernel_sets, self.baseline, suspects, by_value=True),
                        )
                        or found
                    )
            judgement, outcome, shown = found
            judgement = replace(judgement, notes=(*judgement.notes, *outcome.notes))
            faults += shown
            if case.twin and judgement.verdict == Verdict.REFUSED:
                twin = spec, case.twin.hash  # many malformed models have the same one
                twin_runs = self._twins_that_run.get(twin) or probe(case.twin).failure is None
                self._twins_that_run[twin] = twin_runs
        except InputError:
            raise
        except Exception as error:  # our own fault costs one case too, and is never laid at the runtime's door
            verdict = Verdict.UNAVAILABLE if isinstance(error, UnavailableError) else Verdict.ERROR
            log = "" if isinstance(error, HarnessError) else traceback.format_exc()
            judgement = Judgement(verdict=verdict, failure=Failure(verdict, None, str(error) or repr(error), log))
        status, known = expectation.status(judgement, twin_runs)
        if faults:
            judgement = with_known(judgement, faults, expectation, expect)
            status, known = status_of_culprits(judgement)
        result = Result(
            **asdict(judgement),
            case=case.id,
            runtime=spec.name,
            version=runtime.version,
            settings=spec.settings,
            status=status,
            known=known,
            seconds={k: round(v, 4) for k, v in (outcome.seconds | {"total": time.monotonic() - started}).items()},
            cached=outcome.cached,
        )
        return Attempt(result, outcome, faults)

    def pool(self, spec: RuntimeSpec) -> Pool:
        with self._lock:
            if spec.installation not in self._pools:
                self._pools[spec.installation] = Pool(
                    spec.adapter, partial(python_for, spec, self._progress), self.limits
                )
            return self._pools[spec.installation]

    def run(self, spec: RuntimeSpec, case: Case, refresh: bool = False) -> Outcome:
        return self.converting(spec, case, refresh)[0]

    def converting(self, spec: RuntimeSpec, case: Case, refresh: bool = False) -> tuple[Outcome, Conversion | None]:
        """`run`, with the converted file if one is kept."""
        outcome, conversion = self.pool(spec).converting(case, spec.effective, self._cache, refresh)
        if outcome.device:
            self._devices[spec] = outcome.device
        return outcome, conversion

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
        """Starts the runtime, if need be."""
        info = RuntimeInfo(
            name=spec.name, version=spec.version, settings=spec.settings, converter=spec.adapter.converter
        )
        try:
            hello = self.pool(spec).hello()
        except UnavailableError:
            return info
        facts = {key: hello[key] for key in ("python", "platform", "offline", "cpu")}
        facts["cpu_features"] = tuple(hello["cpu_features"])
        facts["device"] = self._devices.get(spec, "")
        version = next(iter(hello["versions"].values()))
        return replace(info, version=version, packages=hello["versions"], remark=spec.remark(version), **facts)


def _was_shown_twice(result: Result) -> bool:
    """A trace is a second run, and each culprit's model of its own a third."""
    return bool(result.trace) and all(culprit.alone == Verdict.WRONG for culprit in result.culprits)
