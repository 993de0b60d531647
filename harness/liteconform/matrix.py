"""Runs cases on runtimes, several at a time."""

import os
import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from liteconform.case import Case
from liteconform.engine import Engine
from liteconform.results import Result
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.shelf import Shelf


def default_jobs() -> int:
    """At most 4, since a worker that holds TensorFlow takes most of a gigabyte."""
    return min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 4)


def run_matrix(
    engine: Engine,
    cases: Shelf,
    specs: Sequence[RuntimeSpec],
    jobs: int,
    done: Callable[[Case, RuntimeSpec, Result], None],
) -> None:
    """Calls `done` with each result, one at a time, and not after returning or raising."""
    queues = {spec: deque(range(len(cases))) for spec in specs}
    busy: Counter[RuntimeSpec] = Counter()
    lock, stop = threading.Lock(), threading.Event()

    def work() -> None:
        spec = None
        while True:
            with lock:
                if stop.is_set() or not any(queues.values()):
                    return
                if spec is None or not queues[spec]:
                    # Starting a runtime takes seconds, so share one only when none is left to have alone.
                    spec = min((s for s in specs if queues[s]), key=lambda s: (busy[s], -len(queues[s])))
                    busy[spec] += 1
                index = queues[spec].popleft()
            try:
                case = cases.take(index)
                result = engine.judge(case, spec)
                with lock:
                    if not stop.is_set():
                        done(case, spec, result)
            except BaseException:
                stop.set()
                raise

    with ThreadPoolExecutor(jobs) as executor:
        try:
            for future in [executor.submit(work) for _ in range(jobs)]:
                future.result()
        except BaseException:
            with lock:
                stop.set()
            engine.close()  # which frees the threads that are waiting for a worker
            raise
