"""Identifies the processor, by which runtimes choose their kernels, and the very build of a runtime."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.metadata
import os
import platform
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

FEATURES = (
    *("sse4_1", "avx", "avx2", "fma", "f16c", "avx512f", "avx512_vnni", "avx_vnni", "avx512_bf16", "avx512_fp16"),
    *("amx_int8", "amx_bf16", "neon", "asimd", "asimddp", "asimdhp", "i8mm", "bf16", "sve", "sve2", "sme"),
)
"""The vector extensions of x86 and Arm, as Linux names them."""


_ARM_PARTS = {
    **{0xD03: "cortex-a53", 0xD04: "cortex-a35", 0xD05: "cortex-a55", 0xD07: "cortex-a57", 0xD08: "cortex-a72"},
    **{0xD0B: "cortex-a76", 0xD47: "cortex-a710", 0xD0C: "neoverse-n1", 0xD40: "neoverse-v1", 0xD49: "neoverse-n2"},
}
"""QEMU's names for Arm's own cores, by the part number that Linux lists."""


@functools.lru_cache(None)
def own_processors(listing: Path = Path("/proc/cpuinfo")) -> tuple[str, ...]:
    """Return the name of each kind of Arm core that this machine has. A board may have big ones and little ones."""
    text = listing.read_text() if listing.exists() else ""
    parts = re.findall(r"(?s)CPU implementer\s*: 0x41\n.*?CPU part\s*: (0x[0-9a-f]+)", text)
    return tuple(dict.fromkeys(_ARM_PARTS.get(int(part, 16), f"Arm's part {part}") for part in parts))


def describe_cpu(listing: Path = Path("/proc/cpuinfo")) -> dict[str, Any]:
    fields: dict[str, str] = {}
    with contextlib.suppress(OSError):
        for line in listing.read_text().splitlines():
            key, _, value = line.partition(":")
            fields.setdefault(key.strip(), value.strip())
    flags = (fields.get("flags") or fields.get("Features", "")).split()
    return {
        "cpu": " and ".join(own_processors(listing)) or fields.get("model name") or platform.machine(),
        "cpu_features": [feature for feature in FEATURES if feature in flags],
    }


def fingerprint(modules: Sequence[str], imported: Iterable[str]) -> str | None:
    """A hash of the size and time of each file of the runtime's packages, and of each module that it imported.

    None if there are no `modules`, or one is editable, locally built or in no package, since such a runtime changes in
    ways we can't see.
    """
    if not modules:
        return None
    files = {path for name in imported if isinstance(path := _file_of(name), str)}
    for name in modules:
        owned = _files_of_released_package(_file_of(name), name.count("."))
        if owned is None:
            return None
        files.update(owned)
    stats = [(Path(path).name, stat.st_size, stat.st_mtime_ns) for path in files if (stat := _stat(path))]
    return hashlib.sha256(repr((sys.version, platform.machine(), sorted(stats))).encode()).hexdigest()


def _file_of(name: str) -> str | None:
    return getattr(sys.modules.get(name), "__dict__", {}).get("__file__")  # lazy modules import on getattr


def _stat(path: str) -> os.stat_result | None:
    try:
        return Path(path).stat()
    except OSError:
        return None


def _files_of_released_package(module_file: str | None, depth: int) -> list[str] | None:
    if module_file is None:
        return None
    path = Path(module_file)
    site = path.parents[depth + (path.name == "__init__.py")]
    entry = f"\n{path.relative_to(site).as_posix()},"
    for distribution in importlib.metadata.distributions(path=[str(site)]):
        record = "\n" + (distribution.read_text("RECORD") or "")
        if entry in record and distribution.read_text("direct_url.json") is None:
            names = (line.rsplit(",", 2)[0] for line in record.splitlines() if line)
            made_by_installer = (".pyc", "/RECORD", "/INSTALLER", "/REQUESTED")
            return [
                f"{site}/{name}" for name in names if not name.startswith("..") and not name.endswith(made_by_installer)
            ]
    return None
