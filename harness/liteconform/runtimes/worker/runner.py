"""Takes one model through an adapter, recording each step as it goes, since it may not live to the next."""

from __future__ import annotations

import dataclasses
import errno
import gc
import json
import os
import time
import traceback
from pathlib import Path
from typing import IO, Any

from liteconform.adapters import Adapter, Interface, TensorInfo, UnavailableSettingError
from liteconform.runtimes.worker import conventions, sandbox, wire

_SLIPS = (AttributeError, NameError, ImportError, TypeError, LookupError)


def run_job(adapter_class: type[Adapter], job: dict[str, Any], blobs: list[bytes], events: IO[bytes]) -> None:
    def report(event: str, *content: bytes, **details: Any) -> None:
        wire.send(events, {"event": event, "time": time.monotonic(), **details}, content)

    def begin(stage: str) -> None:
        report("stage", stage=stage)
        os.write(2, f"{wire.STAGE_MARK}{stage}\n".encode())

    try:
        sandbox.poison_fresh_memory(False)  # a shared process converts as a fresh one would
        path = Path(job["file"])
        path.write_bytes(blobs[0])
        infos = ([TensorInfo(**info) for info in job[key]] for key in ("input_info", "output_info"))
        interface = Interface(job["inputs"], job["outputs"], *infos)
        adapter = adapter_class(job["settings"])
        adapter.caching = job["caching"]
        adapter.check_settings()
        if job.get("task") == "precision":
            report("converted", adapter.own_precision().encode(), file="precision")
            return report("done")
        if not job["converted"]:
            begin("convert")
            model, path = path, adapter.convert(path)
            if path != model and adapter.caching:
                report("converted", path.read_bytes(), file=path.name)
        if job.get("task") == "convert":
            return report("done")
        begin("load")
        if job.get("task") == "optimise":
            report("converted", adapter.optimise(path).read_bytes(), file=path.name)  # type: ignore[attr-defined]
            return report("done")
        if job.get("task") == "contents":
            contents = dataclasses.asdict(adapter.contents(path))  # type: ignore[attr-defined]
            report("converted", json.dumps(contents).encode(), file="contents.json")
            return report("done")
        if job.get("task") == "expose":
            path = adapter.expose(path, interface)  # type: ignore[attr-defined]
        sandbox.poison_fresh_memory(True)
        adapter.load(path, interface)
        begin("run")
        arrays = map(wire.unpack, blobs[1:])
        runs = ([next(arrays) for _ in interface.inputs] for _ in range(job["runs"]))
        for outputs in conventions.answers(adapter, interface, runs):
            report("outputs", *map(wire.pack, outputs), notes=[*adapter.notes_on_run()], device=adapter.device_in_use())
        del adapter  # a write out of bounds often kills only when its memory is freed
        gc.collect()
        report("done")
    except UnavailableSettingError as error:
        report("unavailable", message=str(error))
    except SystemExit as error:
        os._exit(error.code if isinstance(error.code, int) else 1)
    except BaseException as error:
        report(_blame(error, adapter_class), message=_describe(error).replace(f"{Path.cwd()}/", ""))


def _describe(error: BaseException) -> str:
    message = "".join(traceback.format_exception_only(type(error), error)).strip()
    if str(error) and not isinstance(error, _SLIPS):
        return message
    return f"{message} (in {traceback.extract_tb(error.__traceback__)[-1].name})"  # which would say little by itself


def _blame(error: BaseException, adapter_class: type[Adapter]) -> str:
    """The verdict for an exception: a slip in our code, or a full disk, is not the runtime's refusal."""
    if isinstance(error, MemoryError):
        return "crash"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EROFS, errno.EDQUOT, errno.EMFILE):
        return "error"
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    adapters = {cls.__module__ for cls in adapter_class.__mro__}
    if adapters.isdisjoint(modules) or (modules[-1] in adapters and isinstance(error, _SLIPS)):
        return "error"
    return "refused"
