"""The processor, by which runtimes choose their kernels."""

from __future__ import annotations

import contextlib
import platform
from pathlib import Path
from typing import Any

FEATURES = (
    *("sse4_1", "avx", "avx2", "fma", "f16c", "avx512f", "avx512_vnni", "avx_vnni", "avx512_bf16", "avx512_fp16"),
    *("amx_int8", "amx_bf16", "neon", "asimd", "asimddp", "asimdhp", "i8mm", "bf16", "sve", "sve2", "sme"),
)
"""The vector extensions of x86 and Arm, as Linux names them."""


def describe_cpu(listing: Path = Path("/proc/cpuinfo")) -> dict[str, Any]:
    fields: dict[str, str] = {}
    with contextlib.suppress(OSError):
        for line in listing.read_text().splitlines():
            key, _, value = line.partition(":")
            fields.setdefault(key.strip(), value.strip())
    flags = (fields.get("flags") or fields.get("Features", "")).split()
    return {
        "cpu": fields.get("model name") or platform.machine(),
        "cpu_features": [feature for feature in FEATURES if feature in flags],
    }
