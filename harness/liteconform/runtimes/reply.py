"""Reads a worker's reply to a job."""

import contextlib
import io
import re
from typing import Any

from liteconform.adapters import Adapter
from liteconform.errors import UnavailableError
from liteconform.model.case import Outcome
from liteconform.results import Failure, Stage, Verdict
from liteconform.runtimes.cache import Conversion
from liteconform.runtimes.process import describe_exit, signal_name
from liteconform.runtimes.worker import wire

_MESSAGE_CHARS = 1500
_LOG_CHARS = 3000
_WRONG_NUMPY = "compiled using NumPy 1.x cannot be run"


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
