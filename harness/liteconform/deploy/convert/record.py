"""What is written beside a converted file. docs/fix.md describes it."""

import hashlib
import importlib.metadata
import os
import re
from pathlib import Path

import msgspec

from liteconform.adapters.base import converts
from liteconform.adapters.written_onnx import WrittenOnnxAdapter
from liteconform.deploy.check.inputs import Own
from liteconform.deploy.convert.loading import loading
from liteconform.deploy.convert.ports import input_ports, output_ports
from liteconform.deploy.fix.repair import Repair
from liteconform.deploy.fix.wishes import Wishes
from liteconform.deploy.gate.compare import Gate
from liteconform.deploy.gate.rows import Reader
from liteconform.errors import InputError
from liteconform.judging.converted.model import Converted
from liteconform.reports.agreement import headline
from liteconform.reports.answer import why
from liteconform.reports.encoding import encode
from liteconform.results import Result
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.support.files import read_bytes

FORMAT = 1
_ABSOLUTE = re.compile(r"""(?<![\w./])(~|/[^/\s]+)/[^\s'"]*""")


class Repairs(msgspec.Struct):
    """What a record says of how its model was repaired."""

    rewrites: list[str] = []
    max_detections: int | None = None
    declined: tuple[str, ...] = ()
    converter: str | None = None


def record_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.json")


def read_record(file: Path) -> Repairs:
    """Return the repairs that a file's record lists. It is only a hint, so one that can't be read lists none."""
    try:
        found = msgspec.json.decode(read_bytes(record_path(file)), type=Repairs)
        Wishes(found.declined)  # which turns down a name that it doesn't know
        return found
    except (InputError, msgspec.MsgspecError):
        return Repairs()


def record(
    gate: Gate,
    own: Own,
    path: Path,
    file: Converted,
    repaired: Repair,
    result: Result,
    wishes: Wishes,
) -> bytes:
    """Return the record. It travels with the file, so it names no path of this machine and none of the inputs."""
    spec = file.spec
    info, reader = gate.engine.info(spec), gate.reader_of(file.case)
    settings = {key: value for key, value in spec.effective.items() if not re.search(r"[/\\]", str(value))}
    kinds = {"photo": own.photos, "array": own.arrays}
    inputs = [f"{kind} {number + 1}" for kind, each in kinds.items() for number in range(len(each))]
    fields = {
        "format": FORMAT,
        "liteconform": importlib.metadata.version("liteconform"),
        "source": _file(own.path, read_bytes(own.path)),
        "file": _file(path, file.content),
        "runtime": {
            "name": spec.name,
            "version": info.version,
            "settings": settings,
            "packages": info.packages,
            "platform": info.platform,
            "cpu": info.cpu,
            "emulated": info.emulated,
        },
        "converter": _converter(spec),
        "rewrites": repaired.rewrites,
        "declined": wishes.without,
        "max_detections": repaired.max_detections,
        "changes": repaired.changes,
        "verdict": result.verdict,
        "accepted": result.known if result.accepted else [],
        "evidence": {
            "inputs": inputs or ["seeded noise"],
            "basis": why(result),
            "rewrites": repaired.verified if repaired.changes else None,
            "against_the_original": headline(result.agreement) if result.agreement else None,
            "agree_above": gate.above,
            "notes": [_without_paths(note) for note in (own.case.why, *result.notes) if note],
        },
        "loading": loading(spec, settings),
        "inputs": input_ports(own, file),
        "outputs": output_ports(file, reader),
        "detections": reader and _detections(gate, reader),
        "labels": gate.labels,
        "labels_source": gate.labels_source,
    }
    return msgspec.json.format(encode(fields)) + b"\n"


def _converter(spec: RuntimeSpec) -> str | None:
    if spec.adapter is WrittenOnnxAdapter:
        return "liteconform"
    return (spec.adapter.converter or spec.name) if converts(spec.adapter) else None


def _file(path: Path, content: bytes) -> dict[str, object]:
    return {"name": path.name, "bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}


def _detections(gate: Gate, reader: Reader) -> dict[str, object]:
    """Return how detections were read, and what told that."""
    fields, sources = (
        {"head": reader.head, "reading": reader.reading, "classes": reader.classes},
        {"head": reader.source},
    )
    if reader.nms_iou is None:
        return fields | {"sources": sources}
    sources["nms_iou"] = "default" if gate.decoding.nms_iou is None else "option"
    return fields | {"nms_iou": reader.nms_iou, "sources": sources}


def _without_paths(note: str) -> str:
    """Take local paths out of what a runtime or a runner said. A tensor's name may look like one, and stays."""
    return _ABSOLUTE.sub(lambda path: "(a path)" if path[1] == "~" or os.path.isdir(path[1]) else path[0], note)  # noqa: PTH112
