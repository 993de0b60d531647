"""The warm workers of one installed runtime, and what their replies mean."""

import contextlib
import functools
import hashlib
import io
import re
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

from liteconform.adapters import Adapter, Interface
from liteconform.errors import HarnessError, InputError, UnavailableError
from liteconform.model.case import Case, Outcome
from liteconform.model.tensors import Tensor
from liteconform.numerics.arrays import Array
from liteconform.results import Failure, Settings, Stage, Verdict
from liteconform.runtimes.cache import Conversion, ConversionCache
from liteconform.runtimes.interface import as_given, interface_of, tensor_info
from liteconform.runtimes.process import (
    StartKilledError,
    Worker,
    WorkerLostError,
    describe_exit,
    signal_name,
    sources_for,
)
from liteconform.runtimes.pythons import Python
from liteconform.runtimes.worker import wire
from liteconform.support import activity

_SECONDS_BETWEEN_RETRIES = 30
_MESSAGE_CHARS = 1500
_LOG_CHARS = 3000
_WRONG_NUMPY = "compiled using NumPy 1.x cannot be run"


@dataclass(frozen=True)
class Limits:
    """For converting, loading and running one model. Each input after its first gets the seconds anew."""

    MOST_SECONDS: ClassVar[float] = 1e6
    seconds: float = 300
    memory_mib: int = 4096

    def __post_init__(self) -> None:
        if not (0 < self.seconds <= self.MOST_SECONDS and self.memory_mib > 0):
            raise InputError("the timeout must be over 0 and at most a million seconds, and the memory limit over 0")


class Pool:
    """Starts workers as they are needed, one for each thread that is using the runtime at a time."""

    SECONDS_TO_START = 300

    def __init__(self, adapter: type[Adapter], find_python: Callable[[], Python], limits: Limits) -> None:
        self._adapter, self._find_python, self._limits = adapter, find_python, limits
        self._first_start, self._roster = threading.Lock(), threading.Lock()
        self._python = Python(())
        self._lost: tuple[float, str] | None = None
        self._hello: dict[str, Any] | UnavailableError | InputError | None = None
        self._workers: list[Worker] = []
        self._idle: list[Worker] = []
        self._closed = False

    def hello(self) -> dict[str, Any]:
        """What the runtime says of itself. The first call installs and imports it; a failure is not tried again."""
        with self._first_start:
            if self._hello is None:
                try:
                    self._python = self._find_python()
                    worker, self._hello = self._start()
                    self._idle.append(worker)
                except (UnavailableError, InputError) as error:
                    self._hello = error
        if isinstance(self._hello, Exception):
            raise type(self._hello)(str(self._hello))
        return self._hello

    def warm_up(self) -> None:
        """Start the first worker in the background. A failure is left for `hello` to raise."""

        def start() -> None:
            with contextlib.suppress(HarnessError, InputError):
                self.hello()

        threading.Thread(target=start, daemon=True).start()

    def run(self, case: Case, settings: Settings, cache: ConversionCache | None, refresh: bool = False) -> Outcome:
        """Run a case's inputs through one loaded model. `refresh` converts anew and replaces what was cached."""
        return self.converting(case, settings, cache, refresh)[0]

    def converting(
        self, case: Case, settings: Settings, cache: ConversionCache | None, refresh: bool = False, shared: bool = False
    ) -> tuple[Outcome, Conversion | None]:
        """The same, with the conversion that was run, if it is one to be kept. A `shared` process runs many models."""
        build, case = self.hello()["build"], as_given(case, self._adapter)
        if not (cache and build):
            return self._run(case, settings, None, False, shared)
        key = hashlib.sha256(self.recipe(settings).encode() + case.model).hexdigest()
        cached = None if refresh else cache.get(key)
        outcome, conversion = self._run(case, settings, cached, True, shared)
        if conversion:
            cache.put(key, conversion)
        return outcome, conversion or cached

    def recipe(self, settings: Settings) -> str:
        """Return all that a conversion depends on besides the model. A compiler may write code for the processor."""
        facts = [self.hello()[key] for key in ("build", "cpu", "cpu_features")]
        return repr((facts, _digest(self._adapter), sorted(settings.items())))

    def own_precision(self, settings: Settings) -> str:
        """Ask the runtime which precision it would choose."""
        outcome, answer = self.run_file(Conversion("none", b"", ""), (), (), (), settings, task="precision")
        if not answer:
            raise HarnessError(
                f"{self._adapter.name} didn't tell its precision: {outcome.failure and outcome.failure.message}"
            )
        return answer.content.decode()

    def close(self) -> None:
        with self._roster:
            self._closed = True
        for worker in self._workers:
            worker.hang_up()
        for worker in self._workers:
            worker.close()

    def _run(
        self, case: Case, settings: Settings, cached: Conversion | None, caching: bool, shared: bool
    ) -> tuple[Outcome, Conversion | None]:
        graph, file = case.graph, cached or Conversion("model.tflite", case.model, "")
        runs = ([arrays[key] for key in graph.input_keys] for arrays in case.inputs)
        return self.run_file(
            file,
            graph.inputs,
            graph.outputs,
            runs,
            settings,
            cached is not None,
            caching,
            "",
            interface_of(graph),
            shared,
        )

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
        shared: bool = False,
    ) -> tuple[Outcome, Conversion | None]:
        """Also returns the conversion that was made, if any. `task` is for the runner."""
        packed = [[*map(wire.pack, arrays)] for arrays in runs]
        interface = interface or Interface(
            [t.name for t in inputs],
            [t.name for t in outputs],
            [*map(tensor_info, inputs)],
            [*map(tensor_info, outputs)],
        )
        job = {
            "converted": converted,
            "caching": caching,
            "task": task,
            "shared": shared,
            **asdict(interface),
            "runs": len(packed),
            "settings": settings,
        }
        outcome, conversion = self.answer(job, file, [blob for each in packed for blob in each])
        if self._adapter.real_outputs and all(len(each) == len(outputs) for each in outcome.outputs):
            steps = (tuple(map(Tensor.unrounded, outputs, each)) for each in outcome.outputs)
            outcome = replace(outcome, outputs=tuple(steps))
        return outcome, conversion

    def answer(
        self, job: dict[str, Any], file: Conversion, inputs: Sequence[bytes]
    ) -> tuple[Outcome, Conversion | None]:
        """Have a worker do a job."""
        self.hello()
        job = job | {"file": file.file, "seconds": self._limits.seconds, "memory": self._limits.memory_mib << 20}
        blobs = [file.content, *inputs]
        try:
            worker = self._idle.pop()
        except IndexError:
            worker = self._start_another()
        try:
            ending, (record,) = worker.ask(job, blobs)
        except WorkerLostError:  # not the runtime's doing, so the case gets another chance
            worker = self._start_another()
            ending, (record,) = worker.ask(job, blobs)
        self._idle.append(worker)
        return read_reply(job, ending, record, file if job["converted"] else None, self._adapter)

    def _start_another(self) -> Worker:
        """It started before, so a failure now is ours, such as a lost link. Not every case waits to find that out."""
        if self._lost is None or time.monotonic() > self._lost[0] + _SECONDS_BETWEEN_RETRIES:
            try:
                worker, self._lost = self._start()[0], None
                return worker
            except UnavailableError as error:
                self._lost = time.monotonic(), str(error)
        raise WorkerLostError(f"a worker was lost, which is not the runtime's fault, and {self._lost[1]}")

    def _start(self) -> tuple[Worker, dict[str, Any]]:
        try:
            return self._start_once()
        except StartKilledError:  # from outside, which says nothing of the runtime
            return self._start_once()

    def _start_once(self) -> tuple[Worker, dict[str, Any]]:
        with self._roster:  # so that none is made after `close` has been through them
            if self._closed:
                raise HarnessError("the session is closed")
            worker = Worker(self._python, self._adapter)
            self._workers.append(worker)
        with activity.during(f"Starting {self._adapter.name}"):
            return worker, worker.start(self.SECONDS_TO_START)


@functools.cache
def _digest(adapter: type[Adapter]) -> str:
    return hashlib.sha256(repr(sources_for(adapter)).encode()).hexdigest()


def read_reply(
    job: dict[str, Any], ending: dict[str, Any], record: bytes, cached: Conversion | None, adapter: type[Adapter]
) -> tuple[Outcome, Conversion | None]:
    """The job's outcome, and the conversion that it made, if any."""
    logs = _logs_by_stage(ending["log"])
    stage: Stage | None = None
    outputs, conversion, last = [], None, dict[str, Any](event="")
    seconds: dict[str, float] = {}
    notes, device = [], ""
    stream = io.BytesIO(record)
    with contextlib.suppress(EOFError):  # which is also how a record cut short by a crash ends
        while True:
            event, blobs = wire.receive(stream)
            if stage:
                seconds[stage] = seconds.get(stage, 0.0) + event["time"] - last["time"]
            last = event
            if event["event"] == "stage":
                stage = event["stage"]
            elif event["event"] == "converted":
                conversion = Conversion(event["file"], blobs[0], logs.get("convert", ""))
            elif event["event"] == "outputs":
                outputs.append(tuple(map(wire.unpack, blobs)))
                notes, device = event["notes"], event["device"]

    if last["event"] == "unavailable":
        raise UnavailableError(last["message"])
    if adapter.fallback_message and (said := re.search(f"{re.escape(adapter.fallback_message)}.*", ending["log"])):
        raise UnavailableError(f"this build or machine lacks that backend: {said[0]}")
    if last["event"] != "done" and _WRONG_NUMPY in ending["log"]:
        raise UnavailableError("it was built for NumPy 1, and its environment has NumPy 2")
    failure = None
    if last["event"] != "done":
        verdict, message = _cause(job, ending, last)
        if verdict == Verdict.REFUSED and adapter.prints_errors:
            since = "\n".join(text for name, text in logs.items() if stage == "convert" or name != "convert")
            message = "\n".join([*dict.fromkeys(filter(None, map(str.strip, since.splitlines()))), message][-8:])
        log = "\n".join(filter(None, map(str.strip, [cached.log if cached else "", *logs.values()])))[-_LOG_CHARS:]
        killer = signal_name(ending["status"]) if ending.get("status", 0) < 0 else ""
        failure = Failure(
            verdict if stage else Verdict.ERROR, stage, _shorten(message), log, killer, ending.get("exceeded")
        )
    return Outcome(tuple(outputs), failure, seconds, cached is not None, tuple(notes), device), conversion


def _cause(job: dict[str, Any], ending: dict[str, Any], last: dict[str, Any]) -> tuple[Verdict, str]:
    if "message" in last:
        return Verdict(last["event"]), last["message"].encode(errors="replace").decode()
    if ending.get("exceeded") == "seconds":
        return Verdict.TIMEOUT, f"no answer within {job['seconds']:g} s"
    if ending.get("exceeded") == "memory":
        return Verdict.CRASH, f"the process was stopped for using over {job['memory'] >> 20} MiB of memory"
    return Verdict.CRASH, f"the process {describe_exit(ending['status'])}"


def _logs_by_stage(log: str) -> dict[str, str]:
    """Only the end of a log is kept, so its first part may have lost its stage's mark."""
    before, *marked = re.split(f"{wire.STAGE_MARK}(\\w+)\n", log)
    return {"": before} | dict(zip(marked[::2], marked[1::2], strict=True))


def _shorten(text: str) -> str:
    half = _MESSAGE_CHARS // 2
    return text if len(text) <= _MESSAGE_CHARS else f"{text[:half]} [...] {text[-half:]}"
