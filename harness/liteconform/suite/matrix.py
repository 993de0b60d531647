"""Runs cases on runtimes, several at a time."""

import contextlib
import dataclasses
import os
import shlex
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeAlias

from msgspec.structs import replace

from liteconform.judging.engine import Engine
from liteconform.judging.packs import FELLOWS
from liteconform.model.case import Case
from liteconform.operators.describe import describe
from liteconform.reports.encoding import encode
from liteconform.reports.journal import Journal, Line
from liteconform.results import Result, Run, RuntimeInfo
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.gather import gather
from liteconform.suite.store import CaseStore

Judge: TypeAlias = Callable[[Engine, Case, RuntimeSpec], Result]
_SECONDS_BETWEEN_LOOKS = 0.05
_SECONDS_TO_STOP = 3


def default_jobs() -> int:
    """At most 4, since a worker that holds TensorFlow takes most of a gigabyte."""
    return min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 4)


def run_matrix(
    command: str,
    engine: Engine,
    cases: CaseStore,
    specs: Sequence[RuntimeSpec],
    rerun: Callable[[Case], list[str]],
    *,
    judge: Judge | None = None,
    quickly: bool = False,
    jobs: int | None = None,
    selection: str = "",
    core: bool = False,
    whole_suite: bool = False,
    out: Path | None = None,
    advance: Callable[[], None] = lambda: None,
) -> Run:
    """After Ctrl-C, what has finished is returned as a partial run. `rerun` gives the arguments that name a case.

    `quickly` lets cases share a graph or a process.
    Until the reports are written, the results are also kept in a journal in `out`.
    """
    started, results = time.time(), list[Result]()
    runtimes: dict[RuntimeSpec, RuntimeInfo] = {}
    for spec in specs:
        engine.deviations(spec.name)  # a mistake in these should stop us before the run, not in it
    as_run = partial(gather, command, started, cases=cases.infos, selection=selection, core=core)
    journal = Journal(out, as_run([], results=[]))

    def done(case: Case, spec: RuntimeSpec, result: Result) -> None:
        runtime = runtimes[spec] = engine.info(spec)
        if spec.version == "latest":  # which will mean another release one day
            spec = dataclasses.replace(spec, version=result.version)
        results.append(replace(result, rerun=shlex.join(["liteconform", command, *rerun(case), "-r", str(spec)])))
        journal.add(encode(Line(runtime, describe(case), engine.known(result), results[-1])))
        advance()

    def judged(spec: RuntimeSpec, indices: range) -> Iterator[tuple[Case, Result]]:
        some = [*map(cases.take, indices)]
        for case in some:
            yield (
                case,
                engine.judge_quickly(case, spec, some.copy) if quickly else (judge or Engine.judge)(engine, case, spec),
            )

    steps = {spec: FELLOWS if quickly and spec.adapter.packs else 1 for spec in specs}
    every = range(len(cases))
    queues = {spec: deque(every[start : start + step] for start in every[::step]) for spec, step in steps.items()}
    with contextlib.suppress(KeyboardInterrupt):
        _deal(engine, judged, queues, jobs or default_jobs(), done)
    columns = [(runtimes[spec], engine.in_force(spec)) for spec in specs if spec in runtimes]
    return as_run(columns, results=results, partial=len(results) < len(cases) * len(specs), whole_suite=whole_suite)


def _deal(
    engine: Engine,
    judged: Callable[[RuntimeSpec, range], Iterator[tuple[Case, Result]]],
    queues: Mapping[RuntimeSpec, deque[range]],
    jobs: int,
    done: Callable[[Case, RuntimeSpec, Result], None],
) -> None:
    """Calls `done` with each result, one at a time, and not after returning or raising."""
    busy: Counter[RuntimeSpec] = Counter()
    lock, stop, errors = threading.Lock(), threading.Event(), list[BaseException]()

    def work() -> None:
        spec = None
        while True:
            with lock:
                if stop.is_set() or not any(queues.values()):
                    return
                if spec is None or not queues[spec]:
                    # Starting a runtime takes seconds, so share one only when none is left to have alone.
                    spec = min((s for s in queues if queues[s]), key=lambda s: (busy[s], -sum(map(len, queues[s]))))
                    busy[spec] += 1
                indices = queues[spec].popleft()
            try:
                for case, result in judged(spec, indices):
                    with lock:
                        if stop.is_set():
                            return
                        done(case, spec, result)
            except BaseException as error:
                errors.append(error)
                stop.set()

    threads = [threading.Thread(target=work, daemon=True) for _ in range(jobs)]
    try:
        for thread in threads:
            thread.start()
        # A signal may be given to any thread, and Python then acts on it only when this one next wakes.
        while any(thread.is_alive() for thread in threads) and not errors:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        if errors:
            raise errors[0]
    except BaseException:
        with lock:
            stop.set()
        engine.close()  # which frees the threads that are waiting for a worker
        deadline = time.monotonic() + _SECONDS_TO_STOP  # one that is installing a runtime isn't waited for
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(max(deadline - time.monotonic(), 0))
        raise
